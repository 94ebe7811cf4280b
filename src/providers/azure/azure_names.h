#pragma once

#include <string_view>

#include "http/message.h"
#include "providers/provider.h"

// What Azure allows as the name of a blob or of its metadata.

namespace tidegate::internal::azure {

// Refuses a key that Azure would refuse or change. With `is_path`, an empty segment too.
Status CheckBlobName(std::string_view key, bool is_path);

// Such as `a//b`, `/a` or `a/`. A hierarchical account drops it, and a flat one keeps it.
bool HasEmptySegment(std::string_view key);

// The tags and the access tier, which a new blob never inherits from the source of a copy.
void SetTagsAndTier(Headers& headers, const WriteTarget& target);
// Those, and the content type and headers, the metadata and the condition of a new blob.
void Describe(Headers& headers, const WriteTarget& target);

// All but the key and the size.
ObjectInfo ReadBlobInfo(const Headers& headers);

// Whether the reply is about a directory, or the empty blob that stands for one in a flat account.
bool IsDirectory(const Headers& headers);

}  // namespace tidegate::internal::azure
