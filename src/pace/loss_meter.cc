#include "pace/loss_meter.h"

#include <algorithm>

namespace tidegate::internal {
namespace {

// Each loss is averaged over a second's replies, or these many if that is more. A starved client
// has few in the quiet phases, and has to act on them.
constexpr double kFewestBusyReplies = 14;
constexpr double kFewestOtherReplies = 4;

// Background loss strikes at random, so also right after a success. A spent counting window refuses
// in one run, which may well span a quiet phase. The factor allows for the error of the average.
constexpr double kMostOverLossAfterSuccess = 2;
constexpr double kHighestBackground = 0.85;
constexpr double kLowLoss = 0.04;

// The quiet rate is what is served, less a margin. The more background loss a client finds, the
// wider the margin, so that a finding that is wrong does not last.
constexpr double kMarginForBackground = 2.5;
constexpr double kWidestMargin = 0.25;

constexpr double kCauseMemorySeconds = 6;
// More than stores refuse by chance, and than Tidegate's own clients cause in a quiet phase.
constexpr double kNeighbourLoss = 0.08;
// So that one unlucky quiet phase names no neighbour.
constexpr double kLeastRefusedSeconds = 0.25;
// Under a limit, the rate holds the caller back nearly all the time.
constexpr double kHeldBackByALimit = 0.7;
// Stray errors may hold it back too, but they do not ease off in the quiet phases. These are the
// least quiet time, loss in it, and part of the busy phases' loss that show so.
constexpr double kLeastQuietSeconds = 1;
constexpr double kLeastStrayLoss = 0.01;
constexpr double kQuietPartOfStrays = 0.65;

}  // namespace

void LossMeter::Share::Add(bool hit, double seconds) {
  const double kept = 1 - seconds / kCauseMemorySeconds;
  hits = hits * kept + (hit ? seconds : 0);
  total = total * kept + seconds;
}

void LossMeter::Add(const Feedback& feedback, double served, double refused, double rate) {
  const double count = served + refused;
  const auto weight = [count](double replies) { return std::min(1.0, count / replies); };
  const auto average = [&](double& loss, double replies) {
    loss += (refused / count - loss) * weight(replies);
  };
  const double busy_replies = std::max(kFewestBusyReplies, rate);
  if (last_served_) {
    average(loss_after_success_, std::max(kFewestOtherReplies, rate * (1 - busy_loss_)));
  }
  last_served_ = served > 0;
  held_back_.Add(feedback.held_back, weight(busy_replies));
  if (!feedback.schedule.IsQuiet(feedback.sent)) {
    average(busy_loss_, busy_replies);
    refused_in_busy_.Add(refused > 0, weight(busy_replies));
  } else if (feedback.schedule.IsSettled(feedback.sent)) {
    average(quiet_loss_, std::max(kFewestOtherReplies, rate * QuietShare()));
    refused_in_quiet_.Add(refused > 0, weight(std::max(kFewestBusyReplies, rate * QuietShare())));
  }
}

double LossMeter::background() const {
  return std::min(
      {quiet_loss_, kMostOverLossAfterSuccess * loss_after_success_, kHighestBackground});
}

bool LossMeter::is_low() const { return busy_loss_ <= kLowLoss; }

bool LossMeter::is_contested() const { return background() >= kNeighbourLoss; }

double LossMeter::QuietShare() const {
  return (1 - busy_loss_) * (1 - std::min(kWidestMargin, kMarginForBackground * background()));
}

ThrottleCause LossMeter::cause() const {
  const auto& [refused, quiet] = refused_in_quiet_;
  if (refused >= kLeastRefusedSeconds && refused >= kNeighbourLoss * quiet) {
    return ThrottleCause::kNeighbour;
  }
  if (quiet >= kLeastQuietSeconds && refused >= kLeastStrayLoss * quiet &&
      refused * refused_in_busy_.total >= kQuietPartOfStrays * refused_in_busy_.hits * quiet) {
    return ThrottleCause::kStrayErrors;
  }
  return held_back_.hits >= kHeldBackByALimit * held_back_.total ? ThrottleCause::kLimit
                                                                 : ThrottleCause::kStrayErrors;
}

}  // namespace tidegate::internal
