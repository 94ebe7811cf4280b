#include <set>

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

using Retries = Rig;

TEST_F(Retries, AnyThrottleOnAnyRequestIsRetried) {
  const std::string big = Pattern(6 * kMiB);
  const std::vector<Fault> forms = {{.status = 429, .code = "NeverHeardOfIt"},
                                    {.status = 503, .body = "<html>busy</html>"},
                                    {.status = 429, .body = ""}};
  for (Fault fault : forms) {
    model.ClearFaults();
    model.ResetRecords();
    const std::vector<Op> ops = {
        Op::kPut,  Op::kBeginUpload, Op::kUploadPart, Op::kCompleteUpload, Op::kGet,
        Op::kHead, Op::kCopy,        Op::kList,       Op::kDelete,         Op::kDeleteBatch};
    for (const Op op : ops) {
      fault.ops = {op};
      fault.times = 1;
      fault.skip = op == Op::kList || op == Op::kUploadPart ? 1 : 0;
      model.AddFault(fault);
    }
    const Client fresh = MakeClient();
    const Store store = Open(fresh, {});
    ASSERT_TRUE(Succeeds(store.Put("a", "small").Wait()));
    ASSERT_TRUE(Succeeds(store.Put("b", big).Wait()));
    EXPECT_EQ(store.Get("a").Wait().value().bytes.view(), "small");
    EXPECT_EQ(store.Head("b").Wait().value().size, big.size());
    ASSERT_TRUE(Succeeds(store.Copy("a", "c").Wait()));
    const tidegate::ListPage first = store.List({.page_size = 2}).Wait().value();
    EXPECT_EQ(store.List({.page = first.next_page}).Wait().value().objects.at(0).key, "c");
    ASSERT_TRUE(Succeeds(store.Delete("a").Wait()));
    ASSERT_TRUE(Succeeds(store.DeleteMany({"b", "c"}).Wait().value().at(1).result));

    EXPECT_TRUE(model.Keys("bucket").empty());
    for (const Op op : ops) EXPECT_EQ(model.counts(op).faulted, 1);
    const Metrics metrics = fresh.Metrics();
    ASSERT_EQ(metrics.limits.size(), 4U);
    for (const LimitMetrics& limit : metrics.limits) {
      EXPECT_GT(limit.throttles, 0U) << limit.request_class;
      EXPECT_EQ(limit.errors, 0U) << limit.request_class;
    }
  }
}

TEST_F(Retries, AKeyThatLooksLikeAThrottleIsNone) {
  const Store store = Open();
  EXPECT_TRUE(Fails(store.Get("429/503/SlowDown").Wait(), Code::kNotFound));
  model.AddFault({.status = 403, .message = "no access to 429/503/SlowDown"});
  const auto denied = store.Get("429/503/SlowDown").Wait();
  ASSERT_TRUE(Fails(denied, Code::kPermissionDenied));
  EXPECT_EQ(denied.error().attempts(), 1);
  EXPECT_EQ(denied.error().provider_code(), "AccessDenied");
  EXPECT_FALSE(denied.error().request_id().empty());
  EXPECT_FALSE(client.Metrics().limits.at(0).rate);
}

TEST_F(Retries, ARefusedHeadOrListIsNeverAbsentOrEmpty) {
  const Store store = Open({{"client_max_retries", "0"}});
  for (const int status : {503, 403}) {
    model.ClearFaults();
    model.AddFault({.status = status});
    const Code code = status == 503 ? Code::kThrottled : Code::kPermissionDenied;
    EXPECT_TRUE(Fails(store.Head("a").Wait(), code));
    EXPECT_TRUE(Fails(store.List().Wait(), code));
  }
}

TEST_F(Retries, TemporaryErrorsUseUpTheRetriesAndNoMore) {
  model.AddFault({.status = 500});
  const auto put = Open({{"client_max_retries", "3"}}).Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kUnavailable, "client_max_retries"));
  EXPECT_EQ(put.error().attempts(), 4);
  EXPECT_EQ(Requests(Op::kPut), 4);
  EXPECT_EQ(put.error().http_status(), 500);
  EXPECT_TRUE(put.error().maybe_applied());
}

TEST_F(Retries, ThrottlesHaveACountOfTheirOwn) {
  model.AddFault({.times = 5, .status = 429});
  EXPECT_TRUE(Succeeds(Open({{"client_max_retries", "1"}}).Put("a", "x").Wait()));
  model.AddFault({.status = 429});
  const auto put = Open({{"aimd_max_retries", "2"}}).Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kThrottled, "aimd_max_retries"));
  EXPECT_EQ(put.error().attempts(), 3);
  EXPECT_FALSE(put.error().maybe_applied());
}

TEST_F(Retries, NoRetriesLeavesPacingOn) {
  model.AddFault({.status = 503});
  EXPECT_TRUE(Fails(Open({{"client_max_retries", "0"}}).Put("a", "x").Wait(), Code::kThrottled));
  EXPECT_EQ(Requests(Op::kPut), 1);
  EXPECT_TRUE(client.Metrics().limits.at(0).rate);
}

