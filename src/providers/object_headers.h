#pragma once

#include <span>
#include <string>
#include <string_view>

#include "http/message.h"
#include "tidegate/object.h"

// Revisions and conditions as HTTP's own headers.

namespace tidegate::internal {

// A revision is the ETag without its quotes.
std::string RevisionOfEtag(std::string_view etag);
std::string EtagOfRevision(std::string_view revision);

void SetCondition(Headers& headers, const Condition& condition);

// The time, the revision, the content type, and those content headers that are among `kept`. Any
// other would be a proxy's.
ObjectInfo ReadStandardInfo(const Headers& headers, std::span<const std::string_view> kept);
// `info` with the size that the reply to a HEAD states.
Result<ObjectInfo> WithStatedSize(ObjectInfo info, const Headers& headers);

}  // namespace tidegate::internal
