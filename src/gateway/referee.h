#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gateway/named_locks.h"
#include "gateway/turns.h"
#include "tidegate/object.h"

namespace tidegate::gateway {

struct ConditionalWrite {
  std::string name;  // BUCKET/KEY
  Condition condition;
  std::string digest;  // Equal for equal bytes.
  std::uint64_t caller = 0;
  std::uint64_t connection = 0;
  std::function<Task<Result<PutResult>>()> send;
  std::function<Task<Result<ObjectInfo>>()> head;
};

// Stands between callers' conditional writes and the store, which alone decides who wins. It sends
// one write of a key at a time, spares the store the creates that have lost already, and has their
// senders take turns. And it remembers a write whose sender was not told that it landed: the first
// repeat of that succeeds, where the store would refuse it for its own earlier try.
class Referee {
 public:
  explicit Referee(Loop& loop);

  // `hung_up` tells that the sender has gone. As on S3, a swap of a missing object gives NoSuchKey.
  Task<Result<PutResult>> Write(ConditionalWrite write, Cancellation hung_up);
  Turns& turns() { return turns_; }

 private:
  // The last create of a key that has made it, or found it there.
  struct Create {
    std::uint64_t serial;
    std::string digest;
  };
  // The tries of one write whose senders know of no success.
  struct Untold {
    std::optional<std::string> revision;  // If one has landed for certain.
    std::vector<std::string> write_ids;   // Of those in doubt.
  };

  Task<Result<PutResult>> SendUnlessLost(const ConditionalWrite& write, bool& raced,
                                         Cancellation hung_up);
  Task<Result<PutResult>> Reconsider(const ConditionalWrite& write, Error refusal,
                                     Cancellation hung_up);
  void Remember(const ConditionalWrite& write, const Result<PutResult>& result, bool hung_up);

  Turns turns_;
  NamedLocks keys_;
  Recent<Create> creates_;  // By name.
  Recent<Untold> untold_;
  std::uint64_t serial_ = 0;
};

}  // namespace tidegate::gateway
