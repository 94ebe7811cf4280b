#include "retry/time_budget.h"

#include <algorithm>
#include <utility>

#include "retry/pacer.h"

namespace tidegate::internal {

TimeBudget::TimeBudget(Loop& loop, Duration timeout, const Cancellation& cancel, Pacer* pacer,
                       RequestClass request_class)
    : loop_(loop),
      timeout_(timeout),
      pacer_(pacer),
      request_class_(request_class),
      scope_(cancel),
      timer_(loop),
      start_(loop.Now()) {
  timer_.Set(start_ + timeout_, [this] { Check(); });
}

TimePoint TimeBudget::End() const {
  if (attempted_ || pacer_ == nullptr) return start_ + timeout_;
  return std::max(start_, pacer_->LastSuccess(request_class_)) + timeout_;
}

TimePoint TimeBudget::deadline() const {
  return std::min(End(), token().deadline().value_or(TimePoint::max()));
}

// The end only ever moves later, so the timer is moved when it fires and not before.
void TimeBudget::Check() {
  if (loop_.Now() < End()) {
    timer_.Set(End(), [this] { Check(); });
    return;
  }
  scope_.Cancel(MakeError(Code::kTimeout, "{} for {} (client_retry_timeout)",
                          attempted_ ? "no success" : "not sent, as the store served no request",
                          FormatDuration(timeout_)));
}

void TimeBudget::StartAttempt() {
  if (!attempted_) start_ = loop_.Now();
  attempted_ = true;
  bytes_moved_ = 0;
  waiting_since_ = loop_.Now();
}

void TimeBudget::ExcuseWait() {
  const TimePoint now = loop_.Now();
  start_ += now - std::exchange(waiting_since_, now);
  if (pacer_ != nullptr) pacer_->NoteProgress();
}

void TimeBudget::Pause() {
  paused_since_ = loop_.Now();
  timer_.Clear();
}

void TimeBudget::Resume() {
  start_ += loop_.Now() - paused_since_;
  timer_.Set(End(), [this] { Check(); });
}

bool TimeBudget::slot_is_wanted() const { return pacer_ != nullptr && pacer_->waits_for_slot(); }

void TimeBudget::ReportProgress(std::uint64_t moved, std::uint64_t position) {
  bytes_moved_ += moved;
  if (pacer_ != nullptr) pacer_->CountBytes(request_class_, moved);
  if (position / kMiB <= credited_position_ / kMiB) return;
  credited_position_ = position;
  start_ = loop_.Now();
  if (pacer_ != nullptr) pacer_->NoteProgress();
}

}  // namespace tidegate::internal