TEST_F(Retries, BackoffGrowsWithJitterInsideItsBounds) {
  model.AddFault({.times = 10, .status = 500});
  ASSERT_TRUE(Succeeds(Open({{"client_retry_max_backoff_ms", "2000"}}).Put("a", "x").Wait()));
  const auto retries = Events(Event::Kind::kRetry);
  ASSERT_EQ(retries.size(), 10U);
  std::set<Duration> distinct;
  for (const Event& retry : retries) {
    EXPECT_GE(retry.delay, 100ms);
    EXPECT_LE(retry.delay, 2s);
    distinct.insert(retry.delay);
  }
  EXPECT_LE(retries.front().delay, 200ms);
  EXPECT_GE(retries.back().delay, 1s);
  EXPECT_EQ(distinct.size(), 10U);
}

TEST_F(Retries, AHintIsAFloor) {
  model.AddFault({.times = 1, .headers = {{"Retry-After", "20"}}});
  ASSERT_TRUE(Succeeds(Open().Put("a", "x").Wait()));
  EXPECT_GE(Elapsed(), 20s);
  EXPECT_LT(Elapsed(), 23s);
}

TEST_F(Retries, AHintPastTheDeadlineFailsAtOnce) {
  model.AddFault({.headers = {{"Retry-After", "500"}}});
  const auto put = Open().Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kThrottled, "500 s"));
  EXPECT_EQ(put.error().retry_after(), 500s);
  model.ClearFaults();
  model.AddFault({.headers = {{"Retry-After", "9"}}});
  EXPECT_TRUE(Fails(Open().Put("a", "x", {.timeout = 5s}).Wait(), Code::kThrottled));
  EXPECT_LT(Elapsed(), 1s);
}

TEST_F(Retries, MiniosFixedHintIsIgnored) {
  model.AddFault({.times = 1, .headers = {{"Retry-After", "60"}, {"Server", "MinIO"}}});
  model.AddFault({.times = 1, .code = "SlowDownWrite", .headers = {{"Retry-After", "60"}}});
  ASSERT_TRUE(Succeeds(Open().Put("a", "x").Wait()));
  EXPECT_LT(Elapsed(), 2s);
  model.AddFault({.times = 1, .headers = {{"Retry-After", "60"}}});
  ASSERT_TRUE(Succeeds(Open().Put("a", "x").Wait()));
  EXPECT_GE(Elapsed(), 60s);
}

TEST_F(Retries, TheBudgetCutsASleep) {
  model.AddFault({.status = 503});
  const auto put = Open({{"client_retry_timeout", "7"}}).Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kTimeout, "client_retry_timeout"));
  EXPECT_EQ(Elapsed(), 7s);
  ASSERT_NE(put.error().cause(), nullptr);
  EXPECT_EQ(put.error().cause()->code(), Code::kThrottled);
}

TEST_F(Retries, ASilentServerIsRetriedAndTheBudgetHolds) {
  model.AddFault({.effect = Effect::kHang});
  const auto put = Open({{"client_retry_timeout", "70"}}).Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kTimeout));
  EXPECT_EQ(Elapsed(), 70s);
  EXPECT_EQ(Requests(Op::kPut), 3);
  EXPECT_TRUE(put.error().maybe_applied());
}

TEST_F(Retries, CancellingReturnsAtOnceWhereverTheCallIs) {
  model.AddFault({.key = "flying", .effect = Effect::kHang});
  model.AddFault({.key = "sleeping", .status = 429, .headers = {{"Retry-After", "60"}}});
  const Store store = Open({{"max_concurrency", "1"}});
  const std::vector calls = {store.Put("sleeping", "x"), store.Put("flying", "x"),
                             store.Put("queued", "x")};
  EXPECT_FALSE(calls[2].WaitFor(3s));
  for (const std::size_t i : {2U, 1U, 0U}) {
    calls[i].Cancel();
    const auto result = calls[i].Wait();
    ASSERT_TRUE(Fails(result, Code::kCancelled));
    EXPECT_EQ(result.error().maybe_applied(), i == 1);
  }
  EXPECT_EQ(Elapsed(), 3s);
  EXPECT_EQ(Requests(Op::kPut), 2);
  EXPECT_TRUE(Succeeds(store.Put("later", "x").Wait()));
}

TEST_F(Retries, ACallsTimeoutCoversItsQueueing) {
  const Store store = Open({{"aimd_max_rate", "0.1"}, {"timeout", "4s"}});
  ASSERT_TRUE(Succeeds(store.Put("a", "x").Wait()));
  const Duration start = Elapsed();
  EXPECT_TRUE(Fails(store.Put("b", "x").Wait(), Code::kTimeout));
  EXPECT_EQ(Elapsed() - start, 4s);
  EXPECT_TRUE(Succeeds(store.Put("b", "x", {.timeout = 20s}).Wait()));
}

