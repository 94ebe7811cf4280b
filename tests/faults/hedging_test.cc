// Reads that are late get a second attempt, where that is safe and harms nobody.

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class Hedging : public Rig {
 protected:
  explicit Hedging(const test::Profile& provider = test::ProfileNamed("s3")) : Rig(provider) {
    model.Put(profile.bucket(), "a", "data");
  }

  // Has the store learn its latency, and save up for two hedges.
  Store Warm(const Settings& settings = {}) {
    Store store = Open(settings);
    for (int i = 0; i < 50; ++i) EXPECT_TRUE(Succeeds(store.Get("a").Wait()));
    model.ResetRecords();
    return store;
  }

  void DelayNext(Op op, Duration delay) {
    model.AddFault({.ops = {op}, .times = 1, .effect = Effect::kDelayReply, .delay = delay});
  }

  template <class T>
  Duration TimeOf(const Future<T>& call) {
    const Duration start = Elapsed();
    EXPECT_TRUE(Succeeds(call.Wait()));
    return Elapsed() - start;
  }

  LimitMetrics Reads() const { return client.Metrics().limits.at(0); }
};

class HedgingEverywhere : public Hedging, public testing::WithParamInterface<test::Profile> {
 protected:
  HedgingEverywhere() : Hedging(GetParam()) {}
};

TEST_P(HedgingEverywhere, AHungReadIsAnsweredByItsHedge) {
  const Store store = Warm();
  const std::string large = Pattern(kMiB);
  model.Put(profile.bucket(), "large", large);
  model.AddFault({.ops = {Op::kGet}, .times = 1, .effect = Effect::kHang});
  const Duration start = Elapsed();
  EXPECT_TRUE(store.Get("large").Wait().value().bytes.view() == large);
  EXPECT_LT(Elapsed() - start, 300ms);
  EXPECT_EQ(Reads().hedges, 1U);
  EXPECT_EQ(Reads().hedges_won, 1U);
  EXPECT_EQ(Reads().in_flight, 0U);
  EXPECT_EQ(Reads().errors, 0U);
}

INSTANTIATE_TEST_SUITE_P(Model, HedgingEverywhere, testing::ValuesIn(test::Profiles()),
                         testing::PrintToStringParamName());

TEST_F(Hedging, ASlowTailCostsLittleTimeAndFewRequests) {
  model.AddFault({.when = [seen = 0](const Call&) mutable { return ++seen % 100 == 50; },
                  .effect = Effect::kDelayReply,
                  .delay = 2s});
  const Store store = Open();
  std::vector<Future<GetResult>> reads;
  reads.reserve(1000);
  for (int i = 0; i < 1000; ++i) reads.push_back(store.Get("a"));
  for (const auto& read : reads) ASSERT_EQ(read.Wait().value().bytes.view(), "data");
  EXPECT_LT(Elapsed(), 800ms);
  EXPECT_EQ(Requests(Op::kGet), 1010);
  EXPECT_NE(client.Metrics().PrometheusText().find("tidegate_hedges_won_total{"),
            std::string::npos);
}

TEST_F(Hedging, TheFirstAttemptCanStillWin) {
  const Store store = Warm();
  DelayNext(Op::kGet, 300ms);
  DelayNext(Op::kGet, 10s);
  EXPECT_LT(TimeOf(store.Get("a")), 400ms);
  EXPECT_EQ(Reads().hedges, 1U);
  EXPECT_EQ(Reads().hedges_won, 0U);
  EXPECT_EQ(Reads().in_flight, 0U);
}

TEST_F(Hedging, AnAttemptThatBreaksLeavesTheOtherRunning) {
  const Store store = Warm();
  model.AddFault({.times = 1, .effect = Effect::kLoseReply, .delay = 200ms});
  DelayNext(Op::kGet, 500ms);
  EXPECT_GT(TimeOf(store.Get("a")), 500ms);
  EXPECT_EQ(Requests(Op::kGet), 2);

  DelayNext(Op::kGet, 500ms);
  model.AddFault({.times = 1, .effect = Effect::kLoseReply});
  EXPECT_GT(TimeOf(store.Get("a")), 500ms);
  EXPECT_EQ(Requests(Op::kGet), 4);
}

