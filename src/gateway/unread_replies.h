#pragma once

#include <cstdint>
#include <list>

#include "gateway/http/connection.h"

namespace tidegate::gateway {

// Bounds the memory of the replies that wait for their callers to read them. When there is too
// much, those that have waited longest are told to let go of theirs.
class UnreadReplies {
 public:
  explicit UnreadReplies(std::uint64_t capacity) : capacity_(capacity) {}

  // Sends `data`, and says how much has gone. That is less than all if the sender must let go of
  // it, and of the `more_held` bytes that it holds besides.
  Task<Result<std::size_t>> Send(Connection& connection, std::string_view data,
                                 std::uint64_t more_held) {
    TG_CO_ASSIGN(const std::size_t at_once, connection.TrySend(data));
    if (at_once == data.size()) co_return at_once;
    const std::uint64_t bytes = data.size() + more_held;
    while (!waiting_.empty() && held_ + bytes > capacity_) {
      const Waiting oldest = waiting_.front();
      Forget(waiting_.begin());
      oldest.pause->Cancel(Error(Code::kCancelled, "the memory is needed"));
    }
    CancelSource pause;
    const auto entry = waiting_.insert(waiting_.end(), {bytes, &pause});
    held_ += bytes;
    TG_AWAIT(const auto later, connection.Send(data.substr(at_once), pause.token()));
    if (!pause.token().cancelled()) Forget(entry);
    if (!later) co_return later.error();
    co_return at_once + *later;
  }

 private:
  struct Waiting {
    std::uint64_t bytes;
    CancelSource* pause;
  };

  void Forget(std::list<Waiting>::iterator entry) {
    held_ -= entry->bytes;
    waiting_.erase(entry);
  }

  std::uint64_t capacity_;
  std::uint64_t held_ = 0;
  std::list<Waiting> waiting_;  // The oldest first.
};

}  // namespace tidegate::gateway
