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

struct ObjectInfo {
  std::string key{};  // Relative to the store's URL.
  std::uint64_t size = 0;
  std::chrono::system_clock::time_point modified{};
  std::string revision{};  // Opaque; differs when the content differs. For Condition.
  // Listings leave these two empty.
  std::string content_type{};
  Metadata metadata{};
  // Not for users: it may change or go in any release. The whole object's checksum, where a read's
  // reply states one.
  std::string checksum{};
};

// What must hold for a call to take effect. A store that would ignore it refuses the call with
// Code::kUnsupported.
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

  Kind kind() const { return kind_; }
  const std::string& revision() const { return revision_; }

 private:
  Condition(Kind kind, std::string revision) : kind_(kind), revision_(std::move(revision)) {}

  Kind kind_ = Kind::kNone;
  std::string revision_;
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
