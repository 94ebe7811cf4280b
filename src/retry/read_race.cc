#include "retry/read_race.h"

#include <utility>

#include "retry/time_budget.h"

namespace tidegate::internal {
namespace {

Error Superseded() { return {Code::kCancelled, "another attempt was answered first"}; }

}  // namespace

ReadRace::ReadRace(Pacer& pacer, Pacer::Pass& first, const AttemptFunction& attempt,
                   TimeBudget& budget)
    : pacer_(pacer),
      first_(first),
      attempt_(attempt),
      budget_(budget),
      stop_first_(budget.token()),
      lateness_(budget.loop()),
      hedging_(budget.loop()) {}

Task<Outcome> ReadRace::Run(bool may_hedge) {
  if (may_hedge) WatchForLateness();
  TG_AWAIT(Outcome outcome, RunAttempt(first_, stop_first_.token()));
  lateness_.Clear();
  if (!stop_hedge_) co_return outcome;
  if (!hedge_is_sent_) stop_hedge_->Cancel(Superseded());
  TG_AWAIT_VOID(hedging_.Join());
  co_return of_winning_hedge_.value_or(std::move(outcome));
}

void ReadRace::WatchForLateness() {
  lateness_.Set(pacer_.NextHedgeCheck(first_), [this] {
    if (!pacer_.TakeHedge(first_)) return WatchForLateness();
    stop_hedge_.emplace(budget_.token());
    hedging_.Spawn(RunHedge());
  });
}

Task<void> ReadRace::RunHedge() {
  Pacer::Pass pass(budget_.loop(), {.request_class = first_.request_class,
                                    .key = first_.key,
                                    .priority = std::min(first_.priority, Priority::kRetry),
                                    .hedge = true,
                                    .bytes = first_.bytes,
                                    .caller = first_.caller});
  const Cancellation cancel = stop_hedge_->token();
  TG_AWAIT(const Status admitted, pacer_.Admit(pass, cancel));
  if (!admitted) co_return;
  hedge_is_sent_ = true;
  TG_AWAIT(Outcome outcome, RunAttempt(pass, cancel));
  if (winner_ == &pass) of_winning_hedge_ = std::move(outcome);
}

Task<Outcome> ReadRace::RunAttempt(Pacer::Pass& pass, Cancellation cancel) {
  Attempt given{.cancel = std::move(cancel),
                .cost = pass.cost,
                .budget = &budget_,
                .set_preparing = [this, &pass](bool on) { pacer_.SetPreparing(pass, on); },
                .claim_reply = [this, &pass](bool is_long) { return Claim(pass, is_long); },
                .is_hedge = pass.hedge};
  TG_AWAIT(Outcome outcome, attempt_(std::move(given)));
  pacer_.Release(pass, outcome, winner_ == &pass ? budget_.bytes_moved() : 0);
  co_return outcome;
}

bool ReadRace::Claim(Pacer::Pass& pass, bool is_long) {
  if (winner_ != nullptr) return winner_ == &pass;
  winner_ = &pass;
  lateness_.Clear();
  if (stop_hedge_) (pass.hedge ? stop_first_ : *stop_hedge_).Cancel(Superseded());
  pacer_.NoteReply(pass, is_long);
  return true;
}

}  // namespace tidegate::internal
