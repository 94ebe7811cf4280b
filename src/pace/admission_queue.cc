#include "pace/admission_queue.h"

#include <algorithm>

namespace tidegate::internal {
namespace {

// Uneven gaps keep clients of equal rate from falling into step, where one would take all the
// throttles.
constexpr double kGapJitter = 0.1;

constexpr ConcurrencyLimit::Bounds kRequestsInFlight = {
    .least = kFirstConcurrency, .most = kMostConcurrency, .unloaded = 64, .step = 2};
// The time that a larger body takes is no measure of latency.
constexpr std::uint64_t kLargestTimedBody = 256 << 10;

TokenBucket ByteBucket(TimePoint now, std::optional<double> rate) {
  return {now, rate.value_or(kUnpaced), SmoothBurst(rate.value_or(0))};
}

}  // namespace

AdmissionQueue::AdmissionQueue(TimePoint now, const PaceSettings& settings, std::uint64_t seed)
    : settings_(settings),
      link_limits_(settings.rates.size(), ConcurrencyLimit(kRequestsInFlight)),
      most_in_flight_(settings.max_concurrency.value_or(kFirstConcurrency)),
      bytes_(ByteBucket(now, settings.max_bytes_per_second)),
      random_(seed) {
  limits_.reserve(settings.rates.size());
  for (const RateSettings& rates : settings.rates)
    limits_.emplace_back(now, settings.pacing, rates);
}

void AdmissionQueue::Push(TimePoint now, Ticket& ticket) {
  Of(ticket.request_class).Push(now, ticket);
}

void AdmissionQueue::Remove(Ticket& ticket) { Of(ticket.request_class).Remove(ticket); }

TimePoint AdmissionQueue::CapsAllow() const {
  return in_flight_ >= most_in_flight_ ? kNever : bytes_.ReadyAt();
}

Ticket* AdmissionQueue::Grant(TimePoint now) {
  const auto caps_allow = CapsAllow();
  for (std::size_t tried = 0; tried < limits_.size(); ++tried) {
    const std::size_t turn = (next_turn_ + tried) % kRequestClassNames.size();
    Ticket* ticket = limits_[turn].Grant(now, caps_allow, spread_);
    if (ticket == nullptr) continue;
    next_turn_ = turn + 1;
    ticket->crowd = crowd_ = std::max(crowd_, ++in_flight_);
    bytes_.Take(now, static_cast<double>(ticket->bytes));
    if (settings_.pacing == Pacing::kAimd) {
      const double chance = static_cast<double>(random_()) / std::minstd_rand::max();
      spread_ = 1 + kGapJitter * (2 * chance - 1);
    }
    return ticket;
  }
  return nullptr;
}

std::optional<TimePoint> AdmissionQueue::NextGrantAt() const {
  const auto caps_allow = CapsAllow();
  TimePoint earliest = kNever;
  for (const Limit& limit : limits_) earliest = std::min(earliest, limit.ReadyAt(caps_allow));
  return earliest == kNever ? std::nullopt : std::optional(earliest);
}

std::optional<RateCut> AdmissionQueue::Release(TimePoint now, Ticket& ticket, Feedback feedback,
                                               std::uint64_t bytes) {
  feedback.sent = ticket.sent;
  feedback.retry = ticket.retry;
  feedback.repeatedly_refused = ticket.repeatedly_refused;
  feedback.in_flight = ticket.lane->in_flight();
  feedback.held_back = ticket.held_back;
  feedback.in_slow_start = ticket.in_slow_start;
  --in_flight_;
  if (!Of(ticket.request_class).waiting()) crowd_ = in_flight_;
  if (!settings_.max_concurrency && bytes <= kLargestTimedBody) FollowLink(now, ticket, feedback);
  bytes_.Take(now, static_cast<double>(bytes) - static_cast<double>(ticket.bytes));
  return Of(ticket.request_class).Release(now, ticket, feedback);
}

void AdmissionQueue::FollowLink(TimePoint now, const Ticket& ticket, const Feedback& feedback) {
  ConcurrencyLimit& link = link_limits_[static_cast<std::size_t>(ticket.request_class)];
  if (feedback.throttled > 0 || feedback.failed) {
    link.OnOverload();
  } else if (feedback.served > 0) {
    const bool short_of_slots =
        Of(ticket.request_class).waiting() && !ticket.held_back && 2 * ticket.crowd > link.limit();
    link.OnDelay(now - ticket.sent, ticket.crowd, short_of_slots);
  }
  most_in_flight_ = std::ranges::max(link_limits_, {}, &ConcurrencyLimit::limit).limit();
}

bool AdmissionQueue::IsCapped(TimePoint now, RequestClass request_class) const {
  if (settings_.max_concurrency && in_flight_ >= most_in_flight_) return true;
  const auto& max_rate = settings_.rates[static_cast<std::size_t>(request_class)].max_rate;
  return Of(request_class).waiting() &&
         (BytesAllowAt() > now || (max_rate && rate(request_class) >= *max_rate));
}

LimitMetrics AdmissionQueue::metrics(RequestClass request_class) const {
  LimitMetrics metrics = Of(request_class).metrics();
  metrics.request_class = kRequestClassNames[static_cast<std::size_t>(request_class)];
  return metrics;
}

}  // namespace tidegate::internal
