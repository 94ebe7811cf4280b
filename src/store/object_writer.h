#pragma once

#include <memory>
#include <optional>
#include <string>

#include "async/wait.h"
#include "base/buffer.h"
#include "store/part_queue.h"

namespace tidegate::internal {

// The work of a Writer: cuts a stream into parts, which grow if its length is unknown and the store
// allows that. A stream that fits into one part is written with one request.
class ObjectWriter {
 public:
  ObjectWriter(StoreRef store, WriteTarget target, std::optional<std::uint64_t> expected_size);

  Task<Status> Write(Bytes data, Cancellation cancel);
  Task<Result<PutResult>> Finish(Cancellation cancel);
  Task<Status> Abort(Cancellation cancel);
  // Aborts in the background, unless Finish has been called.
  void Drop();

 private:
  Task<Status> Append(Bytes data, Cancellation cancel);
  Task<Status> SendHeld(Cancellation cancel);
  Task<Result<PutResult>> Publish(Cancellation cancel);
  Task<Error> Fail(Error error, Cancellation cancel);
  void Stop(const Error& reason);
  std::uint64_t held_size() const { return piece_.size() + gathered_.size(); }
  Bytes TakeHeld();

  StoreRef store_;
  WriteTarget target_;
  std::uint64_t part_size_;
  std::uint64_t expected_size_;  // Zero if it is not known.
  bool grows_;
  std::uint64_t parts_ = 0;
  Mutex turn_;
  CancelSource stop_;
  bool finishing_ = false;
  bool published_ = false;

  // The next part. It is held back until more follows, as it may be the whole object. It is one
  // piece of the caller's memory, or once there is a second, a copy.
  Bytes piece_;
  Buffer gathered_;
  std::shared_ptr<PartQueue> upload_;
};

}  // namespace tidegate::internal
