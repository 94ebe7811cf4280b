#include "pace/aimd.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tidegate::internal {
namespace {

// Its gap is well off the length of a round, or a starved client could miss every quiet phase.
constexpr double kLowestRate = 0.7;

// 1. Slow start. A success widens the window by the round trip over kRampSeconds, so a far store is
// filled in few trips, and on a near one the first client does not take the whole burst.
constexpr double kRampSeconds = 0.05;
constexpr double kMostWidening = 3;
// A fast ramp widens it by the square of the round trip over this, where that is more.
constexpr double kFastRampSeconds = 0.025;
constexpr double kMostFastWidening = 4;
// Background loss cannot be measured yet, so a few throttles are forgiven, and then this share.
constexpr double kFirstCredit = 3;
constexpr double kFirstTolerance = 0.055;
constexpr double kFirstCreditReplies = 200;  // That share is saved up for so many.
// The first rate is what was served, blended with so many requests at a guessed rate. It errs on
// the low side, so probing begins at once.
constexpr double kGuessedRate = 8;
constexpr double kGuessedRequests = 7;
constexpr double kFirstOverdue = 6;

// 2. Congestion avoidance. A client aims at so many throttles a second, whatever its rate. Around
// kSlowRate and below it aims at fewer, or a large part of its requests would be throttled.
constexpr double kThrottlesASecond = 1.8;
constexpr double kSlowRate = 8;
// An excess over the limit is shed in the sum of these. With fewer round trips, the throttles that
// are still on their way would cut the rate too far.
constexpr double kResponseTrips = 3;
constexpr double kResponseRequests = 4.5;

// 3. Probing. A throttle is overdue after the sum of these, the second being the gaps between
// throttles at the target loss.
constexpr double kPatienceSeconds = 0.55;
constexpr double kPatienceGaps = 0.95;
constexpr double kProbeGain = 0.09;  // The share gained in that time, once it has passed.
constexpr double kMostGainInATrip = 0.45;

// 4. Background loss. Its odds are tolerated this many times over, which is what it takes to win a
// share from a client that does not pace.
constexpr double kTolerance = 1.8;
// Chance brings throttles in clumps, so credit is saved up, to the usual spread of this many
// replies.
constexpr double kCreditReplies = 450;
// The quiet rate goes by the rate's average over this long, in case the rate has just overshot.
constexpr double kAverageSeconds = 0.75;
// Under heavy background loss, a slow client would see too few successes to measure by. So the
// rate is at least this times the square of that loss.
constexpr double kContestRate = 50;

// 5. Blackout. It is a run of refusals that outlasts a round trip and so many requests.
constexpr double kBlackoutRequests = 6;
constexpr double kBlackoutGapShare = 0.5;  // Of the time that it has lasted.
// A counting window is taken to be at most so long, and so many times as long as its blackout.
constexpr double kLongestWindowSeconds = 120;
constexpr double kLongestPeriod = 10;

}  // namespace

AimdController::AimdController(const RateSettings& settings)
    : min_rate_(settings.min_rate.value_or(
          std::min({kLowestRate, settings.initial_rate.value_or(kLowestRate),
                    settings.max_rate.value_or(kLowestRate)}))),
      max_rate_(settings.max_rate.value_or(kUnpaced)),
      rate_(settings.initial_rate.value_or(max_rate_)),
      pace_(rate_),
      average_pace_(rate_),
      window_(settings.first_window),
      ramps_fast_(settings.ramps_fast),
      has_slow_start_(!settings.initial_rate),
      in_slow_start_(has_slow_start_) {
  if (in_slow_start_) credit_ = kFirstCredit + window_ * kFirstTolerance;
}

double AimdController::window() const {
  if (in_slow_start_) return window_;
  return kUnpaced;
}

double AimdController::quiet_share() const {
  if (in_slow_start_) return 1;
  const double usual = IsCalm() ? 1 : std::min(1.0, average_pace_ / pace_);
  return std::min(1.0, std::max(usual * loss_.QuietShare(), min_rate_ / rate_));
}

