// Store::PutFrom with ResumeOptions. tests/e2e/test_resume.py kills real processes.

#include <filesystem>

#include "tests/faults/rig.h"
#include "tests/scratch_folder.h"

namespace tidegate::sim {
namespace {

class Resume : public Rig, public testing::WithParamInterface<test::Profile> {
 protected:
  Resume() : Rig(GetParam()) { model.options().keep_log = false; }

  Result<PutResult> Upload() {
    const Store store = Open({{"part_size", "8MiB"}, {"client_max_retries", "1"}});
    const Store disk = client.Open(folder.path()).value();
    const ObjectInfo file = disk.Head("file").Wait().value();
    model.ResetRecords();
    return store.PutFrom(disk, file, "a", {.resume = {folder / "journals"}}).Wait();
  }

  test::ScratchFolder folder;
};

TEST_P(Resume, AnUploadGoesOnAfterAnOutageInTheSameClient) {
  const std::string data = Pattern(64 * kMiB);
  folder.Write("file", data);
  model.AddFault({.ops = {profile.part}, .skip = 6, .status = 500, .delay = 1s});
  ASSERT_TRUE(Fails(Upload(), Code::kUnavailable));
  model.ClearFaults();
  ASSERT_TRUE(Succeeds(Upload()));
  EXPECT_EQ(Requests(profile.part), 2);
  EXPECT_TRUE(Stored("a") == data);
  EXPECT_EQ(OpenUploads(), 0U);
  EXPECT_TRUE(std::filesystem::is_empty(folder / "journals"));
}

INSTANTIATE_TEST_SUITE_P(Model, Resume,
                         testing::Values(test::ProfileNamed("s3"), test::ProfileNamed("gcs"),
                                         test::ProfileNamed("azure")),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tidegate::sim
