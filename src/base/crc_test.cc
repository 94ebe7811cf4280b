#include "base/checksum.h"

#include <gtest/gtest.h>

#include <string>

namespace tidegate::internal {
namespace {

TEST(Crc, GivesTheCheckValuesOfTheCatalogue) {
  EXPECT_EQ(Crc(CrcKind::kCrc32, "123456789"), 0xCBF43926U);
  EXPECT_EQ(Crc(CrcKind::kCrc32c, "123456789"), 0xE3069283U);
  EXPECT_EQ(Crc(CrcKind::kCrc64Ecma, "123456789"), 0x995DC9BBDF1939FAU);
  EXPECT_EQ(Crc(CrcKind::kCrc64Nvme, "123456789"), 0xAE8B14860A799888U);
  EXPECT_EQ(Crc(CrcKind::kCrc64Nvme, std::string(4096, '\xff')), 0xC0DDBA7302ECA3ACU);
}

TEST(Crc, AnyRunAgreesWithItsBytesOneByOne) {
  std::string text;
  for (unsigned i = 0; i < 300; ++i) text += static_cast<char>(i * i * 31 + i);
  const std::string_view data = text;
  for (const auto kind :
       {CrcKind::kCrc32, CrcKind::kCrc32c, CrcKind::kCrc64Ecma, CrcKind::kCrc64Nvme}) {
    const std::uint64_t whole = Crc(kind, data);
    std::uint64_t so_far = 0;
    for (std::size_t cut = 0; cut < data.size(); ++cut) {
      ASSERT_EQ(Crc(kind, data.substr(0, cut)), so_far) << cut;
      ASSERT_EQ(Crc(kind, data.substr(cut), so_far), whole) << cut;
      ASSERT_EQ(CrcOfBoth(kind, so_far, Crc(kind, data.substr(cut)), data.size() - cut), whole);
      so_far = Crc(kind, data.substr(cut, 1), so_far);
    }
  }
}

}  // namespace
}  // namespace tidegate::internal
