#include "pace/concurrency_limit.h"

#include <algorithm>

namespace tidegate::internal {

void ConcurrencyLimit::OnDelay(Duration delay, int in_flight, bool more_wanted) {
  if (in_flight <= bounds_.unloaded) {
    if (baseline_ == Duration::zero()) baseline_ = delay;
    // It falls faster than it rises, since chance more often adds to a delay than takes from it.
    baseline_ += (std::min(delay, 2 * baseline_) - baseline_) / (delay < baseline_ ? 2 : 8);
  }
  if (delay > 2 * baseline_) {
    // By Little's law, the link carries in_flight × baseline ÷ delay. Without this floor, one round
    // of slow replies would take the limit all the way down.
    if (2 * limit_ * delay > 3 * in_flight * baseline_) OnOverload();
  } else if (more_wanted && 2 * delay < 3 * baseline_) {
    limit_ = std::min(limit_ + bounds_.step, bounds_.most);
  }
}

void ConcurrencyLimit::OnOverload() { limit_ = std::max(limit_ - 1, bounds_.least); }

}  // namespace tidegate::internal
