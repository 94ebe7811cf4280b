#include "providers/gcs/gcs_objects.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/checksum.h"
#include "base/hash.h"
#include "base/text.h"
#include "providers/object_headers.h"

namespace tidegate::internal::gcs {
namespace {

struct ContentField {
  std::string_view header;
  std::string_view name;  // In a resource.
};

constexpr auto kContentFields = std::to_array<ContentField>({
    {"cache-control", "cacheControl"},
    {"content-disposition", "contentDisposition"},
    {"content-encoding", "contentEncoding"},
    {"content-language", "contentLanguage"},
});

// A download gives metadata in headers. Text beyond ASCII survives there, and so is left readable
// for other clients.
std::string StoredValue(const std::string& value) {
  const bool survives = !HasControlCharacter(value) && Trim(value) == value;
  return survives && !value.starts_with("=?") ? value : EncodeMetadataValue(value);
}

std::string ClassUnlessDefault(std::string_view name) {
  return std::string(name == "STANDARD" ? "" : name);
}

}  // namespace

bool IsGeneration(std::string_view revision) {
  const auto number = ParseUnsigned(revision);
  return number && !revision.starts_with('0') &&
         *number <= std::uint64_t{std::numeric_limits<std::int64_t>::max()};
}

Status SetCondition(Request& request, const Condition& condition) {
  if (condition.kind() == Condition::Kind::kNone) return {};
  const bool absent = condition.kind() == Condition::Kind::kAbsent;
  if (!absent && !IsGeneration(condition.revision())) return ConditionFailed(condition);
  request.query.emplace_back("ifGenerationMatch", absent ? "0" : condition.revision());
  return {};
}

void SetAcl(Request& request, std::string_view parameter, const WriteTarget& target) {
  if (target.acl.empty()) return;
  // The JSON API spells "public-read" as "publicRead".
  std::string name;
  for (const std::string_view word : Split(target.acl, '-')) {
    name += name.empty() ? std::string(word) : Upper(word.substr(0, 1)).append(word.substr(1));
  }
  request.query.emplace_back(parameter, std::move(name));
}

std::string ContentTypeOf(const WriteTarget& target) {
  return target.content_type.empty() ? "application/octet-stream" : target.content_type;
}

std::string WriteResource(const WriteTarget& target, std::string_view checksum) {
  std::string json = fmt::format(R"({{"name":{},"contentType":{})", QuoteJson(target.key),
                                 QuoteJson(ContentTypeOf(target)));
  if (!checksum.empty()) json += R"(,"crc32c":)" + QuoteJson(checksum);
  if (!target.storage_class.empty()) {
    json += R"(,"storageClass":)" + QuoteJson(target.storage_class);
  }
  for (const ContentField& field : kContentFields) {
    const auto value = target.content_headers.find(std::string(field.header));
    if (value == target.content_headers.end()) continue;
    json += fmt::format(R"(,"{}":{})", field.name, QuoteJson(value->second));
  }
  std::string_view lead = R"(,"metadata":{)";
  for (const auto& [name, value] : target.metadata) {
    json += fmt::format("{}{}:{}", lead, QuoteJson(name), QuoteJson(StoredValue(value)));
    lead = ",";
  }
  return json + (target.metadata.empty() ? "}" : "}}");
}

std::optional<ObjectInfo> ReadResource(const JsonValue& resource) {
  // Protocol buffers leave a zero out of their JSON. A checksum of some bytes would show that the
  // size is missing for another reason.
  const std::string& crc = resource["crc32c"].text;
  const bool empty =
      resource["size"].kind == JsonValue::Kind::kNull && (crc.empty() || crc == "AAAAAA==");
  const auto size = ParseUnsigned(empty ? "0" : resource["size"].text);
  if (!size || resource["name"].text.empty() || resource["generation"].text.empty()) {
    return std::nullopt;
  }
  ObjectInfo info{.key = resource["name"].text,
                  .size = *size,
                  .modified = ParseIsoTime(resource["updated"].text).value_or(WallTime()),
                  .revision = resource["generation"].text,
                  .content_type = resource["contentType"].text,
                  .checksum = ChecksumOfBase64("md5", resource["md5Hash"].text),
                  .storage_class = ClassUnlessDefault(resource["storageClass"].text)};
  // A composite object has no MD5.
  if (info.checksum.empty()) info.checksum = ChecksumOfBase64("crc32c", resource["crc32c"].text);
  for (const JsonValue& entry : resource["metadata"].children) {
    info.metadata[Lower(entry.name)] = DecodeMetadataValue(entry.text);
  }
  for (const ContentField& field : kContentFields) {
    const std::string& value = resource[field.name].text;
    if (!value.empty()) info.content_headers.emplace(field.header, value);
  }
  return info;
}

bool IsDefaultCacheControl(std::string_view value) {
  return value == "private, max-age=0" || value == "public, max-age=3600" ||
         value == "no-cache, no-store, max-age=0, must-revalidate";
}

ObjectInfo ReadDownloadHeaders(const Headers& headers) {
  constexpr std::string_view kPrefix = "x-goog-meta-";
  ObjectInfo info{.modified = ParseHttpDate(headers.Get("last-modified")).value_or(WallTime()),
                  .revision = std::string(headers.Get("x-goog-generation")),
                  .content_type = std::string(headers.Get("content-type")),
                  .storage_class = ClassUnlessDefault(headers.Get("x-goog-storage-class"))};
  for (std::string_view hash : Split(headers.Get("x-goog-hash"), ',')) {
    constexpr std::string_view kName = "crc32c=";
    hash = Trim(hash);
    if (hash.starts_with(kName)) {
      info.checksum = ChecksumOfBase64("crc32c", hash.substr(kName.size()));
    }
  }
  for (const ContentField& field : kContentFields) {
    const std::string_view value = headers.Get(field.header);
    const bool invented = field.header == "cache-control" && IsDefaultCacheControl(value);
    if (!value.empty() && !invented) info.content_headers.emplace(field.header, value);
  }
  for (const auto& [name, value] : headers) {
    if (!name.starts_with(kPrefix)) continue;
    info.metadata[name.substr(kPrefix.size())] = DecodeMetadataValue(value);
  }
  return info;
}

}  // namespace tidegate::internal::gcs
