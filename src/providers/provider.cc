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

Task<Result<PutResult>> Provider::CopyWhole(ObjectInfo /*source*/, WriteTarget /*target*/,
                                            Settle /*settle*/, Cancellation /*cancel*/) {
  return Ready<Result<PutResult>>(Error(Code::kUnsupported, "this store copies only in parts"));
}

Task<Result<PartReceipt>> Provider::CopyPart(const Upload& /*upload*/, PartPlace /*place*/,
                                             ObjectInfo /*source*/, Span /*span*/,
                                             Cancellation /*cancel*/) {
  return Ready<Result<PartReceipt>>(Error(Code::kUnsupported, "this store cannot copy a part"));
}

Task<Result<Tags>> Provider::GetTags(std::string /*key*/, Cancellation /*cancel*/) {
  return Ready<Result<Tags>>(Tags());
}
// NOLINTEND(performance-unnecessary-value-param)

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
