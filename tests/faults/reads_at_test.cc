#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class ReadsAt : public Rig {
 protected:
  Reader OpenWith(const std::string& content) {
    model.Put("bucket", "a", content);
    return Open().OpenReader("a", {.range = {.length = 1}}).Wait().value();
  }
  // Has replies state the CRC-32 of "123456789".
  void StateChecksum() {
    model.AddFault({.ops = {Op::kHead, Op::kGet},
                    .effect = Effect::kDelayReply,
                    .headers = {{"x-amz-checksum-crc32", "y/Q5Jg=="}}});
  }
};

TEST_F(ReadsAt, PiecesThatCoverTheObjectAreCheckedInAnyOrder) {
  StateChecksum();
  for (const std::string content : {"123456789", "123456780"}) {
    model.ResetRecords();
    const Reader reader = OpenWith(content);
    EXPECT_TRUE(Succeeds(reader.ReadAt(Range::Last(3)).Wait()));
    EXPECT_TRUE(Succeeds(reader.ReadAt({.length = 2}).Wait()));
    EXPECT_EQ(Requests(Op::kHead), 0);
    EXPECT_EQ(reader.ReadAt({.offset = 1, .length = 6}).Wait().has_value(), content.back() == '9');
  }
}

TEST_F(ReadsAt, OneRangeOfTheWholeObjectIsChecked) {
  StateChecksum();
  EXPECT_TRUE(Fails(OpenWith("123456780").ReadAt({.length = 99}).Wait(), Code::kFailed, "damaged"));
}

TEST_F(ReadsAt, LongEqualStepsAreFetchedAheadAndOnlyOnce) {
  constexpr std::uint64_t kStep = 4 << 20;
  const std::string content = Pattern(4 * kStep + 5);
  const Reader reader = OpenWith(content);
  for (std::uint64_t offset = 0; offset < content.size(); offset += kStep) {
    EXPECT_TRUE(reader.ReadAt({offset, kStep}).Wait().value().view() ==
                content.substr(offset, kStep));
    EXPECT_TRUE(offset != 2 * kStep || Requests(Op::kGet) > 4);
  }
  EXPECT_EQ(Requests(Op::kGet), 6);
}

}  // namespace
}  // namespace tidegate::sim
