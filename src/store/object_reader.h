#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "async/mutex.h"
#include "base/checksum.h"
#include "store/context.h"

namespace tidegate::internal {

// The work of a Reader: fetches one revision of an object in chunks, several at a time. If
// it reads the whole object, it gives the last chunk only once the store's checksum has held.
class ObjectReader : public std::enable_shared_from_this<ObjectReader> {
 public:
  // Takes the user's key.
  static Task<Result<std::shared_ptr<ObjectReader>>> Open(StoreRef store, std::string key,
                                                          Range range, Condition condition,
                                                          Cancellation cancel);

  // `first` holds the start of `range`.
  ObjectReader(StoreRef store, GetResult first, const Range& range);

  // Thread-safe.
  const ObjectInfo& info() const { return info_; }

  Task<Result<Bytes>> Read(Cancellation cancel);
  Task<Result<Bytes>> ReadAt(Range range, Cancellation cancel);
  // Stops reading ahead, once the calls so far have ended.
  Task<void> Drop();

 private:
  struct Chunk {
    Span span;
    std::optional<BufferBudget::Lease> lease;
    CancelSource scope;
    std::optional<Result<Bytes>> bytes;
  };

  Task<Result<Bytes>> NextChunk(Cancellation cancel);
  Task<Status> StartCheck(Cancellation cancel);
  void FetchAhead(bool needed_now);
  static Task<void> Fetch(std::shared_ptr<ObjectReader> self, std::shared_ptr<Chunk> chunk);
  void DropChunks();

  StoreRef store_;
  const ObjectInfo info_;
  Bytes first_;
  Span unfetched_;
  std::deque<std::shared_ptr<Chunk>> chunks_;
  std::size_t window_ = 1;  // The most chunks to fetch ahead.
  bool to_be_checked_;      // It reads the whole object, and nothing has checked that.
  std::optional<ChecksumCheck> check_;
  Status sound_;
  Mutex turn_;
  Notifier fetched_;
};

}  // namespace tidegate::internal
