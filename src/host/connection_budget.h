#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "async/descriptor_budget.h"
#include "async/wait.h"

namespace tidegate::internal {

// Keeps the connections of one transport, to all endpoints and the idle ones too, within the
// process's budget of descriptors. A transfer starts when it may open one more connection, or when
// an idle one is there to be reused or replaced. One transfer may always run. For the loop's
// thread.
class ConnectionBudget {
 public:
  // A transfer's place. It is held for one attempt alone, so a read-back never waits for its write.
  class Slot {
   public:
    Slot(ConnectionBudget& budget, DescriptorLease lease, bool may_add);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    ConnectionBudget& budget() const { return budget_; }
    // The most connections that libcurl may have once this transfer has one. Zero means any number.
    int MostConnections() const;
    void OnOpened(int socket);
    void OnConnected() { lease_.ShrinkTo(0); }

   private:
    ConnectionBudget& budget_;
    DescriptorLease lease_;
    bool may_add_;
    std::vector<int> opened_;
  };

  // `close_idle` closes every connection. It is called only while no slot is out.
  ConnectionBudget(Loop& loop, Callback close_idle);

  // Served in order. `on_moved` is as in SendOptions.
  Task<Result<std::unique_ptr<Slot>>> Enter(Callback on_moved, Cancellation cancel);
  // A running transfer has made progress.
  void OnMoved();
  void OnClosed(int socket) { sockets_.erase(socket); }
  // The most connections that libcurl may keep when a transfer ends.
  int MostKept() const;
  // The slots that are out.
  int active() const { return active_; }

 private:
  struct Socket {
    ino_t inode = 0;
    KeptDescriptor kept;
  };

  int open() const { return static_cast<int>(sockets_.size()); }
  Task<Result<std::unique_ptr<Slot>>> WaitForSlot(Cancellation cancel);
  void Leave();
  void WatchIdle(TimePoint idle_since);

  Loop& loop_;
  Callback close_idle_;
  Mutex line_;
  Notifier changed_;
  Timer recount_;
  Timer idle_;
  std::map<int, Socket> sockets_;
  std::list<Callback> waiting_;
  TimePoint waiting_told_;
  int active_ = 0;
};

}  // namespace tidegate::internal
