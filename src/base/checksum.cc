#include "base/checksum.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace tidegate::internal {
namespace {

// Git hashes a header before the bytes. It follows the digest in the checksum's text.
constexpr std::string_view kBeforeGitHeader = " as git's ";

struct ChecksumKind {
  std::string_view name;
  std::size_t bytes;
  std::optional<CrcKind> crc{};
  Hasher::Algorithm hash{};  // If it is no CRC.
};

constexpr auto kChecksumKinds = std::to_array<ChecksumKind>({
    {"crc32", 4, CrcKind::kCrc32},
    {"crc32c", 4, CrcKind::kCrc32c},
    {"crc64ecma", 8, CrcKind::kCrc64Ecma},
    {"crc64nvme", 8, CrcKind::kCrc64Nvme},
    {"md5", 16, {}, Hasher::Algorithm::kMd5},
    {"sha1", 20, {}, Hasher::Algorithm::kSha1},
    {"sha256", 32, {}, Hasher::Algorithm::kSha256},
});

const ChecksumKind* KindNamed(std::string_view name) {
  const auto* found = std::find_if(kChecksumKinds.begin(), kChecksumKinds.end(),
                                   [name](const ChecksumKind& kind) { return kind.name == name; });
  return found == kChecksumKinds.end() ? nullptr : found;
}

std::string CrcText(const ChecksumKind& kind, std::uint64_t crc) {
  return fmt::format("{}:{:0{}x}", kind.name, crc, 2 * kind.bytes);
}

std::string BigEndian(std::uint64_t number, std::size_t bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

}  // namespace

std::string ChecksumOfBase64(std::string_view algorithm, std::string_view value) {
  const ChecksumKind* kind = value.empty() ? nullptr : KindNamed(algorithm);
  const auto digest = kind != nullptr ? DecodeBase64(value) : std::nullopt;
  if (!digest || digest->size() != kind->bytes || Base64(*digest) != value) return "";
  return fmt::format("{}:{}", algorithm, Hex(*digest));
}

std::string ChecksumOfDecimal(std::string_view algorithm, std::string_view value) {
  const ChecksumKind* kind = KindNamed(algorithm);
  const auto crc = ParseUnsigned(value);
  return kind != nullptr && kind->crc && crc ? CrcText(*kind, *crc) : "";
}

std::string ChecksumOfHex(std::string_view algorithm, std::string_view value) {
  const ChecksumKind* kind = KindNamed(algorithm);
  const std::string digits = Lower(value);
  const bool fits = kind != nullptr && digits.size() == 2 * kind->bytes &&
                    digits.find_first_not_of("0123456789abcdef") == std::string::npos;
  return fits ? fmt::format("{}:{}", algorithm, digits) : "";
}

std::string ChecksumOfGitBlob(std::string_view id, std::uint64_t size) {
  const std::string sha1 = ChecksumOfHex("sha1", id);
  return sha1.empty() ? "" : fmt::format("{}{}blob {}", sha1, kBeforeGitHeader, size);
}

std::string Base64OfCrc32(std::uint32_t crc) { return Base64(BigEndian(crc, 4)); }

std::optional<Digester> Digester::Of(std::string_view algorithm) {
  const ChecksumKind* kind = KindNamed(algorithm);
  if (kind == nullptr) return std::nullopt;
  Digester digester;
  digester.crc_kind_ = kind->crc;
  digester.crc_bytes_ = kind->bytes;
  if (!kind->crc) digester.hasher_.emplace(kind->hash);
  return digester;
}

void Digester::Add(std::string_view data) {
  if (crc_kind_) crc_ = Crc(*crc_kind_, data, crc_);
  if (hasher_) hasher_->Add(data);
}

bool Digester::AddByDigest(std::string_view digest, std::uint64_t size) {
  if (!crc_kind_) return false;
  std::uint64_t crc = 0;
  for (const char byte : digest) crc = (crc << 8U) | static_cast<unsigned char>(byte);
  crc_ = CrcOfBoth(*crc_kind_, crc_, crc, size);
  return true;
}

std::string Digester::Finish() { return hasher_ ? hasher_->Finish() : BigEndian(crc_, crc_bytes_); }

ChecksumCheck::ChecksumCheck(std::string expected)
    : expected_(std::move(expected)),
      digester_(Digester::Of(std::string_view(expected_).substr(0, expected_.find(':')))) {
  if (const std::size_t end = expected_.find(kBeforeGitHeader); end != std::string::npos) {
    Add(expected_.substr(end + kBeforeGitHeader.size()) + '\0');
    expected_.resize(end);
  }
}

void ChecksumCheck::Add(std::string_view data) {
  if (digester_) digester_->Add(data);
}

Status ChecksumCheck::Finish() {
  if (!digester_) return {};
  const std::string found = expected_.substr(0, expected_.find(':') + 1) + Hex(digester_->Finish());
  if (found == expected_) return {};
  return MakeError(Code::kFailed, "the bytes are damaged: the store states {}, but they have {}",
                   expected_, found);
}

}  // namespace tidegate::internal
