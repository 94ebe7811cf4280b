// Store::CopyFrom: when the store copies between buckets, and when the bytes pass through.

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class BucketCopies : public Rig {
 protected:
  explicit BucketCopies(const test::Profile& provider = test::ProfileNamed("s3")) : Rig(provider) {
    model.Put("source", "a", "data");
  }

  Store OpenSource(const Settings& settings = {}, const std::string& prefix = "") {
    std::string url = profile.url;
    return Open(settings, url.replace(url.find("bucket"), 6, "source") + prefix);
  }
  std::int64_t ServerCopies() const { return Requests(Op::kCopy) + Requests(Op::kCopyPart); }
  // Adds a key that may use only `bucket`.
  Settings KeyFor(const std::string& bucket, Settings settings = {}) {
    model.options().s3.keys.push_back({.id = bucket, .secret = "secret", .buckets = {bucket}});
    settings.insert({{"access_key_id", bucket}, {"secret_access_key", "secret"}});
    return settings;
  }
  void OnFirstCopy(std::function<void()> act) {
    model.SetHook([this, act = std::move(act)](const Call& call) {
      if (call.op != Op::kCopy && call.op != Op::kCopyPart) return;
      act();
      model.SetHook({});
    });
  }

  const Settings amazon_ = {{"endpoint", "s3.us-east-1.amazonaws.com"}};
};

class BucketCopiesOn : public BucketCopies, public testing::WithParamInterface<const char*> {
 protected:
  BucketCopiesOn() : BucketCopies(test::ProfileNamed(GetParam())) {}
};

TEST_P(BucketCopiesOn, TheStoreCopiesTheObjectWithAllThatItHas) {
  const Store source = OpenSource({}, "/dir");
  const Store store = Open();
  const PutOptions given{.content_type = "text/csv",
                         .metadata = {{"by", "me"}},
                         .content_headers = {{"cache-control", "no-cache"}},
                         .tags = profile.can.tags ? Tags{{"keep", "7 years"}} : Tags()};
  ASSERT_TRUE(Succeeds(source.Put("a +%é", "right", given).Wait()));
  model.Put("bucket", "dir/a +%é", "wrong");
  const std::vector<CopyFromOptions> ways = {{},
                                             {.storage_class = profile.can.storage_class},
                                             {.condition = Condition::Absent().BestEffort()}};
  for (std::size_t i = 0; i < ways.size(); ++i) {
    const std::string key = i == 0 ? "dir/a +%é" : std::to_string(i);
    model.ResetRecords();
    const auto copied = store.CopyFrom(source, "a +%é", key, ways[i]).Wait();
    ASSERT_TRUE(Succeeds(copied));
    EXPECT_EQ(ServerCopies(), 1);
    EXPECT_EQ(Requests(Op::kPut) + Requests(Op::kUploadPart), 0);
    EXPECT_EQ(copied->source.key, "a +%é");
    EXPECT_EQ(Stored(key), "right");
    const ObjectInfo copy = store.Head(key).Wait().value();
    EXPECT_EQ(copy.revision, copied->revision);
    EXPECT_EQ(copy.content_type, given.content_type);
    EXPECT_EQ(copy.metadata, given.metadata);
    EXPECT_EQ(copy.content_headers, given.content_headers);
    EXPECT_EQ(copy.storage_class, ways[i].storage_class);
    EXPECT_EQ(copy.has_tags ? store.GetTags(key).Wait().value() : Tags(), given.tags);
  }
}

TEST_P(BucketCopiesOn, AConditionHoldsAndAMissingSideIsNamed) {
  const Store source = OpenSource();
  const Store store = Open();
  model.Put("bucket", "b", "old");
  EXPECT_TRUE(Fails(store.CopyFrom(source, "a", "b", {Condition::Absent()}).Wait(),
                    profile.can.put_if_absent ? Code::kAlreadyExists : Code::kUnsupported));
  EXPECT_TRUE(Fails(store.CopyFrom(source, "a", "b", {Condition::Unchanged("99")}).Wait(),
                    profile.can.put_if_unchanged ? Code::kPreconditionFailed : Code::kUnsupported));
  EXPECT_TRUE(Fails(store.CopyFrom(source, "none", "b").Wait(), Code::kNotFound));
  EXPECT_EQ(Stored("b"), "old");
  EXPECT_EQ(OpenUploads(), 0U);
  model.buckets().erase("bucket");
  EXPECT_TRUE(Fails(store.CopyFrom(source, "a", "b").Wait(), Code::kBucketNotFound));
}

