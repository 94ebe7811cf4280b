#pragma once

#include <algorithm>

#include "base/time.h"
#include "pace/controller.h"

namespace tidegate::internal {

// Lets a taker through whenever it holds one token, and may then go into debt, so that a cost of
// any size can be paid.
class TokenBucket {
 public:
  // Starts full.
  TokenBucket(TimePoint now, double rate, double burst)
      : rate_(rate), burst_(burst), tokens_(burst), counted_at_(now) {
    Hold(burst);
  }

  // When it next holds a token; perhaps in the past.
  TimePoint ReadyAt() const { return ready_at_; }

  // A negative cost gives tokens back.
  void Take(TimePoint now, double cost) {
    Refill(now);
    Hold(tokens_ - cost);
  }

  // Gives up the tokens saved so far.
  void Drain(TimePoint now) {
    Refill(now);
    Hold(std::min(tokens_, 0.0));
  }

  void ForgiveDebtAbove(double most) { Hold(std::max(tokens_, -most)); }

  // Takes the controller's rates. A debt is paid off at those from now on.
  void Follow(TimePoint now, const Controller& controller, QuietSchedule schedule) {
    Refill(now);
    rate_ = controller.rate();
    burst_ = controller.burst();
    quiet_share_ = controller.quiet_share();
    schedule_ = schedule;
    Hold(std::min(tokens_, burst_));
  }

 private:
  void Refill(TimePoint now) {
    const double seconds = schedule_.Weigh(counted_at_, now, quiet_share_);
    tokens_ = rate_ == kUnpaced ? 1 : std::min(burst_, tokens_ + rate_ * seconds);
    counted_at_ = now;
  }

  void Hold(double tokens) {
    tokens_ = tokens;
    const bool ready = rate_ == kUnpaced || tokens >= 1;
    ready_at_ =
        ready ? counted_at_ : schedule_.After(counted_at_, (1 - tokens) / rate_, quiet_share_);
  }

  double rate_;
  double burst_;
  double quiet_share_ = 1;
  QuietSchedule schedule_;
  double tokens_;
  TimePoint counted_at_;
  TimePoint ready_at_;
};

}  // namespace tidegate::internal
