#include "providers/provider.h"

#include <utility>

#include "auth/credential_cache.h"

namespace tidegate::internal {

Task<Result<std::string>> Provider::CredentialSource(Cancellation cancel) {
  return SourceOf(nullptr, std::move(cancel));
}

Task<Result<std::string>> SourceOf(std::shared_ptr<CredentialCache> credentials,
                                   Cancellation cancel) {
  if (!credentials) co_return std::string();
  TG_AWAIT_ASSIGN(const auto found, credentials->Get(std::move(cancel)));
  if (found->credentials.secret.empty() && found->credentials.token.empty()) {
    co_return std::string();
  }
  co_return found->source;
}

// NOLINTBEGIN(performance-unnecessary-value-param): the overriders are coroutines.
Task<Result<std::string>> Provider::ChecksumOf(const ObjectInfo& /*object*/,
                                               Cancellation /*cancel*/) {
  return Ready<Result<std::string>>(std::string());
}

Task<Result<bool>> Provider::CopiesFrom(Provider& source, Cancellation /*cancel*/) {
  return Ready<Result<bool>>(&source == this);
}

Task<Result<PutResult>> Provider::CopyWhole(ObjectInfo /*source*/, WriteTarget /*target*/,
                                            Settle /*settle*/, Cancellation /*cancel*/) {
  return Ready<Result<PutResult>>(Error(Code::kUnsupported, "this store copies only in parts"));
}

Task<Result<PartReceipt>> Provider::CopyPart(const Upload& /*upload*/, PartPlace /*place*/,
                                             ObjectInfo /*source*/, Span /*span*/,
                                             Cancellation /*cancel*/) {
  return Ready<Result<PartReceipt>>(Error(Code::kUnsupported, "this store cannot copy a part"));
}

Task<Status> Provider::SkipPart(const Upload& /*upload*/, PartPlace /*place*/, Body /*data*/,
                                Cancellation /*cancel*/) {
  return Ready(Status());
}

Task<Result<Tags>> Provider::GetTags(std::string /*key*/, Cancellation /*cancel*/) {
  return Ready<Result<Tags>>(Tags());
}

Task<Status> Provider::CreateBucket(Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "this store has no buckets to make");
}

Task<Status> Provider::DeleteBucket(Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "this store has no buckets to remove");
}

Task<Result<bool>> Provider::HasVersions(Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "versioning is known only on stores that speak S3");
}

Task<Result<std::vector<BucketInfo>>> Provider::ListBuckets(Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "this store has no buckets to list");
}

Task<Result<std::string>> Provider::Presign(std::string /*key*/, PresignOptions /*options*/,
                                            Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "this store has no presigned URLs");
}

Task<Result<std::vector<PartReceipt>>> Uploader::ListParts(const Upload& /*upload*/,
                                                           Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "this store cannot list the parts of an upload");
}

Task<Result<std::vector<UploadInfo>>> Uploader::ListUploads(std::string /*prefix*/,
                                                            Cancellation /*cancel*/) {
  co_return Error(Code::kUnsupported, "this store cannot list unfinished uploads");
}
// NOLINTEND(performance-unnecessary-value-param)

Task<Result<ObjectInfo>> Provider::HeadSource(std::string from, const WriteTarget& to,
                                              Cancellation cancel) {
  if (to.foreign) return Ready<Result<ObjectInfo>>(to.foreign->object);
  return Head(std::move(from), /*urgent=*/false, std::move(cancel));
}

Task<Result<PutResult>> Provider::Compose(std::vector<ObjectInfo> sources, WriteTarget target,
                                          Settle settle, Cancellation cancel) {
  Upload upload{std::move(target)};
  TG_AWAIT_ASSIGN(upload.id, BeginUpload(upload.target, cancel));
  Result<PutResult> result = PutResult();
  std::vector<PartReceipt> parts;
  PartPlace place;
  for (const ObjectInfo& source : sources) {
    TG_AWAIT(auto part, CopyPart(upload, place, source, {0, source.size}, cancel));
    if (!part) {
      result = part.error();
      break;
    }
    part->number = place.number++;
    place.offset += source.size;
    parts.push_back(*std::move(part));
  }
  if (result) {
    TG_AWAIT(result, CompleteUpload(upload, std::move(parts), std::move(settle), cancel));
  }
  if (!result) TG_AWAIT_VOID(AbortUpload(upload, {}));
  co_return result;
}

bool Restates(const WriteTarget& target) {
  return !target.content_type.empty() || !target.metadata.empty() ||
         !target.content_headers.empty();
}

void Inherit(WriteTarget& target, const ObjectInfo& source) {
  if (target.content_type.empty()) target.content_type = source.content_type;
  if (target.metadata.empty()) target.metadata = source.metadata;
  target.content_headers.insert(source.content_headers.begin(), source.content_headers.end());
}

Error ConditionFailed(const Condition& condition) {
  if (condition.kind() == Condition::Kind::kAbsent) {
    return {Code::kAlreadyExists, "the object already exists"};
  }
  if (condition.kind() == Condition::Kind::kChanged) {
    return {Code::kNotModified, "the object has not changed"};
  }
  return {Code::kPreconditionFailed, "the object was changed or deleted by someone else"};
}

Error BucketNotFound(const Error& not_found) {
  return {Code::kBucketNotFound,
          "the bucket was not found (HTTP 404); check its name and the endpoint",
          not_found.details()};
}

Status CheckCondition(const Condition& condition, const std::string* revision) {
  const bool same = revision != nullptr && *revision == condition.revision();
  const bool holds = condition.kind() == Condition::Kind::kNone ||
                     (condition.kind() == Condition::Kind::kAbsent && revision == nullptr) ||
                     (condition.kind() == Condition::Kind::kUnchanged && same) ||
                     (condition.kind() == Condition::Kind::kChanged && !same);
  return holds ? Status() : Status(ConditionFailed(condition));
}

}  // namespace tidegate::internal