bool AimdController::IsCalm() const { return overdue_ >= 1 && loss_.is_low(); }

double AimdController::TargetLoss() const { return kThrottlesASecond / (pace_ + kSlowRate); }

double AimdController::ResponseTime(double round_trip) const {
  return kSmoothBurstSeconds + kResponseTrips * round_trip + kResponseRequests / pace_;
}

void AimdController::OnReply(TimePoint now, const Feedback& feedback) {
  if (!Counts(feedback)) return;
  const double delay = ToSeconds(now - feedback.sent);
  const auto served = static_cast<double>(feedback.served);
  const auto refused = static_cast<double>(feedback.failed && served == 0 ? 1 : feedback.throttled);
  if (served > 0) round_trip_ += (delay - round_trip_) / (round_trip_ == 0 ? 1 : 8);
  if (in_slow_start_) return SlowStart(feedback, refused);
  // The slow start's last flight says nothing of the rate.
  if (feedback.in_slow_start || FollowRun(feedback.sent, served)) return;

  served_ += served;
  seconds_ += (served + refused) / pace_;
  // A client that its user keeps from going quiet would take its own loss for background.
  const bool kept_loud = min_rate_ > kLowestRate && loss_.QuietShare() * pace_ < min_rate_;
  if (!kept_loud || !feedback.schedule.IsQuiet(feedback.sent)) {
    loss_.Add(feedback, served, refused, pace_);
  }
  if (served > 0) Grow(feedback, served);
  if (refused > 0) Cut(refused, delay);
  const double floor = kContestRate * loss_.background() * loss_.background();
  rate_ = pace_ = std::clamp(std::max(pace_, floor), min_rate_, max_rate_);
  const double weight = (served + refused) / (kAverageSeconds * pace_ + kResponseRequests);
  average_pace_ += (pace_ - average_pace_) * std::min(1.0, weight);
}

bool AimdController::Counts(const Feedback& feedback) {
  const bool served = feedback.served > 0;
  if (!served && feedback.throttled == 0 && !feedback.failed) return false;
  // A request that is refused again and again while others are served has a cause of its own,
  // unless much is refused anyway.
  if (!feedback.repeatedly_refused) {
    others_served_ = feedback.throttled == 0 && !feedback.failed;
  } else if (others_served_ && !served && !loss_.is_contested()) {
    return false;
  }
  // Other temporary errors count as throttles only while most first attempts meet one.
  if (served) failing_share_ *= 0.9;
  if (feedback.failed && !feedback.retry) failing_share_ += (1 - failing_share_) / 10;
  return served || !feedback.failed || failing_share_ > 0.5;
}

void AimdController::SlowStart(const Feedback& feedback, double refused) {
  const auto in_flight = static_cast<double>(feedback.in_flight);
  const auto served = static_cast<double>(feedback.served);
  served_ += served;
  if (served > 0) seconds_ += round_trip_ / in_flight;
  const double most_credit =
      kFirstCredit + kFirstTolerance * (in_flight + std::min(served_, kFirstCreditReplies));
  if (served > 0) credit_ = std::min(most_credit, credit_ + served * kFirstTolerance);
  // A batch that is refused whole is one event, which may be chance.
  credit_ -= served > 0 ? refused : 1;
  // Until the store has served something, even a forgiven throttle is a reason for care.
  if (served_ == 0) rate_ = std::clamp(kGuessedRate, min_rate_, max_rate_);
  // One retry that passes proves little, but a new lane may have inherited many.
  if (served > 0 && (!feedback.retry || served_ > kGuessedRequests)) rate_ = max_rate_;
  if (refused == 0) {
    if (2 * in_flight >= window_) window_ += Widening(round_trip_);
  } else if (credit_ < 0 || feedback.failed) {
    const double first =
        (served_ + kGuessedRequests) / (seconds_ + kGuessedRequests / kGuessedRate);
    rate_ = pace_ = average_pace_ = std::clamp(first, min_rate_, max_rate_);
    in_slow_start_ = false;
    credit_ = 0;
    overdue_ = kFirstOverdue;
  }
}

