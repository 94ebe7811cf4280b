#include "pace/concurrency_limit.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace tidegate::internal {
namespace {

constexpr Duration kUnloadedDelay = std::chrono::milliseconds(50);

// Rounds over a link that carries `capacity` requests at once, and queues the rest. One reply in
// `slow_one_in` takes forty times as long.
int LimitAfterRounds(ConcurrencyLimit& link, int capacity, int slow_one_in = 1'000'000) {
  int replies = 0;
  for (int round = 0; round < 20; ++round) {
    const int sent = link.limit();
    for (int i = 0; i < sent; ++i) {
      const Duration delay = kUnloadedDelay * std::max(link.limit(), capacity) / capacity;
      link.OnDelay(++replies % slow_one_in == 0 ? 40 * delay : delay, sent, /*more_wanted=*/true);
    }
  }
  return link.limit();
}

constexpr ConcurrencyLimit::Bounds kTestBounds = {
    .least = 8, .most = 128, .unloaded = 8, .step = 3};

TEST(ConcurrencyLimit, SettlesWithinTwiceWhatTheLinkCarries) {
  ConcurrencyLimit link(kTestBounds);
  for (const int capacity : {40, 10, 50}) {
    const int limit = LimitAfterRounds(link, capacity);
    EXPECT_GE(limit, capacity);
    EXPECT_LE(limit, 2 * capacity);
  }
}

TEST(ConcurrencyLimit, ARoundOfSlowRepliesLeavesTheLinkFull) {
  ConcurrencyLimit link(kTestBounds);
  ASSERT_EQ(LimitAfterRounds(link, 1000), 128);
  for (int i = 0; i < 128; ++i) link.OnDelay(4 * kUnloadedDelay, 128, /*more_wanted=*/true);
  EXPECT_EQ(link.limit(), 48);
}

TEST(ConcurrencyLimit, ASlowTailIsNoQueue) {
  ConcurrencyLimit link(kTestBounds);
  EXPECT_GE(LimitAfterRounds(link, 1000, /*slow_one_in=*/10), 127);
}

TEST(ConcurrencyLimit, DoesNotGrowUnusedOrFallBelowItsFloor) {
  ConcurrencyLimit link(kTestBounds);
  link.OnDelay(kUnloadedDelay, 1, /*more_wanted=*/false);
  EXPECT_EQ(link.limit(), 8);
  link.OnOverload();
  EXPECT_EQ(link.limit(), 8);
}

}  // namespace
}  // namespace tidegate::internal
