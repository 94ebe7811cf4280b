#include "host/start_gate.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "async/task_group.h"
#include "sim/virtual_loop.h"

namespace tidegate::internal {
namespace {

Task<void> StartThrough(StartGate& gate, Cancellation cancel, int number,
                        std::vector<int>& started) {
  Status passed;
  if (!gate.TryPass()) {
    TG_AWAIT(passed, gate.Wait(std::move(cancel)));
  }
  if (passed) started.push_back(number);
}

TEST(StartGate, ThoseBeyondATurnsShareStartInOrderWithNoDelayUnlessCancelled) {
  constexpr int kCount = 3 * StartGate::kStartsPerTurn + 1;
  constexpr int kCancelled = StartGate::kStartsPerTurn + 1;
  sim::VirtualLoop loop;
  StartGate gate(loop);
  CancelSource scope;
  TaskGroup tasks(loop);
  std::vector<int> started;
  for (int i = 0; i < kCount; ++i) {
    tasks.Spawn(StartThrough(gate, i == kCancelled ? scope.token() : Cancellation(), i, started));
  }
  EXPECT_EQ(started.size(), StartGate::kStartsPerTurn);

  scope.Cancel(Error(Code::kCancelled, "cancelled"));
  loop.RunFor(Duration::zero());
  std::vector<int> expected(kCount);
  std::iota(expected.begin(), expected.end(), 0);
  std::erase(expected, kCancelled);
  EXPECT_EQ(started, expected);
}

}  // namespace
}  // namespace tidegate::internal
