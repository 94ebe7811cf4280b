#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include "async/wait.h"
#include "pace/concurrency_limit.h"

namespace tidegate::internal {

// The ranges, or the parts, that one store has in flight for transfers that stream. They hold next
// to no memory, so their number follows the link: it grows while each moves as fast as a few did.
// Transfers take turns. For the loop's thread.
class LinkWindow {
 public:
  // A place in the window, held until it is destroyed.
  class Slot {
   public:
    explicit Slot(LinkWindow& window);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    // For a holder that had to wait for something else first.
    void RestartClock() { given_ = window_.loop_.Now(); }
    // Says that `bytes` have moved since the slot was given. Of these two, only the first call
    // counts.
    void Measure(std::uint64_t bytes);
    // Says that the bytes come faster than they can be put away.
    void OnBacklog();

   private:
    LinkWindow& window_;
    TimePoint given_;
    int in_flight_;  // At that time.
    bool measured_ = false;
  };

  explicit LinkWindow(Loop& loop);

  // Served in order. Meanwhile `on_queue_moved` is called whenever a holder of a slot has moved.
  Task<Result<std::unique_ptr<Slot>>> Enter(Callback on_queue_moved, Cancellation cancel);
  void NoteMovement() const;

 private:
  Task<Result<std::unique_ptr<Slot>>> WaitForSlot(Cancellation cancel);

  Loop& loop_;
  ConcurrencyLimit limit_;
  Mutex line_;
  Notifier changed_;
  int in_flight_ = 0;
  std::list<Callback> waiting_;
};

}  // namespace tidegate::internal
