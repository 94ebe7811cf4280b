#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "pace/concurrency_limit.h"
#include "pace/limit.h"
#include "tidegate/metrics.h"

namespace tidegate::internal {

// Decides which waiting request of one bucket goes next, and when. Each class of request has a rate
// of its own; they share the caps on requests in flight and on bytes a second. No I/O and no timer:
// the owner calls Grant until it gives nothing, and again at NextGrantAt.
class AdmissionQueue {
 public:
  AdmissionQueue(TimePoint now, const PaceSettings& settings, std::uint64_t seed);

  void Push(TimePoint now, Ticket& ticket);
  // Takes out a ticket that has not been granted.
  void Remove(Ticket& ticket);

  // The next ticket that may go now, or null.
  Ticket* Grant(TimePoint now);
  // Unset if nobody waits, or only for a reply.
  std::optional<TimePoint> NextGrantAt() const;

  // As for Lane.
  void SetPreparing(TimePoint now, Ticket& ticket, bool preparing) {
    Of(ticket.request_class).SetPreparing(now, ticket, preparing);
  }
  // As for Limit.
  void NoteReply(TimePoint now, const Ticket& ticket, bool is_long) {
    Of(ticket.request_class).NoteReply(now, ticket, is_long);
  }
  void CountBytes(RequestClass request_class, std::uint64_t bytes) {
    Of(request_class).CountBytes(bytes);
  }
  Duration HedgeDelay(const Ticket& ticket) const { return Of(ticket.request_class).hedge_delay(); }
  bool TakeHedge(TimePoint now, const Ticket& ticket) {
    return BytesAllowAt() <= now && Of(ticket.request_class).TakeHedge(now, ticket.key);
  }
  // Ends a granted ticket, which moved `bytes` of body. `feedback` needs only the outcome and the
  // schedule.
  std::optional<RateCut> Release(TimePoint now, Ticket& ticket, Feedback feedback,
                                 std::uint64_t bytes);

  // When the cap on bytes a second next lets a request go; perhaps in the past.
  TimePoint BytesAllowAt() const { return bytes_.ReadyAt(); }

  double rate(RequestClass request_class) const { return Of(request_class).rate(); }
  // As LimitMetrics::capped.
  bool IsCapped(TimePoint now, RequestClass request_class) const;
  // Without the endpoint and the bucket.
  LimitMetrics metrics(RequestClass request_class) const;

 private:
  Limit& Of(RequestClass request_class) { return limits_[static_cast<std::size_t>(request_class)]; }
  const Limit& Of(RequestClass request_class) const {
    return limits_[static_cast<std::size_t>(request_class)];
  }
  // When the caps let a request go. kNever if that takes a reply.
  TimePoint CapsAllow() const;
  void FollowLink(TimePoint now, const Ticket& ticket, const Feedback& feedback);

  PaceSettings settings_;
  std::vector<Limit> limits_;  // By RequestClass.
  std::size_t next_turn_ = 0;
  // By RequestClass, since each has a latency of its own. The largest holds for the bucket.
  std::vector<ConcurrencyLimit> link_limits_;
  int most_in_flight_;
  int in_flight_ = 0;
  // Its peak since the queue was last empty. A burst of replies makes it dip for a moment, which
  // must not pass for an unloaded link.
  int crowd_ = 0;
  TokenBucket bytes_;
  std::minstd_rand random_;
  double spread_ = 1;  // Of the next grant.
};

}  // namespace tidegate::internal
