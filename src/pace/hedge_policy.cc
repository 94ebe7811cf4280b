#include "pace/hedge_policy.h"

#include <algorithm>

namespace tidegate::internal {
namespace {

constexpr int kRepliesPerHedge = 25;
constexpr int kMostSavedHedges = 32;
// A client that runs at a store's limit meets throttles more often than this.
constexpr Duration kThrottleMemory = std::chrono::seconds(10);
constexpr std::size_t kRepliesPerEstimate = 16;

}  // namespace

void HedgePolicy::OnReply(Duration latency) {
  credit_ = std::min(credit_ + 1, kRepliesPerHedge * kMostSavedHedges);
  latencies_[replies_++ % latencies_.size()] = latency;
  if (replies_ % kRepliesPerEstimate != 0) return;
  auto sorted = latencies_;
  const std::size_t count = std::min(replies_, sorted.size());
  Duration* const percentile = sorted.data() + count * 9 / 10;
  std::nth_element(sorted.data(), percentile, sorted.data() + count);
  delay_ = std::max(kLeastDelay, 2 * *percentile);
}

void HedgePolicy::OnThrottle(TimePoint now) { throttled_until_ = now + kThrottleMemory; }

bool HedgePolicy::TakeHedge(TimePoint now) {
  if (now < throttled_until_ || credit_ < kRepliesPerHedge) return false;
  credit_ -= kRepliesPerHedge;
  return true;
}

}  // namespace tidegate::internal
