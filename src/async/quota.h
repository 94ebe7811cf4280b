#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "async/wait.h"

namespace tidegate::internal {

// A number of bytes of memory, lent out in the order of asking.
class Quota {
 public:
  struct Return {
    std::uint64_t bytes;
    void operator()(Quota* quota) const {
      quota->free_ += bytes;
      quota->returned_.NotifyAll();
    }
  };
  using Lease = std::unique_ptr<Quota, Return>;

  Quota(Loop& loop, std::uint64_t capacity)
      : capacity_(capacity), free_(capacity), line_(loop), returned_(loop) {}

  std::uint64_t capacity() const { return capacity_; }
  bool is_wanted() const { return waiting_; }

  // Null if there is no room.
  Lease TryTake(std::uint64_t bytes) {
    if (bytes > free_) return {};
    free_ -= bytes;
    return {this, Return{bytes}};
  }

  // More than the capacity takes all of it.
  Task<Result<Lease>> Take(std::uint64_t bytes, Cancellation cancel) {
    bytes = std::min(bytes, capacity_);
    TG_AWAIT_ASSIGN(const Mutex::Turn turn, line_.Lock(cancel));
    while (bytes > free_) {
      waiting_ = true;
      TG_AWAIT(const Status woken, returned_.Wait(cancel));
      waiting_ = false;
      if (!woken) co_return woken.error();
    }
    co_return TryTake(bytes);
  }

 private:
  std::uint64_t capacity_;
  std::uint64_t free_;
  bool waiting_ = false;
  Mutex line_;
  Notifier returned_;
};

}  // namespace tidegate::internal
