#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "tidegate/bytes.h"

// What the model store holds.

namespace tidegate::sim {

// What a writer says about an object, besides its bytes.
struct Attributes {
  std::string content_type;
  std::string content_encoding;
  std::map<std::string, std::string> metadata;  // Names are in lower case, with no prefix.
  std::map<std::string, std::string>
      headers{};  // The other content headers, such as cache-control.
  std::map<std::string, std::string> tags{};
  std::string storage_class{};  // Empty for the default one.
  // What the writer stated of the whole object, in base 64, by algorithm: "md5", "crc32" and so on.
  std::map<std::string, std::string> checksums{};
};

struct StoredObject {
  Bytes data;
  std::string etag;  // In quotes, as on the wire.
  internal::WallTime modified;
  Attributes attributes;
  // GCS's dialect fills these in. GooseFS's keeps the file id as the generation.
  std::int64_t generation = 0;
  std::string crc32c{};  // In base 64.
};

// The MD5 of `data`, in hexadecimal and in quotes.
std::string EtagOf(std::string_view data);

// An object or a part with the ETag of `data`.
StoredObject MakeObject(Bytes data, internal::WallTime now, Attributes attributes = {});

// A multipart upload that has been neither completed nor aborted.
struct OpenUpload {
  std::string key;
  internal::WallTime started;
  Attributes attributes;
  std::map<int, StoredObject> parts;
  // What S3's dialect was told to keep: an algorithm as in Attributes::checksums, or empty.
  std::string checksum{};
  bool checksum_of_whole = false;  // Otherwise it is made from those of the parts.
};

struct Bucket {
  std::string region;  // Empty suits a client in any region.
  internal::WallTime created;
  std::map<std::string, StoredObject, std::less<>> objects;  // By key.
  std::map<std::string, OpenUpload, std::less<>> uploads;    // By id.

  // Null if there is none.
  const StoredObject* Find(std::string_view key) const;
};

using Buckets = std::map<std::string, Bucket, std::less<>>;

struct PageQuery {
  std::string_view prefix;
  std::string_view delimiter;
  std::string_view after;  // Only entries whose names sort after this.
  std::size_t limit = 0;
};

struct PageEntry {
  std::string_view name;
  const StoredObject* object = nullptr;  // Null for a common prefix.
};

struct Page {
  std::vector<PageEntry> entries;  // In byte order. Valid until the bucket changes.
  bool truncated = false;
};

Page PageOf(const Bucket& bucket, const PageQuery& query);

}  // namespace tidegate::sim
