// What every provider must do when its store fails, each against its own dialect of the model.

#include <algorithm>

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class EveryProvider : public Rig, public testing::WithParamInterface<test::Profile> {
 protected:
  static constexpr double kLimit = 50;

  EveryProvider() : Rig(GetParam()) { model.Put(profile.bucket(), "old", "data"); }

  Bytes Large() const { return Pattern(profile.part_size + 100); }

  void Only(Fault fault) {
    loop.RunFor(1s);  // For what an earlier failure left to clean up.
    model.ClearFaults();
    model.ResetRecords();
    model.AddFault(std::move(fault));
  }

  // Its client asks a callback, whose first token the store takes for `life` and no longer. The
  // callback does not say so, so the client finds out from a refusal.
  Store OpenWithTokens(Duration life, Settings settings = {}) {
    const std::vector<Credentials> tokens = {
        profile.issue_token(model.options(), 1, kVirtualEpoch + life),
        profile.issue_token(model.options(), 2, std::nullopt)};
    client = MakeClient([this, tokens](const std::string&) -> Result<std::optional<Credentials>> {
      return std::optional(tokens.at(fetches++ == 0 ? 0 : 1));
    });
    for (const auto& key : profile.keys) settings[key.first] = "";
    return Open(settings);
  }

  // Starts reads of as many objects.
  std::vector<Future<GetResult>> StartReads(const Store& store, int count) {
    std::vector<Future<GetResult>> reads;
    for (int i = 0; i < count; ++i) {
      model.Put(profile.bucket(), std::to_string(i), "x");
      reads.push_back(store.Get(std::to_string(i)));
    }
    return reads;
  }

  LimitMetrics LimitOf(std::string_view request_class) const {
    std::vector<LimitMetrics> limits = client.Metrics().limits;
    std::erase_if(limits, [&](const auto& limit) { return limit.request_class != request_class; });
    EXPECT_EQ(limits.size(), 1U);
    return limits.at(0);
  }

  void LimitReads(const Refusal& refusal) {
    model.ClearLimits();
    model.AddLimit({.classes = {RequestClass::kRead},
                    .rate = kLimit,
                    .status = refusal.status,
                    .code = refusal.code,
                    .message = refusal.message});
  }

  int fetches = 0;
};

// GooseFS has logins in their place, which goosefs_test.cc lets expire.
class WithTokens : public EveryProvider {};

std::vector<test::Profile> ProfilesWithTokens() {
  std::vector<test::Profile> profiles = test::Profiles();
  std::erase_if(profiles, [](const test::Profile& profile) { return !profile.issue_token; });
  return profiles;
}

TEST_P(EveryProvider, EachVerbSucceedsOnARetry) {
  const Store store = Open();
  const auto succeeds_after = [this](const Fault& fault, const auto& start) {
    Only(fault);
    EXPECT_TRUE(Succeeds(start().Wait()));
    EXPECT_EQ(model.counts().faulted, 2);
  };
  for (const Fault& fault :
       {Fault{.times = 2, .status = 500}, Fault{.times = 2, .status = 502, .body = "<html>"},
        Fault{.times = 2, .effect = Effect::kLoseRequest}}) {
    SCOPED_TRACE(fault.status);
    succeeds_after(fault, [&] { return store.Put("a", "new"); });
    succeeds_after(fault, [&] { return store.Get("a"); });
    succeeds_after(fault, [&] { return store.Head("a"); });
    succeeds_after(fault, [&] { return store.List(); });
    succeeds_after(fault, [&] { return store.Copy("a", "b"); });
    EXPECT_EQ(Stored("b"), "new");
    succeeds_after(fault, [&] { return store.Delete("a"); });
    succeeds_after(fault, [&] { return store.DeleteMany({"b", "c"}); });
    EXPECT_EQ(model.Keys(profile.bucket()), std::vector<std::string>{"old"});
  }
}

