#pragma once

#include "base/time.h"

namespace tidegate::internal {

// How many requests a link carries at once, found from their delay as in TCP Vegas.
//
// The baseline is the delay with few requests in flight. While the delay stays near it, they are
// not in each other's way, so each reply raises the limit. Once it has doubled, they are queueing
// in the link, the store or this machine, and each reply lowers the limit. Single replies count
// and not their mean, so a slow tail does not pass for a queue. A pure state machine.
class ConcurrencyLimit {
 public:
  struct Bounds {
    int least;  // Also the first limit.
    int most;
    int unloaded;  // Up to this many in flight, a delay counts for the baseline.
    int step;      // What one quick reply adds.
  };

  explicit ConcurrencyLimit(Bounds bounds) : bounds_(bounds), limit_(bounds.least) {}

  int limit() const { return limit_; }

  // `in_flight` is from when the request was sent. The limit rises only if `more_wanted`.
  void OnDelay(Duration delay, int in_flight, bool more_wanted);
  void OnOverload();

 private:
  Bounds bounds_;
  int limit_;
  Duration baseline_{};  // Zero until it has been measured.
};

}  // namespace tidegate::internal
