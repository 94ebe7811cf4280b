// Store::PutFrom: ranges that stream into a file, and parts that stream from one.

#include <filesystem>

#include "tests/faults/rig.h"
#include "tests/scratch_folder.h"

namespace tidegate::sim {
namespace {

class Streamed : public Rig {
 protected:
  using Rig::Rig;

  Result<PutResult> Download(const Store& store, PutFromOptions options = {}) {
    TG_ASSIGN(ObjectInfo info, store.Head("a").Wait());
    return disk.PutFrom(store, std::move(info), "copy", std::move(options)).Wait();
  }
  Future<PutResult> Upload(const Store& store, PutFromOptions options = {}) {
    return store.PutFrom(disk, disk.Head("file").Wait().value(), "a", std::move(options));
  }
  bool FolderIsEmpty() const { return std::filesystem::is_empty(folder.path()); }
  // With 256 KiB for a range, a test of many is quick.
  Store InSmallRanges(Settings settings = {}) {
    settings["part_size"] = "256KiB";
    return Open(settings);
  }

  test::ScratchFolder folder;
  const Store disk = client.Open(folder.path()).value();
  const std::shared_ptr<std::atomic<std::uint64_t>> progress =
      std::make_shared<std::atomic<std::uint64_t>>();
};

class StreamedEverywhere : public Streamed, public testing::WithParamInterface<test::Profile> {
 protected:
  StreamedEverywhere() : Streamed(GetParam()) {}
};

TEST_P(StreamedEverywhere, AFileGoesUpAndComesBackThroughFaults) {
  const std::string data = Pattern(profile.part_size + 300'000);
  folder.Write("file", data);
  const Store store = Open({{"part_size", std::to_string(profile.part_size)}});
  model.AddFault({.ops = {profile.part}, .times = 1, .effect = Effect::kLoseReply});
  ASSERT_TRUE(Succeeds(Upload(store, {.progress = progress}).Wait()));
  EXPECT_EQ(*progress, data.size());
  EXPECT_TRUE(Stored("a") == data);

  model.AddFault({.ops = {Op::kGet}, .times = 3, .effect = Effect::kCutBody, .bytes = 280'000});
  ASSERT_TRUE(Succeeds(Download(store, {.progress = progress})));
  EXPECT_EQ(*progress, 2 * data.size());
  EXPECT_TRUE(folder.Read("copy") == data);
}

INSTANTIATE_TEST_SUITE_P(Model, StreamedEverywhere, testing::ValuesIn(test::Profiles()),
                         testing::PrintToStringParamName());

// Azure takes parts of any size, and keeps an MD5, which needs the bytes in order.
class StreamedOnAzure : public Streamed {
 protected:
  StreamedOnAzure() : Streamed(test::ProfileNamed("azure")) {}

  void Thin(Effect effect, double bytes_per_second) {
    transport.set_latency({50ms, 50ms});
    model.AddFault(
        {.ops = {Op::kGet, profile.part}, .effect = effect, .bytes_per_second = bytes_per_second});
  }

  const std::string data = Pattern(kMiB + 100);
};

TEST_F(StreamedOnAzure, ThinConnectionsAreManyWhateverTheBuffer) {
  folder.Write("file", Pattern(16 * kMiB));
  const Store store = InSmallRanges({{"max_buffer_bytes", "1MiB"}});
  Thin(Effect::kSlowUpload, 1e6);
  ASSERT_TRUE(Succeeds(Upload(store).Wait()));
  EXPECT_GE(model.peak_in_flight(), 24);

  model.ClearFaults();
  model.ResetRecords();
  Thin(Effect::kSlowDownload, 1e6);
  ASSERT_TRUE(Succeeds(Download(store)));
  EXPECT_GE(model.peak_in_flight(), 24);
  EXPECT_TRUE(folder.Read("copy") == folder.Read("file"));

  model.ResetRecords();
  ASSERT_TRUE(Succeeds(Download(InSmallRanges({{"max_concurrency", "5"}}))));
  EXPECT_EQ(model.peak_in_flight(), 5);
}

TEST_F(StreamedOnAzure, AVerySlowLinkGetsNoMoreConnections) {
  model.Put(profile.bucket(), "a", Pattern(6 * kMiB));
  Thin(Effect::kSlowDownload, 50e3);
  ASSERT_TRUE(Succeeds(Download(InSmallRanges())));
  EXPECT_EQ(model.peak_in_flight(), 8);
}

TEST_F(StreamedOnAzure, RangesThatComeOutOfOrderAreChecked) {
  const Store store = InSmallRanges();
  ASSERT_TRUE(Succeeds(store.Put("a", data).Wait()));
  model.AddFault({.ops = {Op::kGet}, .times = 1, .effect = Effect::kDelayReply, .delay = 1s});
  ObjectInfo info = store.Head("a").Wait().value();
  ASSERT_TRUE(info.checksum.starts_with("md5:"));
  ASSERT_TRUE(Succeeds(disk.PutFrom(store, info, "copy").Wait()));
  EXPECT_TRUE(folder.Read("copy") == data);

  info.checksum = "md5:" + std::string(32, '0');
  folder.Write("copy", "old");
  EXPECT_TRUE(Fails(disk.PutFrom(store, info, "copy").Wait(), Code::kFailed, "damaged"));
  EXPECT_EQ(folder.Read("copy"), "old");
}

TEST_F(StreamedOnAzure, AnObjectThatIsReplacedLeavesNoFile) {
  model.Put(profile.bucket(), "a", data);
  model.SetHook([this, seen = std::make_shared<int>()](const Call&) {
    if (++*seen == 4) model.Put(profile.bucket(), "a", Pattern(data.size(), 2));
  });
  EXPECT_TRUE(Fails(Download(InSmallRanges()), Code::kPreconditionFailed));
  EXPECT_TRUE(FolderIsEmpty());
}

TEST_F(StreamedOnAzure, AFileThatChangesAfterItWasHashedIsNotPublished) {
  folder.Write("file", data);
  model.AddFault({.ops = {profile.part}, .status = 500});
  const Future<PutResult> upload = Upload(InSmallRanges());
  loop.RunUntil([this] { return Requests(profile.part) == 5; });
  const auto modified = std::filesystem::last_write_time(folder / "file");
  const auto changed = [this] {
    return disk.Head("file").Wait().value().file.value_or(FileInfo()).changed;
  };
  // The kernel's file clock ticks slowly.
  for (const auto before = changed(); changed() == before;) {
    folder.Write("file", Pattern(data.size(), 2));
    std::filesystem::last_write_time(folder / "file", modified);
  }
  model.ClearFaults();
  EXPECT_TRUE(Fails(upload.Wait(), Code::kPreconditionFailed, "changed"));
  EXPECT_FALSE(Stored("a"));
}

TEST_F(StreamedOnAzure, TheTimeoutLimitsSilenceAndNotTheWhole) {
  model.Put(profile.bucket(), "a", data);
  Thin(Effect::kSlowDownload, 50e3);
  const Store store = InSmallRanges({{"timeout", "2s"}});
  ASSERT_TRUE(Succeeds(Download(store)));
  EXPECT_GT(Elapsed(), 4s);

  std::filesystem::remove(folder / "copy");
  model.ClearFaults();
  model.AddFault({.ops = {Op::kGet}, .effect = Effect::kHangInBody, .bytes = 5000});
  EXPECT_TRUE(Fails(Download(store), Code::kTimeout, "2 s"));
  EXPECT_TRUE(FolderIsEmpty());
}

TEST_F(StreamedOnAzure, WaitingBehindFilesThatMoveIsNoSilence) {
  model.Put(profile.bucket(), "a", Pattern(2 * kMiB));
  Thin(Effect::kSlowDownload, 50e3);
  const Store store = InSmallRanges({{"timeout", "2s"}});
  const ObjectInfo info = store.Head("a").Wait().value();
  const Future<PutResult> first = disk.PutFrom(store, info, "first");
  loop.RunFor(1s);
  EXPECT_TRUE(Succeeds(disk.PutFrom(store, info, "second").Wait()));
  EXPECT_TRUE(Succeeds(first.Wait()));
}

TEST_F(StreamedOnAzure, ConditionsHoldAndAnotherClientsStoreIsRefused) {
  folder.Write("file", data);
  folder.Write("copy", "old");
  model.Put(profile.bucket(), "a", Pattern(kMiB, 2));
  const PutFromOptions create{{.condition = Condition::Absent()}};
  EXPECT_TRUE(Fails(Download(InSmallRanges(), create), Code::kAlreadyExists));
  EXPECT_EQ(folder.Read("copy"), "old");
  EXPECT_TRUE(Fails(Upload(InSmallRanges(), create).Wait(), Code::kAlreadyExists));
  EXPECT_TRUE(Fails(Download(Open(MakeClient(), {})), Code::kUnsupported, "another client"));
}

TEST_F(Streamed, OnlyAFileOfSeveralPartsIsSaidToStream) {
  const Store store = Open();
  const std::uint64_t part = store.traits().part_size;
  EXPECT_TRUE(disk.StreamsFrom(store, part + 1));
  EXPECT_TRUE(store.StreamsFrom(disk, part + 1));
  EXPECT_FALSE(disk.StreamsFrom(store, part));
  EXPECT_FALSE(store.StreamsFrom(disk, part));
  EXPECT_FALSE(store.StreamsFrom(store, part + 1));
  EXPECT_FALSE(disk.StreamsFrom(disk, part + 1));
  EXPECT_FALSE(disk.StreamsFrom(Open(MakeClient(), {}), part + 1));
}

TEST_F(Streamed, AnyOtherPairOfStoresWorksToo) {
  model.Put("bucket", "a", "small");
  const Store store = Open();
  ASSERT_TRUE(Succeeds(Download(store)));
  EXPECT_EQ(folder.Read("copy"), "small");
  const ObjectInfo info = store.Head("a").Wait().value();
  ASSERT_TRUE(Succeeds(store.PutFrom(store, info, "b").Wait()));
  EXPECT_EQ(Stored("b"), "small");
  model.Put("bucket", "a", "other");
  EXPECT_TRUE(Fails(store.PutFrom(store, info, "b").Wait(), Code::kPreconditionFailed));
}

}  // namespace
}  // namespace tidegate::sim
