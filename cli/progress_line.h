#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "tidegate/metrics.h"
#include "transfer/job.h"

namespace tidegate::cli {

// Words a job's progress as one line. It has no clock: times are seconds since the job began.
class ProgressLine {
 public:
  // Notes why a request is being sent again, in case the job comes to stand still.
  void OnRetry(double now, const Event& event);

  // Call it regularly, since rates come from the difference to earlier calls. Empty at first, so
  // that a quick job shows nothing.
  std::string Render(double now, const transfer::Progress& progress, const Metrics& metrics,
                     std::size_t width);
  // For a log, in place of Render: the same figures at any width, and without the reasons.
  std::string Figures(double now, const transfer::Progress& progress);

 private:
  struct Sample {
    double time = 0;
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
    std::uint64_t throttles = 0;
  };

  void Remember(const Sample& sample);
  std::string Speed(const transfer::Progress& progress) const;
  std::string TimeLeft(const transfer::Progress& progress) const;
  std::string Pace(const Metrics& metrics) const;
  std::string WhyWaiting(double now, const Metrics& metrics) const;

  std::deque<Sample> samples_{Sample{}};  // Of the last few seconds.
  std::uint64_t skipped_ = 0;
  double moved_at_ = 0;
  std::string retry_cause_;
  double retry_due_ = -1;
};

}  // namespace tidegate::cli
