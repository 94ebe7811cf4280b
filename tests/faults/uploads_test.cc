#include <set>

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class Uploads : public Rig {
 protected:
  Uploads() { model.Put("bucket", "a", "old"); }

  const Bytes big = Pattern(11 * kMiB);
};

TEST_F(Uploads, ARetriedPartHasTheSameNumberAndBytes) {
  const auto second_part = [](const Call& call) { return call.Query("partNumber") == "2"; };
  model.AddFault({.when = second_part, .times = 1, .effect = Effect::kLoseReply});
  model.AddFault({.when = second_part, .times = 1, .status = 500});
  ASSERT_TRUE(Succeeds(Open().Put("a", big).Wait()));
  std::multiset<std::string> digests;
  for (const LogEntry& entry : model.log(Op::kUploadPart)) {
    if (second_part(entry.call)) digests.insert(entry.body_sha256);
  }
  EXPECT_EQ(digests.count(*digests.begin()), 3U);
  EXPECT_TRUE(Stored("a") == big.view());
}

TEST_F(Uploads, ABodyThatIsDamagedOnTheWayIsSentAgain) {
  for (const Settings& settings :
       {Settings{}, Settings{{"unsigned_payload", "true"}},
        Settings{{"unsigned_payload", "true"}, {"checksum_algorithm", "sha256"}}}) {
    model.ResetRecords();
    model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kCorruptUpload});
    model.AddFault({.ops = {Op::kUploadPart}, .times = 1, .effect = Effect::kCorruptUpload});
    ASSERT_TRUE(Succeeds(Open(settings).Put("small", "intact").Wait()));
    ASSERT_TRUE(Succeeds(Open(settings).Put("big", big).Wait()));
    EXPECT_EQ(model.counts().faulted, 2);
    EXPECT_EQ(Stored("small"), "intact");
    EXPECT_TRUE(Stored("big") == big.view());
  }
}

TEST_F(Uploads, ACrcReplacesTheSignedHashOnlyWhereItIsCheckedAndCannotBeForged) {
  struct Case {
    std::string server;
    Settings settings;
    bool crc;
  };
  const std::string amazon = "https://s3.us-east-1.amazonaws.com";
  for (const auto& [server, settings, crc] :
       std::vector<Case>{{"", {{"endpoint", amazon}}, true},
                         {"", {{"endpoint", amazon}, {"unsigned_payload", "false"}}, false},
                         {"MinIO", {{"endpoint", "https://store.test"}}, true},
                         {"MinIO", {{"endpoint", "http://127.0.0.1:9000"}}, true},
                         {"MinIO", {{"endpoint", "http://127.0.0.1.store.test"}}, false},
                         {"Other", {{"endpoint", "https://store.test"}}, false}}) {
    SCOPED_TRACE(server + " at " + settings.at("endpoint"));
    model.options().s3.vendor.server = server;
    model.ResetRecords();
    model.AddFault({.ops = {Op::kUploadPart}, .times = 1, .effect = Effect::kCorruptUpload});
    ASSERT_TRUE(Succeeds(Open(settings).Put("big", big).Wait()));
    EXPECT_TRUE(Stored("big") == big.view());
    ASSERT_EQ(Requests(Op::kUploadPart), 4);
    for (const LogEntry& part : model.log(Op::kUploadPart)) {
      EXPECT_EQ(part.call.Header("x-amz-content-sha256") == "UNSIGNED-PAYLOAD", crc);
      EXPECT_NE(part.call.Header("x-amz-checksum-crc32"), "");
    }
  }
}

TEST_F(Uploads, AStoreThatHasIgnoredACrcGetsTheSignedHashFromThenOn) {
  model.options().s3.vendor.server = "MinIO";
  model.quirks().ignores_checksum_headers = true;
  const Store store = Open();
  ASSERT_TRUE(Succeeds(store.Put("first", big).Wait()));
  model.AddFault({.ops = {Op::kUploadPart}, .times = 1, .effect = Effect::kCorruptUpload});
  ASSERT_TRUE(Succeeds(store.Put("second", big).Wait()));
  EXPECT_EQ(model.counts().faulted, 1);
  EXPECT_TRUE(Stored("second") == big.view());
}

TEST_F(Uploads, PartsAreEqualWhateverTheWrites) {
  model.options().s3.equal_parts = true;
  Writer writer = Open().OpenWriter("a").value();
  std::size_t at = 0;
  for (const std::size_t size : {std::size_t{1}, 6 * kMiB, std::size_t{0}, 77 * kMiB}) {
    ASSERT_TRUE(Succeeds(writer.Write(big.Slice(at, size)).Wait()));
    at += size;
  }
  EXPECT_EQ(Stored("a"), "old");
  ASSERT_TRUE(Succeeds(writer.Finish().Wait()));
  EXPECT_TRUE(Stored("a") == big.view());
  EXPECT_EQ(Requests(Op::kUploadPart), 3);
}

