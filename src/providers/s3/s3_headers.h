#pragma once

#include <span>
#include <string>
#include <string_view>

#include "http/message.h"
#include "providers/object_headers.h"
#include "providers/provider.h"

// Objects' attributes and conditions as S3's headers.

namespace tidegate::internal {

inline constexpr std::string_view kCrc32Header = "x-amz-checksum-crc32";

// The content type, the content headers, the metadata, the tags and the storage class.
void SetAttributes(Headers& headers, const WriteTarget& target);

// A class that the store states, as in ObjectInfo.
std::string StorageClassOf(std::string_view stated);

// All but the key and the size. `kept` names the content headers that the store keeps.
ObjectInfo ReadObjectInfo(const Headers& headers, std::span<const std::string_view> kept);
// Has the reply state the checksum that the object was stored with.
void AskForChecksum(Headers& headers);

// Proxies such as nginx drop a header that has an underscore in its name, which breaks the
// signature. This respells the write id's header with hyphens; ReadObjectInfo takes both.
bool HasUnderscoredWriteId(const Headers& headers);
Headers HyphenateWriteId(const Headers& headers);

}  // namespace tidegate::internal
