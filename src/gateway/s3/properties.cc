#include "gateway/s3/properties.h"

#include <algorithm>

#include "base/time.h"
#include "gateway/s3/conditions.h"
#include "gateway/s3/request.h"
#include "providers/object_headers.h"

namespace tidegate::gateway {
namespace {

constexpr std::string_view kMetadataHeader = "x-amz-meta-";
// A caller that is itself Tidegate sends a write token under the name that the gateway's client
// keeps for its own. It is stored with this before it, once for each gateway on its way.
constexpr std::string_view kCallersToken = "caller-";

// Empty unless `name` is that of a write token. It is spelled with hyphens, which proxies let pass.
std::string TokenName(std::string name) {
  std::ranges::replace(name, '_', '-');
  std::string_view rest = name;
  while (rest.starts_with(kCallersToken)) rest.remove_prefix(kCallersToken.size());
  return rest == "tidegate-write-id" ? name : "";
}

// aws-chunked describes the request, and not the object.
std::string WithoutAwsChunked(std::string_view encodings) {
  std::string kept;
  for (const std::string_view encoding : internal::Split(encodings, ',')) {
    if (internal::Trim(encoding) == "aws-chunked") continue;
    kept.append(kept.empty() ? "" : ",").append(encoding);
  }
  return std::string(internal::Trim(kept));
}

}  // namespace

Result<UploadOptions> PropertiesIn(const Headers& headers, const StoreTraits& traits) {
  UploadOptions properties;
  for (const auto& [name, value] : headers) {
    if (name.starts_with(kMetadataHeader)) {
      const std::string own = name.substr(kMetadataHeader.size());
      const std::string token = TokenName(own);
      properties.metadata[token.empty() ? own : std::string(kCallersToken) + token] =
          internal::DecodeMetadataValue(value);
    } else if (internal::IsOneOf(name,
                                 "cache-control content-disposition content-encoding "
                                 "content-language expires x-amz-website-redirect-location")) {
      std::string kept = name == "content-encoding" ? WithoutAwsChunked(value) : value;
      if (!kept.empty()) properties.content_headers[name] = std::move(kept);
    }
  }
  // Clients state one of these when they were given no type, and a read gives it back anyway.
  const std::string_view type = headers.Get("content-type");
  if (traits.takes_metadata || !type.ends_with("/octet-stream")) properties.content_type = type;
  const std::string_view storage_class = headers.Get("x-amz-storage-class");
  if (storage_class != "STANDARD") properties.storage_class = storage_class;
  for (auto& [name, value] : ParseQuery(headers.Get("x-amz-tagging"))) {
    if (!properties.tags.emplace(std::move(name), std::move(value)).second) {
      return S3Error(400, "InvalidTag", "a tag is given twice");
    }
  }
  return properties;
}

Headers HeadersOf(const ObjectInfo& object) {
  Headers headers = {
      {"etag", EtagOf(object.revision)},
      {"last-modified", internal::FormatHttpDate(object.modified)},
      {"accept-ranges", "bytes"},
      {"content-type", object.content_type.empty() ? "binary/octet-stream" : object.content_type}};
  for (const auto& [name, value] : object.content_headers) headers.Set(name, value);
  if (!object.storage_class.empty()) headers.Set("x-amz-storage-class", object.storage_class);
  for (const auto& [name, value] : object.metadata) {
    const bool wrapped = name.starts_with(kCallersToken) && !TokenName(name).empty();
    // Another client may have stored a name that a header cannot have.
    headers.Set(std::string(kMetadataHeader) +
                    internal::PercentEncode(name.substr(wrapped ? kCallersToken.size() : 0)),
                internal::EncodeMetadataValue(value));
  }
  return headers;
}

}  // namespace tidegate::gateway