TEST_F(Retries, AQueueFailsOnlyWhenItsLimitHasNoSuccess) {
  const Store store = Open({{"client_retry_timeout", "5"}, {"aimd_max_rate", "2"}});
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 200; ++i) puts.push_back(store.Put(std::to_string(i), "x"));
  model.AddFault({.from = 30s, .status = 503});
  EXPECT_TRUE(Succeeds(puts[50].Wait()));
  EXPECT_GT(Elapsed(), 20s);
  EXPECT_TRUE(Fails(puts[150].Wait(), Code::kTimeout, "not sent"));
  EXPECT_LE(Elapsed(), 36s);
}

TEST_F(Retries, ASlowSteadyBodyOutlastsTheBudget) {
  const std::string data = Pattern(4 * kMiB);
  model.AddFault({.ops = {Op::kPut}, .effect = Effect::kSlowUpload, .bytes_per_second = 2e5});
  model.AddFault({.ops = {Op::kGet}, .effect = Effect::kSlowDownload, .bytes_per_second = 2e5});
  const Store store = Open({{"client_retry_timeout", "8"}, {"max_concurrency", "1"}});
  const auto put = store.Put("a", data);
  loop.RunFor(1s);
  EXPECT_TRUE(Succeeds(store.Put("behind", "x").Wait()));
  ASSERT_TRUE(Succeeds(put.Wait()));
  EXPECT_TRUE(store.Get("a").Wait().value().bytes.view() == data);
  EXPECT_GT(Elapsed(), 40s);
}

TEST_F(Retries, ATrickleDoesNotOutlastTheBudget) {
  model.Put("bucket", "a", Pattern(10000));
  model.AddFault({.effect = Effect::kSlowDownload, .bytes_per_second = 10});
  EXPECT_TRUE(Fails(Open({{"client_retry_timeout", "8"}}).Get("a").Wait(), Code::kTimeout));
  EXPECT_EQ(Elapsed(), 8s);
}

TEST_F(Retries, AnEndpointThatNeverAnsweredFailsQuickly) {
  model.AddFault({.effect = Effect::kRefuseConnection});
  const Store store = Open();
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 200; ++i) {
    puts.push_back(
        store.Put("a", "x", {.condition = i % 2 == 0 ? Condition() : Condition::Absent()}));
  }
  for (const auto& put : puts) {
    ASSERT_TRUE(Fails(put.Wait(), Code::kUnreachable, "localhost:9000"));
    EXPECT_FALSE(put.Wait().error().maybe_applied());
  }
  EXPECT_LT(Elapsed(), 5s);
}

TEST_F(Retries, AnEndpointThatHasAnsweredMayRestart) {
  const Store store = Open();
  ASSERT_TRUE(Succeeds(store.Put("a", "x").Wait()));
  model.AddFault({.until = 20s, .effect = Effect::kRefuseConnection});
  EXPECT_TRUE(Succeeds(store.Put("a", "y").Wait()));
}

TEST_F(Retries, AnExpiredTokenIsRefreshedOnceForAllCallers) {
  int fetches = 0;
  model.options().s3.keys = {{"key1", "secret", "token1", kVirtualEpoch + 10s},
                             {"key2", "secret", "token2"}};
  const Client own = MakeClient([&](const std::string&) -> Result<std::optional<Credentials>> {
    const std::string number = std::to_string(++fetches);
    return std::optional(Credentials{"key" + number, "secret", "token" + number});
  });
  const Store store = Open(own, {{"access_key_id", ""}, {"secret_access_key", ""}});
  ASSERT_TRUE(Succeeds(store.Put("a", "x").Wait()));
  loop.RunFor(20s);
  std::vector<Future<ObjectInfo>> heads;
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 20; ++i) {
    heads.push_back(store.Head("a"));
    puts.push_back(store.Put("a", "x"));
  }
  for (const auto& head : heads) EXPECT_TRUE(Succeeds(head.Wait()));
  for (const auto& put : puts) EXPECT_TRUE(Succeeds(put.Wait()));
  EXPECT_EQ(fetches, 2);
}

TEST_F(Retries, ARequestIsSignedAfterItsWait) {
  model.AddFault({.times = 1, .headers = {{"Retry-After", "1200"}}});
  EXPECT_TRUE(Succeeds(Open({{"client_retry_timeout", "1h"}}).Put("a", "x").Wait()));
  EXPECT_EQ(Requests(Op::kPut), 2);
}

TEST_F(Retries, AJumpOfTheWallClockChangesNothing) {
  model.AddFault({.times = 3, .headers = {{"Retry-After", "1"}}});
  const Store store = Open();
  const auto put = store.Put("a", "x");
  EXPECT_FALSE(put.WaitFor(500ms));
  loop.JumpWallClock(48h);
  EXPECT_TRUE(Succeeds(put.Wait()));
  EXPECT_GE(Elapsed(), 3s);
  EXPECT_LT(Elapsed(), 5s);
  loop.JumpWallClock(-96h);
  EXPECT_TRUE(Succeeds(store.Head("a").Wait()));
  EXPECT_TRUE(Succeeds(Open().Head("a").Wait()));
}

}  // namespace
}  // namespace tidegate::sim
