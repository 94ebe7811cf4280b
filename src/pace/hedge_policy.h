#pragma once

#include <array>
#include <cstddef>

#include "base/time.h"

namespace tidegate::internal {

// Decides when a read that has no reply yet gets a second attempt beside it, as in Dean and
// Barroso's "The Tail at Scale". That is once it has taken twice the 90th percentile of recent
// replies. Each reply earns a small part of a hedge, which caps the added load when the whole store
// is slow. A pure state machine: time is an argument.
class HedgePolicy {
 public:
  // `latency` runs to the reply's headers.
  void OnReply(Duration latency);
  void OnThrottle(TimePoint now);

  // How long a read waits before it may be hedged.
  Duration delay() const { return delay_; }
  // Whether a hedge may be sent, which is then paid for.
  bool TakeHedge(TimePoint now);

 private:
  // Below this, a hedge would mostly answer a hiccup of the client's own machine.
  static constexpr Duration kLeastDelay = std::chrono::milliseconds(100);

  std::array<Duration, 128> latencies_{};  // A ring.
  std::size_t replies_ = 0;
  Duration delay_ = kLeastDelay;
  int credit_ = 0;  // In replies.
  TimePoint throttled_until_ = TimePoint::min();
};

}  // namespace tidegate::internal
