// A reply must prove what it claims.

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class S3Proofs : public Rig {
 protected:
  using Rig::Rig;

  // Flips a bit, and leaves all that the store states of the object as it is.
  void Damage(const std::string& key) {
    Bytes& data = model.bucket("bucket").objects.at(key).data;
    std::string damaged(data.view());
    damaged.back() ^= 1;
    data = std::move(damaged);
  }
  static Result<void> ReadAll(const Store& store, const std::string& key) {
    TG_ASSIGN(const Reader reader, store.OpenReader(key).Wait());
    while (true) {
      TG_ASSIGN(const Bytes piece, reader.Read().Wait());
      if (piece.empty()) return {};
    }
  }
  void ExpectChecked(const std::string& key) {
    SCOPED_TRACE(key);
    EXPECT_TRUE(Succeeds(Open().Get(key).Wait()));
    EXPECT_TRUE(Succeeds(ReadAll(Open(), key)));
    Damage(key);
    EXPECT_TRUE(Fails(Open().Get(key).Wait(), Code::kFailed, "damaged"));
    EXPECT_TRUE(Fails(ReadAll(Open(), key), Code::kFailed, "damaged"));
  }

  const std::string large = Pattern(profile.part_size + 100);
};

TEST_F(S3Proofs, AnEmptySuccessOrAPageProvesNothing) {
  model.Put("bucket", "a", "good");
  for (const char* body : {"", "<html><p>Sign in"}) {
    model.ClearFaults();
    model.AddFault({.status = 200, .body = body});
    const Store store = Open();
    for (const char* data : {"", "x"}) {
      EXPECT_TRUE(Fails(store.Put("b", data).Wait(), Code::kFailed, "not S3's"));
    }
    EXPECT_TRUE(Fails(store.Get("a").Wait(), Code::kFailed, "not S3's"));
    EXPECT_TRUE(Fails(store.Head("a").Wait(), Code::kFailed, "not S3's"));
    EXPECT_TRUE(Fails(store.Delete("a").Wait(), Code::kFailed, "not S3's"));
    EXPECT_FALSE(store.DeleteMany({"a"}).Wait().value().at(0).result);
    EXPECT_FALSE(store.Copy("a", "b").Wait());
    EXPECT_FALSE(store.List().Wait());
    EXPECT_FALSE(store.GetTags("a").Wait());
  }
}

TEST_F(S3Proofs, NorDoesOneToASingleStepOfAWrite) {
  model.Put("bucket", "a", "old");
  for (const Op op : {Op::kBeginUpload, Op::kUploadPart, Op::kCompleteUpload, Op::kPut}) {
    model.ClearFaults();
    model.AddFault({.ops = {op}, .status = 200, .body = ""});
    EXPECT_FALSE(Open().Put("a", op == Op::kPut ? "new" : large).Wait());
    EXPECT_EQ(Stored("a"), "old");
  }
}

TEST_F(S3Proofs, AStoreWithTerseRepliesIsBelievedAfterALook) {
  model.AddFault({.ops = {Op::kPut, Op::kDelete},
                  .effect = Effect::kApplyThenRefuse,
                  .status = 200,
                  .body = ""});
  const Store store = Open();
  const std::string revision = store.Put("a", "x").Wait().value().revision;
  EXPECT_EQ(revision, store.Head("a").Wait().value().revision);
  EXPECT_TRUE(Succeeds(store.Delete("a").Wait()));
}

TEST_F(S3Proofs, AStoreThatRefusesChecksumsIsAskedOnceForEachKindOfRequest) {
  model.quirks().refuses_checksum_headers = true;
  const Store store = Open();
  for (int round = 0; round < 2; ++round) {
    model.ResetRecords();
    ASSERT_TRUE(Succeeds(store.Put("small", "x").Wait()));
    ASSERT_TRUE(Succeeds(store.Put("large", large).Wait()));
    EXPECT_EQ(store.Get("small").Wait().value().bytes, "x");
    EXPECT_TRUE(Succeeds(ReadAll(store, "large")));
    EXPECT_EQ(Requests(Op::kPut), 2 - round);
    EXPECT_EQ(Requests(Op::kBeginUpload), 2 - round);
    EXPECT_EQ(Requests(Op::kUploadPart), 2);
    EXPECT_EQ(Requests(Op::kGet), 4 - round);
  }
}

