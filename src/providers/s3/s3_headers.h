#pragma once

#include <span>
#include <string>
#include <string_view>

#include "http/message.h"
#include "providers/object_headers.h"
#include "providers/provider.h"

// Objects' attributes and conditions as S3's headers.

namespace tidegate::internal {

inline constexpr std::string_view kChecksumPrefix = "x-amz-checksum-";
// The metadata key under which a copy in parts keeps its source's checksum. MinIO cannot keep one
// of its own for parts that are copied.
inline constexpr std::string_view kChecksumKey = "tidegate-checksum";

// The revision of an empty object, on most stores.
inline constexpr std::string_view kMd5OfNothing = "d41d8cd98f00b204e9800998ecf8427e";

// The content type, the content headers, the metadata, the tags, the storage class and the ACL.
void SetAttributes(Headers& headers, const WriteTarget& target);

// A class that the store states, as in ObjectInfo.
std::string StorageClassOf(std::string_view stated);

// All but the key and the size. `kept` names the content headers that the store keeps.
ObjectInfo ReadObjectInfo(const Headers& headers, std::span<const std::string_view> kept);

// Whether `name` is "x-amz" or a vendor's like of it, such as "x-oss", followed by `ending`.
bool IsVendorHeader(std::string_view name, std::string_view ending);

// Proxies such as nginx drop a header that has an underscore in its name, which breaks the
// signature. This respells the write id's header with hyphens; ReadObjectInfo takes both.
bool HasUnderscoredWriteId(const Headers& headers);
Headers HyphenateWriteId(const Headers& headers);

}  // namespace tidegate::internal
