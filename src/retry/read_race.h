#pragma once

#include <optional>

#include "async/task_group.h"
#include "retry/pacer.h"
#include "retry/request_loop.h"

namespace tidegate::internal {

// One round of a read: its attempt and, if that is late and the pacer allows, a hedge beside it.
// The first reply ends the other attempt, whatever it says. So one reply is judged in a round, and
// the state that a provider keeps for the call sees what it would without hedging.
class ReadRace {
 public:
  // All four outlive it. `first` has been granted, and Run releases it.
  ReadRace(Pacer& pacer, Pacer::Pass& first, const AttemptFunction& attempt, TimeBudget& budget);

  // The outcome of the attempt that got a reply, or with none of the first.
  Task<Outcome> Run(bool may_hedge);

 private:
  void WatchForLateness();
  Task<void> RunHedge();
  Task<Outcome> RunAttempt(Pacer::Pass& pass, Cancellation cancel);
  bool Claim(Pacer::Pass& pass, bool is_long);

  Pacer& pacer_;
  Pacer::Pass& first_;
  const AttemptFunction& attempt_;
  TimeBudget& budget_;
  CancelSource stop_first_;
  std::optional<CancelSource> stop_hedge_;
  Timer lateness_;
  TaskGroup hedging_;
  bool hedge_is_sent_ = false;
  const Pacer::Pass* winner_ = nullptr;
  std::optional<Outcome> of_winning_hedge_;
};

}  // namespace tidegate::internal
