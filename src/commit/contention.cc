#include "commit/contention.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tidegate::internal {
namespace {

constexpr double kFirstWindowWrites = 32;
constexpr double kWindowGrowth = 4;
constexpr double kWidestWindowSeconds = 5;
// A write that had to be retried says little about the next.
constexpr double kQuickestWriteSeconds = 0.001;
constexpr double kSlowestWriteSeconds = 1;
constexpr int kStarvingLosses = 4;
// The share of the time that others spend writing, below which the crowd has gone.
constexpr double kQuietShare = 0.1;

// A writer needs a gap of three of its own round trips, so this suits one ten times as slow.
constexpr std::int64_t kGiveWayEvery = 128;
constexpr double kGiveWayWrites = 30;
constexpr double kLongestGiveWaySeconds = 3;

}  // namespace

void Contention::OnWrite(std::int64_t version, TimePoint start, TimePoint end) {
  const double seconds =
      std::clamp(ToSeconds(end - start), kQuickestWriteSeconds, kSlowestWriteSeconds);
  quickest_seconds_ = std::min(quickest_seconds_, seconds);
  const auto missed = static_cast<double>(version - std::exchange(last_version_, version) - 1);
  const double between = ToSeconds(start - std::exchange(last_start_, start));
  outpaced_ = losses_in_a_row_ > 0 && missed * quickest_seconds_ > between;
  write_seconds_ += (seconds - write_seconds_) / (write_seconds_ == 0 ? 1 : 4);
  quiet_ = missed * write_seconds_ < kQuietShare * between;
}

bool Contention::starving() const { return outpaced_ || losses_in_a_row_ >= kStarvingLosses; }

double Contention::Window() const {
  if (level_ == 0) return 0;
  return std::min(kWidestWindowSeconds,
                  write_seconds_ * kFirstWindowWrites * std::pow(kWindowGrowth, level_ - 1));
}

Duration Contention::AfterLoss(double chance) {
  if (quiet_) {
    level_ = std::max(1, level_ - 1);
  } else if (Window() < kWidestWindowSeconds) {
    ++level_;
  }
  const int narrowing = std::max(1, ++losses_in_a_row_ - kStarvingLosses + 2);
  return FromSeconds(chance * (outpaced_ ? quickest_seconds_ : Window() / narrowing));
}

Duration Contention::AfterWin(double chance) {
  level_ = quiet_ ? 0 : std::max(0, level_ - 1);
  losses_in_a_row_ = 0;
  outpaced_ = false;
  return FromSeconds(chance * Window());
}

Duration Contention::GiveWay(std::int64_t version, Duration idle) {
  const Duration gap =
      FromSeconds(std::min(kLongestGiveWaySeconds, kGiveWayWrites * write_seconds_));
  const bool busy = level_ > 0 || idle < gap;
  if (version % kGiveWayEvery != 0 || !busy || starving()) return {};
  return std::exchange(gave_way_at_, version) == version ? Duration() : gap;
}

}  // namespace tidegate::internal