TEST_F(Hedging, ABodyThatHasBegunIsNotHedged) {
  const Store store = Warm();
  model.AddFault({.effect = Effect::kSlowDownload, .bytes_per_second = 1});
  EXPECT_GT(TimeOf(store.Get("a")), 3s);
  EXPECT_EQ(Requests(Op::kGet), 1);
}

TEST_F(Hedging, LatenessIsLearnedFromTheStore) {
  transport.set_latency({400ms, 600ms});
  const Store store = Warm();
  EXPECT_EQ(Reads().hedges, 0U);
  DelayNext(Op::kHead, 10s);
  const Duration time = TimeOf(store.Head("a"));
  EXPECT_GT(time, 1400ms);
  EXPECT_LT(time, 1900ms);
}

TEST_F(Hedging, AStoreThatTurnsSlowGetsFewMoreRequests) {
  const Store store = Warm();
  model.AddFault({.probability = 0.08, .effect = Effect::kDelayReply, .delay = 2s});
  for (int i = 0; i < 950; ++i) ASSERT_TRUE(Succeeds(store.Get("a").Wait()));
  EXPECT_GT(Reads().hedges, 20U);
  EXPECT_LE(Reads().hedges, 40U);
}

TEST_F(Hedging, NeverWhileThrottled) {
  const Store store = Warm();
  model.AddFault({.times = 1});
  ASSERT_TRUE(Succeeds(store.Get("a").Wait()));
  DelayNext(Op::kGet, 2s);
  EXPECT_GT(TimeOf(store.Get("a")), 2s);
  loop.RunFor(10s);
  DelayNext(Op::kGet, 2s);
  EXPECT_LT(TimeOf(store.Get("a")), 1s);
}

TEST_F(Hedging, OnlyWithASpareToken) {
  const Store store = Warm({{"aimd_max_rate", "20"}});
  DelayNext(Op::kGet, 2s);
  const Future<GetResult> late = store.Get("a");
  std::vector<Future<GetResult>> others;
  others.reserve(60);
  for (int i = 0; i < 60; ++i) others.push_back(store.Get("a"));
  EXPECT_GT(TimeOf(late), 2s);
  for (const auto& other : others) ASSERT_TRUE(Succeeds(other.Wait()));
  EXPECT_EQ(Reads().hedges, 0U);
}

TEST_F(Hedging, NeverBeyondMaxConcurrencyOrAgainstTheSetting) {
  for (const Settings& settings :
       {Settings{{"max_concurrency", "1"}}, {{"hedge_reads", "false"}}}) {
    const Store store = Warm(settings);
    DelayNext(Op::kGet, 2s);
    EXPECT_GT(TimeOf(store.Get("a")), 2s);
    EXPECT_EQ(Requests(Op::kGet), 1);
  }
}

TEST_F(Hedging, NeverForAWrite) {
  const Store store = Warm();
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(Succeeds(store.Put("b", "x").Wait()));
  DelayNext(Op::kPut, 2s);
  EXPECT_GT(TimeOf(store.Put("b", "x")), 2s);
  EXPECT_EQ(Requests(Op::kPut), 51);
}

TEST_F(Hedging, ATimeoutEndsBothAttempts) {
  const Store store = Warm();
  model.AddFault({.effect = Effect::kHang});
  EXPECT_TRUE(Fails(store.Get("a", {.timeout = 1s}).Wait(), Code::kTimeout));
  EXPECT_EQ(Requests(Op::kGet), 2);
  EXPECT_EQ(Reads().in_flight, 0U);
}

}  // namespace
}  // namespace tidegate::sim
