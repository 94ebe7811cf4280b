#include "commit/contention.h"

#include <gtest/gtest.h>

namespace tidegate::internal {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// A writer whose writes take 10 ms, and which tries once a second.
class ContentionTest : public testing::Test {
 protected:
  void TryAfter(std::int64_t commits_of_others) {
    now_ += seconds(1);
    version_ += commits_of_others + 1;
    contention.OnWrite(version_, now_, now_ + milliseconds(10));
  }

  // Gives the longest wait that may follow.
  Duration LoseTwiceInACrowd() {
    TryAfter(50);
    contention.AfterLoss(1);
    TryAfter(50);
    return contention.AfterLoss(1);
  }

  Contention contention;

 private:
  TimePoint now_;
  std::int64_t version_ = 0;
};

TEST_F(ContentionTest, InACrowdALossWidensTheWindowAndAWinLeavesAPause) {
  const Duration window = LoseTwiceInACrowd();
  TryAfter(50);
  EXPECT_GT(contention.AfterLoss(1), window);
  TryAfter(50);
  EXPECT_EQ(contention.AfterWin(1), window);
}

TEST_F(ContentionTest, OnAQuietLogALossNarrowsTheWindow) {
  const Duration window = LoseTwiceInACrowd();
  TryAfter(2);
  const Duration narrowed = contention.AfterLoss(1);
  EXPECT_LT(narrowed, window);
  EXPECT_GT(narrowed, Duration::zero());
}

TEST_F(ContentionTest, OnAQuietLogAWinLeavesNoPause) {
  LoseTwiceInACrowd();
  TryAfter(2);
  EXPECT_EQ(contention.AfterWin(1), Duration::zero());
}

}  // namespace
}  // namespace tidegate::internal
