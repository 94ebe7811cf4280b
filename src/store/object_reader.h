#pragma once

#include <deque>
#include <memory>
#include <string>

#include "async/wait.h"
#include "store/chunk.h"
#include "store/piece_check.h"

namespace tidegate::internal {

// The work of a Reader: fetches one revision of an object in chunks, several at a time. If
// Read or ReadAt cover the whole object, the last bytes come only once the store's checksum has
// held. Destroying it cancels what it was fetching ahead.
class ObjectReader {
 public:
  // Takes the user's key. Ends when the first bytes of the range have come.
  static Task<Result<std::shared_ptr<ObjectReader>>> Open(StoreRef store, std::string key,
                                                          GetOptions options, Cancellation cancel);

  // `first` fetches the first part of `range`, and has its info.
  ObjectReader(StoreRef store, Chunk::Handle first, const Range& range, Caller caller);

  // Thread-safe.
  const ObjectInfo& info() const { return info_; }

  Task<Result<Bytes>> Read(Cancellation cancel);
  // Reads ahead of a caller whose ranges follow each other, one call at a time.
  Task<Result<Bytes>> ReadAt(Range range, Cancellation cancel);

 private:
  // A run of the object that is fetched ahead of its reader.
  struct Queue {
    std::uint64_t position = 0;  // Of the next byte to be read.
    Span unfetched{};
    std::deque<Chunk::Handle> chunks{};
    std::size_t ahead = 1;      // The most chunks to fetch beyond the first.
    bool at_new_chunk = false;  // None of the first chunk has been asked for.
    std::uint64_t step = 0;     // For ReadAt: the length of the caller's range.

    void DropChunks() {
      chunks.clear();
      unfetched.begin = position;
    }
  };

  Task<Result<Bytes>> FetchSpan(Span span, Cancellation cancel);
  Task<Result<Bytes>> NextStep(Span span, Cancellation cancel);
  Task<Result<Bytes>> Peek(Queue& queue, Cancellation cancel);
  void Consume(Queue& queue, std::size_t count);
  std::uint64_t ChunkSize(const Queue& queue) const;
  void FetchAhead(Queue& queue);

  StoreRef store_;
  const ObjectInfo info_;
  const Span opened_;
  const Caller caller_;
  // For Read: the first reply held the whole object, checked, or no checksum is to be asked for.
  bool needs_no_check_ = false;
  Queue stream_;  // For Read.
  Queue steps_;   // For ReadAt.
  Span last_step_;
  std::uint64_t run_begin_ = 0;  // Where the steps that follow each other began.
  int reads_at_under_way_ = 0;
  PieceCheck stream_check_;  // For Read of the whole, so that the very bytes it gives are hashed.
  PieceCheck check_;
  Mutex turn_;
};

}  // namespace tidegate::internal
