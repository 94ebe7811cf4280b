#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sim/call.h"

namespace tidegate::sim {

struct RateChange {
  Duration at{};  // As Moment::elapsed.
  double rate = 0;
};

// A rate limit over all buckets. A request costs one token, and a batch delete one for each key.
//   {.classes = {RequestClass::kWrite}, .rate = 300}
//   {.rate = 0, .schedule = {{2s, 1e6}}}  // Refuses everything for two seconds.
struct Limit {
  // Which requests count.
  std::vector<RequestClass> classes;  // They share one allowance. Empty means all.
  std::string prefix;                 // Of the key.
  bool per_key = false;               // Each key has an allowance of its own.
  bool changes_only = false;          // Only requests that make, replace or delete an object.

  // How many pass. A token bucket, which starts full, unless `window` is set.
  double rate = 0;              // A second. Zero refuses everything.
  std::optional<double> burst;  // By default a tenth of the rate of the moment, at least 1.
  Duration window{};            // Fixed windows from time zero, each with rate * window tokens.
  std::vector<RateChange> schedule;  // Later rates.

  // With a top, the rate doubles up to it whenever refusals have gone on for `rise_after`, with no
  // gap between them of more than a quarter of that. So S3 splits a prefix that stays busy.
  std::optional<double> top;
  Duration rise_after = std::chrono::seconds(20);

  // What the others are told. An empty code or message is the usual one for the status.
  int status = 503;
  std::string code;
  std::string message;
  std::optional<int> retry_after;  // Seconds.

  bool Covers(RequestClass kind, std::string_view key) const;
  double RateAt(Duration time) const;
  // How many tokens may be spent at once.
  double CapacityAt(Duration time) const;
};

// The limits of one store, and what has been spent of them.
class Limiter {
 public:
  void Add(Limit limit);
  void Clear() { rules_.clear(); }
  // In the order of Add. The rises towards a top so far are in its schedule.
  const Limit& limit(std::size_t index) const { return rules_.at(index).limit; }

  // Takes a token from every limit that applies and gives null. If one of them has none, takes
  // nothing and gives that limit, which is valid until the next Add or Clear.
  const Limit* Take(RequestClass kind, std::string_view bucket, std::string_view key, Duration now,
                    bool changes_an_object = true);

 private:
  struct Meter {
    double spent = 0;  // Tokens missing from a full bucket, or used in the window.
    Duration updated{};
  };
  struct Rule {
    Limit limit;
    Meter shared;
    std::unordered_map<std::string, Meter> by_key;
    std::size_t sweep_at = 0;  // The size of `by_key` at which idle keys are next forgotten.
    std::optional<Duration> pressed_since;  // The first refusal of the present stretch.
    Duration last_refusal{};
  };

  static void Press(Rule& rule, Duration now);
  static void Refill(const Limit& limit, Meter& meter, Duration now);
  static Meter& MeterOf(Rule& rule, std::string_view bucket, std::string_view key, Duration now);

  std::vector<Rule> rules_;
  std::vector<Meter*> charged_;  // Scratch space for Take.
};

}  // namespace tidegate::sim
