#include "gateway/s3/conditions.h"

#include <algorithm>

#include "base/time.h"
#include "providers/object_headers.h"

namespace tidegate::gateway {
namespace {

constexpr std::string_view kWrapStart = "r";
constexpr std::string_view kWrapEnd = "-1";

bool NamesRevision(std::string_view list, const std::string& revision, bool weakly) {
  return std::ranges::any_of(internal::Split(list, ','), [&](std::string_view etag) {
    etag = internal::Trim(etag);
    if (weakly && etag.starts_with("W/")) etag.remove_prefix(2);
    return etag == "*" || RevisionOf(etag) == revision;
  });
}

}  // namespace

std::string EtagOf(std::string_view revision) {
  if (internal::HasS3Form(revision)) return fmt::format("\"{}\"", revision);
  return fmt::format("\"{}{}{}\"", kWrapStart, internal::PercentEncode(revision), kWrapEnd);
}

std::string_view Unquoted(std::string_view etag) {
  etag = internal::Trim(etag);
  const bool quoted = etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"');
  return quoted ? etag.substr(1, etag.size() - 2) : etag;
}

std::optional<std::string> RevisionOf(std::string_view etag) {
  etag = Unquoted(etag);
  if (internal::HasS3Form(etag)) return std::string(etag);
  if (!etag.starts_with(kWrapStart) || !etag.ends_with(kWrapEnd)) return std::nullopt;
  std::string revision = internal::PercentDecode(
      etag.substr(kWrapStart.size(), etag.size() - kWrapStart.size() - kWrapEnd.size()));
  if (revision == "*" || Unquoted(EtagOf(revision)) != etag) return std::nullopt;
  return revision;
}

Status CheckPreconditions(const Headers& headers, const ObjectInfo& object,
                          std::string_view prefix) {
  const auto find = [&](std::string_view name) {
    return headers.Find(std::string(prefix).append(name));
  };
  const auto date = [&](std::string_view name) {
    return internal::ParseHttpDate(find(name).value_or(""));
  };
  const WallTime modified = std::chrono::floor<std::chrono::seconds>(object.modified);
  const auto wanted = find("if-match");
  const bool dated = object.modified != WallTime();
  if (!dated && !wanted && date("if-unmodified-since"))
    return NotOffered("If-Unmodified-Since on a store that keeps no times");
  if (wanted ? !NamesRevision(*wanted, object.revision, /*weakly=*/false)
             : modified > date("if-unmodified-since").value_or(modified)) {
    return Error(Code::kPreconditionFailed,
                 "At least one of the pre-conditions you specified did not hold");
  }
  const auto known = find("if-none-match");
  if (known ? NamesRevision(*known, object.revision, /*weakly=*/true)
            : dated && date("if-modified-since") >= modified) {
    return Error(Code::kNotModified, "Not Modified");
  }
  return {};
}

Result<Condition> WriteConditionOf(const Headers& headers) {
  const auto absent = headers.Find("if-none-match");
  const auto wanted = headers.Find("if-match");
  if (absent && (wanted || *absent != "*"))
    return NotOffered("If-None-Match on a write, but for * alone");
  if (absent) return Condition::Absent();
  if (!wanted) return Condition();
  if (wanted->find(',') != std::string_view::npos) return NotOffered("several ETags on a write");
  if (*wanted == "*") return Condition::Unchanged("*");
  // The store still has to say whether it enforces the condition, and whether the object exists.
  return Condition::Unchanged(RevisionOf(*wanted).value_or(std::string(32, '0')));
}

std::optional<Range> ParseRange(std::string_view header) {
  constexpr std::string_view kUnit = "bytes=";
  if (!header.starts_with(kUnit)) return std::nullopt;
  const auto ends = internal::Split(header.substr(kUnit.size()), '-');
  if (ends.size() != 2) return std::nullopt;
  const auto first = internal::ParseUnsigned(ends[0]);
  const auto last = internal::ParseUnsigned(ends[1]);
  if (ends[0].empty() && last) return Range::Last(*last);
  if (first && ends[1].empty()) return Range{*first};
  if (!first || !last || *last < *first) return std::nullopt;
  return Range{*first, std::max(*last - *first, *last - *first + 1)};  // The sum may wrap around.
}

}  // namespace tidegate::gateway
