#include "cli/job_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/time.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

// All in seconds.
constexpr double kJudgedSpan = 8;
constexpr double kCorrectableSpan = 60;
constexpr double kShortestComparedSpan = 2;
constexpr double kTimeToRuleOutALimit = 12;
constexpr double kRetryLateness = 1;

// Fewer do not give a share to go by.
constexpr std::uint64_t kFewestThrottles = 5;
// A lesser holdup is named if it took this share of the job, or was an outage.
constexpr double kNotableShare = 0.15;

bool IsStandstill(Holdup holdup) {
  return holdup == Holdup::kOutage || holdup == Holdup::kSilence || holdup == Holdup::kCredentials;
}

void Absorb(JobHistory::Point& point, const JobHistory::Point& later) {
  point.activity += later.activity;
  for (const auto& [holdup, seconds] : later.seconds) point.seconds[holdup] += seconds;
}

// When the points run out, each two become one.
void Extend(JobHistory::Course& course, const Activity& activity, Holdup holdup) {
  course.by_holdup[holdup] += activity;
  std::vector<JobHistory::Point>& points = course.points;
  if (points.empty() || points.back().activity.seconds >= course.point_seconds) {
    if (points.size() == JobHistory::kMostPoints) {
      std::vector<JobHistory::Point> halved(points.size() / 2);
      for (std::size_t i = 0; i < points.size(); ++i) Absorb(halved[i / 2], points[i]);
      points = std::move(halved);
      course.point_seconds =
          std::max(2 * course.point_seconds, 0.9 * points.back().activity.seconds);
    }
    points.emplace_back();
  }
  Absorb(points.back(), {activity, {{holdup, activity.seconds}}});
}

}  // namespace

void JobHistory::OnRetry(double now, const Event& event) {
  ++retries_;
  retry_due_ = std::max(retry_due_, now + internal::ToSeconds(event.delay));
  last_error_ = FormatRetryCause(event);
  last_status_ = event.error ? event.error->http_status() : 0;
}

void JobHistory::Record(double now, Metrics metrics, std::uint64_t bytes_delivered,
                        double cpu_seconds) {
  if (now <= now_) return;
  Activity tick = ActivityBetween(metrics_, metrics, now - std::exchange(now_, now));
  tick.cpu_seconds = cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds);
  // The count falls when a copy starts over.
  tick.bytes_delivered = std::max(bytes_delivered, bytes_delivered_) - bytes_delivered_;
  bytes_delivered_ += tick.bytes_delivered;
  if (retries_ > 0 || stall_.failures > 0) {
    tick.last_error = last_error_;
    tick.last_status = last_status_;
  }
  FollowStall(tick, metrics);
  metrics_ = std::move(metrics);

  // The failures of a standstill that is over say nothing of what follows, nor do those of the tick
  // in which it ended.
  if (IsStandstill(holdup_) && stall_.seconds == 0) {
    recovering_ = holdup_ == Holdup::kOutage;
    if (recovering_) {
      resumed_at_ = now;
      recent_.push_back({now, std::move(tick), holdup_});
      holdup_ = Holdup::kRecovery;
      return;
    }
    resumed_at_ = recent_.back().end;
  }
  recovering_ = recovering_ && tick.throttles == 0;
  if (recovering_) tick.recovering = tick.paced;
  recent_.push_back({now, std::move(tick)});
  for (; recent_.front().end < now - kCorrectableSpan; recent_.pop_front()) {
    Extend(settled_, recent_.front().activity, recent_.front().holdup);
  }

  const Activity recent = Recent();
  const Activity slower = Slowest();
  recent_.back().holdup = holdup_ = Diagnose(recent, stall_, slower);
  // Most causes show only after a while, so the verdicts before them were wrong.
  if (IsStandstill(holdup_)) {
    // The pacer takes the first refusals of an outage for a neighbour's work.
    Correct(stall_.seconds + kRetryLateness, Holdup::kNeighbour);
    return Correct(stall_.seconds);
  }
  if (now - resumed_at_ < kJudgedSpan / 2) Correct(now - resumed_at_);
  const bool in_quiet_too = holdup_ == Holdup::kNeighbour ||
                            (holdup_ == Holdup::kStrayErrors && recent.paced > recent.seconds / 2);
  if (in_quiet_too) Correct(kTimeToRuleOutALimit, Holdup::kLimit);
  if (holdup_ == Holdup::kStrayErrors && ThrottlesIgnoreTheRate(recent, slower)) {
    Correct(kCorrectableSpan, Holdup::kLimit);
  }
}