TEST_P(BucketCopiesOn, ARefusalIsLearnedOnceAndForgottenLater) {
  model.AddFault({.ops = {Op::kCopy}, .until = 5min, .status = 403});
  const Store source = OpenSource();
  const Store store = Open();
  std::vector<Future<CopyResult>> copies;
  for (int i = 0; i < 20; ++i) copies.push_back(store.CopyFrom(source, "a", std::to_string(i)));
  for (const auto& copy : copies) EXPECT_TRUE(Succeeds(copy.Wait()));
  EXPECT_EQ(Stored("19"), "data");
  EXPECT_TRUE(
      Fails(store.WithBufferLimit(0).CopyFrom(source, "a", "b", {.server_side_only = true}).Wait(),
            Code::kUnsupported, "403"));
  EXPECT_EQ(ServerCopies(), 1);

  loop.RunFor(10min);
  EXPECT_TRUE(Succeeds(store.CopyFrom(source, "a", "b", {.server_side_only = true}).Wait()));
}

TEST_P(BucketCopiesOn, TheResultNamesTheRevisionThatWasCopied) {
  OnFirstCopy([this] { model.Put("source", "a", "replaced"); });
  const auto copied = Open().CopyFrom(OpenSource(), "a", "b").Wait();
  ASSERT_TRUE(Succeeds(copied));
  EXPECT_EQ(Stored("b"), "replaced");
  EXPECT_EQ(copied->source.size, 8U);
}

INSTANTIATE_TEST_SUITE_P(Faults, BucketCopiesOn,
                         testing::Values("s3", "minio", "oss", "cos", "tos", "r2", "gcs", "azure",
                                         "adls"),
                         [](const auto& test) { return std::string(test.param); });

TEST_F(BucketCopies, AnotherEndpointOrKeyMayMeanAnotherBucketOfThatName) {
  const Store store = Open();
  for (const Settings& settings :
       {Settings{{"endpoint", "http://localhost:9001"}}, KeyFor("source")}) {
    const Store source = OpenSource(settings);
    EXPECT_TRUE(Fails(store.CopyFrom(source, "a", "b", {.server_side_only = true}).Wait(),
                      Code::kUnsupported));
    EXPECT_TRUE(Succeeds(store.CopyFrom(source, "a", "b").Wait()));
  }
  EXPECT_EQ(Stored("b"), "data");
  EXPECT_EQ(ServerCopies(), 0);
}

TEST_F(BucketCopies, OnAmazonAnotherKeyIsTriedAndMayBeDenied) {
  const Store source = OpenSource(KeyFor("source", amazon_));
  EXPECT_TRUE(Succeeds(Open(amazon_).CopyFrom(source, "a", "b").Wait()));
  EXPECT_EQ(Requests(Op::kGet), 0);
  const Store narrow = Open(KeyFor("bucket", amazon_));
  for (const char* key : {"c", "d"})
    EXPECT_TRUE(Succeeds(narrow.CopyFrom(source, "a", key).Wait()));
  EXPECT_EQ(Stored("d"), "data");
  EXPECT_EQ(ServerCopies(), 2);
}

TEST_F(BucketCopies, WhatIsHiddenFromTheSourcesKeyIsNotCopied) {
  const Store store = Open(amazon_);
  EXPECT_TRUE(Fails(store.CopyFrom(OpenSource(KeyFor("third", amazon_)), "a", "b").Wait(),
                    Code::kPermissionDenied));
  EXPECT_EQ(ServerCopies(), 0);

  OnFirstCopy([this] { model.bucket("source").objects.at("a").attributes.tags = {{"a", "b"}}; });
  EXPECT_TRUE(Succeeds(store.CopyFrom(OpenSource(KeyFor("source", amazon_)), "a", "b").Wait()));
  EXPECT_EQ(store.GetTags("b").Wait().value(), Tags());
  EXPECT_EQ(Requests(Op::kPut), 0);
}

