#include "retry/request_loop.h"

#include <algorithm>
#include <utility>

#include "async/wait.h"
#include "retry/pacer.h"
#include "retry/read_race.h"
#include "retry/retry_policy.h"
#include "retry/time_budget.h"

namespace tidegate::internal {
namespace {

// What the attempts of one request have shown so far.
class History {
 public:
  int attempts() const { return attempts_; }
  bool in_doubt() const { return in_doubt_; }

  void Add(const Outcome& outcome, bool mutates) {
    ++attempts_;
    if (mutates && outcome.maybe_applied) {
      in_doubt_ = true;
      unread_ = unread_ || outcome.verdict != Verdict::kThrottled;
    }
  }
  void AddFailure(const Error& error) { last_failure_ = error; }
  void AddReadBack(const Result<ReadBack>& found) { unread_ = in_doubt_ && !found; }

  // The error of a request that was cancelled or ran out of time.
  Error Interrupted(const Error& reason) const {
    if (!last_failure_) return reason;
    return CausedBy(reason.code(),
                    fmt::format("{}; the last of {} attempt{}: {}", reason.message(), attempts_,
                                attempts_ == 1 ? "" : "s", last_failure_->message()),
                    *last_failure_);
  }

  Error Conclude(const Error& error, bool can_settle) const {
    Error::Details details = error.details();
    details.attempts = attempts_;
    details.maybe_applied = in_doubt_;
    Error counted(error.code(), error.message(), std::move(details));
    if (!can_settle || !unread_ || error.code() == Code::kCancelled) return counted;
    return CausedBy(
        Code::kOutcomeUnknown,
        "the outcome is unknown, as the write could not be read back: " + error.message(), counted);
  }

