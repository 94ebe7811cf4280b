#include "providers/object_headers.h"

#include "base/status.h"
#include "base/text.h"
#include "base/time.h"

namespace tidegate::internal {

std::string RevisionOfEtag(std::string_view etag) {
  const bool quoted = etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"');
  return std::string(quoted ? etag.substr(1, etag.size() - 2) : etag);
}

std::string EtagOfRevision(std::string_view revision) {
  return revision.ends_with('"') ? std::string(revision) : fmt::format("\"{}\"", revision);
}

void SetCondition(Headers& headers, const Condition& condition) {
  switch (condition.kind()) {
    case Condition::Kind::kNone:
      break;
    case Condition::Kind::kAbsent:
      headers.Set("if-none-match", "*");
      break;
    case Condition::Kind::kUnchanged:
      headers.Set("if-match", EtagOfRevision(condition.revision()));
      break;
    case Condition::Kind::kChanged:
      headers.Set("if-none-match", EtagOfRevision(condition.revision()));
      break;
  }
}

ObjectInfo ReadStandardInfo(const Headers& headers, std::span<const std::string_view> kept) {
  ObjectInfo info;
  info.modified = ParseHttpDate(headers.Get("last-modified")).value_or(WallTime());
  info.revision = RevisionOfEtag(headers.Get("etag"));
  info.content_type = headers.Get("content-type");
  for (const std::string_view name : kept) {
    const std::string_view value = headers.Get(name);
    if (!value.empty()) info.content_headers.emplace(name, value);
  }
  return info;
}

Result<ObjectInfo> WithStatedSize(ObjectInfo info, const Headers& headers) {
  const auto size = ParseUnsigned(headers.Get("content-length"));
  if (!size) return Error(Code::kFailed, "the store did not state the object's size");
  info.size = *size;
  return info;
}

}  // namespace tidegate::internal
