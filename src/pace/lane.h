#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "pace/controller.h"
#include "pace/fair_queue.h"
#include "pace/token_bucket.h"

namespace tidegate::internal {

// Not an optional, since passing those around would be half of what admission costs.
inline constexpr TimePoint kNever = TimePoint::max();

// The requests that share one rate: its controller, its tokens and its queue.
//
// A lane is stuck when most of what it has lately sent in turn was refused. The cause may
// lie in those keys alone, and their retries would take every token. So every other grant then goes
// to the newest arrival, which is the least likely to be of their kind.
class Lane {
 public:
  Lane(TimePoint now, std::unique_ptr<Controller> controller);

  double rate() const { return controller_->rate(); }
  ThrottleCause cause() const { return controller_->cause(); }
  bool in_slow_start() const { return controller_->window() != kUnpaced; }
  std::size_t in_flight() const { return in_flight_; }
  std::size_t queued() const { return queues_[0].size() + queues_[1].size() + queues_[2].size(); }
  bool waiting() const { return queued() > 0; }
  bool idle() const { return !waiting() && in_flight_ == 0; }
  // The next to be served, or null.
  Ticket* Front() const;

  void Push(Ticket& ticket);
  void Remove(Ticket& ticket);
  // Hands over the waiting tickets whose keys are `chosen`, each caller's in their order.
  void MoveTo(Lane& other, const std::function<bool(std::string_view)>& chosen);

  // When the rate and the slow start let Front() go.
  TimePoint ReadyAt() const;
  // Whether a token can be had that no other request needs.
  bool HasSpareToken(TimePoint now) const;
  // Lets Front() go. `spread` scales its gap to the next, and averages 1.
  Ticket& Grant(TimePoint now, double spread);
  // Gives up the tokens saved so far.
  void Drain(TimePoint now) { tokens_.Drain(now); }
  // Says that a granted ticket waits for something else, such as credentials, or no longer does.
  // Meanwhile the store's silence means nothing.
  void SetPreparing(TimePoint now, Ticket& ticket, bool preparing);
  // Ends the flight of a ticket that this lane let go.
  void Land(TimePoint now, const Ticket& ticket, const Feedback& feedback);

  // As for Controller.
  void OnReply(TimePoint now, const Feedback& feedback);
  void OnLongReply(Duration delay) { controller_->OnLongReply(delay, in_flight_); }
  void UndoCutsSince(TimePoint now, double rate, QuietSchedule schedule);

 private:
  bool WindowFull() const { return static_cast<double>(in_flight_ + 1) > controller_->window(); }
  bool NewestIsNext() const;
  FairQueue& QueueOf(const Ticket& ticket) {
    return queues_[static_cast<std::size_t>(ticket.priority)];
  }

  std::unique_ptr<Controller> controller_;
  TokenBucket tokens_;
  std::array<FairQueue, 3> queues_;  // By Priority.
  std::size_t in_flight_ = 0;
  std::size_t preparing_ = 0;  // Of those in flight.
  TimePoint silent_since_;
  TimePoint held_back_until_;
  int excess_refusals_ = 0;
  bool last_was_out_of_turn_ = false;
};

}  // namespace tidegate::internal
