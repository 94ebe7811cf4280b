#include "cli/progress_line.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/time.h"
#include "cli/activity.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

using transfer::Progress;

// All in seconds.
constexpr double kFirstShown = 0.4;
constexpr double kRateWindow = 8;
constexpr double kLongWait = 3;

std::string Files(const Progress& progress) {
  if (progress.found == 0) return progress.done == 0 ? "" : FormatCount(progress.done, "name");
  if (progress.found == 1) return "";
  return fmt::format("{}/{}{} files", FormatCount(progress.done), FormatCount(progress.found),
                     progress.all_found ? "" : "+");
}

std::string Size(const Progress& progress) {
  if (progress.bytes_done == 0 && progress.bytes_found == 0) return "";
  std::string done = FormatSize(static_cast<double>(progress.bytes_done));
  if (!progress.all_found) return done;
  return done + "/" + FormatSize(static_cast<double>(progress.bytes_found));
}

struct Piece {
  std::string text;
  int importance = 0;
};

std::string Join(const std::vector<Piece>& pieces) {
  std::string line;
  for (const Piece& piece : pieces) {
    if (!piece.text.empty()) line += (line.empty() ? "" : ", ") + piece.text;
  }
  return line;
}

// Leaves out the least important pieces until the rest fit.
std::string Fit(std::vector<Piece> pieces, std::size_t width) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.text.empty(); });
  while (pieces.size() > 1 && Join(pieces).size() > width) {
    pieces.erase(std::min_element(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
      return a.importance < b.importance;
    }));
  }
  return FitToWidth(Join(pieces), width);
}

}  // namespace

void ProgressLine::OnRetry(double now, const Event& event) {
  retry_cause_ = FormatRetryCause(event);
  retry_due_ = std::max(retry_due_, now + internal::ToSeconds(event.delay));
}

std::string ProgressLine::Render(double now, const Progress& progress, const Metrics& metrics,
                                 std::size_t width) {
  Remember({now, progress.done + progress.failed, progress.bytes_done,
            Total(metrics, &LimitMetrics::throttles)});
  if (std::exchange(skipped_, progress.skipped) != progress.skipped) moved_at_ = now;
  if (now < kFirstShown) return "";
  const std::string failed = progress.failed == 0 ? "" : FormatCount(progress.failed) + " failed";
  const std::string files = Files(progress);
  if (now - moved_at_ >= kLongWait) {
    const std::string done = files.empty() ? Size(progress) : files;
    return FitToWidth(Join({{done}, {failed}, {WhyWaiting(now, metrics)}}), width);
  }
  return Fit({{files, 6},
              {failed, 5},
              {skipped_ == 0 ? "" : FormatCount(skipped_) + " already there", 2},
              {Size(progress), files.empty() ? 6 : 1},
              {Speed(progress), 2},
              {TimeLeft(progress), 3},
              {Pace(metrics), 4}},
             width);
}

std::string ProgressLine::Figures(double now, const Progress& progress) {
  Remember({now, progress.done + progress.failed, progress.bytes_done});
  const std::string figures =
      Join({{Files(progress)},
            {progress.failed == 0 ? "" : FormatCount(progress.failed) + " failed"},
            {progress.skipped == 0 ? "" : FormatCount(progress.skipped) + " already there"},
            {Size(progress)},
            {Speed(progress)},
            {TimeLeft(progress)}});
  return figures.empty() ? "nothing done yet" : figures;
}

void ProgressLine::Remember(const Sample& sample) {
  const Sample& last = samples_.back();
  if (sample.files != last.files || sample.bytes != last.bytes) moved_at_ = sample.time;
  samples_.push_back(sample);
  while (samples_.size() > 2 && samples_[1].time <= sample.time - kRateWindow) samples_.pop_front();
}

std::string ProgressLine::Speed(const Progress& progress) const {
  const Sample& first = samples_.front();
  const Sample& last = samples_.back();
  const double seconds = last.time - first.time;
  if (last.bytes > first.bytes) {
    return FormatSize(static_cast<double>(last.bytes - first.bytes) / seconds) + "/s";
  }
  if (last.files == first.files || progress.found == 1) return "";
  return FormatRate(static_cast<double>(last.files - first.files) / seconds) + "/s";
}

// Either the requests or the bytes set a job's speed, so this takes the longer of two estimates.
std::string ProgressLine::TimeLeft(const Progress& progress) const {
  const Sample& first = samples_.front();
  const Sample& last = samples_.back();
  const auto estimate = [&](std::uint64_t Sample::*done, std::uint64_t total) {
    if (last.*done <= first.*done || total <= last.*done) return 0.0;
    return static_cast<double>(total - last.*done) * (last.time - first.time) /
           static_cast<double>(last.*done - first.*done);
  };
  const double seconds = std::max(estimate(&Sample::files, progress.found),
                                  estimate(&Sample::bytes, progress.bytes_found));
  return progress.all_found && seconds > 0 ? FormatTimeLeft(seconds) + " left" : "";
}

std::string ProgressLine::Pace(const Metrics& metrics) const {
  const bool lately_throttled = samples_.back().throttles > samples_.front().throttles;
  const LimitMetrics* busiest = nullptr;
  for (const LimitMetrics& limit : metrics.limits) {
    const bool slowed = limit.rate && limit.queued > 0;
    if (limit.throttles == 0 || !(slowed || lately_throttled)) continue;
    if (busiest == nullptr || limit.queued > busiest->queued) busiest = &limit;
  }
  if (busiest == nullptr) return "";
  if (busiest->cause == ThrottleCause::kStrayErrors) return "retrying stray errors";
  const std::string pace =
      busiest->rate
          ? fmt::format("paced to {} {}s/s", FormatRate(*busiest->rate), busiest->request_class)
          : "throttled";
  const std::string_view cause = FormatCause(busiest->cause);
  return cause.empty() ? pace : fmt::format("{} by {}", pace, cause);
}

std::string ProgressLine::WhyWaiting(double now, const Metrics& metrics) const {
  const std::string waiting = "waiting " + FormatTimeLeft(now - moved_at_);
  if (retry_due_ > moved_at_) return fmt::format("{}: retrying after {}", waiting, retry_cause_);
  if (const std::uint64_t sent = Total(metrics, &LimitMetrics::in_flight); sent > 0) {
    return fmt::format("{} for the store to finish {}", waiting, FormatCount(sent, "request"));
  }
  if (Total(metrics, &LimitMetrics::queued) > 0) {
    const std::string pace = Pace(metrics);
    return fmt::format("{}: {}", waiting, pace.empty() ? "held back by the rate limit" : pace);
  }
  return waiting + " for local input or output";
}

}  // namespace tidegate::cli
