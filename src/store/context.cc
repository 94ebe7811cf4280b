#include "store/context.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "store/part_objects.h"

namespace tidegate::internal {
namespace {

bool IsPrintableAscii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

Status CheckRevision(const Condition& condition) {
  const bool has_revision = condition.kind() == Condition::Kind::kUnchanged ||
                            condition.kind() == Condition::Kind::kChanged;
  const std::string& revision = condition.revision();
  // Some stores take a star for "any revision", even in quotes.
  const bool wildcard = revision == "*" || revision == "\"*\"";
  if (has_revision && (revision.empty() || wildcard || !IsPrintableAscii(revision))) {
    return InvalidArgument("the condition needs a revision as the store gave it");
  }
  return {};
}

Result<Metadata> CheckMetadata(const Metadata& metadata) {
  constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
  Metadata checked;
  for (const auto& [name, value] : metadata) {
    const std::string lower = Lower(name);
    std::string underscored = lower;
    std::replace(underscored.begin(), underscored.end(), '-', '_');
    const char* problem = nullptr;
    if (lower.empty() || lower.find_first_not_of(kNameCharacters) != std::string::npos) {
      problem = "may hold only ASCII letters, digits, '-', '_' and '.'";
    } else if (underscored == kWriteIdKey) {
      problem = "is reserved";
    } else if (!IsUtf8(value)) {
      problem = "has a value that is not UTF-8";
    } else if (!checked.emplace(lower, value).second) {
      problem = "is given twice, as case is ignored";
    }
    if (problem != nullptr) {
      return InvalidArgument("the metadata name '{}' {}", name, problem);
    }
  }
  return checked;
}

Result<ContentHeaders> CheckContentHeaders(const ContentHeaders& headers,
                                           const ProviderTraits& traits) {
  ContentHeaders checked;
  for (const auto& [name, value] : headers) {
    const std::string lower = Lower(name);
    if (std::ranges::count(kContentHeaderNames, lower) == 0) {
      return InvalidArgument("'{}' is no content header; give one of {}", name,
                             fmt::join(kContentHeaderNames, ", "));
    }
    if (std::ranges::count(traits.content_headers, lower) == 0) {
      return MakeError(Code::kUnsupported, "this store cannot keep the header {}", lower);
    }
    if (Trim(value).empty() || HasControlCharacter(value) ||
        !checked.emplace(lower, Trim(value)).second) {
      return InvalidArgument("the header {} needs one value, with no control character", lower);
    }
  }
  return checked;
}

// Some stores take any word, and ignore it.
Status CheckAcl(const std::string& acl) {
  constexpr std::string_view kOfS3 =
      "private public-read public-read-write authenticated-read aws-exec-read bucket-owner-read "
      "bucket-owner-full-control";
  constexpr std::string_view kOfGcs =
      "publicRead authenticatedRead bucketOwnerRead bucketOwnerFullControl projectPrivate "
      "project-private";
  if (acl.empty() || IsOneOf(acl, kOfS3) || IsOneOf(acl, kOfGcs)) return {};
  return InvalidArgument("'{}' is no canned ACL; give one of {}", acl,
                         fmt::join(Split(kOfS3, ' '), ", "));
}

Status CheckProperties(const WriteTarget& target, const ProviderTraits& traits) {
  const char* lacks = nullptr;
  if (!target.tags.empty() && !traits.takes_tags) lacks = "tags";
  if (!target.storage_class.empty() && !traits.takes_storage_class) lacks = "storage classes";
  if (!target.acl.empty() && !traits.takes_acl) lacks = "ACLs for objects";
  if (target.file_options && !traits.on_local_disk) lacks = "file permissions";
  if (lacks != nullptr) return MakeError(Code::kUnsupported, "this store has no {}", lacks);
  if (!IsPrintableAscii(target.content_type) || !IsPrintableAscii(target.storage_class)) {
    return InvalidArgument(
        "the {} may hold only printable ASCII",
        IsPrintableAscii(target.content_type) ? "storage class" : "content type");
  }
  for (const auto& [name, value] : target.tags) {
    if (!name.empty() && IsUtf8(name) && IsUtf8(value)) continue;
    return InvalidArgument("a tag needs a name and a value in UTF-8");
  }
  return CheckAcl(target.acl);
}

}  // namespace

Result<std::string> StoreContext::WholeKey(std::string_view key) const {
  if (key.empty()) return InvalidArgument("the key is empty");
  std::string whole = prefix + std::string(key);
  TG_CHECK(provider->CheckKey(whole));
  if (IsPartObject(*this, whole)) {
    return InvalidArgument("this key is reserved for the parts of an upload");
  }
  return whole;
}

ObjectInfo StoreContext::ForUser(ObjectInfo info, std::string key) const {
  info.key = std::move(key);
  if (!provider->traits().writes_in_doubt) return info;
  if (auto token = info.metadata.extract(std::string(kWriteIdKey))) info.write_id = token.mapped();
  return info;
}

Status CheckReadCondition(const Condition& condition) {
  if (condition.kind() == Condition::Kind::kAbsent) {
    return InvalidArgument("Condition::Absent() is for writes");
  }
  return CheckRevision(condition);
}

Status CheckWriteCondition(const Condition& condition) {
  if (condition.kind() == Condition::Kind::kChanged) {
    return InvalidArgument("Condition::Changed() is for reads");
  }
  return CheckRevision(condition);
}

Result<WriteTarget> CheckWriteTarget(const StoreContext& store, WriteTarget target) {
  const ProviderTraits& traits = store.provider->traits();
  TG_ASSIGN(target.key, store.WholeKey(target.key));
  TG_CHECK(CheckWriteCondition(target.condition));
  TG_CHECK(CheckProperties(target, traits));
  TG_ASSIGN(target.metadata, CheckMetadata(target.metadata));
  TG_ASSIGN(target.content_headers, CheckContentHeaders(target.content_headers, traits));
  return target;
}

}  // namespace tidegate::internal
