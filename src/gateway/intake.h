#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/buffer.h"
#include "gateway/call.h"

namespace tidegate::gateway {

// Gives the next bytes of something; none at its end.
using Source = std::function<Task<Result<Bytes>>()>;

class PageOutTimer;

// Bytes on their way to the store, and the memory that they count against.
struct Body {
  Bytes bytes;
  Quota::Lease lease{};
  std::shared_ptr<PageOutTimer> page_out{};
};

// While the result lives, the pages of bytes from SpoolAll do not stay resident as they are read.
std::shared_ptr<PageOutTimer> KeepPagedOut(Loop& loop, Bytes spooled);

// Writes all of `source` to a temporary file with no name, and maps that into memory.
Task<Result<Body>> SpoolAll(const Call& call, Source source);

// Reads a request's body within the gateway's memory: it stops reading while that is spent. The end
// of the body is reached only if all of its checks hold.
class Intake {
 public:
  explicit Intake(Call& call);

  // All of it. One that is too large for the memory is spooled.
  Task<Result<Body>> ReadAll();
  // All of it, if it is no larger than a document may be.
  Task<Result<Body>> ReadDocument();
  // The next piece, for a reader that holds at most `held` bytes of the body at a time.
  Task<Result<Bytes>> ReadPiece(std::uint64_t held);

 private:
  Task<Result<Body>> ReadInMemory(std::uint64_t limit);
  Task<Status> Reserve(std::uint64_t bytes);
  Task<Status> ReadUntil(std::uint64_t size);

  Call& call_;
  Loop& loop_;
  internal::Buffer buffer_;
  Quota::Lease lease_;
  bool ended_ = false;
  Duration allowance_;  // How much longer it may keep others waiting for the memory.
};

}  // namespace tidegate::gateway
