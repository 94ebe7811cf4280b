#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "providers/goosefs/cluster.h"
#include "providers/goosefs/replay_buffer.h"

namespace tidegate::internal::goosefs {

// Writes one new file, whose name nobody else uses. By the write type, its bytes go to the backing
// store in one stream, to the cache in a stream for each block, or to both. A stream stays open
// from one part to the next. Each request brings it up to the end of a part, and first opens it
// anew and sends all its bytes again if it has broken. Calls do not overlap.
class FileWriter {
 public:
  // `cluster` outlives this. `label` is the key to name in events.
  FileWriter(Cluster& cluster, std::string key, std::string label, std::string spool_folder);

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
    std::set<std::string> closed_at{};  // Workers that may have committed it.
  };

  Task<Status> SendAll(bool closes, Cancellation cancel);
  Task<Status> SendBlocks(bool closes, Cancellation cancel);
  Task<Status> Advance(Stream& stream, std::uint64_t end, bool closes, Cancellation cancel);
  Task<Outcome> AdvanceOnce(Stream& stream, std::uint64_t end, bool closes, Attempt attempt);
  Task<Outcome> Confirm(Stream& stream, bool closes, Cancellation cancel);
  void AddToChecksum(std::uint64_t offset, std::string_view data);

  Cluster& cluster_;
  std::string key_;
  std::string label_;
  File file_;
  ReplayBuffer bytes_;
  std::optional<Stream> backing_;
  std::optional<Stream> block_;
  std::uint64_t cached_ = 0;  // The end of the last block that a worker has committed.
  std::uint64_t checked_ = 0;
  std::uint32_t crc32c_ = 0;  // Of the first `checked_` bytes.
};

}  // namespace tidegate::internal::goosefs
