// By default, a sync that succeeds leaves the destination equal to the source.

#include <fstream>

#include "transfer/folders_testing.h"

namespace tidegate::transfer {
namespace {

using sim::Op;

struct Mirror {
  std::string dialect;
  std::string url;
};

class SyncChangesTest : public FoldersTest, public testing::WithParamInterface<Mirror> {
 protected:
  SyncChangesTest() { Serve(GetParam().dialect); }

  std::uint64_t Copies(const std::string& from, const std::string& to) {
    const Progress progress = Run(Sync, from, to, {.index_folder = disk_ / "index"});
    EXPECT_EQ(errors_, Names{});
    return progress.done;
  }
  // Through a plain copy, so that no sync vouches for itself.
  Objects Mirrored() {
    std::filesystem::remove_all(disk_ / "seen");
    Job job(*this);
    Copy(job, {Place(url_)}, Place("seen"), {.recursive = true});
    return Files("seen");
  }

  const std::string url_ = GetParam().url;
};

TEST_P(SyncChangesTest, ARewriteThatKeepsTheSizeAndTheTimeIsCopied) {
  for (const char* data : {"1", "2", "3"}) {
    WriteFiles("in", {{"a", data}});
    EXPECT_EQ(Copies("in", url_), 1U);
    EXPECT_EQ(Mirrored(), Files("in"));
  }
}

TEST_P(SyncChangesTest, AnOlderFileThatIsRenamedIntoPlaceIsCopied) {
  WriteFiles("spare", {{"a", "old"}});
  disk_.Write("in/a", "new");
  Copies("in", url_);
  std::filesystem::rename(disk_ / "spare/a", disk_ / "in/a");
  Copies("in", url_);
  EXPECT_EQ(Mirrored(), (Objects{{"a", "old"}}));
}

TEST_P(SyncChangesTest, TwoSourcesCanTakeTurns) {
  WriteFiles("one", {{"a", "1"}, {"same", "0"}});
  WriteFiles("two", {{"a", "2"}, {"same", "0"}});
  for (const char* source : {"one", "two", "one", "two"}) {
    Copies(source, url_);
    EXPECT_EQ(Mirrored(), Files(source));
  }
}

TEST_P(SyncChangesTest, AWriteJustAfterASyncDownIsCopied) {
  const Location source = Place(url_);
  for (const char* data : {"1", "2", "3"}) {
    ASSERT_TRUE(source.root->store.Put(source.prefix() + "a", data).Wait());
    Copies(url_, "out");
    EXPECT_EQ(Files("out"), (Objects{{"a", data}}));
  }
  WriteFiles("out", {{"a", "4"}});
  Copies(url_, "out");
  EXPECT_EQ(Files("out"), (Objects{{"a", "3"}}));
}

TEST_P(SyncChangesTest, OtherBytesInTheSameStoreAreCopied) {
  WriteFiles("one", {{"a", "1"}});
  WriteFiles("two", {{"a", "2"}});
  Copies("one", url_ + "_source");
  Copies("two", url_);
  EXPECT_EQ(Copies(url_ + "_source", url_), 1U);
  EXPECT_EQ(Mirrored(), Files("one"));
  EXPECT_EQ(Copies(url_ + "_source", url_), 0U);
}

TEST_P(SyncChangesTest, AnUnchangedTreeCostsOnlyItsListings) {
  WriteFiles("in", {{"a", "1"}, {"d/large.bin", std::string(9U << 20U, 'x')}});
  Copies("in", url_);
  Copies(url_, "out");
  WithModel([](sim::Model& model) { model.ResetRecords(); });
  EXPECT_EQ(Copies("in", url_) + Copies(url_, "out") + Copies("out", url_), 0U);
  EXPECT_EQ(Requests(Op::kGet) + Requests(Op::kHead), 0);
}

TEST_P(SyncChangesTest, ALostOrDamagedIndexCostsOnlyTime) {
  WriteFiles("in", {{"a", "1"}, {"b", "2"}});
  Copies("in", url_);
  for (const std::string damage : {"", "tidegate sync index 1\nxyz", "tidegate sync index 9\n"}) {
    int indexes = 0;
    for (const auto& entry : std::filesystem::directory_iterator(disk_ / "index")) {
      std::ofstream(entry.path()) << damage;
      ++indexes;
    }
    EXPECT_EQ(indexes, 1);
    WriteFiles("in", {{"a", std::to_string(damage.size() % 9)}});
    Copies("in", url_);
    EXPECT_EQ(Mirrored(), Files("in"));
  }
}

INSTANTIATE_TEST_SUITE_P(To, SyncChangesTest,
                         testing::Values(Mirror{"s3", "s3://bucket/p"},
                                         Mirror{"gcs", "gs://bucket/p"},
                                         Mirror{"azure", "az://bucket/p"},
                                         Mirror{"hf", "hf://owner/repo/p"}, Mirror{"r2", "mirror"}),
                         [](const auto& one) {
                           return one.param.url == "mirror" ? "disk" : one.param.dialect;
                         });

using SyncRaceTest = FoldersTest;

TEST_F(SyncRaceTest, AFileThatIsRewrittenWhileItsUploadWaitsIsCopiedAgain) {
  WriteFiles("in", {{"a", "old"}});
  WithModel([this](sim::Model& model) {
    model.SetHook([this, &model](const sim::Call& call) {
      if (call.op != Op::kPut) return;
      WriteFiles("in", {{"a", "new"}});
      model.SetHook(nullptr);
    });
  });
  const Options options{.index_folder = disk_ / "index"};
  Run(Sync, "in", "s3://bucket", options);
  EXPECT_EQ(Stored(""), (Objects{{"a", "old"}}));
  Run(Sync, "in", "s3://bucket", options);
  EXPECT_EQ(Stored(""), (Objects{{"a", "new"}}));
}

TEST_F(SyncRaceTest, WithNoDigestItCopiesAndDoesNotDownloadToCompare) {
  WriteFiles("in", {{"a", "new"}});
  WriteObjects("", {{"a", "old"}});
  WithModel([](sim::Model& model) { model.bucket("bucket").objects["a"].etag = "\"opaque\""; });
  EXPECT_EQ(Run(Sync, "in", "s3://bucket").done, 1U);
  EXPECT_EQ(Requests(Op::kGet), 0);
}

}  // namespace
}  // namespace tidegate::transfer
