#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "store/context.h"

namespace tidegate::internal {

// One range of an object on its way to a reader, which takes the bytes as they arrive. They lie in
// blocks that are freed as they are read. The fetch pauses while the unread bytes fill the chunk's
// lease from the budget, or with no lease a small window. So a chunk never waits for the budget.
class Chunk final : public ReadSink {
 public:
  struct Stop {
    std::shared_ptr<Chunk> chunk;  // Shared with the fetch, which ends later.
    void operator()(Chunk* /*chunk*/);
  };
  // Dropping it cancels the fetch.
  using Handle = std::unique_ptr<Chunk, Stop>;

  struct Plan {
    std::string key;  // The user's.
    Range range;
    Condition condition;
    bool in_one_piece = false;  // For a reader that needs all of it at once.
    BufferBudget::Lease lease{};
    Caller caller{};
  };
  static Handle Start(StoreRef store, Plan plan);

  explicit Chunk(StoreRef store);
  ~Chunk() override;

  // Ends once there are bytes or the fetch has ended. `cancel` cancels the fetch too.
  Task<Status> WaitForInfo(Cancellation cancel);
  // The next unread bytes; none at the end. It waits briefly for a block to fill, so that a fast
  // link does not wake the reader for each packet. A failed fetch gives its bytes, then its error.
  Task<Result<Bytes>> Peek(Cancellation cancel);
  // Marks `count` of the bytes from Peek as read.
  void Consume(std::size_t count);

  // Of the revision that answered, after a success of either call above.
  const ObjectInfo& info() const { return *info_; }
  const Range& range() const { return range_; }
  bool ended() const { return result_.has_value(); }
  // Whether the bytes came through this sink, and so past the provider's check of a whole object.
  bool streamed() const { return streamed_; }
  bool used_up() const { return info_ && unread_ == 0 && to_come_ == 0; }

  void OnStart(const ObjectInfo& info) override;
  void OnData(std::string_view data) override;
  bool full() const override { return to_come_ > 0 && unread_ >= Capacity(); }
  Task<Status> WaitForRoom(Cancellation cancel) override;

 private:
  static Task<void> Fetch(std::shared_ptr<Chunk> self, Condition condition, bool in_one_piece);
  std::uint64_t Capacity() const;
  bool on_disk() const { return store_->provider->traits().on_local_disk; }
  void TryToLease();
  void CloseBlock();

  StoreRef store_;
  std::string key_;
  Range range_;
  BufferBudget::Lease lease_;
  CancelSource scope_;
  std::optional<ObjectInfo> info_;
  std::optional<Status> result_;
  bool streamed_ = false;

  std::deque<Bytes> blocks_;  // Those that are complete.
  Buffer filling_;
  std::size_t block_size_ = 0;  // Of `filling_`.
  std::size_t read_ = 0;        // Of the first block, or with none of `filling_`.
  std::uint64_t unread_ = 0;
  std::uint64_t to_come_ = 0;
  std::size_t released_ = 0;  // The bytes of `filling_` that need not wait for the rest.
  bool lingering_ = false;
  Timer linger_;
  Notifier arrived_;
  Notifier drained_;
};

}  // namespace tidegate::internal
