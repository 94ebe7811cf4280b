#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class DoubtfulWrites : public Rig {
 protected:
  Store Trusting(Settings settings = {}) {
    settings["conditional_put"] = "trust";
    return Open(settings);
  }
  static Result<PutResult> Create(const Store& store, const std::string& key, Bytes data = "ours") {
    return store.Put(key, std::move(data), {.condition = Condition::Absent()}).Wait();
  }
  static Result<PutResult> Stream(const Store& store, const std::string& key, Bytes data) {
    Writer writer = store.OpenWriter(key).value();
    writer.Write(std::move(data)).Wait().value();
    return writer.Finish().Wait();
  }

  const std::string big = Pattern(6 * kMiB);
};

TEST_F(DoubtfulWrites, OneThatLandedSucceedsOnce) {
  for (const Fault& fault : {Fault{.effect = Effect::kLoseReply},
                             Fault{.effect = Effect::kApplyThenRefuse, .status = 500},
                             Fault{.effect = Effect::kApplyThenRefuse, .status = 503},
                             Fault{.effect = Effect::kDelayReply, .delay = 45s}}) {
    for (const char* retries : {"10", "0"}) {
      model.bucket("bucket").objects.clear();
      Fault once = fault;
      once.ops = {Op::kPut};
      once.times = 1;
      model.AddFault(once);
      const Store store = Trusting({{"client_max_retries", retries}});
      const auto put = Create(store, "a");
      ASSERT_TRUE(Succeeds(put));
      const ObjectInfo info = store.Head("a").Wait().value();
      EXPECT_EQ(put->revision, info.revision);
      EXPECT_TRUE(info.metadata.empty());
      EXPECT_TRUE(model.Find("bucket", "a")->attributes.metadata.contains("tidegate_write_id"));
    }
  }
  EXPECT_EQ(model.counts(Op::kPut).faulted, 8);
}

TEST_F(DoubtfulWrites, ASwapThatLandedSucceeds) {
  const Store store = Trusting();
  const Condition unchanged = Condition::Unchanged(store.Put("a", "1").Wait().value().revision);
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
  EXPECT_TRUE(Succeeds(store.Put("a", "2", {.condition = unchanged}).Wait()));
  EXPECT_EQ(Requests(Op::kPut), 2);
}

TEST_F(DoubtfulWrites, OneThatLandsAfterTheReadBackSucceedsOnce) {
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kApplyLate, .delay = 70ms});
  ASSERT_TRUE(Succeeds(Create(Trusting(), "a")));
  std::vector<int> statuses;
  for (const LogEntry& entry : model.log()) statuses.push_back(entry.status);
  EXPECT_EQ(statuses, (std::vector{0, 404, 412, 200}));
}

TEST_F(DoubtfulWrites, ARivalWithTheSameBytesIsAConflict) {
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseRequest});
  model.SetHook([this](const Call&) { model.Put("bucket", "a", "ours"); });
  const auto put = Create(Trusting(), "a");
  ASSERT_TRUE(Fails(put, Code::kAlreadyExists));
  // Ours might have landed first, and been overwritten.
  EXPECT_TRUE(put.error().maybe_applied());
}

TEST_F(DoubtfulWrites, APlainConflictIsCertainAndNeedsNoReadBack) {
  model.Put("bucket", "a", "theirs");
  const auto put = Create(Trusting(), "a");
  ASSERT_TRUE(Fails(put, Code::kAlreadyExists));
  EXPECT_FALSE(put.error().maybe_applied());
  EXPECT_EQ(model.counts().requests, 1);
}

TEST_F(DoubtfulWrites, A409Or429WithNothingWrittenIsRetried) {
  model.AddFault({.times = 1, .status = 409, .code = "ConditionalRequestConflict"});
  model.AddFault({.times = 1, .status = 429});
  ASSERT_TRUE(Succeeds(Create(Trusting(), "a")));
  EXPECT_EQ(Stored("a"), "ours");
}

Fault RacedCompletion(std::optional<int> times) {
  return {.ops = {Op::kCompleteUpload},
          .times = times,
          .status = 409,
          .code = "ConditionalRequestConflict"};
}

TEST_F(DoubtfulWrites, ARacedCompletionRestartsAPutOrACopy) {
  const Store store = Trusting();
  model.AddFault(RacedCompletion(1));
  ASSERT_TRUE(Succeeds(Create(store, "a", big)));
  model.AddFault(RacedCompletion(1));
  ASSERT_TRUE(Succeeds(store.Copy("a", "b", {.condition = Condition::Absent()}).Wait()));
  EXPECT_TRUE(Stored("b") == big);
  EXPECT_EQ(Requests(Op::kBeginUpload), 4);
  EXPECT_EQ(OpenUploads(), 0U);
}

