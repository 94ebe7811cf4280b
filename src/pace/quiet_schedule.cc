#include "pace/quiet_schedule.h"

#include <algorithm>
#include <cmath>

namespace tidegate::internal {
namespace {

constexpr auto kRound = std::chrono::round<Duration>(std::chrono::duration<double>(kRoundSeconds));
// Margins inside the quiet phase, for other clients' clocks and for requests still on their way.
constexpr double kLeadInSeconds = 0.2;
constexpr double kLeadOutSeconds = 0.05;

// The weighed seconds from the start of a round until `seconds` later.
double WeighFromStart(double seconds, double share) {
  const double rounds = std::floor(seconds / kRoundSeconds);
  const double quiet =
      rounds * kQuietSeconds + std::min(seconds - rounds * kRoundSeconds, kQuietSeconds);
  return seconds - (1 - share) * quiet;
}

}  // namespace

double QuietSchedule::SecondsIntoRound(TimePoint time) const {
  return ToSeconds(((time.time_since_epoch() + offset_) % kRound + kRound) % kRound);
}

bool QuietSchedule::IsQuiet(TimePoint time) const { return SecondsIntoRound(time) < kQuietSeconds; }

bool QuietSchedule::IsSettled(TimePoint time) const {
  const double seconds = SecondsIntoRound(time);
  return seconds >= kLeadInSeconds && seconds < kQuietSeconds - kLeadOutSeconds;
}

double QuietSchedule::Weigh(TimePoint begin, TimePoint end, double share) const {
  if (share == 1) return ToSeconds(end - begin);
  const double start = SecondsIntoRound(begin);
  return WeighFromStart(start + ToSeconds(end - begin), share) - WeighFromStart(start, share);
}

TimePoint QuietSchedule::After(TimePoint begin, double seconds, double share) const {
  if (share == 1) return begin + FromSeconds(seconds);
  const double start = SecondsIntoRound(begin);
  const double goal = WeighFromStart(start, share) + seconds;
  const double weighed_round = kRoundSeconds - (1 - share) * kQuietSeconds;
  const double rounds = std::floor(goal / weighed_round);
  const double rest = goal - rounds * weighed_round;
  const double into_last =
      rest < share * kQuietSeconds ? rest / share : rest + (1 - share) * kQuietSeconds;
  return begin + FromSeconds(rounds * kRoundSeconds + into_last - start);
}

void StoreClock::Observe(WallTime date, WallTime sent, WallTime received) {
  // The replies on either side of a change of the Date bound the clock best. One that never changes
  // is no clock at all.
  if (date != last_date_ && last_date_ != WallTime()) {
    correction_ =
        std::min<Duration>(correction_, last_date_ + std::chrono::seconds(1) - last_sent_);
    correction_ = std::max<Duration>(correction_, date - received);
  }
  last_date_ = date;
  last_sent_ = sent;
}

}  // namespace tidegate::internal
