#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/call.h"
#include "sim/objects.h"

namespace tidegate::sim::goosefs {

// A file's id has all these bits set, and a block's id has its index in their place.
inline constexpr std::int64_t kBlockIndexBits = 0xFFFFFF;

enum class WriteType { kMustCache = 1, kTryCache, kCacheThrough, kThrough, kAsyncThrough };

// A file or a directory.
struct Inode {
  std::int64_t id = 0;
  bool folder = false;
  bool complete = true;
  bool persisted = true;
  WriteType write_type = WriteType::kThrough;
  std::int64_t block_size = 64 * internal::kMiB;
  std::int64_t mode = 0644;
  std::string owner = "goosefs";
  WallTime modified;
  std::optional<Bytes> backing;  // What the backing store holds of an incomplete file.

  std::int64_t BlockId(std::int64_t index) const { return (id & ~kBlockIndexBits) | index; }
};

// Where a file is kept: /bucket/a/b is the key a/b of "bucket", and /a is the key a of "".
struct Place {
  std::string bucket;
  std::string key;
};

// Without repeated or trailing slashes. Throws a Rejection if it is relative, or has `.` or `..`.
std::string CleanPath(std::string_view path);
// The rest take clean paths.
Place PlaceOf(const std::string& path);
std::string ParentOf(const std::string& path);

// The master's namespace, laid over the model's buckets. A complete file is an object whose
// generation is its id, and an incomplete one is an upload whose id is its key. The buckets have
// the last word, so that a test may change them at any time. It enforces no rule.
class Tree {
 public:
  explicit Tree(Buckets& buckets) : buckets_(buckets) {}

  // Null if there is none. Valid until that path is next used.
  Inode* Find(const std::string& path);
  // Of a file that Find has given. Null unless it is complete.
  StoredObject* ObjectAt(const std::string& path);
  // The paths of a directory's entries, in byte order.
  std::vector<std::string> Children(const std::string& path);
  // Empty if the block's file is gone.
  std::string PathOfBlock(std::int64_t block) const;
  bool IsBucket(std::string_view name) const { return buckets_.contains(name); }

  // Adds a directory or an incomplete file, with a new id and the directories above it.
  Inode& Add(const std::string& path, Inode inode);
  void Complete(const std::string& path, Bytes data, WallTime now);
  // With all that is below it.
  void Move(const std::string& from, const std::string& to);
  // A file or an empty directory.
  void Erase(const std::string& path);

 private:
  Inode& Register(const std::string& path, Inode inode);
  void Insert(const std::string& path, const Inode& inode);
  void Forget(const std::string& path);

  Buckets& buckets_;
  std::map<std::string, Inode> inodes_;        // By path.
  std::map<std::int64_t, std::string> paths_;  // By id.
  std::int64_t next_container_ = 1;
};

}  // namespace tidegate::sim::goosefs
