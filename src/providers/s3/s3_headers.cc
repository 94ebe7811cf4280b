#include "providers/s3/s3_headers.h"

#include <fmt/format.h>

#include <vector>

#include "base/checksum.h"
#include "base/text.h"

namespace tidegate::internal {
namespace {

constexpr std::string_view kMetadataPrefix = "x-amz-meta-";
constexpr std::string_view kUnderscoredWriteId = "x-amz-meta-tidegate_write_id";
constexpr std::string_view kHyphenatedWriteId = "x-amz-meta-tidegate-write-id";

bool IsInParts(const ObjectInfo& info) { return info.revision.find('-') != std::string::npos; }

// That of an object in parts may be made from the parts' checksums, and that of a range may be one
// part's. Neither says anything of the whole object's bytes.
bool StatesWholeChecksum(const Headers& headers, const ObjectInfo& info) {
  const std::string_view type = headers.Get("x-amz-checksum-type");
  if (type.empty() ? IsInParts(info) : type != "FULL_OBJECT") return false;
  const std::string_view range = headers.Get("content-range");
  return range.empty() || range.substr(range.find('/') + 1) == headers.Get("content-length");
}

// `aws-chunked` describes the request that made the object, but some stores keep it. Sent with a
// copy, it would have the next store misread the body.
void DropChunkedEncoding(ContentHeaders& headers) {
  const auto field = headers.find("content-encoding");
  if (field == headers.end()) return;
  std::vector<std::string_view> codings = Split(field->second, ',');
  const auto chunked = [](std::string_view name) {
    return EqualsIgnoreCase(Trim(name), "aws-chunked");
  };
  if (std::erase_if(codings, chunked) == 0) return;
  field->second = std::string(Trim(fmt::format("{}", fmt::join(codings, ","))));
  if (field->second.empty()) headers.erase(field);
}

// A program may have written other bytes with the same metadata. So the object must still be in
// parts, and of the same size.
std::string CarriedChecksum(const Headers& headers, const ObjectInfo& info,
                            std::string_view value) {
  if (!IsInParts(info)) return "";
  const std::string_view range = headers.Get("content-range");
  const std::string_view size =
      range.empty() ? headers.Get("content-length") : range.substr(range.find('/') + 1);
  const auto fields = Split(value, ':');
  return fields.size() == 3 && fields[2] == size ? ChecksumOfHex(fields[0], fields[1]) : "";
}

std::string GoogleChecksum(std::string_view hashes) {
  constexpr std::string_view kName = "crc32c=";
  for (const std::string_view item : Split(hashes, ',')) {
    const std::string_view hash = Trim(item);
    if (hash.starts_with(kName)) return ChecksumOfBase64("crc32c", hash.substr(kName.size()));
  }
  return "";
}

}  // namespace

bool IsVendorHeader(std::string_view name, std::string_view ending) {
  return name.starts_with("x-") && name.ends_with(ending) &&
         name.find('-', 2) == name.size() - ending.size();
}

std::string StorageClassOf(std::string_view stated) {
  return EqualsIgnoreCase(Trim(stated), "STANDARD") ? "" : std::string(Trim(stated));
}

void SetAttributes(Headers& headers, const WriteTarget& target) {
  if (!target.content_type.empty()) headers.Set("content-type", target.content_type);
  for (const auto& [name, value] : target.content_headers) headers.Set(name, value);
  for (const auto& [name, value] : target.metadata) {
    headers.Set(std::string(kMetadataPrefix) + name, EncodeMetadataValue(value));
  }
  if (target.copy_of && !target.copy_of->checksum.empty()) {
    headers.Set(fmt::format("{}{}", kMetadataPrefix, kChecksumKey),
                fmt::format("{}:{}", target.copy_of->checksum, target.copy_of->size));
  }
  std::string tags;
  for (const auto& [name, value] : target.tags) {
    tags +=
        fmt::format("{}{}={}", tags.empty() ? "" : "&", PercentEncode(name), PercentEncode(value));
  }
  if (!tags.empty()) headers.Set("x-amz-tagging", std::move(tags));
  if (!target.storage_class.empty()) headers.Set("x-amz-storage-class", target.storage_class);
  if (!target.acl.empty()) headers.Set("x-amz-acl", target.acl);
}

ObjectInfo ReadObjectInfo(const Headers& headers, std::span<const std::string_view> kept) {
  ObjectInfo info = ReadStandardInfo(headers, kept);
  DropChunkedEncoding(info.content_headers);
  for (const auto& [name, value] : headers) {
    if (name == kHyphenatedWriteId) {
      info.metadata[std::string(kWriteIdKey)] = value;
    } else if (name.starts_with(kMetadataPrefix)) {
      info.metadata[name.substr(kMetadataPrefix.size())] = DecodeMetadataValue(value);
    } else if (IsVendorHeader(name, "-tagging-count")) {
      info.has_tags = value != "0";
    } else if (IsVendorHeader(name, "-storage-class")) {
      // S3's word wins over the vendor's own, since it is the one that a write can give.
      info.storage_class = StorageClassOf(headers.Find("x-amz-storage-class").value_or(value));
    } else if (IsVendorHeader(name, "-hash-crc64ecma")) {
      info.checksum = ChecksumOfDecimal("crc64ecma", value);
    } else if (name == "x-goog-hash") {
      info.checksum = GoogleChecksum(value);
    } else if (name.starts_with(kChecksumPrefix) && info.checksum.empty() &&
               StatesWholeChecksum(headers, info)) {
      info.checksum = ChecksumOfBase64(name.substr(kChecksumPrefix.size()), value);
    }
  }
  if (info.metadata.empty()) return info;
  const auto carried = info.metadata.extract(std::string(kChecksumKey));
  if (carried && info.checksum.empty())
    info.checksum = CarriedChecksum(headers, info, carried.mapped());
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
