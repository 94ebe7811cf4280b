#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/scenario/trace.h"

// The figures of a run. docs/simulate.md defines each. One that does not apply is unset, and a time
// that never came is infinity.

namespace tidegate::sim {

struct WorkFigures {
  std::string name;
  double per_second = 0;
  std::optional<double> share_of_alone;
  std::optional<double> seconds_to_half_share;
  std::optional<double> share_after_pause;
};

struct Figures {
  std::int64_t requests = 0;
  std::int64_t throttled = 0;
  std::int64_t faulted = 0;
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  double per_second = 0;
  double throttled_share = 0;
  double slowest_call_seconds = 0;
  std::optional<double> delivered_share;
  std::optional<double> fairness;
  std::optional<double> recovery_seconds;
  std::optional<double> seconds_to_top;
  std::optional<double> job_seconds;
  // Of the clients that are no neighbours, if there are both kinds.
  std::optional<double> paced_per_second;
  std::optional<double> paced_share_of_even;
  std::optional<double> paced_throttled_share;
  std::vector<WorkFigures> work;
};

// The calls a second that the first limit lets pass at `time`. Unset if there is no limit, or if it
// is for each key and the keys are not fixed.
std::optional<double> LimitAt(const Scenario& scenario, const Trace& trace, Duration time);

// All but `share_of_alone`.
Figures Measure(const Scenario& scenario, const Trace& trace);

// The rate of a run over that of the same scenario under `pacing=off`, neighbours left out. But
// `off` ends a job late, asleep in its backoffs, so jobs that have a limit to themselves are held
// against that limit if it is higher.
std::optional<double> CompareWithOff(const Scenario& scenario, const Figures& run,
                                     const Figures& off);

struct Findings {
  Trace trace;
  Figures figures;
};

// Runs the scenario, and once more for each work that asks for `alone`.
Result<Findings> Study(const Scenario& scenario, const RunOptions& options);
// At most how often Study calls RunOptions::keep_going.
std::int64_t TicksToStudy(const Scenario& scenario);

}  // namespace tidegate::sim