TEST_P(EveryProvider, APermanentErrorIsNotRetried) {
  const Store store = Open();
  Only({.ops = {profile.put}, .status = 403});
  const auto put = store.Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kPermissionDenied));
  EXPECT_EQ(put.error().http_status(), 403);
  EXPECT_FALSE(put.error().maybe_applied());
  EXPECT_EQ(model.counts().faulted, 1);

  Only({.status = 400});
  EXPECT_TRUE(Fails(store.Get("old").Wait(), Code::kFailed));
  EXPECT_EQ(model.counts().requests, 1);
  EXPECT_TRUE(Events(Event::Kind::kRetry).empty());
}

TEST_P(EveryProvider, WithRetriesOffARequestIsSentOnce) {
  const Store store = Open({{"client_max_retries", "0"}});
  Only({.ops = {profile.put}, .status = 500});
  EXPECT_TRUE(Fails(store.Put("a", "x").Wait(), Code::kUnavailable));
  EXPECT_EQ(model.counts().faulted, 1);

  const Refusal& throttle = profile.throttles.at(0);
  Only({.status = throttle.status, .code = throttle.code, .message = throttle.message});
  EXPECT_TRUE(Fails(store.Get("old").Wait(), Code::kThrottled));
  EXPECT_EQ(model.counts().requests, 1);
}

TEST_P(EveryProvider, RetriesAreUsedUpAndNeverMultiplied) {
  const Store store = Open({{"client_max_retries", "3"}});
  const auto fails_after_four = [this](const auto& result) {
    ASSERT_TRUE(Fails(result, Code::kUnavailable, "client_max_retries"));
    EXPECT_EQ(result.error().attempts(), 4);
    EXPECT_EQ(result.error().http_status(), 500);
    EXPECT_EQ(model.counts().faulted, 4);
  };
  Only({.status = 500});
  fails_after_four(store.Get("old").Wait());
  Only({.status = 500});
  fails_after_four(store.List().Wait());
  Only({.ops = {profile.put}, .status = 500});
  fails_after_four(store.Put("a", "x").Wait());
}

TEST_P(EveryProvider, TheTimeLimitCutsAWaitAndASilentRequest) {
  for (const Fault& fault : {Fault{.status = 503}, Fault{.effect = Effect::kHang}}) {
    Only(fault);
    const Store store = Open(MakeClient(), {{"client_retry_timeout", "7"}});
    const auto times_out = [this](const auto& future, Duration limit) {
      const Duration start = Elapsed();
      EXPECT_TRUE(Fails(future.Wait(), Code::kTimeout));
      EXPECT_EQ(Elapsed() - start, limit);
    };
    times_out(store.Get("old"), 7s);
    times_out(store.Put("a", "x"), 7s);
    times_out(store.List({.timeout = 3s}), 3s);
  }
}

TEST_P(EveryProvider, AFailedPartIsSentAgainWithTheSameBytes) {
  const Bytes data = Large();
  for (const Effect effect : {Effect::kRefuse, Effect::kLoseRequest}) {
    Only({.ops = {profile.part}, .times = 1, .effect = effect, .status = 500});
    const std::string key = effect == Effect::kRefuse ? "refused" : "lost";
    const Bytes own = key + std::string(data.view());
    ASSERT_TRUE(Succeeds(Open().Put(key, own).Wait()));
    EXPECT_TRUE(Stored(key) == own.view());

    const std::vector<LogEntry> parts = model.log(profile.part);
    const auto failed = std::find_if(parts.begin(), parts.end(), [](const LogEntry& part) {
      return part.status == 0 || part.status == 500;
    });
    ASSERT_TRUE(failed != parts.end());
    EXPECT_GT(failed->body_size, 0U);
    const auto same = [&](const LogEntry& part) { return part.body_sha256 == failed->body_sha256; };
    EXPECT_EQ(std::count_if(parts.begin(), parts.end(), same), 2);
  }
}

