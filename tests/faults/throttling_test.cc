#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class Throttling : public Rig {
 protected:
  // What the store saw in the next `span`.
  Counts Watch(Duration span) {
    model.ResetRecords();
    loop.RunFor(span);
    return model.counts();
  }
};

TEST_F(Throttling, AJobRunsAtTheLimitAndLosesNothing) {
  model.AddLimit({.rate = 300});
  const Store store = Open();
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 3000; ++i) puts.push_back(store.Put(std::to_string(i), "x"));
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_EQ(model.Keys("bucket").size(), 3000U);
  EXPECT_LT(Elapsed(), 11s);
  EXPECT_LT(model.counts().throttled, 100);
  EXPECT_EQ(client.Metrics().limits.at(0).throttles, model.counts().throttled);
  EXPECT_FALSE(Events(Event::Kind::kRate).empty());
}

TEST_F(Throttling, FullSpeedReturnsSoonAfterABlackout) {
  model.AddFault({.from = 1s, .until = 3s});
  const Load& load = KeepPutting(Open(), 32);
  loop.RunFor(500ms);
  const auto before = Watch(500ms).served;
  loop.RunFor(5s);
  EXPECT_GT(Watch(500ms).served, before * 9 / 10);
  EXPECT_EQ(load.failed, 0);
}

TEST_F(Throttling, ALongSpellAtAHundredthWastesLittle) {
  model.AddLimit({.rate = 1000, .schedule = {{3s, 10}, {3s + 15min, 1000}}});
  const Load& load = KeepPutting(Open(), 256);
  loop.RunFor(3s);
  const Counts spell = Watch(15min);
  EXPECT_GT(spell.served, 9000 * 0.75);
  EXPECT_LT(spell.throttled, spell.requests / 12);
  loop.RunFor(30s);
  EXPECT_GT(Watch(4s).served, 4000 * 0.85);
  EXPECT_EQ(load.failed, 0);
}

TEST_F(Throttling, ASmallJobShrugsOffItsFirstThrottles) {
  model.AddFault({.times = 4});
  const Store store = Open();
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 20; ++i) puts.push_back(store.Put(std::to_string(i), "x"));
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_LT(Elapsed(), 2s);
}

TEST_F(Throttling, AnOutageLowersTheLoadAndRetriesWorkAfterIt) {
  model.AddLimit({.rate = 1000});
  model.AddFault({.from = 2s, .until = 32s, .status = 500});
  const Load& load = KeepPutting(Open(), 256);
  loop.RunFor(4s);
  EXPECT_LT(Watch(28s).requests, 100);
  model.AddFault({.probability = 0.05, .status = 500});
  loop.RunFor(8s);
  const Counts after = Watch(2s);
  EXPECT_GT(after.served, 1600);
  EXPECT_GT(after.faulted, 0);
  EXPECT_EQ(load.failed, 0);
}

TEST_F(Throttling, MetricsTellALimitFromStraysAndFromANeighbour) {
  const auto cause_after = [this](Duration time) {
    loop.RunFor(time);
    return client.Metrics().limits.at(0).cause;
  };
  KeepPutting(Open(), 6);
  EXPECT_EQ(cause_after(1s), ThrottleCause::kNone);
  model.AddFault({.probability = 0.02});
  EXPECT_EQ(cause_after(5s), ThrottleCause::kStrayErrors);
  model.ClearFaults();
  model.AddLimit({.rate = 60, .burst = 10});
  EXPECT_EQ(cause_after(15s), ThrottleCause::kLimit);
  EXPECT_NE(client.Metrics().PrometheusText().find("cause=\"limit\"} 1"), std::string::npos);
  const Client neighbour = MakeClient();
  KeepPutting(Open(neighbour, {{"pacing", "off"}}), 32);
  EXPECT_EQ(cause_after(20s), ThrottleCause::kNeighbour);
}

TEST_F(Throttling, OnlyAServiceWithPublishedLimitsGetsAWideFirstWindow) {
  transport.set_latency({100ms, 100ms});
  KeepPutting(Open(), 100);
  loop.RunFor(20ms);
  EXPECT_EQ(client.Metrics().limits.at(0).in_flight, 2U);
  const Client other = MakeClient();
  KeepPutting(Open(other, {{"endpoint", "https://s3.us-east-1.amazonaws.com"}}), 100);
  loop.RunFor(20ms);
  EXPECT_EQ(other.Metrics().limits.at(0).in_flight, 64U);
}

TEST_F(Throttling, StoresOfOneClientShareALimit) {
  const Store one = Open({{"aimd_max_rate", "10"}}, "s3://bucket/one");
  const Store two = Open({{"aimd_max_rate", "10"}}, "s3://bucket/two");
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 100; ++i) puts.push_back((i % 2 == 0 ? one : two).Put("a", "x"));
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_GT(Elapsed(), 9s);
  EXPECT_EQ(client.Metrics().limits.size(), 1U);
}

TEST_F(Throttling, ConcurrencyIsCappedAcrossClasses) {
  const Store store = Open({{"max_concurrency", "7"}});
  std::vector<Future<PutResult>> puts;
  std::vector<Future<tidegate::ListPage>> lists;
  for (int i = 0; i < 50; ++i) {
    puts.push_back(store.Put("a", "x"));
    lists.push_back(store.List());
  }
  loop.RunFor(10s);
  EXPECT_EQ(model.counts().served, 100);
  EXPECT_EQ(model.peak_in_flight(), 7);
}

