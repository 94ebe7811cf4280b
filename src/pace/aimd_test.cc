#include "pace/aimd.h"

#include <gtest/gtest.h>

#include <random>

namespace tidegate::internal {
namespace {

using std::chrono::milliseconds;

class Aimd : public testing::Test {
 protected:
  // Sends at the controller's rate, or at `pace` if the caller is slower than that. Each request is
  // refused with the chance `loss`, and its reply takes one gap.
  void Serve(double seconds, double pace = kUnpaced, double loss = 0) {
    const TimePoint end = now + FromSeconds(seconds);
    while (now < end) {
      const TimePoint sent = now + std::chrono::nanoseconds(1);
      now += FromSeconds(1 / std::min(pace, controller.rate()));
      const bool refused = std::bernoulli_distribution(loss)(chance);
      controller.OnReply(now, {.sent = sent,
                               .served = refused ? 0U : 1U,
                               .throttled = refused ? 1U : 0U,
                               .held_back = controller.rate() <= pace});
    }
  }
  void Throttle(int count = 1) {
    now += milliseconds(2);
    const Feedback throttle{.sent = now - milliseconds(1),
                            .throttled = 1,
                            .in_slow_start = controller.window() != kUnpaced};
    for (int i = 0; i < count; ++i) controller.OnReply(now, throttle);
  }

  TimePoint now = TimePoint() + std::chrono::hours(1);
  std::minstd_rand chance{1};
  AimdController controller{{}};
};

TEST_F(Aimd, IsUnpacedUntilThrottlesClumpAndThenStartsFromWhatWasServed) {
  Serve(2, 100);
  Throttle();
  EXPECT_EQ(controller.rate(), kUnpaced);
  EXPECT_EQ(controller.cause(), ThrottleCause::kStrayErrors);
  Throttle(14);
  EXPECT_NEAR(controller.rate(), 80, 15);
  EXPECT_EQ(controller.window(), kUnpaced);
  EXPECT_EQ(controller.cause(), ThrottleCause::kLimit);
}

TEST_F(Aimd, ABacklogOfRetriesThatPassEndsTheCareAfterAFirstThrottle) {
  Throttle();
  for (int served = 0; served < 8; ++served) {
    EXPECT_LT(controller.rate(), 10);
    controller.OnReply(now, {.sent = now - milliseconds(1), .served = 1, .retry = true});
  }
  EXPECT_EQ(controller.rate(), kUnpaced);
}

TEST_F(Aimd, APauseAndAThrottleKeepTheRate) {
  for (const RateSettings& settings : {RateSettings{}, RateSettings{.initial_rate = 2000}}) {
    controller = AimdController(settings);
    Serve(5, 2000);
    now += std::chrono::seconds(10);
    Throttle(15);
    EXPECT_GT(controller.rate(), 1000);
  }
}

TEST_F(Aimd, StrayErrorsAreNoLimitEvenWhileTheRateHoldsTheCallerBack) {
  controller = AimdController({.initial_rate = 100, .max_rate = 300});
  Serve(30, 1000, 0.03);
  EXPECT_EQ(controller.cause(), ThrottleCause::kStrayErrors);
}

TEST_F(Aimd, LossThatNoRateAvoidsIsTolerated) {
  for (const double loss : {0.03, 0.2, 0.7}) {
    controller = AimdController({.initial_rate = 100});
    Serve(40, 1000, loss);
    EXPECT_GT(controller.rate(), 500) << loss;
    EXPECT_EQ(controller.cause(),
              loss < 0.1 ? ThrottleCause::kStrayErrors : ThrottleCause::kNeighbour);
    // Which is what lets other clients of Tidegate tell it from such loss.
    EXPECT_LT(controller.quiet_share(), 1 - loss / 2) << loss;
  }
}

TEST_F(Aimd, AnOutageIsWaitedOutAndLeavesTheRate) {
  controller = AimdController({.initial_rate = 1000});
  Serve(2, 500);
  Serve(60, kUnpaced, 1);
  EXPECT_LT(controller.rate(), 1);
  Serve(0.1);
  EXPECT_GE(controller.rate(), 1000);
}

TEST_F(Aimd, GrowsOnlyWhileTheRateHoldsTheCallerBack) {
  controller = AimdController({.initial_rate = 100});
  Serve(10, 50);
  EXPECT_EQ(controller.rate(), 100);
  Serve(2);
  EXPECT_GT(controller.rate(), 105);
}

TEST_F(Aimd, ALongTimeAtTheHighestRateDoesNotOutweighThrottles) {
  controller = AimdController({.initial_rate = 100, .max_rate = 100});
  Serve(600);
  Throttle(5);
  const double cut = controller.rate();
  Serve(0.3);
  EXPECT_LT(controller.rate(), 1.2 * cut);
}

TEST_F(Aimd, LossAtTheUsersLeastRateIsNoBackground) {
  controller = AimdController({.initial_rate = 10, .min_rate = 10});
  Serve(60, kUnpaced, 0.5);
  EXPECT_LT(controller.rate(), 12);
}

TEST_F(Aimd, OneRefusedBatchDoesNotEndTheSlowStart) {
  Serve(1, 100);
  controller.OnReply(now, {.sent = now, .throttled = 1000});
  EXPECT_EQ(controller.rate(), kUnpaced);
}

TEST_F(Aimd, OneFailingRequestIsNoOutage) {
  for (int i = 0; i < 50; ++i) {
    controller.OnReply(now += milliseconds(100), {.sent = now, .failed = true, .retry = i > 0});
  }
  EXPECT_EQ(controller.rate(), kUnpaced);
  for (int i = 0; i < 10; ++i) controller.OnReply(now, {.sent = now, .failed = true});
  EXPECT_LT(controller.rate(), 100);
}

TEST_F(Aimd, StaysWithinItsBoundsWhateverTheReplies) {
  controller = AimdController({.min_rate = 3, .max_rate = 500});
  std::minstd_rand random(7);
  double lowest = kUnpaced;
  double highest_since_lowest = 0;
  for (int i = 0; i < 50'000; ++i) {
    now += milliseconds(random() % 20);
    const bool throttled = random() % 100 < (i / 5000 % 2 == 0 ? 95U : 0U);
    const std::size_t count = 1 + random() % 3;
    controller.OnReply(now, {.sent = now - milliseconds(random() % 50),
                             .served = throttled ? 0 : count,
                             .throttled = throttled ? count : 0,
                             .held_back = true});
    lowest = std::min(lowest, controller.rate());
    if (lowest <= 3) highest_since_lowest = std::max(highest_since_lowest, controller.rate());
  }
  EXPECT_EQ(lowest, 3);
  EXPECT_EQ(highest_since_lowest, 500);
}

}  // namespace
}  // namespace tidegate::internal
