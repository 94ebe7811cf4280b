#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tidegate/bytes.h"
#include "tidegate/result.h"

namespace tidegate {

// Names and values that are stored with an object. A name is made of ASCII letters, digits, `-`,
// `_` and `.`, and comes back in lower case. A value is UTF-8 text. The name `tidegate_write_id`
// is reserved, also with `-` for `_`: a write that gives it fails with Code::kInvalidArgument.
using Metadata = std::map<std::string, std::string>;

// The HTTP headers by which an object tells its readers how to decode, show and cache it, by their
// names in lower case: cache-control, content-disposition, content-encoding, content-language,
// expires and x-amz-website-redirect-location. Tidegate stores them and never acts on them: a read
// gives the stored bytes, whatever their encoding.
using ContentHeaders = std::map<std::string, std::string>;

// The labels that S3 and Azure keep beside an object, for lifecycle rules and access policies.
using Tags = std::map<std::string, std::string>;

// What only a local file has.
struct FileInfo {
  std::uint32_t permissions = 0;  // As for chmod, such as 0644.
  // When its content, name or attributes last changed. Unlike `modified`, no program can set it.
  std::chrono::system_clock::time_point changed{};
  std::uint64_t inode = 0;
  std::uint64_t links = 1;  // How many hard links it has.
};

struct ObjectInfo {
  std::string key{};  // Relative to the store's URL.
  std::uint64_t size = 0;
  std::chrono::system_clock::time_point modified{};
  std::string revision{};  // Opaque; differs when the content differs. For Condition.
  // Listings leave these two empty.
  std::string content_type{};
  Metadata metadata{};
  // Not for users: it may change or go in any release. The whole object's checksum, where the reply
  // or the listing states one.
  std::string checksum{};
  // Listings leave these two unset. Store::GetTags gives the tags themselves.
  ContentHeaders content_headers{};
  bool has_tags = false;
  // In the provider's own word, such as "GLACIER_IR" or "Cool". Empty for its default class.
  std::string storage_class{};
  std::optional<FileInfo> file{};  // Set for a local file.
  // The token of the write that made it, to compare with Error::write_id(). Empty in listings, and
  // if that write had none.
  std::string write_id{};
};

struct BucketInfo {
  std::string name{};
  std::chrono::system_clock::time_point created{};
};

// What must hold for a call to take effect. A store that would ignore it refuses the call with
// Code::kUnsupported, unless it is BestEffort().
class Condition {
 public:
  enum class Kind { kNone, kAbsent, kUnchanged, kChanged };

  Condition() = default;
  // Writes only: no object has this key. Otherwise Code::kAlreadyExists.
  static Condition Absent() { return {Kind::kAbsent, {}}; }
  // The object is at `revision`. Otherwise Code::kPreconditionFailed.
  static Condition Unchanged(std::string revision) {
    return {Kind::kUnchanged, std::move(revision)};
  }
  // Reads only: the object is not at `revision`. Otherwise Code::kNotModified.
  static Condition Changed(std::string revision) { return {Kind::kChanged, std::move(revision)}; }

  // This condition, for a write or a delete that should go ahead even where the store may ignore
  // it. It is sent all the same, and the object is looked at before each attempt. So only a rival's
  // write between that look and the attempt can be lost. It never causes a probe.
  Condition BestEffort() const {
    Condition relaxed = *this;
    relaxed.best_effort_ = true;
    return relaxed;
  }

  Kind kind() const { return kind_; }
  bool best_effort() const { return best_effort_; }
  const std::string& revision() const { return revision_; }

 private:
  Condition(Kind kind, std::string revision) : kind_(kind), revision_(std::move(revision)) {}

  Kind kind_ = Kind::kNone;
  std::string revision_;
  bool best_effort_ = false;
};

// A run of an object's bytes; by default all of them. It is clipped to the object, so a range past
// the end gives no bytes and no error.
struct Range {
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length{};  // Unset: to the end.
  bool from_end = false;                  // `offset` counts back from the end.

  static Range Last(std::uint64_t count) { return {.offset = count, .from_end = true}; }
};

struct GetResult {
  Bytes bytes{};
  ObjectInfo info{};  // Of the whole object, whatever the range.
};

struct PutResult {
  std::string revision{};
};

struct CopyResult {
  std::string revision{};  // Of the copy.
  ObjectInfo source{};     // What was copied.
};

struct DeleteResult {
  std::string key{};
  Result<void> result{};
};

struct ListPage {
  std::vector<ObjectInfo> objects{};
  std::vector<std::string> prefixes{};  // With a delimiter: the "folders", each ending in it.
  std::string next_page{};              // For ListOptions::page. Empty on the last page only.
};

}  // namespace tidegate
