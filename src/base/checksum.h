#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "base/status.h"

// The checksums that stores state for whole objects, as in ObjectInfo::checksum.

namespace tidegate::internal {

enum class CrcKind { kCrc32, kCrc32c, kCrc64Ecma, kCrc64Nvme };

// The CRC of `data`. With `before`, that of the bytes whose CRC it is, followed by `data`. Uses
// the processor's carry-less multiplication where there is one. Thread-safe.
std::uint64_t Crc(CrcKind kind, std::string_view data, std::uint64_t before = 0);
// The CRC of two runs of bytes in a row, from that of each.
std::uint64_t CrcOfBoth(CrcKind kind, std::uint64_t first, std::uint64_t second,
                        std::uint64_t second_size);

inline std::uint32_t Crc32c(std::string_view data, std::uint32_t before = 0) {
  return static_cast<std::uint32_t>(Crc(CrcKind::kCrc32c, data, before));
}

// Each is empty if `algorithm` is not known, or `value` is not one of its digests.
std::string ChecksumOfBase64(std::string_view algorithm, std::string_view value);
std::string ChecksumOfDecimal(std::string_view algorithm, std::string_view value);
std::string ChecksumOfHex(std::string_view algorithm, std::string_view value);
// `id` is the one that git gives to a file of `size` bytes.
std::string ChecksumOfGitBlob(std::string_view id, std::uint64_t size);

// A CRC of 32 bits as an upload states it: big-endian, in Base64.
std::string Base64OfCrc32(std::uint32_t crc);

// The checksum of bytes that come in pieces.
class Digester {
 public:
  // Nothing unless `algorithm` is crc32, crc32c, crc64ecma, crc64nvme, md5, sha1 or sha256.
  static std::optional<Digester> Of(std::string_view algorithm);

  void Add(std::string_view data);
  // For a CRC: as adding `size` bytes whose digest is `digest`. False for any other algorithm.
  bool AddByDigest(std::string_view digest, std::uint64_t size);
  // The raw bytes, big-endian for a CRC. Once only.
  std::string Finish();

 private:
  std::optional<CrcKind> crc_kind_;
  std::uint64_t crc_ = 0;
  std::size_t crc_bytes_ = 0;
  std::optional<Hasher> hasher_;
};

// Checks bytes that come in order against a checksum. With an empty one, any bytes pass.
class ChecksumCheck {
 public:
  explicit ChecksumCheck(std::string expected = "");

  bool active() const { return digester_.has_value(); }
  void Add(std::string_view data);
  // Once only.
  Status Finish();

 private:
  std::string expected_;
  std::optional<Digester> digester_;
};

}  // namespace tidegate::internal