TEST_F(DoubtfulWrites, RestartsAreBoundedAndAWriterHasNone) {
  model.AddFault(RacedCompletion(std::nullopt));
  EXPECT_TRUE(Fails(Create(Trusting(), "a", big), Code::kUnavailable));
  EXPECT_EQ(Requests(Op::kCompleteUpload), 3);
  EXPECT_TRUE(Fails(Create(Trusting({{"client_max_retries", "0"}}), "a", big), Code::kUnavailable));
  EXPECT_EQ(Requests(Op::kCompleteUpload), 4);
  const auto streamed = Stream(Trusting(), "a", big);
  ASSERT_TRUE(Fails(streamed, Code::kUnavailable, "write the object again"));
  EXPECT_FALSE(streamed.error().maybe_applied());
  EXPECT_EQ(Requests(Op::kCompleteUpload), 5);
  EXPECT_EQ(OpenUploads(), 0U);
}

TEST_F(DoubtfulWrites, ACompletionThatRacesItsOwnFirstAttemptIsSettled) {
  model.AddFault(
      {.ops = {Op::kCompleteUpload}, .times = 1, .effect = Effect::kApplyLate, .delay = 1s});
  model.AddFault(RacedCompletion(std::nullopt));
  EXPECT_TRUE(Succeeds(Create(Trusting(), "a", big)));
  EXPECT_EQ(Requests(Op::kBeginUpload), 1);
}

TEST_F(DoubtfulWrites, FailedReadBacksLeaveTheOutcomeUnknown) {
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
  model.AddFault({.ops = {Op::kHead}});
  const auto put = Create(Trusting({{"client_retry_timeout", "20"}}), "a");
  const std::string id = model.Find("bucket", "a")->attributes.metadata.at("tidegate_write_id");
  ASSERT_TRUE(Fails(put, Code::kOutcomeUnknown, id));
  EXPECT_TRUE(put.error().maybe_applied());
  EXPECT_EQ(Elapsed(), 20s);
  loop.RunFor(1min);
  EXPECT_EQ(Stored("a"), "ours");
}

TEST_F(DoubtfulWrites, AConflictThatCannotBeReadBackIsNotCalledOne) {
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
  model.AddFault({.ops = {Op::kHead}, .status = 403});
  EXPECT_TRUE(Fails(Create(Trusting(), "a"), Code::kOutcomeUnknown));
}

TEST_F(DoubtfulWrites, AStoreWithoutMetadataLeavesTheDoubt) {
  model.quirks().drops_metadata = true;
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
  const auto put = Create(Trusting(), "a");
  ASSERT_FALSE(put);
  EXPECT_TRUE(put.error().maybe_applied());
  EXPECT_FALSE(Open().Supports(Feature::kMetadata).Wait().value());
}

TEST_F(DoubtfulWrites, TheDoubtOutlastsLaterAttempts) {
  model.AddFault({.times = 1, .effect = Effect::kLoseReply});
  model.AddFault({.status = 403});
  const auto put = Open().Put("a", "x").Wait();
  ASSERT_TRUE(Fails(put, Code::kPermissionDenied));
  EXPECT_TRUE(put.error().maybe_applied());
}

TEST_F(DoubtfulWrites, AReadBackNeedsNoFreeSlot) {
  model.AddFault({.key = "hog", .effect = Effect::kHang});
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
  const Store store = Trusting({{"max_concurrency", "1"}});
  const auto put = store.Put("a", "x", {.condition = Condition::Absent()});
  const auto hog = store.Put("hog", "x");
  EXPECT_TRUE(Succeeds(put.Wait()));
  EXPECT_LT(Elapsed(), 1s);
}

TEST_F(DoubtfulWrites, AFinishWhoseReplyIsLostSucceeds) {
  model.AddFault({.ops = {Op::kCompleteUpload, Op::kPut}, .effect = Effect::kLoseReply});
  const Store store = Open();
  EXPECT_TRUE(Succeeds(Stream(store, "big", big)));
  EXPECT_TRUE(Succeeds(Stream(store, "small", "x")));
  EXPECT_TRUE(Stored("big") == big);
  EXPECT_EQ(Requests(Op::kCompleteUpload), 1);
  EXPECT_EQ(Requests(Op::kPut), 1);
}

