#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "providers/goosefs/cluster.h"
#include "providers/goosefs/replay_buffer.h"

namespace tidegate::internal::goosefs {

// Writes one scratch file. By the write type, its bytes go to the backing store in one stream, to
// the cache in a stream for each block, or to both. A stream stays open from one part to the next.
// Each request brings it up to the end of a part, and first opens it anew and sends all its bytes
// again if it has broken. Calls do not overlap.
//
// A worker cleans up after a broken stream by writing to its path in the backing store and deleting
// that, at a time of its own. So a new stream to the backing store goes to a new scratch file.
class FileWriter {
 public:
  FileWriter(std::shared_ptr<Cluster> cluster, std::string target, std::string spool_folder);

  // Of the scratch file as it is now.
  const std::string& key() const { return key_; }
  std::int64_t id() const { return file_.id; }
  std::uint64_t size() const { return bytes_.size(); }

  // An error is `maybe_applied` if the file may exist.
  Task<Status> Create(Cancellation cancel);
  Task<Status> Append(Body data, Cancellation cancel);
  // Adds `last`, which may be empty, and completes the file.
  Task<Status> Complete(Body last, Cancellation cancel);

 private:
  struct Stream {
    Rpc rpc;
    WorkerSearch search;
    std::uint64_t begin = 0;  // These two are offsets in the file.
    std::uint64_t sent = begin;
    std::string worker{};
    OpenCall open{};
    std::uint64_t resent = 0;  // The bytes that temporary failures have cost.
  };

  Task<Status> SendAll(bool closes, Cancellation cancel);
  Task<Status> SendBlocks(bool closes, Cancellation cancel);
  Task<Status> Advance(Stream& stream, std::uint64_t end, bool closes, Cancellation cancel);
  Task<Outcome> AdvanceOnce(Stream& stream, std::uint64_t end, bool closes, Attempt attempt);
  Task<Outcome> Confirm(Stream& stream, bool closes, const Attempt& attempt);
  Task<Outcome> Recreate(const Attempt& attempt);
  MasterCall CreateCall(const std::string& key) const;
  std::uint64_t block_size() const;
  void AddToChecksum(std::uint64_t offset, std::string_view data);

  std::shared_ptr<Cluster> cluster_;
  std::string target_;
  std::string key_;
  File file_;
  ReplayBuffer bytes_;
  std::optional<Stream> backing_;
  bool backing_path_is_used_ = false;
  std::optional<Stream> block_;
  std::uint64_t cached_ = 0;  // The end of the last block that a worker has committed.
  std::uint64_t checked_ = 0;
  std::uint32_t crc32c_ = 0;  // Of the first `checked_` bytes.
};

}  // namespace tidegate::internal::goosefs
