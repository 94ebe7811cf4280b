#include "retry/pacer.h"

#include <gtest/gtest.h>

#include <deque>

#include "sim/virtual_loop.h"

namespace tidegate::internal {
namespace {

Task<void> CountGrant(Pacer& pacer, Pacer::Pass& pass, int& granted) {
  TG_AWAIT(const Status admitted, pacer.Admit(pass, {}));
  granted += admitted ? 1 : 0;
}

TEST(Pacer, LetsAFewRequestsGoInEachTurnOfTheLoop) {
  sim::VirtualLoop loop;
  Runtime runtime(loop);
  Pacer pacer(runtime, {.pacing = Pacing::kOff}, "endpoint", "bucket");
  std::deque<Pacer::Pass> passes;
  int granted = 0;
  for (int i = 0; i < 100; ++i) {
    Detach(CountGrant(pacer, passes.emplace_back(loop, Ticket()), granted));
  }
  EXPECT_EQ(granted, 24);
  loop.RunUntil([&granted] { return granted == 100; });
  EXPECT_EQ(loop.elapsed(), Duration::zero());
}

}  // namespace
}  // namespace tidegate::internal
