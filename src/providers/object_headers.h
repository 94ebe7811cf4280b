#pragma once

#include <span>
#include <string>
#include <string_view>

#include "http/message.h"
#include "tidegate/object.h"

// Revisions, conditions and metadata as HTTP's own headers.

namespace tidegate::internal {

// A revision is the ETag without its quotes.
std::string RevisionOfEtag(std::string_view etag);
std::string EtagOfRevision(std::string_view revision);

// Whether `revision` has the form of S3's ETags: an MD5, and for an object in parts their count.
bool HasS3Form(std::string_view revision);

void SetCondition(Headers& headers, const Condition& condition, bool unquoted_etag = false);

// The time, the revision, the content type, and those content headers that are among `kept`. Any
// other would be a proxy's.
ObjectInfo ReadStandardInfo(const Headers& headers, std::span<const std::string_view> kept);
// `info` with the size that the reply to a HEAD states.
Result<ObjectInfo> WithStatedSize(ObjectInfo info, const Headers& headers);

// A value that a header cannot carry exactly becomes an RFC 2047 word, as S3 itself sends it.
std::string EncodeMetadataValue(const std::string& value);
// Leaves a value that is not made of such words as it is.
std::string DecodeMetadataValue(const std::string& value);

}  // namespace tidegate::internal