TEST_F(DoubtfulWrites, NoSuchUploadIsASuccessOnlyForOurOwnObject) {
  model.AddFault(
      {.ops = {Op::kCompleteUpload}, .times = 1, .effect = Effect::kApplyLate, .delay = 70ms});
  EXPECT_TRUE(Succeeds(Stream(Open(), "a", big)));
  EXPECT_EQ(model.log(Op::kCompleteUpload).back().status, 404);

  // The same bytes are there already, and this upload has vanished.
  model.AddFault({.ops = {Op::kCompleteUpload}, .times = 1, .effect = Effect::kLoseRequest});
  model.SetHook([this](const Call& call) {
    if (call.op == Op::kCompleteUpload) model.bucket("bucket").uploads.clear();
  });
  const auto second = Stream(Open(), "a", big);
  ASSERT_TRUE(Fails(second, Code::kFailed, "NoSuchUpload"));
  EXPECT_TRUE(second.error().maybe_applied());
}

TEST_F(DoubtfulWrites, A200ThatHoldsAnErrorOrStopsShortIsRetried) {
  for (const Op op : {Op::kCopy, Op::kCompleteUpload}) {
    model.AddFault({.ops = {op}, .times = 1, .status = 200, .code = "InternalError"});
    model.AddFault({.ops = {op}, .times = 1, .status = 200, .code = "SlowDown"});
    model.AddFault({.ops = {op}, .times = 1, .status = 200, .body = "   "});
  }
  const Store store = Open();
  ASSERT_TRUE(Succeeds(store.Put("a", big).Wait()));
  ASSERT_TRUE(Succeeds(store.Copy("a", "b").Wait()));
  EXPECT_TRUE(Stored("b") == big);
  EXPECT_EQ(Requests(Op::kCopy), 4);
  EXPECT_EQ(Requests(Op::kCompleteUpload), 4);
}

TEST_F(DoubtfulWrites, AnErrorInsideA200ToAPutOrADeleteIsRetried) {
  for (const Op op : {Op::kPut, Op::kUploadPart, Op::kDelete}) {
    model.AddFault({.ops = {op}, .times = 1, .status = 200, .code = "SlowDown"});
  }
  model.Put("bucket", "old", "data");
  const Store store = Open();
  EXPECT_TRUE(Succeeds(store.Put("a", "data").Wait()));
  EXPECT_TRUE(Succeeds(store.Put("b", big).Wait()));
  EXPECT_TRUE(Succeeds(store.Delete("old").Wait()));
  EXPECT_EQ(Stored("a"), "data");
  EXPECT_TRUE(Stored("b") == big);
  EXPECT_FALSE(Stored("old"));
}

TEST_F(DoubtfulWrites, AConditionalCopyIsSettledToo) {
  model.Put("bucket", "a", "data", {.metadata = {{"owner", "me"}}});
  model.AddFault({.ops = {Op::kCompleteUpload}, .effect = Effect::kLoseReply});
  const Store store = Trusting();
  ASSERT_TRUE(Succeeds(store.Copy("a", "b", {.condition = Condition::Absent()}).Wait()));
  EXPECT_EQ(store.Get("b").Wait().value().info.metadata, (Metadata{{"owner", "me"}}));
}

TEST_F(DoubtfulWrites, TheTokenGetsPastAProxyThatDropsUnderscores) {
  model.AddFault(
      {.when =
           [](const Call& call) { return !call.Header("x-amz-meta-tidegate_write_id").empty(); },
       .status = 403,
       .code = "SignatureDoesNotMatch"});
  model.AddFault({.ops = {Op::kPut}, .effect = Effect::kLoseReply});
  const Store store = Trusting();
  EXPECT_TRUE(Succeeds(Create(store, "a")));
  EXPECT_TRUE(Succeeds(Create(store, "b")));
  EXPECT_EQ(Requests(Op::kPut), 3);
  EXPECT_TRUE(store.Head("a").Wait().value().metadata.empty());
}

using Probing = DoubtfulWrites;

TEST_F(Probing, HappensOnceForEachClientAndLeavesNothing) {
  const Store table = Open({}, "s3://bucket/table");
  std::vector<Future<PutResult>> puts;
  for (int i = 0; i < 5; ++i) {
    puts.push_back(
        table.Put("_delta_log/" + std::to_string(i), "x", {.condition = Condition::Absent()}));
  }
  for (const auto& put : puts) ASSERT_TRUE(Succeeds(put.Wait()));
  ASSERT_TRUE(Succeeds(Create(Open(), "other")));
  EXPECT_EQ(Requests(Op::kPut), 2 + 6);
  EXPECT_TRUE(model.log().front().call.key.starts_with("table/.tidegate-probe-"));
  EXPECT_EQ(model.Keys("bucket").size(), 6U);
}

TEST_F(Probing, IsSkippedForAwsAndOnTrust) {
  ASSERT_TRUE(Succeeds(Create(Open({{"endpoint", ""}}), "a")));
  ASSERT_TRUE(Succeeds(Create(Trusting(), "b")));
  EXPECT_TRUE(Fails(Create(Open({{"conditional_put", "disabled"}}), "c"), Code::kUnsupported));
  EXPECT_EQ(model.counts().requests, 2);
}

