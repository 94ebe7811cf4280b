#include "pace/lane.h"

#include <algorithm>
#include <utility>

namespace tidegate::internal {
namespace {

// When replies are slow, as with large bodies, a throttle would have come sooner. So this much
// silence widens the slow start's window too.
constexpr Duration kSilence = std::chrono::milliseconds(200);

// A batch takes the tokens of this long at most, so that it fits into a store's burst.
constexpr double kBatchSeconds = 0.05;

// After someone has had to wait for a token, the rate counts as the bottleneck for this long.
constexpr Duration kHeldBackMemory = std::chrono::milliseconds(50);

// A lane is stuck while its recent refusals outnumber its successes by this many.
constexpr int kStuckExcess = 6;

double LargestBatch(double rate) { return std::max(1.0, rate * kBatchSeconds); }

}  // namespace

Lane::Lane(TimePoint now, std::unique_ptr<Controller> controller)
    : controller_(std::move(controller)),
      tokens_(now, controller_->rate(), controller_->burst()),
      silent_since_(now),
      held_back_until_(now) {}

bool Lane::NewestIsNext() const {
  return excess_refusals_ >= kStuckExcess && !last_was_out_of_turn_ && queues_.front().empty() &&
         !queues_.back().empty();
}

Ticket* Lane::Front() const {
  if (NewestIsNext()) return queues_.back().back();
  for (const auto& queue : queues_) {
    if (!queue.empty()) return queue.front();
  }
  return nullptr;
}

void Lane::Push(Ticket& ticket) {
  ticket.lane = this;
  QueueOf(ticket).Push(ticket);
}

void Lane::Remove(Ticket& ticket) { QueueOf(ticket).Remove(ticket, /*served=*/false); }

void Lane::MoveTo(Lane& other, const std::function<bool(std::string_view)>& chosen) {
  for (const FairQueue& queue : queues_) {
    for (Ticket* ticket : queue.tickets()) {
      if (!chosen(ticket->key)) continue;
      Remove(*ticket);
      other.Push(*ticket);
    }
  }
}

TimePoint Lane::ReadyAt() const {
  if (!WindowFull() || Front()->priority == Priority::kUrgent) return tokens_.ReadyAt();
  return preparing_ > 0 ? kNever : std::max(tokens_.ReadyAt(), silent_since_ + kSilence);
}

bool Lane::HasSpareToken(TimePoint now) const {
  return rate() == kUnpaced || (!waiting() && tokens_.ReadyAt() <= now && held_back_until_ <= now);
}

Ticket& Lane::Grant(TimePoint now, double spread) {
  Ticket& ticket = *Front();
  ticket.out_of_turn = last_was_out_of_turn_ = NewestIsNext();
  QueueOf(ticket).Remove(ticket, /*served=*/true);
  if (in_flight_ == 0) silent_since_ = now;
  if (WindowFull() && ticket.priority != Priority::kUrgent) {
    controller_->OnSilence();
    silent_since_ = now;
  }
  ++in_flight_;

  ticket.cost = static_cast<std::size_t>(
      std::min(static_cast<double>(ticket.max_cost), LargestBatch(rate())));
  ticket.sent = now;
  ticket.in_slow_start = in_slow_start();
  tokens_.Take(now, static_cast<double>(ticket.cost) * spread);
  const bool next_must_wait = waiting() && tokens_.ReadyAt() > now;
  if (next_must_wait || ticket.cost < ticket.max_cost ||
      (ticket.queued < now && tokens_.ReadyAt() > now)) {
    held_back_until_ = now + kHeldBackMemory;
  }
  ticket.held_back = now < held_back_until_;
  return ticket;
}

void Lane::SetPreparing(TimePoint now, Ticket& ticket, bool preparing) {
  if (preparing) {
    ++preparing_;
    return;
  }
  --preparing_;
  ticket.sent = silent_since_ = now;
}

void Lane::Land(TimePoint now, const Ticket& ticket, const Feedback& feedback) {
  const bool served = feedback.served > 0;
  if (served && !ticket.out_of_turn) {
    excess_refusals_ = std::max(excess_refusals_ - 1, 0);
  } else if (!served && (feedback.throttled > 0 || feedback.failed)) {
    excess_refusals_ = std::min(excess_refusals_ + 1, 2 * kStuckExcess);
  }
  if (served) silent_since_ = now;
  --in_flight_;
}

void Lane::UndoCutsSince(TimePoint now, double rate, QuietSchedule schedule) {
  controller_->UndoCutsSince(rate);
  tokens_.Follow(now, *controller_, schedule);
}

void Lane::OnReply(TimePoint now, const Feedback& feedback) {
  const bool was_starting = in_slow_start();
  const double before = rate();
  controller_->OnReply(now, feedback);
  tokens_.Follow(now, *controller_, feedback.schedule);
  // A batch that was sized for the old rate could take minutes to pay off at the new one.
  if (rate() < before) tokens_.ForgiveDebtAbove(LargestBatch(rate()));
  if (was_starting && !in_slow_start()) tokens_.Drain(now);
}

}  // namespace tidegate::internal
