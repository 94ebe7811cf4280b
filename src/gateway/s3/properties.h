#pragma once

#include "gateway/common.h"
#include "tidegate/store.h"

// What an object has besides its bytes, to and from S3's headers.

namespace tidegate::gateway {

Result<UploadOptions> PropertiesIn(const Headers& headers, const StoreTraits& traits);

// The headers of a reply to GET or HEAD, but for the size and the range.
Headers HeadersOf(const ObjectInfo& object);

// `Options` is PutOptions or WriterOptions.
template <class Options>
Options WriteOptions(const UploadOptions& properties, Condition condition) {
  return {.condition = std::move(condition),
          .content_type = properties.content_type,
          .metadata = properties.metadata,
          .content_headers = properties.content_headers,
          .tags = properties.tags,
          .storage_class = properties.storage_class};
}

}  // namespace tidegate::gateway
