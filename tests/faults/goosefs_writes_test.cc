// GooseFS: durability, broken streams, renames in doubt, overwrites and commits.

#include <set>

#include "tests/faults/commit_rig.h"
#include "tests/faults/goosefs_rig.h"

namespace tidegate::sim {
namespace {

using GooseFsWrites = GooseFsRig;

// An overwrite's renames are: one that finds the key taken, the old file aside, the new one in.
constexpr int kRenameAside = 1;
constexpr int kRenameIn = 2;

TEST_F(GooseFsWrites, AWriteIsDurableByDefaultAndSentOnce) {
  const Store store = Open();
  ASSERT_TRUE(Succeeds(store.Put("a", large).Wait()));
  EXPECT_TRUE(cluster().IsPersisted("bucket", "a"));
  std::uint64_t sent = 0;
  for (const LogEntry& entry : model.log(Op::kUploadPart)) sent += entry.body_size;
  EXPECT_EQ(sent, large.size());
  cluster().EvictCache();
  EXPECT_TRUE(Read(store, "a") == large);
  ASSERT_TRUE(Succeeds(store.Put("empty", "").Wait()));
  EXPECT_TRUE(cluster().IsPersisted("bucket", "empty"));
}

TEST_F(GooseFsWrites, EachWriteTypeOutlivesAFaultAtEachRequest) {
  options().ignores_operation_ids = true;
  for (const char* type :
       {"must_cache", "try_cache", "cache_through", "through", "async_through"}) {
    const Store store = Open({{"write_type", type}, {"chunk_size", "10KiB"}});
    const std::string data = Pattern(140'000);
    for (int skip = 0;; ++skip) {
      SCOPED_TRACE(fmt::format("{} {}", type, skip));
      model.ClearFaults();
      model.ResetRecords();
      model.AddFault({.skip = skip, .times = 1, .effect = Effect::kLoseReply});
      ASSERT_TRUE(Succeeds(store.Put("a", data + std::to_string(skip)).Wait()));
      const bool struck = model.counts().faulted == 1;
      ASSERT_TRUE(Read(store, "a") == data + std::to_string(skip));
      ASSERT_EQ(Remaining(), Keys{"a"});
      if (!struck) break;
    }
  }
}

TEST_F(GooseFsWrites, TheCleanUpOfABrokenStreamCannotTouchItsSuccessor) {
  model.AddFault({.ops = {Op::kUploadPart}, .times = 1, .effect = Effect::kLoseRequest});
  ASSERT_TRUE(Succeeds(Open().Put("a", "data").Wait()));
  const auto streams = model.log(Op::kUploadPart);
  EXPECT_NE(streams.at(0).call.key, streams.at(1).call.key);
  EXPECT_EQ(Remaining(), Keys{"a"});
}

TEST_F(GooseFsWrites, ABackingStoreMayTakeItsTimeOverALargeFile) {
  const Store store = Open({{"stall_timeout", "1"},
                            {"client_retry_timeout", "1"},
                            {"chunk_size", "1MiB"},
                            {"part_size", "64MiB"}});
  model.AddFault(
      {.ops = {Op::kUploadPart, Op::kPut}, .effect = Effect::kDelayReply, .delay = 1500ms});
  EXPECT_TRUE(Succeeds(store.Put("a", std::string(16 * kMiB, 'x')).Wait()));
  EXPECT_EQ(model.counts().faulted, 2);
}

TEST_F(GooseFsWrites, ARenameAsideThatMayStillLandIsNoCertainFailure) {
  model.Put("bucket", "a", "old");
  model.AddFault({.ops = {Op::kPut},
                  .skip = kRenameAside,
                  .times = 1,
                  .effect = Effect::kApplyLate,
                  .delay = 5s});
  const auto put = Open({{"client_max_retries", "0"}}).Put("a", "new").Wait();
  const Keys left = Remaining();
  ASSERT_EQ(left.size(), 2U);
  for (const std::string& key : left) EXPECT_TRUE(Fails(put, Code::kOutcomeUnknown, key));
}

TEST_F(GooseFsWrites, AStreamIsSentAgainFromItsSpoolWhenItsWorkerDies) {
  const Store store = Open();
  Writer writer = store.OpenWriter("a").value();
  for (int worker = 0; worker < 3; ++worker) {
    ASSERT_TRUE(Succeeds(writer.Write(large).Wait()));
    loop.RunFor(10s);
    cluster().StopWorker(worker);
    cluster().StartWorker((worker + 2) % 3);
  }
  ASSERT_TRUE(Succeeds(writer.Finish().Wait()));
  EXPECT_TRUE(Stored("a") == large + large + large);
}

TEST_F(GooseFsWrites, DamagedBytesAreNeverPublished) {
  model.Put("bucket", "a", "old");
  model.AddFault({.ops = {Op::kUploadPart}, .effect = Effect::kCorruptUpload});
  const auto put = Open().Put("a", "new").Wait();
  ASSERT_TRUE(Fails(put, Code::kFailed));
  EXPECT_FALSE(put.error().maybe_applied());
  EXPECT_EQ(Stored("a"), "old");
  EXPECT_EQ(Remaining(), Keys{"a"});
}

TEST_F(GooseFsWrites, ARenameInDoubtIsSettledByTheFilesId) {
  options().ignores_operation_ids = true;
  const Store store = Open();
  for (const Effect effect : {Effect::kLoseReply, Effect::kLoseRequest, Effect::kApplyLate}) {
    const std::string key = std::to_string(static_cast<int>(effect));
    model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = effect, .delay = 80ms});
    const auto put = store.Put(key, "same", {Condition::Absent()}).Wait();
    ASSERT_TRUE(Succeeds(put));
    EXPECT_EQ(put->revision, store.Head(key).Wait().value().revision);
  }
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseRequest});
  Before(Op::kPut, 0, [this] { model.Put("bucket", "rival", "same"); });
  EXPECT_TRUE(
      Fails(store.Put("rival", "same", {Condition::Absent()}).Wait(), Code::kAlreadyExists));
  EXPECT_EQ(Remaining().size(), 4U);
}