TEST_F(Uploads, DroppingTheWriterAbortsAndTheOldObjectStays) {
  const Store store = Open();
  // Dropped while the upload begins, while parts are in flight, and after they have landed.
  for (const Duration wait : {0ms, 35ms, 1000ms}) {
    {
      Writer writer = store.OpenWriter("a").value();
      ASSERT_TRUE(Succeeds(writer.Write(big).Wait()));
      loop.RunFor(wait);
    }
    loop.RunFor(1s);
    EXPECT_EQ(OpenUploads(), 0U);
  }
  EXPECT_EQ(Requests(Op::kAbortUpload), 3);
  EXPECT_EQ(Stored("a"), "old");
}

TEST_F(Uploads, ClosingTheClientWaitsForTheAbort) {
  model.AddFault({.ops = {Op::kUploadPart}, .effect = Effect::kHang});
  std::optional<Code> ended;
  {
    const auto put = Open(MakeClient(), {}).Put("a", big);
    put.OnDone([&](const Result<PutResult>& result) { ended = result.error().code(); });
    EXPECT_FALSE(put.WaitFor(1s));
    EXPECT_EQ(OpenUploads(), 1U);
  }
  EXPECT_EQ(OpenUploads(), 0U);
  EXPECT_EQ(ended, Code::kCancelled);
}

TEST_F(Uploads, ClosingTheClientDoesNotHangOnASilentStore) {
  model.AddFault({.skip = 1, .effect = Effect::kHang});
  EXPECT_FALSE(Open(MakeClient(), {}).Put("a", big).WaitFor(1s));
  EXPECT_LE(Elapsed(), 3s);
  EXPECT_EQ(Events(Event::Kind::kWarning).size(), 1U);
}

TEST_F(Uploads, AStartThatIsNeverConfirmedIsWarnedOf) {
  model.AddFault({.ops = {Op::kBeginUpload}, .effect = Effect::kDelayReply, .delay = 1min});
  const auto put = Open().Put("a", big, {.timeout = 1s}).Wait();
  ASSERT_TRUE(Fails(put, Code::kTimeout));
  loop.RunFor(1s);
  EXPECT_EQ(OpenUploads(), 1U);
  const std::vector<Event> warnings = Events(Event::Kind::kWarning);
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_NE(warnings[0].message.find("s3://bucket/a"), std::string::npos);
}

TEST_F(Uploads, AFailedStartLeavesNoDoubtAboutTheObject) {
  for (const int status : {403, 500}) {
    model.ClearFaults();
    model.AddFault({.ops = {Op::kBeginUpload}, .status = status});
    EXPECT_FALSE(Open().Put("a", big).Wait().error().maybe_applied());
    EXPECT_EQ(Events(Event::Kind::kWarning).size(), status == 500 ? 1U : 0U);
  }
}

TEST_F(Uploads, AFailedPartFailsTheWriterAndAborts) {
  model.AddFault({.ops = {Op::kUploadPart}, .skip = 1, .status = 403});
  Writer writer = Open().OpenWriter("a").value();
  ASSERT_TRUE(Succeeds(writer.Write(big).Wait()));
  loop.RunFor(1s);
  EXPECT_TRUE(Fails(writer.Write("more").Wait(), Code::kPermissionDenied));
  EXPECT_EQ(OpenUploads(), 0U);
  const auto finish = writer.Finish().Wait();
  ASSERT_TRUE(Fails(finish, Code::kPermissionDenied));
  EXPECT_FALSE(finish.error().maybe_applied());
  EXPECT_EQ(Stored("a"), "old");
}

TEST_F(Uploads, ACancelledWriteLeavesNoHole) {
  model.AddFault({.ops = {Op::kUploadPart}, .effect = Effect::kDelayReply, .delay = 5s});
  Writer writer = Open({{"max_buffer_bytes", "5MiB"}}).OpenWriter("a").value();
  const auto first = writer.Write(big);
  const auto second = writer.Write("middle");
  const auto finish = writer.Finish();
  EXPECT_FALSE(first.WaitFor(1s));
  second.Cancel();
  EXPECT_TRUE(Fails(finish.Wait(), Code::kCancelled));
  loop.RunFor(10s);
  EXPECT_EQ(Stored("a"), "old");
  EXPECT_EQ(OpenUploads(), 0U);
}

TEST_F(Uploads, FinishGoesOnAfterTheWriterIsDropped) {
  const auto finish = [&] {
    Writer writer = Open().OpenWriter("a").value();
    (void)writer.Write(big);
    return writer.Finish();
  }();
  EXPECT_TRUE(Succeeds(finish.Wait()));
  EXPECT_TRUE(Stored("a") == big.view());
}

TEST_F(Uploads, AbortDoesNotClaimToHaveUndoneFinish) {
  Writer writer = Open().OpenWriter("a").value();
  ASSERT_TRUE(Succeeds(writer.Finish().Wait()));
  EXPECT_TRUE(Fails(writer.Abort().Wait(), Code::kInvalidArgument, "published"));
}

TEST_F(Uploads, ASecondAbortCanBeCancelled) {
  model.AddFault({.ops = {Op::kAbortUpload}, .effect = Effect::kHang});
  Writer writer = Open().OpenWriter("a").value();
  ASSERT_TRUE(Succeeds(writer.Write(big).Wait()));
  EXPECT_FALSE(writer.Abort().WaitFor(1s));
  const auto second = writer.Abort();
  second.Cancel();
  EXPECT_TRUE(second.WaitFor(1ms));
}