double AimdController::Widening(double round_trip) const {
  const double fast = ramps_fast_ ? std::pow(round_trip / kFastRampSeconds, 2) : 0;
  return std::max(std::min(kMostWidening, round_trip / kRampSeconds),
                  std::min(kMostFastWidening, fast));
}

// By one at least, so that the reply's body holds no place in the window.
void AimdController::OnLongReply(Duration delay, std::size_t in_flight) {
  if (!in_slow_start_ || static_cast<double>(2 * in_flight) < window_) return;
  window_ += std::max(1.0, Widening(ToSeconds(delay)));
}

bool AimdController::FollowRun(TimePoint sent, double served) {
  if (served == 0 && !run_) run_ = Run{sent, pace_, overdue_};
  if (!run_) return false;
  const double lasted = std::max(0.0, ToSeconds(sent - run_->began));
  if (served > 0) {
    if (run_->is_blackout) EndBlackout(*run_, lasted);
    run_.reset();
    return false;
  }
  const double by_chance = (round_trip_ + kBlackoutRequests / run_->pace) * (1 + loss_.odds());
  if (++run_->length > 2 && lasted > by_chance) run_->is_blackout = true;
  if (!run_->is_blackout) return false;
  rate_ = std::max(min_rate_, std::min(pace_, 1 / (kBlackoutGapShare * lasted)));
  return true;
}

// A blackout on its own may be an outage, which says nothing of the limit.
void AimdController::EndBlackout(const Run& run, double lasted) {
  if (std::exchange(had_blackout_, true) && seconds_ <= kLongestWindowSeconds) {
    seconds_ += lasted;
    pace_ = std::clamp((1 + loss_.odds()) * served_ / seconds_, run.pace / 2, run.pace);
    blackout_period_ = std::min(seconds_, kLongestPeriod * lasted);
  } else {
    pace_ = run.pace;
    overdue_ = run.overdue;
  }
  served_ = seconds_ = 0;
}

void AimdController::Grow(const Feedback& feedback, double served) {
  const double target = TargetLoss();
  // Growth makes up for some loss already.
  const double tolerated = std::max(0.0, kTolerance * loss_.odds() - target);
  const double most_credit = std::sqrt(kCreditReplies * tolerated * (1 + tolerated));
  // What is saved stays, since a slow client often measures no loss by chance.
  credit_ = std::max(credit_, std::min(credit_ + served * tolerated, most_credit));
  // A rate that is not used proves nothing. Nor does the calm of a quiet phase, unless the store
  // was calm before it too.
  if (!feedback.held_back || (!IsCalm() && feedback.schedule.IsQuiet(feedback.sent))) return;
  // The time that these successes stand for, with the background loss between them.
  const double seconds = served * (1 + loss_.odds()) / pace_;
  const double patience =
      std::max(blackout_period_, kPatienceSeconds + kPatienceGaps / (target * pace_));
  overdue_ += seconds / patience;
  const double probing = std::min(kProbeGain * overdue_ * overdue_ / patience,
                                  kMostGainInATrip / (round_trip_ + 2 / pace_));
  pace_ *= 1 + std::min(0.5, seconds * (target / ResponseTime(round_trip_) + probing));
}

void AimdController::Cut(double refused, double delay) {
  const double excess = std::max(0.0, refused - credit_);
  credit_ -= refused - excess;
  pace_ = std::max(pace_ / 2, pace_ - excess / ResponseTime(std::max(round_trip_, delay)));
  overdue_ *= std::max(0.0, 1 - excess);
  if (excess > 0.5) blackout_period_ = 0;
}

void AimdController::UndoCutsSince(double rate) {
  rate_ = pace_ = average_pace_ = std::max(pace_, rate);
  run_.reset();
  loss_ = {};
  overdue_ = kFirstOverdue;
  if (rate < max_rate_ || !has_slow_start_) return;
  in_slow_start_ = true;
  credit_ = kFirstCredit;
}

}  // namespace tidegate::internal
