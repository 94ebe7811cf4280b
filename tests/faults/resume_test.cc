// Store::PutFrom with ResumeOptions. tests/e2e/test_resume.py kills real processes.

#include <filesystem>

#include "tests/faults/rig.h"
#include "tests/scratch_folder.h"

namespace tidegate::sim {
namespace {

class Resume : public Rig {
 protected:
  explicit Resume(const test::Profile& provider = test::ProfileNamed("azure")) : Rig(provider) {
    model.options().keep_log = false;
    folder.Write("file", data);
  }

  void FailAfterSixParts() {
    model.AddFault({.ops = {profile.part}, .skip = 6, .status = 500, .delay = 1s});
    EXPECT_TRUE(Fails(Upload(), Code::kUnavailable));
    model.ClearFaults();
  }

  Result<PutResult> Upload() {
    const Store store = Open({{"part_size", "8MiB"}, {"client_max_retries", "1"}});
    const Store disk = client.Open(folder.path()).value();
    const ObjectInfo file = disk.Head("file").Wait().value();
    model.ResetRecords();
    return store.PutFrom(disk, file, "a", {.resume = {folder / "journals"}}).Wait();
  }

  const std::string data = Pattern(64 * kMiB);
  test::ScratchFolder folder;
};

TEST_F(Resume, BlocksThatAzureHasDroppedAreSentAgain) {
  FailAfterSixParts();
  ASSERT_TRUE(Succeeds(Open().Put("a", "a rival").Wait()));
  ASSERT_TRUE(Succeeds(Upload()));
  EXPECT_EQ(Requests(profile.part), 2 + 8);
  EXPECT_TRUE(Stored("a") == data);
}

class ResumeOnGcs : public Resume {
 protected:
  ResumeOnGcs() : Resume(test::ProfileNamed("gcs")) {}
};

TEST_F(ResumeOnGcs, ASessionThatHasEndedDoesNotVouchForTheObject) {
  model.AddFault({.ops = {profile.close}, .effect = Effect::kLoseReply});
  model.AddFault({.ops = {Op::kHead}, .status = 500});
  ASSERT_TRUE(Fails(Upload(), Code::kOutcomeUnknown));
  model.ClearFaults();
  model.bucket("bucket").objects.erase("a");
  ASSERT_TRUE(Succeeds(Upload()));
  EXPECT_TRUE(Stored("a") == data);
}

class ResumeEverywhere : public Resume, public testing::WithParamInterface<test::Profile> {
 protected:
  ResumeEverywhere() : Resume(GetParam()) {}
};

TEST_P(ResumeEverywhere, AnUploadGoesOnAfterAnOutageInTheSameClient) {
  FailAfterSixParts();
  ASSERT_TRUE(Succeeds(Upload()));
  EXPECT_EQ(Requests(profile.part), 2);
  EXPECT_TRUE(Stored("a") == data);
  EXPECT_EQ(OpenUploads(), 0U);
  EXPECT_TRUE(std::filesystem::is_empty(folder / "journals"));
}

INSTANTIATE_TEST_SUITE_P(Model, ResumeEverywhere,
                         testing::Values(test::ProfileNamed("s3"), test::ProfileNamed("gcs"),
                                         test::ProfileNamed("azure")),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tidegate::sim
