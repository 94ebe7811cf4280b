#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "config/settings.h"
#include "tidegate/options.h"

namespace tidegate::internal {

class Lane;

// In the order of service. An urgent request needs no free slot.
enum class Priority { kUrgent, kRetry, kFirstAttempt };

// One attempt, from when it joins a queue until its reply is reported. It must not move meanwhile.
struct Ticket {
  RequestClass request_class = RequestClass::kRead;
  std::string_view key{};
  Priority priority = Priority::kFirstAttempt;
  bool retry = false;
  bool hedge = false;
  bool repeatedly_refused = false;  // As in Feedback.
  std::size_t max_cost = 1;
  std::uint64_t bytes = 0;
  Caller caller{};

  // Set when it is granted.
  std::size_t cost = 0;
  TimePoint sent{};
  bool held_back = false;
  bool in_slow_start = false;

  // The queue's own.
  TimePoint queued{};
  bool out_of_turn = false;
  int crowd = 0;  // How many the bucket had in flight around the time of its grant.
  Lane* lane = nullptr;
  std::list<Ticket*>::iterator place{};
};

// Waiting tickets, served round robin by caller. One caller's go in order, its repeats first.
class FairQueue {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  // These two need a ticket. The second is the latest of the caller whose turn is last.
  Ticket* front() const { return flows_.front().front(); }
  Ticket* back() const { return flows_.back().back(); }
  std::vector<Ticket*> tickets() const;

  void Push(Ticket& ticket);
  // If it was `served`, its caller's next turn comes after those of all others.
  void Remove(Ticket& ticket, bool served);

 private:
  using Flow = std::list<Ticket*>;  // One caller's. Never empty.

  std::list<Flow>::iterator FlowOf(const Ticket& ticket);

  std::list<Flow> flows_;  // In the order of their turns.
  std::size_t size_ = 0;
};

}  // namespace tidegate::internal
