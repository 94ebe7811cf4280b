#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/goosefs/tree.h"
#include "sim/goosefs/wire.h"

namespace tidegate::sim::goosefs {

// A file's path in the backing store is this, and then its own.
inline constexpr std::string_view kBackingRoot = "cosn://backing";
inline constexpr std::int64_t kMountId = 7;

struct Address {
  std::string host;
  int port = 0;
};

// One WriteBlock stream. Its bytes count for nothing until it is closed in good order.
class BlockWrite {
 public:
  // From the stream's first message. These throw a Rejection for what a worker does not take.
  explicit BlockWrite(const Fields& request);
  // Takes a message, the first included, and says whether it asks for a flush.
  bool Take(const Fields& request);
  // The bytes that have come since the last call.
  std::string TakeStretch();

 private:
  friend class Workers;

  std::int64_t block_ = 0;
  std::optional<std::string> path_;  // Of a backing file.
  std::int64_t position_ = 0;
  std::size_t chunk_size_ = 0;
  bool had_short_chunk_ = false;
  std::string stretch_;
  std::string accepted_;
};

// Of each message but the last in the reply to `read`.
std::int64_t ChunkSizeOf(const Fields& read);

// The workers' caches, and their way to the backing store. A worker is known by its index.
class Workers {
 public:
  explicit Workers(Tree& tree) : tree_(tree) {}

  // Of the file that a request is about. Empty if it is not known.
  std::string PathOf(const Fields& read) const;
  std::string PathOf(const BlockWrite& write) const;

  // These give framed replies, or throw a Rejection.
  std::string Read(int worker, const Fields& read);
  std::string Write(int worker, BlockWrite& write, std::string_view stretch, bool last);

  // The copies of a block, by worker.
  std::map<int, Bytes> Copies(std::int64_t block) const;
  // The cached blocks of a file, from its first to the last before a gap.
  std::vector<Bytes> BlocksOf(const Inode& file) const;
  void Drop(std::int64_t block) { cache_.erase(block); }
  void DropBlocksOf(const Inode& file);
  void DropAll() { cache_.clear(); }

  Address AddressOf(int worker) const;
  void SetAddress(int worker, Address address) { addresses_[worker] = std::move(address); }

 private:
  Bytes ReadBacking(const Fields& open);

  Tree& tree_;
  std::map<std::int64_t, std::map<int, Bytes>> cache_;  // By block, then worker.
  std::map<int, Address> addresses_;
};

}  // namespace tidegate::sim::goosefs
