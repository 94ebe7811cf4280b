#include "cli/activity.h"

#include <algorithm>
#include <utility>

namespace tidegate::cli {

Activity& Activity::operator+=(const Activity& later) {
  using A = Activity;
  for (const auto count :
       {&A::served, &A::throttles, &A::errors, &A::bytes_moved, &A::bytes_delivered}) {
    this->*count += later.*count;
  }
  for (const auto sum : {&A::seconds, &A::cpu_seconds, &A::request_seconds, &A::busy, &A::listing,
                         &A::authenticating, &A::capped, &A::paced, &A::recovering, &A::named_limit,
                         &A::named_neighbour, &A::named_strays, &A::rated, &A::allowed}) {
    this->*sum += later.*sum;
  }
  latencies += later.latencies;
  if (!later.last_error.empty()) {
    last_error = later.last_error;
    last_status = later.last_status;
  }
  return *this;
}

Activity ActivityBetween(const Metrics& before, const Metrics& after, double seconds) {
  const auto growth = [&](std::uint64_t LimitMetrics::*field) {
    return Total(after, field) - Total(before, field);
  };
  const std::uint64_t in_flight = Total(after, &LimitMetrics::in_flight);
  Activity activity{.seconds = seconds,
                    .served = growth(&LimitMetrics::served),
                    .throttles = growth(&LimitMetrics::throttles),
                    .errors = growth(&LimitMetrics::errors),
                    .bytes_moved = growth(&LimitMetrics::bytes),
                    .request_seconds = seconds * static_cast<double>(in_flight),
                    .busy = in_flight > 0 ? seconds : 0};
  const LimitMetrics* slowed = nullptr;
  for (const LimitMetrics& limit : after.limits) {
    activity.latencies += limit.latencies;
    if (limit.request_class == "list" && limit.in_flight == in_flight)
      activity.listing = activity.busy;
    if (limit.awaiting_credentials > 0) activity.authenticating = seconds;
    if (limit.capped) activity.capped = seconds;
    if (limit.rate && (slowed == nullptr || limit.queued > slowed->queued)) slowed = &limit;
  }
  for (const LimitMetrics& limit : before.limits) activity.latencies -= limit.latencies;
  if (slowed != nullptr) {
    activity.rated = seconds;
    activity.allowed = slowed->rate.value_or(0) * seconds;
  }

  const auto throttled = std::ranges::max_element(after.limits, {}, [](const LimitMetrics& limit) {
    return std::pair(limit.throttles > 0 ? limit.queued : 0, limit.throttles);
  });
  if (throttled == after.limits.end() || throttled->throttles == 0) return activity;
  const bool has_rate = throttled->rate || !throttled->hot.empty();
  if (has_rate && throttled->queued > 0 && !throttled->capped) activity.paced = seconds;
  if (throttled->cause == ThrottleCause::kLimit) activity.named_limit = seconds;
  if (throttled->cause == ThrottleCause::kNeighbour) activity.named_neighbour = seconds;
  if (throttled->cause == ThrottleCause::kStrayErrors) activity.named_strays = seconds;
  return activity;
}

std::uint64_t Total(const Metrics& metrics, std::uint64_t LimitMetrics::*field) {
  std::uint64_t total = 0;
  for (const LimitMetrics& limit : metrics.limits) total += limit.*field;
  return total;
}

}  // namespace tidegate::cli
