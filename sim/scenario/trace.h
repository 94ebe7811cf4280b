#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/scenario/scenario.h"

namespace tidegate::sim {

inline constexpr Duration kTick = std::chrono::milliseconds(100);
inline constexpr std::size_t kTicksPerSecond = std::chrono::seconds(1) / kTick;

// A count for each tick of a run.
using Series = std::vector<std::int64_t>;

// What happened in one run. A call is "counted" if the scenario's first limit covers it, or if
// there is no limit.
struct Trace {
  struct OfWork {
    Series succeeded;
    bool counted = false;           // Any of its calls.
    std::optional<Duration> ended;  // If it is a job, and every client got to its end.
  };
  struct OfClient {
    std::size_t group = 0;
    std::int64_t delivered = 0;  // Counted calls that succeeded, until the first job ended.
    bool counted = false;        // Any of its calls.
  };

  // As the store saw it.
  Series requests;
  Series throttled;
  Series faulted;
  std::int64_t neighbour_requests = 0;
  std::int64_t neighbour_throttled = 0;
  std::vector<RateChange> rises;  // Of the first limit, towards its top.

  // As the callers saw it.
  Series delivered;          // Counted calls that succeeded.
  std::vector<OfWork> work;  // In the scenario's order, over all groups.
  std::vector<OfClient> clients;
  std::int64_t neighbour_delivered = 0;
  std::optional<Duration> first_job_ended;  // In any one client.
  std::optional<Duration> last_job_ended;   // The run ends with it.
  std::int64_t failed = 0;
  std::optional<Error> first_failure;
  Duration slowest_call{};  // Those that the end of the run cut off count too.
};

struct RunOptions {
  std::uint64_t seed = 1;
  Settings settings;  // Of every client, unless its group has its own value.
  // Called after each tick. If it gives false, the run ends with Code::kCancelled.
  std::function<bool()> keep_going;
};

// Runs real clients against the model store, in virtual time, on the calling thread. The trace
// depends on the arguments alone.
Result<Trace> RunScenario(const Scenario& scenario, const RunOptions& options);

}  // namespace tidegate::sim
