#pragma once

#include <cstdint>
#include <memory>

#include "async/runtime.h"
#include "async/wait.h"

namespace tidegate::internal {

// One store's view of its client's memory for the parts that are being uploaded and the chunks that
// are read ahead. The store stays within its own `max_buffer_bytes`, and all the open stores
// together within the largest of theirs.
//
// Nothing can deadlock on it, however many readers and writers are idle. Reading never waits and
// takes half at most. Each store may always send one part, so that neither a reader nor a store
// that has stopped answering can hold up an upload.
class BufferBudget {
 public:
  struct Return {
    std::uint64_t bytes;
    std::uint64_t BufferUse::*use;
    void operator()(BufferBudget* budget) const;
  };
  // Holds its bytes until it is destroyed.
  using Lease = std::unique_ptr<BufferBudget, Return>;

  BufferBudget(Runtime& runtime, std::uint64_t capacity);
  BufferBudget(const BufferBudget&) = delete;
  BufferBudget& operator=(const BufferBudget&) = delete;
  ~BufferBudget();

  // Served in order.
  Task<Result<Lease>> ForUpload(std::uint64_t bytes, Cancellation cancel);
  // Null if there is no room.
  Lease ForReadAhead(std::uint64_t bytes);
  // What a stream may hold with no lease. It shrinks as the client has more streams.
  std::uint64_t WindowWithoutLease() const;

 private:
  std::uint64_t ClientCapacity() const { return *client_.capacities.rbegin(); }
  bool HasRoom(std::uint64_t bytes) const;
  Lease Take(std::uint64_t bytes, std::uint64_t BufferUse::*use);

  ClientBuffers& client_;
  std::uint64_t capacity_;
  BufferUse used_;
  Mutex line_;
};

}  // namespace tidegate::internal