TEST_F(GooseFsWrites, TheGapOfAnOverwriteIsOneRoundTripHoweverSlowThePace) {
  model.Put("bucket", "a", "old");
  transport.set_latency({20ms, 20ms});
  ASSERT_TRUE(Succeeds(Open({{"aimd_max_rate", "1"}}).Put("a", large).Wait()));
  const auto renames = model.log(Op::kPut);
  ASSERT_EQ(renames.size(), 3U);
  EXPECT_EQ(renames[kRenameIn].time - renames[kRenameAside].time, 20ms);
  EXPECT_EQ(Remaining(), Keys{"a"});
}

TEST_F(GooseFsWrites, AnOverwriteThatFailsInTheGapPutsTheOldFileBack) {
  model.Put("bucket", "a", "old");
  model.AddFault({.ops = {Op::kPut}, .skip = kRenameIn, .times = 1, .status = 403});
  const auto put = Open().Put("a", "new").Wait();
  ASSERT_TRUE(Fails(put, Code::kPermissionDenied, "the old file is in place"));
  EXPECT_FALSE(put.error().maybe_applied());
  EXPECT_EQ(Stored("a"), "old");
  EXPECT_EQ(Remaining(), Keys{"a"});
}

TEST_F(GooseFsWrites, IfTheMasterGoesInTheGapBothFilesStayAndAreNamed) {
  model.Put("bucket", "a", "old");
  model.AddFault({.ops = {Op::kPut}, .skip = kRenameIn, .code = "UNAVAILABLE"});
  const Store store = Open();
  const auto put = store.Put("a", "new").Wait();
  ASSERT_TRUE(Fails(put, Code::kOutcomeUnknown));
  const Keys left = Remaining();
  ASSERT_EQ(left.size(), 2U);
  for (const std::string& key : left) {
    EXPECT_EQ(Read(store, key), key.substr(key.size() - 3));
    EXPECT_TRUE(Fails(put, Code::kOutcomeUnknown, key));
  }
  EXPECT_EQ(store.List().Wait().value().objects.size(), 2U);
  model.Put("bucket", "a", "a successor");
  EXPECT_EQ(store.List().Wait().value().objects.size(), 1U);
  loop.RunFor(1h);
  EXPECT_EQ(store.List().Wait().value().objects.size(), 3U);
}

