#pragma once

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

// The time, the revision and the content type.
ObjectInfo ReadStandardInfo(const Headers& headers);
// Those by which an object tells its readers how to decode, show and cache it, but for its type.
Headers ReadContentHeaders(const Headers& headers);
// `info` with the size that the reply to a HEAD states.
Result<ObjectInfo> WithStatedSize(ObjectInfo info, const Headers& headers);

}  // namespace tidegate::internal
