#pragma once

#include <optional>
#include <string>

#include "gateway/common.h"
#include "tidegate/object.h"

// ETags, conditional headers and ranges.

namespace tidegate::gateway {

// In quotes. A revision in the form of S3's ETags stays as it is. Any other is wrapped, and ends in
// "-1", so that no client takes it for an MD5.
std::string EtagOf(std::string_view revision);
std::string_view Unquoted(std::string_view etag);
// Nothing if no object can have this ETag.
std::optional<std::string> RevisionOf(std::string_view etag);

// Holds If-Match and its three kin against `object`, as RFC 9110 orders them. The result may be
// Code::kPreconditionFailed or Code::kNotModified. `prefix` goes before the headers' names.
Status CheckPreconditions(const Headers& headers, const ObjectInfo& object,
                          std::string_view prefix = "");

// Of a write or a delete. For `If-Match: *`, its revision is a star.
Result<Condition> WriteConditionOf(const Headers& headers);

// Nothing if it is not one range of bytes; S3 then ignores the header.
std::optional<Range> ParseRange(std::string_view header);

}  // namespace tidegate::gateway
