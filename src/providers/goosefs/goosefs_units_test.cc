#include <gtest/gtest.h>

#include "providers/goosefs/messages.h"
#include "providers/goosefs/scratch_names.h"
#include "providers/goosefs/worker_ring.h"
#include "sim/virtual_loop.h"

namespace tidegate::internal::goosefs {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

// The values are from libmurmurhash 1.5.
TEST(GooseFsRing, TheHashIsMurmur3) {
  EXPECT_EQ(RingHash(0, 0), -6568239567428591645);
  EXPECT_EQ(RingHash(1, 4999), -3563829191191880999);
  EXPECT_EQ(RingHash(-7, 99), -4870879861329894508);
  EXPECT_EQ(RingHash(0x123456789abcdef, 1), 1213148147582776668);
}

TEST(GooseFsRing, AWorkerThatLeavesGivesUpItsBlocksAndNoOthersMove) {
  const WorkerRing before({{1, "a:1"}, {2, "b:1"}, {3, "c:1"}});
  const WorkerRing after({{1, "a:1"}, {2, "b:1"}, {3, "c:1", /*active=*/false}});
  int moved = 0;
  for (std::int64_t block = 0; block < 300; ++block) {
    const std::int64_t was = before.OrderFor(block << 24).at(0)->id;
    const auto now = after.OrderFor(block << 24);
    moved += was == 3 ? 1 : 0;
    EXPECT_TRUE(was == 3 || now.at(0)->id == was);
    EXPECT_EQ(now.at(2)->id, 3);
  }
  EXPECT_NEAR(moved, 100, 30);
}

TEST(GooseFsMessages, UnknownFieldsAreSkippedAndNumbersMayBePacked) {
  // A name, fields 99 and 98, block ids 1 and 2 packed, 3 alone, and a length of the wrong type.
  const auto files =
      ReadFiles("\x0a\x15\x12\x01n\x98\x06\x07\x92\x06\x01x\x62\x02\x01\x02\x60\x03\x2d\0\0\0\1"sv);
  EXPECT_EQ(files.value().at(0).block_ids, (std::vector<std::int64_t>{1, 2, 3}));
  EXPECT_EQ(files->at(0).length, 0U);
}

TEST(GooseFsMessages, AMalformedOneIsRefused) {
  for (const std::string_view message :
       {"\x0a\x05\x12"sv, "\x0a\x00"sv, "\x0f"sv, "\x0a\xff\xff\xff\xff\x0f"sv, "<html>"sv,
        "\x0a\x10\x12\x01n\x40\x01\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"sv}) {
    const auto files = ReadFiles(message);
    ASSERT_FALSE(files) << testing::PrintToString(message);
    EXPECT_NE(files.error().message().find("malformed"), std::string::npos);
  }
}

TEST(GooseFsScratch, ANameIsShortAndValidWhateverItsTarget) {
  sim::VirtualLoop loop;
  std::string target = "d/x";
  for (int i = 0; i < 120; ++i) target += "é";
  const std::string key = ScratchKey(loop, target, Scratch::kOld);
  EXPECT_TRUE(key.starts_with("d/.xé") && key.size() < 160 && CheckPath(key)) << key;
  EXPECT_EQ(ParseScratchKey(key).value().time, loop.WallNow());
  EXPECT_EQ(ParseScratchKey(key)->target, target.substr(0, 101));
  EXPECT_FALSE(ParseScratchKey(key + "/inside"));
  EXPECT_FALSE(ParseScratchKey(".a.tidegate-notes-of-some-length-and-more.old"));
}

}  // namespace
}  // namespace tidegate::internal::goosefs
