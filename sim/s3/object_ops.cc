#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/ranges.h"
#include "sim/s3/handlers.h"

namespace tidegate::sim::s3 {
namespace {

std::string_view Unquote(std::string_view etag) {
  const bool quoted = etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"');
  return quoted ? etag.substr(1, etag.size() - 2) : etag;
}

bool OverlooksRange(const Context& context, internal::Span span, std::uint64_t size) {
  if (context.options.quirks.ignores_range) return true;
  const std::string& header = context.options.vendor.range_behavior_header;
  if (header.empty() || context.call.Header(header) == "standard") return false;
  const std::string_view field = context.call.Header("range");
  const auto last = internal::ParseUnsigned(field.substr(field.find('-') + 1));
  return span.size() == 0 || (last && *last >= size);
}

Answer FailCondition(const Context& context, std::string_view condition) {
  return context.Fail("PreconditionFailed", {{"Condition", condition}});
}

// Whether an If-Match field, which may be missing, is against `object`.
bool Contradicts(std::string_view if_match, const StoredObject& object) {
  return !if_match.empty() && !NamesEtag(if_match, object.etag);
}

// As Contradicts, for the call's own If-Match on a write or a delete.
bool ForbidsChange(const Context& context, const StoredObject& object) {
  const std::string_view if_match = context.call.Header("if-match");
  return Contradicts(if_match, object) ||
         (context.options.quirks.wants_unquoted_if_match && if_match.starts_with('"'));
}

bool IsArchived(const StoredObject& object) {
  const std::string& storage_class = object.attributes.storage_class;
  return storage_class == "GLACIER" || storage_class == "DEEP_ARCHIVE";
}

}  // namespace

bool NamesEtag(std::string_view field, std::string_view etag) {
  const auto items = internal::Split(field, ',');
  return field == "*" || std::any_of(items.begin(), items.end(), [etag](std::string_view item) {
           return Unquote(internal::Trim(item)) == Unquote(etag);
         });
}

Rejection CheckOverwrite(const Context& context) {
  const Vendor& vendor = context.options.vendor;
  if (context.call.Header(vendor.forbid_overwrite_header) != "true" ||
      context.bucket->Find(context.call.key) == nullptr) {
    return std::nullopt;
  }
  return context.Fail("FileAlreadyExists");
}

Rejection CheckWriteConditions(const Context& context) {
  if (auto rejection = CheckOverwrite(context)) return rejection;
  const Call& call = context.call;
  const Quirks& quirks = context.options.quirks;
  const std::string_view if_match = call.Header("if-match");
  const std::string_view if_none_match = call.Header("if-none-match");
  if (if_match.empty() && if_none_match.empty()) return std::nullopt;
  if (quirks.refuses_conditions) {
    return context.Fail("NotImplemented",
                        {{"Header", if_match.empty() ? "If-None-Match" : "If-Match"}});
  }
  if (call.op == Op::kCompleteUpload && quirks.ignores_conditions_on_completion) {
    return std::nullopt;
  }
  const StoredObject* current = context.bucket->Find(call.key);
  if (!if_none_match.empty() && !quirks.ignores_if_none_match) {
    if (if_none_match != "*") return context.Fail("NotImplemented", {{"Header", "If-None-Match"}});
    if (current != nullptr) return FailCondition(context, "If-None-Match");
  }
  if (if_match.empty() || quirks.ignores_if_match) return std::nullopt;
  if (current == nullptr) {
    if (quirks.ignores_if_match_on_missing_key) return std::nullopt;
    return context.Fail("NoSuchKey", {{"Key", call.key}});
  }
  if (ForbidsChange(context, *current)) return FailCondition(context, "If-Match");
  return std::nullopt;
}

Rejection FindCopySource(const Context& context, const StoredObject*& source) {
  const Call& call = context.call;
  std::string_view field = call.Header("x-amz-copy-source");
  if (field.starts_with('/')) field.remove_prefix(1);
  const std::string path = codec::Unescape(field.substr(0, field.find('?'))).value_or("");
  const std::size_t slash = path.find('/');
  if (slash == std::string::npos) {
    return context.FailSaying("InvalidArgument", "Copy Source must have the form bucket/key");
  }
  const std::string bucket_name = path.substr(0, slash);
  const std::string key = path.substr(slash + 1);
  if (bucket_name != call.bucket && context.options.quirks.refuses_copies_between_buckets) {
    return context.Fail("NotImplemented", {{"Header", "x-amz-copy-source"}});
  }
  if (auto rejection = CheckBucketAccess(context, bucket_name)) return rejection;
  const auto bucket = context.buckets.find(bucket_name);
  if (bucket == context.buckets.end()) {
    return context.Fail("NoSuchBucket", {{"BucketName", bucket_name}});
  }
  source = bucket->second.Find(key);
  if (source == nullptr) return context.Fail("NoSuchKey", {{"Key", key}});
  if (IsArchived(*source)) return context.Fail("InvalidObjectState");
  if (call.op == Op::kCopyPart && context.options.quirks.ignores_conditions_on_part_source) {
    return std::nullopt;
  }
  if (call.op == Op::kCopyPart && context.options.quirks.refuses_conditions_on_part_source &&
      !call.Header("x-amz-copy-source-if-match").empty()) {
    return context.Fail("NotImplemented", {{"Header", "x-amz-copy-source-if-match"}});
  }
  if (Contradicts(call.Header("x-amz-copy-source-if-match"), *source)) {
    return FailCondition(context, "x-amz-copy-source-If-Match");
  }
  if (NamesEtag(call.Header("x-amz-copy-source-if-none-match"), source->etag)) {
    return FailCondition(context, "x-amz-copy-source-If-None-Match");
  }
  return std::nullopt;
}

Answer GetObject(const Context& context) {
  const Call& call = context.call;
  const StoredObject* object = context.bucket->Find(call.key);
  if (object == nullptr) return context.Fail("NoSuchKey", {{"Key", call.key}});
  if (Contradicts(call.Header("if-match"), *object)) return FailCondition(context, "If-Match");
  if (NamesEtag(call.Header("if-none-match"), object->etag)) {
    return {304, {{"etag", object->etag}, {"last-modified", codec::HttpDate(object->modified)}}};
  }
  if (call.op == Op::kGet && IsArchived(*object)) return context.Fail("InvalidObjectState");
  const std::uint64_t size = object->data.size();
  auto span = ResolveRange(call.Header("range"), size);
  if (!span || OverlooksRange(context, *span, size)) {
    Answer whole{200, DescribeObject(*object), object->data};
    if (call.Header("x-amz-checksum-mode") == "ENABLED") StateChecksums(*object, whole.headers);
    return whole;
  }
  if (span->size() == 0) {
    return context.Fail("InvalidRange", {{"RangeRequested", call.Header("range")},
                                         {"ActualObjectSize", std::to_string(size)}});
  }
  if (context.Has(Effect::kWrongRange)) {
    span = Displace(*span, size, context.interference.fault->bytes);
  }
  Answer answer{206, DescribeObject(*object), object->data.Slice(span->begin, span->size())};
  answer.headers.Set("content-range",
                     fmt::format("bytes {}-{}/{}", span->begin, span->end - 1, size));
  return answer;
}

Answer PutObject(const Context& context) {
  Payload payload;
  if (auto rejection = ReadPayload(context, payload)) return *rejection;
  if (auto rejection = ReadAttributes(context, payload.object.attributes)) return *rejection;
  if (auto rejection = CheckWriteConditions(context)) return *rejection;
  Answer answer{.headers = std::move(payload.checksums)};
  answer.headers.Set("etag", payload.object.etag);
  context.bucket->objects.insert_or_assign(context.call.key, std::move(payload.object));
  return answer;
}

Answer CopyObject(const Context& context) {
  const StoredObject* source = nullptr;
  if (auto rejection = FindCopySource(context, source)) return *rejection;
  Attributes attributes;
  if (auto rejection = ReadCopiedAttributes(context, source->attributes, attributes)) {
    return *rejection;
  }
  if (source == context.bucket->Find(context.call.key) &&
      context.call.Header("x-amz-metadata-directive") != "REPLACE" &&
      context.call.Header("x-amz-storage-class").empty()) {
    return context.FailSaying("InvalidRequest",
                              "This copy request is illegal because it is trying to copy an object "
                              "to itself without changing the object's metadata.");
  }
  if (auto rejection = CheckWriteConditions(context)) return *rejection;
  StoredObject copy = MakeObject(source->data, context.now, std::move(attributes));
  const Document result("CopyObjectResult",
                        {{"LastModified", codec::IsoDate(context.now)}, {"ETag", copy.etag}});
  context.bucket->objects.insert_or_assign(context.call.key, std::move(copy));
  return result.ToAnswer();
}

Answer DeleteObject(const Context& context) {
  const std::string_view if_match = context.call.Header("if-match");
  if (!if_match.empty() && !context.options.quirks.ignores_if_match_on_delete) {
    const StoredObject* current = context.bucket->Find(context.call.key);
    if (current == nullptr) return context.Fail("NoSuchKey", {{"Key", context.call.key}});
    if (ForbidsChange(context, *current)) return FailCondition(context, "If-Match");
  }
  context.bucket->objects.erase(context.call.key);
  return {204};
}

Answer DeleteBatch(const Context& context) {
  const Call& call = context.call;
  if (context.options.quirks.refuses_batch_delete) return context.Fail("InvalidArgument");
  Payload payload;
  if (auto rejection = ReadPayload(context, payload)) return *rejection;
  if (call.Header("content-md5").empty() && payload.checksums.begin() == payload.checksums.end()) {
    return context.FailSaying("InvalidRequest",
                              "Missing required header for this request: Content-MD5");
  }
  if (call.keys.empty() || call.keys.size() > context.options.max_batch_keys) {
    return context.Fail("MalformedXML");
  }
  pugi::xml_document request;
  const bool quiet =
      ParseDocument(request, call.request.body.view(), "Delete").child("Quiet").text().as_bool();
  const Document result("DeleteResult");
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    const std::string& key = call.keys[i];
    if (const auto& refusal = context.interference.refused_keys.at(i)) {
      if (context.options.quirks.omits_failed_keys) continue;
      const Refusal worded = WithDefaults(
          refusal->code.empty() ? InWordsOf(context.options.vendor, *refusal) : *refusal);
      AddFields(result.root().append_child("Error"),
                {{"Key", key}, {"Code", worded.code}, {"Message", worded.message}});
      continue;
    }
    context.bucket->objects.erase(key);
    if (!quiet) AddFields(result.root().append_child("Deleted"), {{"Key", key}});
  }
  return result.ToAnswer();
}

}  // namespace tidegate::sim::s3
