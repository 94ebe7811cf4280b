// GCS, Azure and the Hub: replies that prove nothing, caches, merged names and conditional deletes.

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class CloudReplies : public Rig, public testing::WithParamInterface<std::string> {
 protected:
  CloudReplies() : Rig(test::ProfileNamed(GetParam())) {}
};

// The replies keep the service's own request id, so only their substance can give them away.
TEST_P(CloudReplies, NoVerbSucceedsOnAWebPageOrAnEmptyReply) {
  const Store store = Open({{"client_retry_timeout", "5s"}});
  for (const std::string body : {"", "<html>Sign in</html>"}) {
    SCOPED_TRACE(body);
    model.ClearFaults();
    model.AddFault({.status = 200, .body = body});
    EXPECT_FALSE(store.Get("a").Wait());
    EXPECT_FALSE(store.Get("a", {{0, 4}}).Wait());
    EXPECT_FALSE(store.Get("a", {Range::Last(4)}).Wait());
    EXPECT_FALSE(store.OpenReader("a").Wait());
    EXPECT_FALSE(store.Head("a").Wait());
    EXPECT_FALSE(store.List().Wait());
    EXPECT_FALSE(store.traits().takes_tags && store.GetTags("a").Wait());
    for (const Condition& condition : {Condition(), Condition::Unchanged("1")}) {
      EXPECT_FALSE(store.Put("a", "data", {condition}).Wait());
      EXPECT_FALSE(store.Put("a", Pattern(profile.part_size + 1), {condition}).Wait());
      EXPECT_FALSE(store.Copy("a", "b", {condition}).Wait());
      EXPECT_FALSE(store.Delete("a", {.condition = condition}).Wait());
    }
    const auto deleted = store.DeleteMany({"a", "b"}).Wait().value();
    for (const DeleteResult& one : deleted) EXPECT_FALSE(one.result);
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, CloudReplies, testing::Values("gcs", "azure", "hf"));

class GcsReplies : public Rig {
 protected:
  GcsReplies() : Rig(test::ProfileNamed("gcs")) {}
};

TEST_F(GcsReplies, APublicObjectNeverComesFromTheCache) {
  model.options().gcs.is_public = true;
  const Store store = Open();
  for (const std::string data : {"old", "new"}) {
    const std::string revision = store.Put("a", data).Wait().value().revision;
    EXPECT_EQ(store.Get("a").Wait().value().bytes, data);
    EXPECT_EQ(store.Get("a", {{}, Condition::Unchanged(revision)}).Wait().value().bytes, data);
    EXPECT_EQ(model.log().back().call.Query("ifGenerationMatch"), revision);
  }
  ASSERT_TRUE(Succeeds(store.Delete("a").Wait()));
  EXPECT_TRUE(Fails(store.Get("a").Wait(), Code::kNotFound));
}

TEST_F(GcsReplies, AnObjectThatWasUnpackedOnItsWayIsRefused) {
  model.Put("bucket", "a", "unpacked");
  model.AddFault(
      {.effect = Effect::kDelayReply, .headers = {{"x-goog-stored-content-encoding", "gzip"}}});
  EXPECT_TRUE(Fails(Open().Get("a").Wait(), Code::kFailed, "another encoding"));
}

TEST_F(GcsReplies, ADeleteThatAnEmulatorConfirmsWith200IsLookedInto) {
  model.Put("bucket", "a", "data");
  model.AddFault({.ops = {Op::kDelete}, .times = 1, .status = 200});
  EXPECT_TRUE(Fails(Open().Delete("a").Wait(), Code::kFailed, "still there"));
  model.AddFault({.ops = {Op::kDelete}, .effect = Effect::kApplyThenRefuse, .status = 200});
  EXPECT_TRUE(Succeeds(Open().Delete("a").Wait()));
}

class HubReplies : public Rig {
 protected:
  HubReplies() : Rig(test::ProfileNamed("hf")) {}

  const Store store = Open();
};

TEST_F(HubReplies, ASignInPageBehindARedirectIsNoPartOfTheFile) {
  model.options().hub.redirects_plain_files = true;
  const auto redirected = [](const Call& call) {
    return call.request.target.find("/resolve/") == std::string::npos;
  };
  model.AddFault({.when = redirected,
                  .status = 200,
                  .headers = {{"etag", "\"5f-1a\""}},
                  .body = "<html>Sign in</html>"});
  for (const std::string key : {"a.txt", "a.bin"}) {
    model.Put(profile.bucket(), key, "some data");
    EXPECT_TRUE(Fails(store.Get(key, {{0, 4}}).Wait(), Code::kFailed, "other than the file"));
  }
}

TEST_F(HubReplies, ConditionalDeletesShareOneCommit) {
  for (int i = 0; i < 200; ++i) model.Put(profile.bucket(), std::to_string(i), "old");
  const Condition old = Condition::Unchanged(store.Head("0").Wait().value().revision);
  model.Put(profile.bucket(), "7", "new");
  model.ResetRecords();
  std::vector<Future<void>> deletes;  // The last 100 are of missing files.
  for (int i = 0; i < 300; ++i) {
    deletes.push_back(store.Delete(std::to_string(i), {.condition = old}));
  }
  for (std::size_t i = 0; i < deletes.size(); ++i) {
    const Result<void> deleted = deletes[i].Wait();
    EXPECT_TRUE(i == 7 ? Fails(deleted, Code::kPreconditionFailed) : Succeeds(deleted));
  }
  EXPECT_EQ(model.Keys(profile.bucket()), std::vector<std::string>{"7"});
  EXPECT_EQ(Requests(Op::kDelete), 1);
  EXPECT_LE(model.counts().requests, 5);
}

TEST_F(HubReplies, AFileThatIsRewrittenAsItsDeleteArrivesStays) {
  const Condition old = Condition::Unchanged(store.Put("a", "old").Wait().value().revision);
  model.SetHook([this](const Call& call) {
    if (call.op == Op::kDelete) model.Put(profile.bucket(), "a", "new");
  });
  EXPECT_TRUE(Fails(store.Delete("a", {.condition = old}).Wait(), Code::kPreconditionFailed));
  EXPECT_EQ(Stored("a"), "new");
}

class AzureNames : public Rig, public testing::WithParamInterface<bool> {
 protected:
  // The parameter says whether the caller may ask about the account.
  AzureNames() : Rig(test::ProfileNamed("azure")) {
    if (!GetParam()) model.AddFault({.ops = {Op::kHeadBucket}, .status = 403});
  }

  const Store store = Open();
  const std::vector<std::string> odd = {"a//b", "/a/b", "a/b/"};
};

TEST_P(AzureNames, AHierarchicalAccountNeverSeesAKeyThatItWouldMerge) {
  model.options().azure.hierarchical = true;
  ASSERT_TRUE(Succeeds(store.Put("a/b", "good").Wait()));
  ASSERT_TRUE(Succeeds(store.Put("c", "other").Wait()));
  EXPECT_EQ(model.counts().requests, 2);
  const auto refused = [](const auto& future) {
    return Fails(future.Wait(), Code::kInvalidArgument, "empty segment");
  };
  for (const std::string& key : odd) {
    SCOPED_TRACE(key);
    const Code unread = key.ends_with('/') ? Code::kNotFound : Code::kInvalidArgument;
    EXPECT_TRUE(Fails(store.Get(key).Wait(), unread, "hierarchical"));
    EXPECT_TRUE(Fails(store.Head(key).Wait(), unread, "hierarchical"));
    EXPECT_TRUE(Fails(store.GetTags(key).Wait(), unread, "hierarchical"));
    EXPECT_TRUE(refused(store.List({.prefix = key + "/"})));
    EXPECT_TRUE(refused(store.Put(key, "bad")));
    EXPECT_TRUE(refused(store.Put(key, Pattern(profile.part_size + 1))));
    EXPECT_TRUE(refused(store.Delete(key)));
    for (const Condition& condition : {Condition(), Condition::Absent()}) {
      EXPECT_TRUE(refused(store.Copy("c", key, {condition})));
      EXPECT_TRUE(Fails(store.Copy(key, "d", {condition}).Wait(), unread, "hierarchical"));
    }
    EXPECT_FALSE(store.DeleteMany({key}).Wait().value().at(0).result);
  }
  const auto deleted = store.DeleteMany({"a//b", "c"}).Wait().value();
  EXPECT_TRUE(Fails(deleted[0].result, Code::kInvalidArgument));
  EXPECT_TRUE(Succeeds(deleted[1].result));
  EXPECT_EQ(model.Keys("bucket"), (std::vector<std::string>{"a", "a/b"}));
  EXPECT_EQ(Stored("a/b"), "good");
  EXPECT_EQ(Requests(Op::kHeadBucket), 1);
}

TEST_P(AzureNames, AFlatAccountKeepsThemApart) {
  std::vector<Future<PutResult>> puts;
  for (const std::string& key : odd) puts.push_back(store.Put(key, key));
  for (const auto& put : puts) EXPECT_TRUE(Succeeds(put.Wait()));
  for (const std::string& key : odd) EXPECT_EQ(Stored(key), key);
  EXPECT_EQ(Requests(Op::kHeadBucket), 1);
}

TEST_P(AzureNames, AnAccountThatWillNotSayIsNotWrittenTo) {
  model.AddFault({.ops = {Op::kHeadBucket, Op::kList}, .status = 403});
  EXPECT_TRUE(Fails(store.Put("a//b", "").Wait(), Code::kPermissionDenied, "empty segment"));
  EXPECT_EQ(Requests(Op::kPut), 0);
}

INSTANTIATE_TEST_SUITE_P(MayAsk, AzureNames, testing::Bool());

}  // namespace
}  // namespace tidegate::sim