void JobHistory::FollowStall(const Activity& tick, const Metrics& metrics) {
  // An endpoint that has never answered counts no errors, but its requests are retried.
  const std::uint64_t failures = std::max(tick.throttles + tick.errors, std::exchange(retries_, 0));
  // Any new attempt gets its first bytes out, even to a store that is down.
  const bool sent =
      Total(metrics, &LimitMetrics::attempts) > Total(metrics_, &LimitMetrics::attempts);
  const bool moving = tick.served > 0 || (tick.bytes_moved > 0 && !sent && failures == 0);
  const bool retrying =
      stall_.failures + failures > 0 &&
      (Total(metrics, &LimitMetrics::queued) > 0 || now_ < retry_due_ + kRetryLateness);
  if (moving || (tick.busy == 0 && !retrying)) {
    stall_ = {};
    return;
  }
  stall_.seconds += tick.seconds;
  stall_.failures += failures;
}

void JobHistory::Correct(double seconds, std::optional<Holdup> only) {
  for (Tick& tick : recent_) {
    const bool within = tick.end - tick.activity.seconds / 2 > now_ - seconds;
    if (within && tick.holdup == only.value_or(tick.holdup)) tick.holdup = holdup_;
  }
}

Activity JobHistory::Recent() const {
  Activity sum;
  for (const Tick& tick : recent_) {
    if (tick.end > std::max(resumed_at_, now_ - kJudgedSpan)) sum += tick.activity;
  }
  return sum;
}

Activity JobHistory::Slowest() const {
  const auto rate = [](const Activity& a) { return static_cast<double>(a.served) / a.seconds; };
  Activity slowest;
  Activity span;
  for (const Tick& tick : recent_) {
    if (tick.end <= resumed_at_) continue;
    span += tick.activity;
    if (span.seconds < kShortestComparedSpan || span.throttles < kFewestThrottles) continue;
    const bool slower = slowest.throttles == 0 || rate(span) < rate(slowest);
    // A job that pauses is slow on average, but meets a limit at full speed.
    if (slower && span.paced > 0.75 * span.seconds) slowest = span;
    span = {};
  }
  return slowest;
}

std::string JobHistory::Status() const {
  const bool lasting = IsStandstill(holdup_) && stall_.seconds > 0;
  return fmt::format("held back by {}{}: {}", HoldupPhrase(holdup_),
                     lasting ? " for " + FormatElapsed(stall_.seconds) : "",
                     Evidence(holdup_, Recent()));
}

JobHistory::Course JobHistory::course() const {
  Course course = settled_;
  for (const Tick& tick : recent_) Extend(course, tick.activity, tick.holdup);
  return course;
}

Holdup MainHoldup(const JobHistory::Course& course) {
  const auto longest = std::ranges::max_element(course.by_holdup, {},
                                                [](const auto& one) { return one.second.seconds; });
  return longest == course.by_holdup.end() ? Holdup::kNothing : longest->first;
}

std::string Conclusion(const JobHistory::Course& course) {
  double total = 0;
  std::multimap<double, Holdup, std::greater<>> longest;
  for (const auto& [holdup, activity] : course.by_holdup) {
    total += activity.seconds;
    longest.emplace(activity.seconds, holdup);
  }
  std::string text;
  for (const auto& [seconds, holdup] : longest) {
    const bool notable = seconds >= kNotableShare * total || (IsStandstill(holdup) && seconds >= 2);
    if (holdup == Holdup::kNothing || !notable) continue;
    text += fmt::format("{} {} for {} of {}: {}.", text.empty() ? "Held back by" : " Also by",
                        HoldupPhrase(holdup), FormatElapsed(seconds), FormatElapsed(total),
                        Evidence(holdup, course.by_holdup.at(holdup)));
  }
  return text.empty() ? "Nothing held the job back for long: the store kept up." : text;
}

}  // namespace tidegate::cli
