#include "providers/s3/s3_headers.h"

#include "base/checksum.h"
#include "providers/metadata_headers.h"

namespace tidegate::internal {
namespace {

constexpr std::string_view kMetadataPrefix = "x-amz-meta-";
constexpr std::string_view kUnderscoredWriteId = "x-amz-meta-tidegate_write_id";
constexpr std::string_view kHyphenatedWriteId = "x-amz-meta-tidegate-write-id";

constexpr std::string_view kChecksumPrefix = "x-amz-checksum-";

// That of an object in parts may be made from the parts' checksums, and that of a range may be one
// part's. Neither says anything of the whole object's bytes.
bool StatesWholeChecksum(const Headers& headers, const ObjectInfo& info) {
  const std::string_view type = headers.Get("x-amz-checksum-type");
  const bool in_parts = info.revision.find('-') != std::string::npos;
  if (type.empty() ? in_parts : type != "FULL_OBJECT") return false;
  const std::string_view range = headers.Get("content-range");
  return range.empty() || range.substr(range.find('/') + 1) == headers.Get("content-length");
}

}  // namespace

void AskForChecksum(Headers& headers) { headers.Set("x-amz-checksum-mode", "ENABLED"); }

void SetAttributes(Headers& headers, const WriteTarget& target) {
  if (!target.content_type.empty()) headers.Set("content-type", target.content_type);
  for (const auto& [name, value] : target.content_headers) headers.Set(name, value);
  for (const auto& [name, value] : target.metadata) {
    headers.Set(std::string(kMetadataPrefix) + name, EncodeMetadataValue(value));
  }
}

ObjectInfo ReadObjectInfo(const Headers& headers) {
  ObjectInfo info = ReadStandardInfo(headers, kContentHeaderNames);
  for (const auto& [name, value] : headers) {
    if (name == kHyphenatedWriteId) {
      info.metadata[std::string(kWriteIdKey)] = value;
    } else if (name.starts_with(kMetadataPrefix)) {
      info.metadata[name.substr(kMetadataPrefix.size())] = DecodeMetadataValue(value);
    } else if (name.starts_with("x-") && name.ends_with("-hash-crc64ecma")) {
      info.checksum = ChecksumOfDecimal("crc64ecma", value);
    } else if (name.starts_with(kChecksumPrefix) && info.checksum.empty() &&
               StatesWholeChecksum(headers, info)) {
      info.checksum = ChecksumOfBase64(name.substr(kChecksumPrefix.size()), value);
    }
  }
  return info;
}

bool HasUnderscoredWriteId(const Headers& headers) {
  return headers.Find(kUnderscoredWriteId).has_value();
}

Headers HyphenateWriteId(const Headers& headers) {
  Headers respelled;
  for (const auto& [name, value] : headers) {
    respelled.Set(name == kUnderscoredWriteId ? kHyphenatedWriteId : std::string_view(name), value);
  }
  return respelled;
}

}  // namespace tidegate::internal