TEST_F(S3Proofs, ARefusalOfSomethingElseCostsNoChecksum) {
  const Store store = Open();
  model.AddFault({.times = 2, .status = 501});
  EXPECT_TRUE(Fails(store.Put("a", "x").Wait(), Code::kUnsupported));
  ASSERT_TRUE(Succeeds(store.Put("a", "x").Wait()));
  ExpectChecked("a");
}

TEST_F(S3Proofs, ACarriedChecksumDoesNotBindOtherBytes) {
  ASSERT_TRUE(Succeeds(Open().Put("a", "data").Wait()));
  ASSERT_TRUE(Succeeds(Open().Copy("a", "b", {.condition = Condition::Absent()}).Wait()));
  EXPECT_EQ(Open().Head("b").Wait().value().metadata, Metadata());
  model.Put("bucket", "c", "DATA", model.Find("bucket", "b")->attributes);
  EXPECT_TRUE(Succeeds(Open().Get("c").Wait()));
  model.bucket("bucket").objects.at("b").data = "other data";
  EXPECT_TRUE(Succeeds(Open().Get("b").Wait()));
}

TEST_F(S3Proofs, GooglesOwnChecksumIsChecked) {
  model.Put("bucket", "a", "123456789");
  model.AddFault({.effect = Effect::kDelayReply, .headers = {{"x-goog-hash", "crc32c=4waSgw=="}}});
  ExpectChecked("a");
}

TEST_F(S3Proofs, GooglesCacheIsBypassed) {
  model.Put("bucket", "a", "data");
  const Store store = Open({{"endpoint", "storage.googleapis.com"}});
  ASSERT_TRUE(Succeeds(store.Get("a").Wait()));
  ASSERT_TRUE(Succeeds(store.Head("a").Wait()));
  ASSERT_EQ(model.log().size(), 2);
  for (const auto& entry : model.log()) EXPECT_EQ(entry.call.Header("cache-control"), "no-store");
}

TEST_F(S3Proofs, ABestEffortCopyNeedsNoCopiedParts) {
  model.Put("bucket", "a", "data");
  model.AddFault({.ops = {Op::kCopyPart}, .status = 501});
  const CopyOptions options{.condition = Condition::Absent().BestEffort()};
  EXPECT_TRUE(Succeeds(Open().Copy("a", "b", options).Wait()));
  EXPECT_EQ(Stored("b"), "data");
  EXPECT_TRUE(Fails(Open().Copy("a", "b", options).Wait(), Code::kAlreadyExists));
}

class S3ProofsOn : public S3Proofs, public testing::WithParamInterface<std::string> {
 protected:
  S3ProofsOn() : S3Proofs(test::ProfileNamed(GetParam())) {}
};

class StoredChecksums : public S3ProofsOn {};

TEST_P(StoredChecksums, EveryUploadAndEveryCopyHasOne) {
  for (const std::string& data : {std::string("small"), large}) {
    const std::string key = std::to_string(data.size());
    ASSERT_TRUE(Succeeds(Open().Put(key, data).Wait()));
    ASSERT_TRUE(Succeeds(Open().Copy(key, key + "-whole").Wait()));
    ASSERT_TRUE(
        Succeeds(Open().Copy(key, key + "-parts", {.condition = Condition::Absent()}).Wait()));
    for (const char* ending : {"", "-whole", "-parts"}) ExpectChecked(key + ending);
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, StoredChecksums, testing::Values("minio", "r2"));

class ForbidOverwrite : public S3ProofsOn {};

TEST_P(ForbidOverwrite, ABestEffortKeepsARivalThatComesAfterTheLook) {
  const Store store = Open({{"conditional_put", ""}});
  const Condition absent = Condition::Absent().BestEffort();
  model.Put("bucket", "source", "mine");
  model.SetHook([this](const Call& call) {
    if (ChangesAnObject(call.op)) model.Put("bucket", call.key, "rival");
  });
  EXPECT_TRUE(Fails(store.Put("a", "mine", {.condition = absent}).Wait(), Code::kAlreadyExists));
  EXPECT_TRUE(Fails(store.Put("b", large, {.condition = absent}).Wait(), Code::kAlreadyExists));
  EXPECT_TRUE(Fails(store.Copy("source", "c", {.condition = absent}).Wait(), Code::kAlreadyExists));
  for (const char* key : {"a", "b", "c"}) EXPECT_EQ(Stored(key), "rival");
}

INSTANTIATE_TEST_SUITE_P(Stores, ForbidOverwrite, testing::Values("oss", "cos"));

}  // namespace
}  // namespace tidegate::sim
