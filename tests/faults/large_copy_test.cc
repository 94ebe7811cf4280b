#include <fmt/core.h>

#include <set>

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class LargeCopy : public Rig {
 protected:
  void PretendSourceHas(std::uint64_t size) {
    model.Put("bucket", "from", "x", {.content_type = "video/mp4"});
    PretendSizeForPartCopies(size);
  }
};

TEST_F(LargeCopy, AboveFiveGibibytesTheStoreCopiesEveryRangeOfOneRevision) {
  constexpr std::uint64_t kSize = 5 * internal::kGiB + 1;
  constexpr std::uint64_t kPart = 256 * kMiB;
  PretendSourceHas(kSize);
  ASSERT_TRUE(Open().Copy("from", "to").Wait());

  std::multiset<std::string> expected;
  for (std::uint64_t at = 0; at < kSize; at += kPart) {
    expected.insert(fmt::format("bytes={}-{}", at, std::min(at + kPart, kSize) - 1));
  }
  std::multiset<std::string> ranges;
  for (const LogEntry& entry : model.log(Op::kCopyPart)) {
    ranges.emplace(entry.call.Header("x-amz-copy-source-range"));
    EXPECT_EQ(entry.call.Header("x-amz-copy-source-if-match"), EtagOf("x"));
  }
  EXPECT_EQ(ranges, expected);
  EXPECT_EQ(model.log(Op::kBeginUpload).at(0).call.Header("content-type"), "video/mp4");
  EXPECT_EQ(Requests(Op::kGet), 0);
}

TEST_F(LargeCopy, TheRefusalOfASmallerOneStands) {
  PretendSourceHas(256 * kMiB);
  model.AddFault({.ops = {Op::kCopy}, .status = 400, .code = "InvalidRequest"});
  EXPECT_EQ(Open().Copy("from", "to").Wait().error().provider_code(), "InvalidRequest");
  EXPECT_EQ(Requests(Op::kBeginUpload), 0);
}

TEST_F(LargeCopy, OffAmazonTwoGibibytesGoInPartsThatMayBeSlow) {
  model.AddFault({.ops = {Op::kCopyPart},
                  .status = 200,
                  .body = "<CopyPartResult><ETag>p</ETag></CopyPartResult>",
                  .delay = 50s});
  PretendSourceHas(2 * internal::kGiB);
  for (const char* url : {"oss://bucket", "s3://bucket"}) {
    model.ResetRecords();
    EXPECT_TRUE(Succeeds(Open({}, url).Copy("from", "to").Wait()));
    EXPECT_EQ(Requests(Op::kCopy), 0);
    EXPECT_EQ(Requests(Op::kCopyPart), 8);
  }
}

TEST_F(LargeCopy, AWholeCopyMayBeSilentForLong) {
  PretendSourceHas(2 * internal::kGiB);
  model.AddFault({.ops = {Op::kCopy}, .effect = Effect::kDelayReply, .delay = 100s});
  for (const char* endpoint : {"storage.googleapis.com", "s3.us-east-1.amazonaws.com"}) {
    model.ResetRecords();
    EXPECT_TRUE(Succeeds(Open({{"endpoint", endpoint}}).Copy("from", "to").Wait()));
    EXPECT_EQ(Requests(Op::kCopy), 1);
    EXPECT_EQ(Requests(Op::kBeginUpload), 0);
  }
}

TEST_F(LargeCopy, AStoreThatCannotCopyPartsIsAskedOnce) {
  model.quirks().refuses_part_copies = true;
  model.AddFault({.ops = {Op::kCopyPart}, .effect = Effect::kDelayReply});
  PretendSourceHas(2 * internal::kGiB);
  const Store store = Open();
  for (const char* key : {"a", "b"}) {
    EXPECT_TRUE(Succeeds(store.Copy("from", key).Wait()));
    EXPECT_EQ(Stored(key), "x");
  }
  EXPECT_EQ(Requests(Op::kBeginUpload), 1);
  EXPECT_EQ(OpenUploads(), 0U);
}

}  // namespace
}  // namespace tidegate::sim