TEST_F(Uploads, AFastWriterIsHeldAtTheBufferCap) {
  model.AddFault({.ops = {Op::kUploadPart}, .until = 10s, .status = 503});
  Writer writer = Open({{"max_buffer_bytes", "10MiB"}}).OpenWriter("a").value();
  const Bytes part = big.Slice(0, 5 * kMiB);
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(writer.Write(part).WaitFor(1ms));
  const auto held = writer.Write(part);
  EXPECT_FALSE(held.WaitFor(9s));
  EXPECT_TRUE(Succeeds(held.Wait()));
  EXPECT_TRUE(Succeeds(writer.Abort().Wait()));
  EXPECT_EQ(OpenUploads(), 0U);
}

TEST_F(Uploads, AStreamedCopyInOneStoreCannotDeadlockOnTheBuffer) {
  model.Put("bucket", "source", Pattern(26 * kMiB));
  const Store store = Open({{"max_buffer_bytes", "10MiB"}, {"max_concurrency", "1"}});
  const Reader reader = store.OpenReader("source").Wait().value();
  Writer writer = store.OpenWriter("a").value();
  for (Bytes chunk; !(chunk = reader.Read().Wait().value()).empty();) {
    ASSERT_TRUE(Succeeds(writer.Write(chunk).Wait()));
  }
  ASSERT_TRUE(Succeeds(writer.Finish().Wait()));
  EXPECT_TRUE(Stored("a") == Stored("source"));
}

TEST_F(Uploads, BytesThatWereMovedIntoACallDoNotPointAtFreedMemory) {
  std::vector<Bytes> pieces = {Pattern(100), Pattern(100)};
  pieces[0] = std::move(pieces[1]);
  ASSERT_TRUE(Succeeds(Open().Put("a", std::move(pieces[0])).Wait()));
  EXPECT_EQ(pieces, std::vector<Bytes>(2));
}

using BatchDeletes = Rig;

TEST_F(BatchDeletes, ThrottledKeysAreRetriedAndOthersAreNamed) {
  const std::vector<std::string> keys = {"fine", "busy", "locked", "missing", "bell\a", "fine"};
  for (const char* key : {"fine", "busy", "locked", "bell\a"}) model.Put("bucket", key, "x");
  model.AddFault({.key = "busy", .times = 1, .effect = Effect::kKeyError, .code = "SlowDown"});
  const auto first = Open().DeleteMany({"fine", "busy"}).Wait().value();
  EXPECT_TRUE(Succeeds(first.at(1).result));
  EXPECT_EQ(model.log().back().call.keys, std::vector<std::string>{"busy"});

  model.AddFault({.key = "locked", .effect = Effect::kKeyError, .code = "AccessDenied"});
  const auto results = Open().DeleteMany(keys).Wait().value();
  ASSERT_EQ(results.size(), keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(results[i].key, keys[i]);
    EXPECT_TRUE(i == 2 ? Fails(results[i].result, Code::kPermissionDenied, "s3://bucket/locked")
                       : Succeeds(results[i].result));
  }
  EXPECT_EQ(model.Keys("bucket"), std::vector<std::string>{"locked"});
}

TEST_F(BatchDeletes, AStoreWithoutThemGetsSingleDeletes) {
  model.Put("bucket", "a", "x");
  model.AddFault({.ops = {Op::kDeleteBatch}, .status = 501});
  EXPECT_TRUE(Succeeds(Open().DeleteMany({"a"}).Wait().value().at(0).result));
  EXPECT_FALSE(Stored("a"));
}

TEST_F(BatchDeletes, AKeyStaysInDoubtWhateverRefusesItLater) {
  for (const Fault& refusal : {Fault{.effect = Effect::kKeyError, .code = "AccessDenied"},
                               Fault{.ops = {Op::kDeleteBatch}, .status = 501}}) {
    model.Put("bucket", "a", "x");
    model.ClearFaults();
    model.AddFault({.times = 1, .effect = Effect::kLoseReply});
    model.AddFault(refusal);
    model.AddFault({.status = 403});
    const auto result = Open().DeleteMany({"a"}).Wait().value().at(0).result;
    ASSERT_TRUE(Fails(result, Code::kPermissionDenied));
    EXPECT_FALSE(Stored("a"));
    EXPECT_TRUE(result.error().maybe_applied());
  }
}

TEST_F(BatchDeletes, ATimeoutStillGivesAResultForEachKey) {
  model.AddFault({.effect = Effect::kHang});
  const auto results = Open().DeleteMany({"a", ""}, {.timeout = 2s}).Wait().value();
  ASSERT_TRUE(Fails(results.at(0).result, Code::kTimeout));
  EXPECT_TRUE(results[0].result.error().maybe_applied());
  EXPECT_TRUE(Fails(results.at(1).result, Code::kInvalidArgument));
}

}  // namespace
}  // namespace tidegate::sim