TEST_F(GooseFsWrites, AnOverwriteThatIsCancelledAtAnyMomentLeavesOneWholeFile) {
  for (Duration after{}; after < 600ms; after += 10ms) {
    model.Put("bucket", "a", "old");
    std::optional<Result<PutResult>> put;
    {
      // Its client closes at once, as the command's does after Ctrl-C.
      const Future<PutResult> call = Open(MakeClient(), {}).Put("a", "new");
      loop.RunFor(after);
      call.Cancel();
      put = call.Wait();
    }
    ASSERT_EQ(Remaining(), Keys{"a"});
    const bool in_doubt = !*put && put->error().maybe_applied();
    EXPECT_TRUE(in_doubt || Stored("a") == (*put ? "new" : "old"));
  }
  EXPECT_EQ(Stored("a"), "new");
}

TEST_F(GooseFsWrites, ManyOverwritersAllSucceedThroughFaults) {
  model.AddFault({.probability = 0.05, .effect = Effect::kLoseRequest});
  std::vector<Future<PutResult>> puts;
  puts.reserve(16);
  for (int i = 0; i < 16; ++i) puts.push_back(Open().Put("a", "data"));
  std::set<std::string> revisions;
  for (const auto& put : puts) revisions.insert(put.Wait().value().revision);
  EXPECT_EQ(Remaining(), Keys{"a"});
  EXPECT_TRUE(revisions.contains(Open().Head("a").Wait().value().revision));
}

TEST_F(GooseFsWrites, AFileNeverTakesThePlaceOfADirectoryOrStandsBelowAFile) {
  model.Put("bucket", "d/a", "data");
  EXPECT_TRUE(Fails(Open().Put("d", "x").Wait(), Code::kInvalidArgument, "a directory"));
  EXPECT_TRUE(Fails(Open().Put("d/a/b", "x").Wait(), Code::kFailed));
  EXPECT_EQ(Remaining(), Keys{"d/a"});
}

class GooseFsCommits : public CommitRig {
 protected:
  GooseFsCommits() : CommitRig(test::ProfileNamed("goosefs")) {}
};

TEST_F(GooseFsCommits, ThirtyTwoWritersEachGetThroughOnce) {
  model.options().keep_log = false;
  model.options().goosefs.ignores_operation_ids = true;
  for (const Effect effect : {Effect::kLoseReply, Effect::kLoseRequest, Effect::kApplyLate}) {
    model.AddFault({.probability = 0.01, .effect = effect, .delay = 70ms});
  }
  std::vector<Future<AppendResult>> appends;
  appends.reserve(32);
  for (int i = 0; i < 32; ++i)
    appends.push_back(Log(MakeClient()).Append(AddFile(std::to_string(i))));
  loop.RunFor(2s);
  model.goosefs().FailOver();
  model.goosefs().StopWorker(0);
  std::set<std::int64_t> versions;
  for (const auto& append : appends) {
    ASSERT_TRUE(Succeeds(append.Wait()));
    versions.insert(append.Wait()->version);
  }
  loop.RunFor(1min);
  EXPECT_EQ(versions.size(), 32U);
  EXPECT_EQ(model.Keys("bucket").size(), 33U);
  for (int i = 0; i < 32; ++i) EXPECT_EQ(TimesAdded(std::to_string(i)), 1);
}

}  // namespace
}  // namespace tidegate::sim
