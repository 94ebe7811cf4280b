#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/chance.h"
#include "sim/faults.h"
#include "sim/limits.h"
#include "tidegate/client.h"

// What `tidegate simulate` runs. docs/simulate.md describes the text.

namespace tidegate::sim {

// Calls of one kind, which each client of a group keeps making.
struct Work {
  std::string name;          // Unique in its scenario.
  Op op = Op::kPut;          // Put, get, head, delete or list.
  int calls = 256;           // Outstanding, in each client.
  std::optional<int> total;  // Makes it a job: each client makes so many calls, and no more.
  std::string prefix;        // Each call has a new key under this, unless `key` is set.
  std::string key;
  bool alone = false;  // Compare with a run that has no other work.
};

// Clients that behave alike. Each has its own Client, and so its own limits.
struct ClientGroup {
  int count = 1;
  Duration start{};
  Duration stop = Duration::max();
  // They start no call for `pause`: first at `pause_at`, or else each at a time of its own, and
  // then again every `pause_every`, if that is set.
  Duration pause{};
  std::optional<Duration> pause_at;
  std::optional<Duration> pause_every;
  Duration clock_spread{};  // Each wall clock is off by up to half of this, either way.
  Settings settings;
  bool neighbour = false;  // Its own settings turn pacing off.
  std::vector<Work> work;
};

struct Scenario {
  std::string title;
  Duration duration = std::chrono::seconds(120);  // Whole seconds.
  Latency latency;
  std::vector<Limit> limits;  // Shares are measured against the first.
  std::vector<Fault> faults;
  std::vector<ClientGroup> groups;
};

// `text` is UTF-8 with any line ends. An error is one line that starts with "`name`:LINE: ".
Result<Scenario> ParseScenario(std::string_view name, std::string_view text);

// Refuses settings that are unknown or have bad values, and those that choose a store or an
// account.
Result<void> CheckClientSettings(const Settings& settings);

struct ShippedScenario {
  std::string_view name;
  std::string_view text;
};

// The files of scenarios/, by name.
std::span<const ShippedScenario> ShippedScenarios();
std::optional<std::string_view> ShippedText(std::string_view name);

}  // namespace tidegate::sim
