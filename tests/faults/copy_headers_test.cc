#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class CopyHeaders : public Rig, public testing::WithParamInterface<std::string> {
 protected:
  CopyHeaders() : Rig(test::ProfileNamed(GetParam())) {}
};

TEST_P(CopyHeaders, AConditionalCopyKeepsTheEncoding) {
  for (const std::string data : {"", "packed"}) {
    ASSERT_TRUE(Succeeds(Open().Put("from", data).Wait()));
    model.bucket(profile.bucket()).objects.at("from").attributes.content_encoding = "gzip";
    const std::string to = "to" + data;
    ASSERT_TRUE(Succeeds(Open().Copy("from", to, {.condition = Condition::Absent()}).Wait()));
    EXPECT_EQ(model.Find(profile.bucket(), to)->attributes.content_encoding, "gzip") << to;
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, CopyHeaders, testing::Values("s3", "gcs", "azure"));

}  // namespace
}  // namespace tidegate::sim
