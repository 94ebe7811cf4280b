#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/verdict.h"

namespace tidegate::cli {

// The course of a job, and what held it back when. Its memory is bounded however long the job runs.
// It has no clock: times are seconds since the job began.
class JobHistory {
 public:
  static constexpr std::size_t kMostPoints = 200;

  struct Point {
    Activity activity{};
    std::map<Holdup, double> seconds{};  // Under each holdup.
  };

  // The job so far, in spans of about equal length.
  struct Course {
    std::vector<Point> points{};
    std::map<Holdup, Activity> by_holdup{};
    double point_seconds = 0.45;  // A point is full with this many.
  };

  void OnRetry(double now, const Event& event);
  // Call it a few times a second. `cpu_seconds` and `bytes_delivered` are totals.
  void Record(double now, Metrics metrics, std::uint64_t bytes_delivered, double cpu_seconds = 0);

  Holdup holdup() const { return holdup_; }
  // "held back by an outage for 12 s: every request fails (HTTP 503 SlowDown)".
  std::string Status() const;
  Course course() const;
  const Metrics& metrics() const { return metrics_; }

 private:
  struct Tick {
    double end = 0;
    Activity activity;
    Holdup holdup = Holdup::kNothing;
  };

  void FollowStall(const Activity& tick, const Metrics& metrics);
  // Gives the ticks of the last `seconds` the present verdict: all, or those that had `only`.
  void Correct(double seconds, std::optional<Holdup> only = std::nullopt);
  // The span that the verdict rests on.
  Activity Recent() const;
  // The slowest span of the last minute in which the job was paced and throttled.
  Activity Slowest() const;

  double now_ = 0;
  Metrics metrics_;
  std::uint64_t bytes_delivered_ = 0;
  double cpu_seconds_ = 0;

  std::uint64_t retries_ = 0;  // Since the last Record.
  double retry_due_ = 0;
  std::string last_error_;
  int last_status_ = 0;

  Stall stall_;
  double resumed_at_ = 0;    // When the last standstill ended.
  bool recovering_ = false;  // It was an outage, and nothing has been throttled since.
  Holdup holdup_ = Holdup::kNothing;
  std::deque<Tick> recent_;  // Their verdicts may still be corrected.
  Course settled_;           // All before those.
};

// The one that lasted longest.
Holdup MainHoldup(const JobHistory::Course& course);

// One or two sentences on what held a job back.
std::string Conclusion(const JobHistory::Course& course);

}  // namespace tidegate::cli
