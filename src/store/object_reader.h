#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "async/mutex.h"
#include "store/context.h"
#include "store/piece_check.h"

namespace tidegate::internal {

// The work of a Reader: fetches one revision of an object in chunks, several at a time. If
// Read or ReadAt cover the whole object, the last bytes come only once the store's checksum has
// held.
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
  // Reads ahead of a caller that goes on in long, equal steps, one call at a time.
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

  // A run of the object that is fetched ahead of its reader.
  struct Queue {
    Span unfetched{};
    std::uint64_t chunk_size = 0;
    std::deque<std::shared_ptr<Chunk>> chunks{};
    std::size_t window = 1;  // The most chunks to fetch ahead.

    // Where the next chunk to be read begins.
    std::uint64_t position() const {
      return chunks.empty() ? unfetched.begin : chunks.front()->span.begin;
    }
    void DropChunks();
  };

  Task<Result<Bytes>> FetchSpan(Span span, Cancellation cancel);
  Task<Result<Bytes>> NextStep(Span span, Cancellation cancel);
  Task<Result<Bytes>> NextChunk(Queue& queue, Cancellation cancel);
  void FetchAhead(Queue& queue, bool needed_now);
  static Task<void> Fetch(std::shared_ptr<ObjectReader> self, std::shared_ptr<Chunk> chunk);

  StoreRef store_;
  const ObjectInfo info_;
  const Span opened_;
  Bytes first_;
  const bool was_checked_whole_;  // The first reply held the whole object and its checksum.
  Queue stream_;                  // For Read.
  Queue steps_;                   // For ReadAt.
  Span last_step_;
  int reads_at_under_way_ = 0;
  PieceCheck stream_check_;  // For Read of the whole, so that the very bytes it gives are hashed.
  PieceCheck check_;
  Mutex turn_;
  Notifier fetched_;
};

}  // namespace tidegate::internal
