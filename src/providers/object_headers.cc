#include "providers/object_headers.h"

#include <algorithm>

#include "base/hash.h"
#include "base/status.h"
#include "base/text.h"
#include "base/time.h"

namespace tidegate::internal {
namespace {

std::optional<std::string> DecodeWord(std::string_view word) {
  const auto fields = Split(word, '?');
  if (fields.size() != 5 || fields[0] != "=" || fields[4] != "=" ||
      !EqualsIgnoreCase(fields[1], "UTF-8")) {
    return std::nullopt;
  }
  if (EqualsIgnoreCase(fields[2], "B")) return DecodeBase64(fields[3]);
  if (!EqualsIgnoreCase(fields[2], "Q")) return std::nullopt;
  std::string escaped;
  for (const char c : fields[3]) {
    if (c == '%') {
      escaped += "%25";
    } else {
      escaped += c == '=' ? '%' : c == '_' ? ' ' : c;
    }
  }
  return PercentDecode(escaped);
}

}  // namespace

std::string EncodeMetadataValue(const std::string& value) {
  const bool plain =
      std::all_of(value.begin(), value.end(), [](char c) { return c >= ' ' && c <= '~'; }) &&
      Trim(value) == value && !value.starts_with("=?");
  return plain ? value : "=?UTF-8?B?" + Base64(value) + "?=";
}

std::string DecodeMetadataValue(const std::string& value) {
  std::string text;
  for (const std::string_view word : Split(value, ' ')) {
    const auto decoded = DecodeWord(word);
    if (!decoded) return value;
    text += *decoded;
  }
  return text;
}

std::string RevisionOfEtag(std::string_view etag) {
  const bool quoted = etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"');
  return std::string(quoted ? etag.substr(1, etag.size() - 2) : etag);
}

std::string EtagOfRevision(std::string_view revision) {
  return revision.ends_with('"') ? std::string(revision) : fmt::format("\"{}\"", revision);
}

bool HasS3Form(std::string_view revision) {
  constexpr std::size_t kMd5Digits = 32;
  const std::size_t dash = revision.find('-');
  const std::string_view digest = revision.substr(0, dash);
  return digest.size() == kMd5Digits &&
         digest.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos &&
         (dash == std::string_view::npos || ParseUnsigned(revision.substr(dash + 1)));
}

void SetCondition(Headers& headers, const Condition& condition, bool unquoted_etag) {
  switch (condition.kind()) {
    case Condition::Kind::kNone:
      break;
    case Condition::Kind::kAbsent:
      headers.Set("if-none-match", "*");
      break;
    case Condition::Kind::kUnchanged:
      headers.Set("if-match", unquoted_etag ? RevisionOfEtag(condition.revision())
                                            : EtagOfRevision(condition.revision()));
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