TEST_F(Probing, IsNotSkippedForAnotherServerThatIsHostedOnAws) {
  const auto probes = [this](const std::string& host) {
    const std::int64_t before = Requests(Op::kPut);
    EXPECT_TRUE(Succeeds(Create(Open({{"endpoint", "https://" + host}}), host)));
    return Requests(Op::kPut) - before > 1;
  };
  EXPECT_FALSE(probes("s3.us-east-1.amazonaws.com"));
  EXPECT_FALSE(probes("s3-fips.dualstack.us-east-1.amazonaws.com"));
  EXPECT_FALSE(probes("s3.cn-north-1.amazonaws.com.cn"));
  EXPECT_TRUE(probes("ec2-192-0-2-1.compute-1.amazonaws.com"));
  EXPECT_TRUE(probes("s3-gateway-1.us-east-1.elb.amazonaws.com"));
}

TEST_F(Probing, RefusesAConditionThatWouldBeIgnored) {
  model.Put("bucket", "a", "theirs");
  const PutOptions swap{.condition = Condition::Unchanged("other")};
  for (const Quirks& quirks : {Quirks{.ignores_if_none_match = true, .ignores_if_match = true},
                               Quirks{.refuses_conditions = true}}) {
    model.quirks() = quirks;
    const Store store = Open(MakeClient(), {});
    EXPECT_TRUE(Fails(Create(store, "a"), Code::kUnsupported, "If-None-Match"));
    EXPECT_TRUE(Fails(store.Put("a", "x", swap).Wait(), Code::kUnsupported, "If-Match"));
    EXPECT_FALSE(store.Supports(Feature::kPutIfAbsent).Wait().value());
    EXPECT_FALSE(store.Supports(Feature::kPutIfUnchanged).Wait().value());
  }
  EXPECT_EQ(Stored("a"), "theirs");
  EXPECT_EQ(model.Keys("bucket").size(), 1U);
}

TEST_F(Probing, TriesACompletionSeparately) {
  model.quirks().ignores_conditions_on_completion = true;
  const Store store = Open();
  ASSERT_TRUE(Succeeds(Create(store, "a")));
  EXPECT_TRUE(Fails(Create(store, "a", big), Code::kUnsupported, "in parts"));
  EXPECT_EQ(Stored("a"), "ours");
  EXPECT_EQ(OpenUploads(), 0U);
}

TEST_F(Probing, CoversASwapOfAMissingObject) {
  model.quirks().ignores_if_match_on_missing_key = true;
  const auto put = Open().Put("a", "x", {.condition = Condition::Unchanged("gone")}).Wait();
  EXPECT_TRUE(Fails(put, Code::kPreconditionFailed));
  EXPECT_TRUE(model.Keys("bucket").empty());
}

TEST_F(Probing, SurvivesFaultsAndADeniedCleanUp) {
  model.AddFault({.times = 1, .effect = Effect::kLoseReply});
  model.AddFault({.times = 2, .status = 503});
  model.AddFault({.ops = {Op::kDelete}, .status = 403});
  EXPECT_TRUE(Succeeds(Create(Open(), "a")));
  EXPECT_EQ(Events(Event::Kind::kWarning).size(), 1U);
}

TEST_F(Probing, ALimitOnItsOwnKeyDoesNotSlowTheBucket) {
  model.AddLimit({.per_key = true, .changes_only = true, .rate = 1, .status = 429});
  const Store store = Open();
  ASSERT_TRUE(Succeeds(Create(store, "a")));
  ASSERT_GT(model.counts(Op::kPut).throttled, 0);
  const Duration start = Elapsed();
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(Succeeds(Create(store, std::to_string(i))));
  EXPECT_LT(Elapsed() - start, 1s);
}

TEST_F(Probing, WarnsOfAnUploadThatItCannotAbort) {
  model.AddFault({.ops = {Op::kAbortUpload}, .status = 403});
  EXPECT_TRUE(Succeeds(Create(Open(), "a", big)));
  EXPECT_EQ(OpenUploads(), 1U);
  EXPECT_EQ(Events(Event::Kind::kWarning).size(), 1U);
}

TEST_F(Probing, ADeniedProbeIsInconclusive) {
  model.AddFault({.key = "probe", .times = 1, .status = 403});
  EXPECT_TRUE(Fails(Create(Open(), "a"), Code::kPermissionDenied, "conditional_put=trust"));
  EXPECT_FALSE(Stored("a"));
  EXPECT_TRUE(Succeeds(Create(Open(), "a")));
}

}  // namespace
}  // namespace tidegate::sim
