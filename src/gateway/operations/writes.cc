#include <fmt/format.h>

#include "base/hash.h"
#include "gateway/operations/operations.h"
#include "gateway/s3/conditions.h"
#include "gateway/s3/properties.h"

namespace tidegate::gateway {
namespace {

// An object of up to this many of the store's parts is read whole, and a larger one is charged as
// much while it passes through.
constexpr std::uint64_t kPartsHeld = 4;
// A copy may give this one without replacing the other properties.
constexpr const char* kRedirect = "x-amz-website-redirect-location";

std::uint64_t HeldWhilePassing(const Call& call) {
  return std::min(kPartsHeld * call.bucket->traits.part_size, call.service.large_bodies.capacity());
}

bool IsConditional(const Condition& condition) {
  return condition.kind() != Condition::Kind::kNone;
}

Task<Result<PutResult>> WriteBody(Call& call, UploadOptions properties, Condition condition) {
  Intake intake(call);
  const std::uint64_t held = HeldWhilePassing(call);
  if (call.payload.size().value_or(kLargestBody) > held) {
    auto options = WriteOptions<WriterOptions>(properties, condition);
    options.expected_size = call.payload.size();
    TG_AWAIT_RETURN(WriteInPieces(
        call, std::move(options), [&] { return intake.ReadPiece(held); }, /*digest=*/""));
  }
  TG_AWAIT_ASSIGN(const Body body, intake.ReadAll());
  const auto options = WriteOptions<PutOptions>(properties, condition);
  TG_AWAIT_RETURN(
      Publish(call, condition, IsConditional(condition) ? internal::Sha256(body.bytes.view()) : "",
              [&] { return call.Await(call.store().Put(call.request.key, body.bytes, options)); }));
}

// Says whether the header is REPLACE.
Result<bool> Replaces(const Headers& headers, std::string_view name) {
  const std::string_view directive = headers.Find(name).value_or("COPY");
  if (directive != "COPY" && directive != "REPLACE") {
    return internal::InvalidArgument("{} must be COPY or REPLACE", name);
  }
  return directive == "REPLACE";
}

Result<std::pair<const Bucket*, std::string>> SourceOf(const Call& call) {
  TG_ASSIGN(CopySource source, ParseCopySource(call.request.headers.Get("x-amz-copy-source")));
  TG_ASSIGN(const Bucket* bucket, call.service.buckets.Find(source.bucket));
  TG_CHECK(bucket->CheckInside(source.key));
  return std::pair(bucket, std::move(source.key));
}

// The same whichever way the bytes go, so that a repeat is recognised if it goes the other way.
std::string DigestOfCopy(const Call& call) {
  return internal::Sha256(fmt::format("copy of {}", call.request.headers.Get("x-amz-copy-source")));
}

// Code::kUnsupported if the store does not copy between the two buckets.
Task<Result<PutResult>> CopyFromOtherBucket(const Call& call, Store source, std::string key,
                                            CopyOptions given) {
  const CopyFromOptions options{.condition = std::move(given.condition),
                                .storage_class = std::move(given.storage_class),
                                .server_side_only = true};
  TG_AWAIT_ASSIGN(CopyResult copy, call.Await(call.store().CopyFrom(source, std::move(key),
                                                                    call.request.key, options)));
  co_return PutResult{std::move(copy.revision)};
}

// For what the store's own copy cannot do. The bytes pass through the gateway.
Task<Result<PutResult>> Relay(const Call& call, UploadOptions properties, Condition condition,
                              bool keeps_metadata, bool keeps_tags) {
  TG_AWAIT_ASSIGN(const Original original, FindOriginal(call));
  const ObjectInfo& info = original.info;
  if (keeps_metadata) {
    properties.content_type = info.content_type;
    auto redirect = properties.content_headers.extract(kRedirect);
    properties.content_headers = info.content_headers;
    if (redirect) properties.content_headers[kRedirect] = redirect.mapped();
    properties.metadata = info.metadata;
    if (!call.bucket->traits.takes_metadata && info.content_type.ends_with("/octet-stream")) {
      properties.content_type.clear();
    }
  }
  if (keeps_tags) properties.tags.clear();
  if (keeps_tags && info.has_tags) {
    TG_AWAIT_ASSIGN(properties.tags, call.Await(original.store.GetTags(info.key)));
  }
  TG_AWAIT_ASSIGN(
      const Quota::Lease lease,
      call.service.large_bodies.Take(std::min(info.size, HeldWhilePassing(call)), call.cancel()));
  TG_AWAIT_ASSIGN(const Reader reader,
                  call.Await(original.store.OpenReader(info.key, original.Pinned())));
  const bool unconditional = !IsConditional(condition);
  // Or the old bytes could replace a write that has come in between.
  if (unconditional && original.is_target && !info.revision.empty()) {
    condition = Condition::Unchanged(info.revision).BestEffort();
  }
  auto options = WriteOptions<WriterOptions>(properties, std::move(condition));
  options.expected_size = info.size;
  TG_AWAIT(auto result, WriteInPieces(
                            call, std::move(options), [&] { return call.Await(reader.Read()); },
                            DigestOfCopy(call)));
  if (result || !unconditional || result.error().code() != Code::kPreconditionFailed)
    co_return result;
  co_return Error(Code::kUnavailable,
                  "the source was replaced while it was being copied; try again");
}

Task<Result<PutResult>> Copy(const Call& call) {
  const Headers& headers = call.request.headers;
  TG_CO_ASSIGN(const auto source, SourceOf(call));
  TG_CO_ASSIGN(const bool new_metadata, Replaces(headers, "x-amz-metadata-directive"));
  TG_CO_ASSIGN(const bool new_tags, Replaces(headers, "x-amz-tagging-directive"));
  TG_CO_ASSIGN(UploadOptions properties, PropertiesIn(headers, call.bucket->traits));
  const bool in_one_bucket = source.first == call.bucket;
  const bool onto_itself = in_one_bucket && source.second == call.request.key;
  if (onto_itself && !new_metadata && !new_tags && !headers.Find("x-amz-storage-class") &&
      !headers.Find(kRedirect)) {
    co_return S3Error(400, "InvalidRequest",
                      "a copy of an object onto itself must change something");
  }
  TG_AWAIT_ASSIGN(const Condition condition, ConditionOf(call));
  const bool checks_source = std::ranges::any_of(headers, [](const NameValue& header) {
    return header.first.starts_with("x-amz-copy-source-if-");
  });
  // The store takes a copy onto itself in its default class for no change.
  const bool resets_class = onto_itself && properties.storage_class.empty();
  if (resets_class || new_metadata || new_tags || checks_source || headers.Find(kRedirect)) {
    TG_AWAIT_RETURN(Relay(call, std::move(properties), condition, !new_metadata, !new_tags));
  }
  const CopyOptions options{.condition = condition, .storage_class = properties.storage_class};
  const Send send = [&] {
    if (!in_one_bucket)
      return CopyFromOtherBucket(call, source.first->store, source.second, options);
    return call.Await(call.store().Copy(source.second, call.request.key, options));
  };
  TG_AWAIT(auto copied, Publish(call, condition, DigestOfCopy(call), send));
  if (copied || in_one_bucket || copied.error().code() != Code::kUnsupported) co_return copied;
  TG_AWAIT_RETURN(
      Relay(call, std::move(properties), condition, /*keeps_metadata=*/true, /*keeps_tags=*/true));
}

}  // namespace

Task<Result<PutResult>> WriteInPieces(const Call& call, WriterOptions options, Source source,
                                      std::string digest) {
  const Condition condition = options.condition;
  TG_CO_ASSIGN(Writer writer, call.store().OpenWriter(call.request.key, std::move(options)));
  internal::Hasher hasher(internal::Hasher::Algorithm::kSha256);
  while (true) {
    TG_AWAIT_ASSIGN(const Bytes piece, source());
    if (piece.empty()) break;
    if (IsConditional(condition) && digest.empty()) hasher.Add(piece.view());
    TG_AWAIT_CHECK(call.Await(writer.Write(piece)));
  }
  if (digest.empty()) digest = hasher.Finish();
  TG_AWAIT_RETURN(
      Publish(call, condition, std::move(digest), [&] { return call.Await(writer.Finish()); }));
}

GetOptions Original::Pinned(Range range) const {
  return {range, info.revision.empty() ? Condition() : Condition::Unchanged(info.revision)};
}

Task<Result<Original>> FindOriginal(const Call& call) {
  TG_CO_ASSIGN(const auto source, SourceOf(call));
  const Store store = source.first->store.ForCaller(call.caller);
  TG_AWAIT_ASSIGN(ObjectInfo info, call.Await(store.Head(source.second)));
  TG_CO_CHECK(CheckPreconditions(call.request.headers, info, "x-amz-copy-source-"));
  co_return Original{store, std::move(info),
                     source.first == call.bucket && source.second == call.request.key};
}

Task<Result<Reply>> PutObject(Call& call) {
  TG_CO_ASSIGN(UploadOptions properties, PropertiesIn(call.request.headers, call.bucket->traits));
  TG_AWAIT_ASSIGN(Condition condition, ConditionOf(call));
  PutResult result{internal::Hex(internal::Md5(""))};
  // pyarrow marks each folder before it writes into it. Here the folder comes with its first
  // object.
  if (call.bucket->IsImpliedFolder(call.request.key) && call.payload.size() == 0U &&
      !IsConditional(condition)) {
    Intake intake(call);
    TG_AWAIT_CHECK(intake.ReadAll());
  } else {
    TG_AWAIT_ASSIGN(result, WriteBody(call, std::move(properties), std::move(condition)));
  }
  Reply reply{.headers = {{"etag", EtagOf(result.revision)}}};
  const Checksum& checksum = call.payload.checksum();
  checksum.AddTo(reply.headers);
  if (!checksum.algorithm.empty()) reply.headers.Set("x-amz-checksum-type", "FULL_OBJECT");
  co_return reply;
}

Task<Result<Reply>> CopyObject(Call& call) {
  const KeepAlive alive(call);
  TG_AWAIT_ASSIGN(const PutResult result, Copy(call));
  co_return Document("CopyObjectResult", Time("LastModified", call.service.loop->WallNow()) +
                                             Text("ETag", EtagOf(result.revision)));
}

Task<Result<Reply>> DeleteObject(Call& call) {
  if (call.bucket->IsImpliedFolder(call.request.key)) co_return Reply{204};
  TG_CO_ASSIGN(Condition condition, WriteConditionOf(call.request.headers));
  if (condition.revision() == "*") condition = {};  // Deleting a missing object succeeds anyway.
  TG_AWAIT_CHECK(call.Await(call.store().Delete(call.request.key, {.condition = condition})));
  co_return Reply{204};
}

Task<Result<Reply>> DeleteObjects(Call& call) {
  TG_CO_ASSIGN(const Deletion deletion, ParseDeletion(call.document));
  std::vector<DeleteResult> results;
  std::vector<std::string> keys;
  for (const std::string& key : deletion.keys) {
    TG_CO_CHECK(CheckS3Key(key));
    const Status inside = call.bucket->CheckInside(key);
    if (inside && !call.bucket->IsImpliedFolder(key)) {
      keys.push_back(key);
    } else {
      results.push_back({key, inside});
    }
  }
  TG_AWAIT_ASSIGN(const auto deleted, call.Await(call.store().DeleteMany(std::move(keys))));
  results.insert(results.begin(), deleted.begin(), deleted.end());
  std::string text;
  for (const auto& [key, result] : results) {
    if (result && !deletion.quiet) text += Element("Deleted", Text("Key", key));
    if (result) continue;
    // Clients retry a request, but few of them look for an error of one key.
    const Refusal refusal = RefusalOf(result.error());
    if (refusal.status == 503 || refusal.code == "NoSuchBucket") co_return result.error();
    text += Element("Error", Text("Key", key) + Text("Code", refusal.code) +
                                 Text("Message", result.error().message()));
  }
  co_return Document("DeleteResult", text);
}

}  // namespace tidegate::gateway