 private:
  int attempts_ = 0;
  bool in_doubt_ = false;
  bool unread_ = false;  // There is a doubt that no read-back has looked into.
  std::optional<Error> last_failure_;
};

Ticket MakeTicket(const Admission& admission, bool goes_first, int failures, Caller caller) {
  const bool retry = failures > 0;
  const Priority usual = retry || goes_first ? Priority::kRetry : Priority::kFirstAttempt;
  return {.request_class = admission.request_class,
          .key = admission.key,
          .priority = admission.urgent ? Priority::kUrgent : usual,
          .retry = retry,
          .repeatedly_refused = failures >= 2,
          .max_cost = admission.max_cost ? std::max<std::size_t>(1, admission.max_cost()) : 1,
          .bytes = admission.bytes,
          .caller = caller};
}

bool MayBeALostRace(const Settle& settle, const Outcome& outcome) {
  if (!settle.conditional) return false;
  const bool retried =
      outcome.verdict == Verdict::kThrottled || outcome.verdict == Verdict::kTransient;
  return outcome.verdict == Verdict::kKeyThrottled || (retried && IsContention(*outcome.error));
}

// The request's result, if the read-back gives it one. `failure` is that of the last attempt.
std::optional<Status> ResultOf(const Result<ReadBack>& found, const Error& failure) {
  if (!found) return std::nullopt;
  if (found->landed) return Status();
  const std::optional<Error>& lost = found->lost;
  if (!lost) return std::nullopt;
  if (lost->code() == failure.code()) return Status(failure);
  Error::Details details = failure.details();
  details.retry_after.reset();
  details.cause = std::make_shared<const Error>(failure);
  return Status(Error(lost->code(), lost->message(), std::move(details)));
}

struct Tried {
  Outcome outcome;
  std::optional<Result<ReadBack>> race{};  // Set if the attempt may have lost a race.
};

// Makes the attempt only if a look shows that it is still needed, and that its condition holds.
Task<Outcome> LookAndAttempt(const Settle& settle, const AttemptFunction& attempt, Attempt given) {
  TG_AWAIT(const Result<ReadBack> found, settle.read(given.cancel));
  if (!found) co_return Outcome{.verdict = Verdict::kPermanent, .error = found.error()};
  if (found->landed) co_return Outcome();
  if (found->lost) co_return Outcome{.verdict = Verdict::kConflict, .error = found->lost};
  TG_AWAIT_RETURN(attempt(std::move(given)));
}

// Waits for admission and makes one attempt. An error means that there was none.
Task<Result<Tried>> AdmitAndAttempt(Loop& loop, Pacer* pacer, const RequestPlan& plan,
                                    const AttemptFunction& attempt, TimeBudget& budget,
                                    int failures, bool may_hedge) {
  std::optional<Pacer::Pass> pass;
  if (pacer != nullptr) {
    pass.emplace(loop, MakeTicket(*plan.admission, plan.settle.goes_first, failures,
                                  budget.token().caller()));
    TG_AWAIT_CHECK(pacer->Admit(*pass, budget.token()));
  }
  TG_CO_CHECK(pass ? Status() : budget.token().Check());
  budget.StartAttempt();
  Tried tried;
  if (pass && plan.is_read) {
    ReadRace race(*pacer, *pass, attempt, budget);
    TG_AWAIT(tried.outcome, race.Run(may_hedge));
    co_return tried;
  }
  Attempt given{budget.token(), pass ? pass->cost : 1, &budget};
  if (pass) given.set_preparing = [pacer, &pass](bool on) { pacer->SetPreparing(*pass, on); };
  TG_AWAIT(tried.outcome, plan.settle.looks_first
                              ? LookAndAttempt(plan.settle, attempt, std::move(given))
                              : attempt(std::move(given)));
  if (plan.settle.rewrites && tried.outcome.verdict == Verdict::kThrottled &&
      IsContention(*tried.outcome.error)) {
    tried.outcome.verdict = Verdict::kKeyThrottled;
  }
  bool has_winner = false;
  if (MayBeALostRace(plan.settle, tried.outcome)) {
    TG_AWAIT(const Result<ReadBack> found, plan.settle.read(budget.token()));
    has_winner = found && (found->landed || found->lost);
    tried.race = found;
  }
  if (pass) pacer->Release(*pass, has_winner ? Outcome() : tried.outcome, budget.bytes_moved());
  co_return tried;
}

}  // namespace

void ReportRetry(const Runtime& runtime, std::string_view label, const Error& error,
                 Duration wait) {
  if (!runtime.emit) return;
  runtime.emit({.kind = Event::Kind::kRetry,
                .message = Printable(fmt::format("{}: {}; trying again in {}", label,
                                                 error.message(), FormatDuration(wait))),
                .error = error,
                .delay = wait});
}

bool IsContention(const Error& error) {
  return error.http_status() == 409 || error.http_status() == 429;
}

Task<Status> RequestLoop::Run(RequestPlan plan, AttemptFunction attempt,
                              Cancellation cancel) const {
  Loop& loop = runtime_.loop;
  Pacer* const pacer = plan.admission ? pacer_.get() : nullptr;
  TimeBudget budget(loop, settings_.timeout, cancel, pacer,
                    plan.admission ? plan.admission->request_class : RequestClass::kRead);
  const Cancellation& stop = budget.token();
  const bool can_settle = static_cast<bool>(plan.settle.read);
  const TimePoint start = loop.Now();
  RetryPolicy policy(settings_);
  History history;

  std::optional<Status> result;
  const auto take = [&](const Result<ReadBack>& found, const Error& failure) {
    history.AddReadBack(found);
    result = ResultOf(found, failure);
  };

  while (!result) {
    TG_AWAIT(const Result<Tried> tried, AdmitAndAttempt(loop, pacer, plan, attempt, budget,
                                                        history.attempts(), settings_.hedge_reads));
    if (!tried) co_return history.Conclude(history.Interrupted(tried.error()), can_settle);
    const Outcome& outcome = tried->outcome;
    if (outcome.verdict == Verdict::kOk) co_return Status();
    history.Add(outcome, plan.mutates);
    const Error& failure = *outcome.error;
    if (tried->race) take(*tried->race, failure);
    if (tried->race || !stop.cancelled()) history.AddFailure(failure);
    if (result || stop.cancelled()) break;

    const TimePoint now = loop.Now();
    const Result<Duration> wait =
        policy.After(outcome, now - start, budget.deadline() - now, loop.RandomFraction());
    // A throttled write has almost never landed, and a read would add to the load. Repeating it is
    // safe: if it did land, the repeat is refused, and that refusal is read back.
    const bool worth_a_read = !wait || outcome.verdict != Verdict::kThrottled;
    if (can_settle && history.in_doubt() && worth_a_read && !tried->race) {
      TG_AWAIT(const Result<ReadBack> found, plan.settle.read(stop));
      take(found, failure);
      if (result || stop.cancelled()) break;
    }
    if (!wait) co_return history.Conclude(wait.error(), can_settle);

    ReportRetry(runtime_, plan.label, failure, *wait);
    const Duration left_to_wait = now + *wait - loop.Now();
    if (left_to_wait > Duration::zero()) TG_AWAIT_VOID(Sleep(loop, left_to_wait, stop));
    // The winner's write may still have been under way at the first look.
    if (tried->race && !stop.cancelled()) {
      TG_AWAIT(const Result<ReadBack> found, plan.settle.read(stop));
      if (found) take(found, failure);
    }
  }
  if (!result) co_return history.Conclude(history.Interrupted(stop.reason()), can_settle);
  co_return *result ? Status() : Status(history.Conclude(result->error(), can_settle));
}

}  // namespace tidegate::internal