TEST_F(Throttling, SlowRepliesDoNotKeepTheWindowShut) {
  transport.set_latency({20s, 20s});
  KeepPutting(Open({{"max_concurrency", "1000"}}), 1000);
  loop.RunFor(3s);
  EXPECT_EQ(client.Metrics().limits.at(0).in_flight, 1000U);
}

TEST_F(Throttling, AFarStoreGetsMoreRequestsInFlight) {
  transport.set_latency({40ms, 80ms});
  KeepPutting(Open(), 2000);
  loop.RunFor(1s);
  EXPECT_EQ(client.Metrics().limits.at(0).in_flight, 1024U);
}

TEST_F(Throttling, AStoreThatQueuesGetsNoMoreRequestsInFlight) {
  KeepPutting(Open(), 2000);
  // It serves 2,000 a second.
  for (int in_flight = 0; Elapsed() < 2s; loop.RunFor(5ms)) {
    if (Elapsed() > 0s) in_flight = static_cast<int>(client.Metrics().limits.at(0).in_flight);
    const Duration latency = std::max<Duration>(50ms, in_flight * 500us);
    transport.set_latency({latency, latency});
  }
  EXPECT_EQ(client.Metrics().limits.at(0).in_flight, 256U);
}

TEST_F(Throttling, BytesASecondAreCappedBothWays) {
  const Store store = Open({{"max_bytes_per_second", "1MiB"}});
  const std::string data = Pattern(kMiB / 4);
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 21; ++i) puts.push_back(store.Put("a", data));
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_NEAR(internal::ToSeconds(Elapsed()), 5, 0.2);
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(Succeeds(store.Get("a").Wait()));
  EXPECT_NEAR(internal::ToSeconds(Elapsed()), 10, 0.3);
}

TEST_F(Throttling, ABatchDeleteShrinksToTheLimit) {
  std::vector<std::string> keys;
  for (int i = 0; i < 20000; ++i) model.Put("bucket", keys.emplace_back(std::to_string(i)), "");
  model.options().keep_log = false;
  model.AddLimit({.rate = 2000});
  for (const DeleteResult& deleted : Open().DeleteMany(keys).Wait().value()) {
    ASSERT_TRUE(Succeeds(deleted.result));
  }
  EXPECT_TRUE(model.Keys("bucket").empty());
  EXPECT_LT(Elapsed(), 14s);
  EXPECT_LT(model.counts().throttled, model.counts().requests / 4);
}

TEST_F(Throttling, AWaitForTheByteCapIsNoTimeout) {
  const Store store = Open({{"max_bytes_per_second", "1KiB"}});
  const std::string data = Pattern(kMiB / 4);
  const std::vector puts = {store.Put("a", data), store.Put("b", data), store.Put("c", data)};
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_NEAR(internal::ToSeconds(Elapsed()), 512, 1);
}

TEST_F(Throttling, ARefusedBatchLeavesNoLongDebt) {
  std::vector<std::string> keys;
  for (int i = 0; i < 1000; ++i) keys.push_back(std::to_string(i));
  model.AddFault({.times = 1});
  const auto deleted = Open({{"aimd_max_rate", "20000"}}).DeleteMany(keys);
  EXPECT_TRUE(Succeeds(deleted.Wait()));
  EXPECT_LT(Elapsed(), 1s);
}

TEST_F(Throttling, SlowRefusalsDoNotHoldTheRateDownAfterwards) {
  model.AddFault({.until = 1s, .delay = 5s});
  KeepPutting(Open(), 8);
  loop.RunFor(20s);
  EXPECT_GT(Watch(1s).served, 300);
}

TEST_F(Throttling, AFolderThatRefusesEverythingDoesNotStarveLaterWork) {
  model.AddLimit({.prefix = "logs/", .rate = 0});
  const Store store = Open();
  std::vector<Future<PutResult>> stuck;
  for (int i = 0; i < 64; ++i) stuck.push_back(store.Put("logs/" + std::to_string(i), "x"));
  loop.RunFor(90s);
  for (int i = 0; i < 200; ++i) {
    ASSERT_TRUE(Succeeds(store.Put("data/" + std::to_string(i), "x").Wait()));
  }
  EXPECT_LT(Elapsed(), 90s + 20s);
  for (const auto& put : stuck) put.Cancel();
}

TEST_F(Throttling, AFewKeysThatAreAlwaysRefusedDoNotSlowTheRest) {
  model.AddFault({.key = "broken"});
  const Store store = Open();
  KeepPutting(store, 4);
  std::vector<Future<PutResult>> stuck;
  for (int i = 0; i < 5; ++i) stuck.push_back(store.Put("broken" + std::to_string(i), "x"));
  loop.RunFor(25s);
  EXPECT_GT(Watch(5s).served, 5 * 180);
  for (const auto& put : stuck) put.Cancel();
}

TEST_F(Throttling, AKeyThatWasHotOnItsOwnDoesNotSlowLaterWork) {
  model.AddLimit({.per_key = true, .rate = 1});
  const Store store = Open();
  while (Elapsed() < 60s) ASSERT_TRUE(Succeeds(store.Put("latest", "x").Wait()));
  const Duration start = Elapsed();
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 500; ++i) puts.push_back(store.Put(std::to_string(i), "x"));
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_LT(internal::ToSeconds(Elapsed() - start), 2);
}

}  // namespace
}  // namespace tidegate::sim