TEST_F(BucketCopies, ALargeObjectGoesInPartsOfTheOtherBucket) {
  PretendSizeForPartCopies(internal::kGiB);
  EXPECT_TRUE(Succeeds(Open().CopyFrom(OpenSource(), "a", "b").Wait()));
  EXPECT_EQ(Requests(Op::kCopyPart), 4);
  for (const LogEntry& part : model.log(Op::kCopyPart)) {
    EXPECT_EQ(part.call.Header("x-amz-copy-source"), "/source/a");
    EXPECT_EQ(part.call.Header("x-amz-copy-source-if-match"), EtagOf("data"));
  }
  for (const LogEntry& look : model.log(Op::kHead)) EXPECT_EQ(look.call.bucket, "source");
}

TEST_F(BucketCopies, ACloneWithoutTheFeatureGetsAnUploadUnderTheSameCondition) {
  model.quirks().refuses_copies_between_buckets = true;
  const std::string data = Pattern(profile.part_size + 100);
  model.Put("source", "a", data, {.metadata = {{"by", "me"}}, .tags = {{"a", "b"}}});
  const Store source = OpenSource();
  const Store store = Open();
  EXPECT_TRUE(Succeeds(store.CopyFrom(source, "a", "b", {Condition::Absent()}).Wait()));
  EXPECT_TRUE(
      Fails(store.CopyFrom(source, "a", "b", {Condition::Absent()}).Wait(), Code::kAlreadyExists));
  EXPECT_TRUE(Stored("b") == data);
  EXPECT_EQ(store.Head("b").Wait()->metadata, (Metadata{{"by", "me"}}));
  EXPECT_EQ(store.GetTags("b").Wait().value(), (Tags{{"a", "b"}}));
  EXPECT_EQ(ServerCopies(), 1);
  EXPECT_EQ(OpenUploads(), 0U);
}

TEST_F(BucketCopies, OneObjectsTroubleDoesNotCountAgainstTheOthers) {
  model.Put("source", "cold", "data", {.storage_class = "GLACIER"});
  model.AddFault({.ops = {Op::kCopy}, .key = "odd", .status = 403});
  const Store source = OpenSource();
  const Store store = Open();
  EXPECT_TRUE(Fails(store.CopyFrom(source, "cold", "b").Wait(), Code::kFailed, "archived"));
  for (const char* key : {"b", "odd", "c"})
    EXPECT_TRUE(Succeeds(store.CopyFrom(source, "a", key).Wait()));
  EXPECT_EQ(Requests(Op::kGet), 1);
}

TEST_F(BucketCopies, ASlowFirstCopyDoesNotHoldUpTheRest) {
  model.AddFault({.ops = {Op::kCopy}, .key = "slow", .effect = Effect::kDelayReply, .delay = 20s});
  const Store source = OpenSource();
  const Store store = Open();
  const auto slow = store.CopyFrom(source, "a", "slow");
  EXPECT_TRUE(Succeeds(store.CopyFrom(source, "a", "b").Wait()));
  EXPECT_LT(Elapsed(), 4s);
  EXPECT_TRUE(Succeeds(slow.Wait()));
}

TEST_F(BucketCopies, ALostReplyOfACreateIsSettled) {
  model.AddFault({.ops = {Op::kCompleteUpload}, .times = 1, .effect = Effect::kLoseReply});
  const Store store = Open({{"conditional_put", "trust"}});
  EXPECT_TRUE(Succeeds(store.CopyFrom(OpenSource(), "a", "b", {Condition::Absent()}).Wait()));
  EXPECT_EQ(Stored("b"), "data");
  EXPECT_EQ(Requests(Op::kGet), 0);
}

TEST_F(BucketCopies, AnyStoreOfTheClientIsASourceAndNothingIsDropped) {
  const Store memory = client.Open("memory://m").value();
  EXPECT_TRUE(Succeeds(memory.CopyFrom(OpenSource(), "a", "b").Wait()));
  EXPECT_EQ(memory.Get("b").Wait()->bytes.view(), "data");
  model.Put("source", "tagged", "data", {.tags = {{"a", "b"}}});
  const Store r2 = Open({{"endpoint", "account.r2.cloudflarestorage.com"}});
  EXPECT_TRUE(Fails(r2.CopyFrom(OpenSource(), "tagged", "c").Wait(), Code::kUnsupported, "tags"));
  EXPECT_TRUE(Fails(Open(MakeClient(), {}).CopyFrom(memory, "b", "c").Wait(), Code::kUnsupported,
                    "another client"));
}

}  // namespace
}  // namespace tidegate::sim
