#pragma once

#include <optional>

#include "pace/controller.h"
#include "pace/loss_meter.h"

namespace tidegate::internal {

// Finds a store's limit and stays at it, with no word from the other clients that share it.
//
// 1. Slow start. There is no rate, only a window of requests in flight, which each success widens.
//    It ends at the first throttle that is not put down to background loss.
// 2. Congestion avoidance. Each throttle lowers the rate and each success raises it, by steps that
//    balance at about two throttles a second. Of the clients that share a limit, the fast ones meet
//    more than that, so they yield to the slow ones. This is Kelly's primal algorithm.
// 3. Probing. When a throttle is overdue, growth speeds up with the square of the time, as in
//    TCP's CUBIC.
// 4. Background loss. In the quiet phases that all clients share, each sends less than it is
//    served. What is refused even then is due to stray errors or to a client that does not pace.
//    Slowing down would not help, so a multiple of that loss is tolerated.
// 5. Blackout. While nothing is served, as in an outage or a spent counting window, the gaps grow
//    with the time that it has lasted. If blackouts recur, the rate falls to the average served.
//
// docs/pacing.md explains them with figures.
class AimdController : public Controller {
 public:
  explicit AimdController(const RateSettings& settings);

  double rate() const override { return rate_; }
  double burst() const override { return SmoothBurst(rate_); }
  double quiet_share() const override;
  double window() const override;
  ThrottleCause cause() const override {
    return in_slow_start_ ? ThrottleCause::kStrayErrors : loss_.cause();
  }

  void OnReply(TimePoint now, const Feedback& feedback) override;
  void OnLongReply(Duration delay, std::size_t in_flight) override;
  void OnSilence() override { window_ *= 2; }
  void UndoCutsSince(double rate) override;

 private:
  // Replies that were all refused.
  struct Run {
    TimePoint began;
    // As they were when it began.
    double pace = 0;
    double overdue = 0;
    int length = 0;
    bool is_blackout = false;
  };

  // Whether the reply says anything about the load on the store.
  bool Counts(const Feedback& feedback);
  void SlowStart(const Feedback& feedback, double refused);
  double Widening(double round_trip) const;
  // Says whether a blackout goes on.
  bool FollowRun(TimePoint sent, double served);
  void EndBlackout(const Run& run, double lasted);
  void Grow(const Feedback& feedback, double served);
  void Cut(double refused, double delay);

  // Whether the store seems to have room.
  bool IsCalm() const;
  double TargetLoss() const;
  double ResponseTime(double round_trip) const;

  double min_rate_;
  double max_rate_;
  double rate_;  // `pace_`, or less in a blackout.
  double pace_;
  double average_pace_;
  double window_;
  bool ramps_fast_;
  bool has_slow_start_;  // Not if the user has chosen a first rate.
  bool in_slow_start_;
  double round_trip_ = 0;  // Of successes, in seconds, smoothed.

  LossMeter loss_;
  double credit_ = 0;   // Throttles that may still be put down to background loss.
  double overdue_ = 0;  // The time with no cut, in units of the usual time between two.

  std::optional<Run> run_;
  bool had_blackout_ = false;
  // Since the last blackout, or in the slow start. Idle time does not count.
  double served_ = 0;
  double seconds_ = 0;
  double blackout_period_ = 0;  // In seconds. Probably the store's counting window.

  bool others_served_ = false;  // The latest request on one of its first attempts got through.
  double failing_share_ = 0;    // Of recent first attempts.
};

}  // namespace tidegate::internal
