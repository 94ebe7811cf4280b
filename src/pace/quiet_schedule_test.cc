#include "pace/quiet_schedule.h"

#include <gtest/gtest.h>

#include <random>

namespace tidegate::internal {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

TEST(QuietSchedule, WeighsTheQuietSecondsAndFindsTheirEndAgain) {
  std::minstd_rand random(1);
  for (int i = 0; i < 200; ++i) {
    const QuietSchedule schedule(milliseconds(random() % 9000) - seconds(4));
    const TimePoint begin(milliseconds(random() % 9000));
    const TimePoint end = begin + milliseconds(random() % 9000);
    const double share = 0.1 * static_cast<double>(1 + random() % 10);
    double counted = 0;
    for (TimePoint time = begin; time < end; time += milliseconds(1)) {
      counted += schedule.IsQuiet(time) ? share / 1000 : 0.001;
    }
    EXPECT_NEAR(schedule.Weigh(begin, end, share), counted, 1e-6);
    EXPECT_NEAR(ToSeconds(schedule.After(begin, counted, share) - end), 0, 1e-6);
  }
}

// The correction of a clock that is `ahead`, after replies that take 20 ms.
Duration CorrectionOf(Duration ahead, bool date_stands_still = false) {
  StoreClock clock;
  const WallTime start(seconds(1'800'000'000));
  for (WallTime time = start; time < start + seconds(5); time += milliseconds(70)) {
    clock.Observe(std::chrono::floor<seconds>(date_stands_still ? start : time),
                  time + ahead - milliseconds(10), time + ahead + milliseconds(10));
  }
  return clock.correction();
}

TEST(StoreClock, CorrectsOnlyAClockThatTheDatesRuleOut) {
  EXPECT_EQ(CorrectionOf(milliseconds(5)), Duration::zero());
  EXPECT_NEAR(ToSeconds(CorrectionOf(milliseconds(7400))), -7.4, 0.05);
  EXPECT_NEAR(ToSeconds(CorrectionOf(milliseconds(-600))), 0.6, 0.05);
  EXPECT_EQ(CorrectionOf(seconds(9), /*date_stands_still=*/true), Duration::zero());
}

}  // namespace
}  // namespace tidegate::internal