TEST_P(EveryProvider, ACloseIsRetriedAndItsOwnWriteIsNoRival) {
  const Bytes data = Large();
  const Store store = Open({{"conditional_put", profile.can.put_if_absent ? "trust" : "auto"}});
  const Condition condition = profile.can.put_if_absent ? Condition::Absent() : Condition();
  for (const Effect effect : {Effect::kRefuse, Effect::kLoseReply, Effect::kApplyThenRefuse}) {
    const std::string key = std::to_string(static_cast<int>(effect));
    SCOPED_TRACE(key);
    Only({.ops = {profile.close}, .times = 1, .effect = effect, .status = 500});
    Writer writer = store.OpenWriter(key, {condition}).value();
    ASSERT_TRUE(Succeeds(writer.Write(data).Wait()));
    const Result<PutResult> closed = writer.Finish().Wait();
    EXPECT_EQ(model.counts().faulted, 1);
    EXPECT_TRUE(Stored(key) == data.view());
    EXPECT_EQ(OpenUploads(), 0U);
    ASSERT_TRUE(Succeeds(closed));
    EXPECT_EQ(closed->revision, store.Head(key).Wait().value().revision);
  }
}

TEST_P(WithTokens, AnExpiredTokenIsRenewedOnceForAllCallers) {
  const Store store = OpenWithTokens(10s);
  ASSERT_TRUE(Succeeds(store.Get("old").Wait()));
  loop.RunFor(20s);
  EXPECT_EQ(fetches, 1);
  const auto reads = StartReads(store, 10);
  const auto head = store.Head("old");
  EXPECT_TRUE(Succeeds(store.Put("a", "x").Wait()));
  EXPECT_TRUE(Succeeds(head.Wait()));
  for (const auto& read : reads) EXPECT_TRUE(Succeeds(read.Wait()));
  EXPECT_EQ(fetches, 2);
}

TEST_P(EveryProvider, EachOfItsThrottlesSlowsWritesAndLeavesReadsAlone) {
  ASSERT_FALSE(profile.throttles.empty());
  for (const Refusal& throttle : profile.throttles) {
    SCOPED_TRACE(throttle.code);
    client = MakeClient();
    const Store store = Open();
    // The slow start forgives three.
    Only({.ops = {profile.put},
          .times = 4,
          .status = throttle.status,
          .code = throttle.code,
          .message = throttle.message});
    ASSERT_TRUE(Succeeds(store.Put("a", throttle.code + throttle.message).Wait()));
    ASSERT_TRUE(Succeeds(store.Get("a").Wait()));
    EXPECT_EQ(LimitOf("write").throttles, 4U);
    EXPECT_TRUE(LimitOf("write").rate);
    EXPECT_FALSE(LimitOf("read").rate);
  }
}

TEST_P(EveryProvider, AJobSettlesAtTheStoresLimit) {
  LimitReads(profile.throttles.at(0));
  for (const auto& read : StartReads(Open(), 500)) ASSERT_TRUE(Succeeds(read.Wait()));
  const Counts counts = model.counts();
  EXPECT_GT(counts.throttled, 0);
  EXPECT_LT(counts.throttled, counts.requests / 5);
  EXPECT_GT(static_cast<double>(counts.served) / internal::ToSeconds(Elapsed()), 0.7 * kLimit);
}

TEST_P(WithTokens, TheLearnedRateAndTheRetrySettingsOutliveTheCredentials) {
  const auto still_paced = [this] {
    EXPECT_NEAR(LimitOf("read").rate.value_or(0), kLimit, kLimit / 2);
  };
  LimitReads(profile.throttles.at(0));
  const Store store = OpenWithTokens(6s, {{"client_max_retries", "2"}});
  const auto reads = StartReads(store, 400);
  ASSERT_TRUE(loop.RunUntil([this] { return fetches == 2; }, 10s));
  still_paced();
  for (const auto& read : reads) ASSERT_TRUE(Succeeds(read.Wait()));

  // Other keys, as when a program opens the store anew with fresh ones.
  const Store replaced = Open({{"client_max_retries", "2"}});
  model.ResetRecords();
  for (const auto& read : StartReads(replaced, 50)) ASSERT_TRUE(Succeeds(read.Wait()));
  EXPECT_LE(model.counts().throttled, 5);
  still_paced();

  for (const Store& each : {store, replaced}) {
    Only({.status = 500});
    EXPECT_TRUE(Fails(each.Get("old").Wait(), Code::kUnavailable));
    EXPECT_EQ(model.counts().requests, 3);
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, EveryProvider, testing::ValuesIn(test::Profiles()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Faults, WithTokens, testing::ValuesIn(ProfilesWithTokens()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tidegate::sim
