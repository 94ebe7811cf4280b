#include <algorithm>
#include <array>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/s3/handlers.h"

namespace tidegate::sim::s3 {
namespace {

constexpr std::size_t kMostTags = 10;

constexpr auto kStoredHeaders =
    std::to_array<std::string_view>({"cache-control", "content-disposition", "content-language",
                                     "expires", "x-amz-website-redirect-location"});

// One that is made from the parts' checksums ends in their count.
bool IsComposite(std::string_view checksum) { return checksum.find('-') != std::string_view::npos; }

// Without `aws-chunked`, which describes the request and not the object.
std::string StoredEncoding(std::string_view field) {
  if (field.find("aws-chunked") == std::string_view::npos) return std::string(field);
  std::string kept;
  for (const std::string_view item : internal::Split(field, ',')) {
    const std::string_view name = internal::Trim(item);
    if (name != "aws-chunked") kept.append(kept.empty() ? "" : ",").append(name);
  }
  return kept;
}

Rejection ReadMetadata(const Context& context, Attributes& attributes) {
  constexpr std::string_view kPrefix = "x-amz-meta-";
  if (context.options.quirks.drops_metadata) return std::nullopt;
  std::size_t size = 0;
  for (const auto& [name, value] : context.call.request.headers) {
    if (!name.starts_with(kPrefix)) continue;
    if (context.options.quirks.refuses_underscored_metadata &&
        name.find('_') != std::string::npos) {
      return context.FailSaying("InvalidArgument", "A metadata name has an illegal character.");
    }
    attributes.metadata[name.substr(kPrefix.size())] = internal::Trim(value);
    size += name.size() - kPrefix.size() + value.size();
  }
  if (size > context.options.max_metadata_bytes) return context.Fail("MetadataTooLarge");
  return std::nullopt;
}

Rejection ReadTags(const Context& context, Attributes& attributes) {
  const std::string_view field = context.call.Header("x-amz-tagging");
  if (field.empty()) return std::nullopt;
  if (context.options.quirks.refuses_tags) {
    return context.Fail("NotImplemented", {{"Header", "x-amz-tagging"}});
  }
  for (const std::string_view pair : internal::Split(field, '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    const auto name = codec::Unescape(pair.substr(0, equals));
    const auto value = codec::Unescape(pair.substr(std::min(equals + 1, pair.size())));
    if (!name || !value || name->empty() || !attributes.tags.emplace(*name, *value).second) {
      return context.Fail("InvalidTag");
    }
  }
  if (attributes.tags.size() <= kMostTags) return std::nullopt;
  return context.FailSaying("BadRequest", "Object tags cannot be greater than 10");
}

Rejection ReadStorageClass(const Context& context, Attributes& attributes) {
  const std::string_view name = context.call.Header("x-amz-storage-class");
  if (name.empty() || name == "STANDARD") return std::nullopt;
  if (std::ranges::count(context.options.storage_classes, name) == 0) {
    return context.Fail("InvalidStorageClass");
  }
  attributes.storage_class = name;
  return std::nullopt;
}

}  // namespace

Rejection ReadAttributes(const Context& context, Attributes& attributes) {
  const Call& call = context.call;
  attributes.content_type = call.Header("content-type");
  attributes.content_encoding = StoredEncoding(call.Header("content-encoding"));
  for (const std::string_view name : kStoredHeaders) {
    if (!call.Header(name).empty()) attributes.headers.emplace(name, call.Header(name));
  }
  if (auto rejection = ReadTags(context, attributes)) return rejection;
  if (auto rejection = ReadStorageClass(context, attributes)) return rejection;
  return ReadMetadata(context, attributes);
}

Rejection ReadCopiedAttributes(const Context& context, const Attributes& source,
                               Attributes& attributes) {
  Attributes given;
  if (auto rejection = ReadAttributes(context, given)) return rejection;
  const bool replaces = context.call.Header("x-amz-metadata-directive") == "REPLACE";
  attributes = replaces ? given : source;
  const bool replaces_tags = context.call.Header("x-amz-tagging-directive") == "REPLACE";
  attributes.tags = replaces_tags ? given.tags : source.tags;
  attributes.storage_class = given.storage_class;
  attributes.checksums = source.checksums;
  std::erase_if(attributes.checksums, [](const auto& kept) { return IsComposite(kept.second); });
  // S3 copies every header but this one.
  const std::string redirect = "x-amz-website-redirect-location";
  attributes.headers.erase(redirect);
  if (given.headers.contains(redirect)) attributes.headers[redirect] = given.headers[redirect];
  return std::nullopt;
}

Headers DescribeObject(const StoredObject& object) {
  const Attributes& attributes = object.attributes;
  Headers headers = {{"etag", object.etag},
                     {"last-modified", codec::HttpDate(object.modified)},
                     {"accept-ranges", "bytes"}};
  headers.Set("content-type",
              attributes.content_type.empty() ? "binary/octet-stream" : attributes.content_type);
  if (!attributes.content_encoding.empty()) {
    headers.Set("content-encoding", attributes.content_encoding);
  }
  for (const auto& [name, value] : attributes.headers) headers.Set(name, value);
  for (const auto& [name, value] : attributes.metadata) headers.Set("x-amz-meta-" + name, value);
  if (!attributes.tags.empty()) {
    headers.Set("x-amz-tagging-count", std::to_string(attributes.tags.size()));
  }
  if (!attributes.storage_class.empty()) {
    headers.Set("x-amz-storage-class", attributes.storage_class);
  }
  return headers;
}

void StateChecksums(const StoredObject& object, Headers& headers) {
  for (const auto& [algorithm, value] : object.attributes.checksums) {
    headers.Set("x-amz-checksum-" + algorithm, value);
    headers.Set("x-amz-checksum-type", IsComposite(value) ? "COMPOSITE" : "FULL_OBJECT");
  }
}

Answer GetTags(const Context& context) {
  if (context.options.quirks.refuses_tags) return context.Fail("NotImplemented");
  const StoredObject* object = context.bucket->Find(context.call.key);
  if (object == nullptr) return context.Fail("NoSuchKey", {{"Key", context.call.key}});
  const Document result("Tagging");
  pugi::xml_node set = result.root().append_child("TagSet");
  for (const auto& [name, value] : object->attributes.tags) {
    AddFields(set.append_child("Tag"), {{"Key", name}, {"Value", value}});
  }
  return result.ToAnswer();
}

}  // namespace tidegate::sim::s3
