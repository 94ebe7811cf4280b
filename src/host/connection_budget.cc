#include "host/connection_budget.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace tidegate::internal {
namespace {

// A DNS lookup holds a socket pair, and the resolver's own socket or file.
constexpr int kToConnect = 3;
// Beside the first socket: one for the other family of addresses, or the file of trusted roots.
constexpr int kToFinishConnecting = 1;
constexpr int kMaxConnectionsKept = 2048;
// The count of free descriptors wavers with brief uses, which is no reason to close a connection.
constexpr int kOverdraftAllowed = 2;
constexpr int kNearlySpent = 8;
constexpr Duration kLookAgainAfter = std::chrono::milliseconds(100);
constexpr Duration kIdleLookInterval = std::chrono::milliseconds(500);
// libcurl reuses no connection that has been idle for this long.
constexpr Duration kLongestIdle = std::chrono::minutes(2);

ino_t InodeOf(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

ConnectionBudget::Slot::Slot(ConnectionBudget& budget, DescriptorLease lease, bool may_add)
    : budget_(budget), lease_(std::move(lease)), may_add_(may_add) {
  ++budget_.active_;
  budget_.idle_.Clear();
}

ConnectionBudget::Slot::~Slot() {
  // libcurl 7.88 closes a socket that failed to connect without telling.
  for (const int socket : opened_) {
    const auto known = budget_.sockets_.find(socket);
    if (known != budget_.sockets_.end() && known->second.inode != InodeOf(socket)) {
      budget_.sockets_.erase(known);
    }
  }
  budget_.Leave();
}

// At its limit, libcurl closes an idle connection to open another. With a limit below the number of
// transfers it would queue them instead, while their `connect_timeout` runs.
int ConnectionBudget::Slot::MostConnections() const {
  return may_add_ ? 0 : std::max(budget_.open(), budget_.active_);
}

void ConnectionBudget::Slot::OnOpened(int socket) {
  budget_.sockets_[socket].inode = InodeOf(socket);
  opened_.push_back(socket);
  lease_.ShrinkTo(kToFinishConnecting);
}

ConnectionBudget::ConnectionBudget(Loop& loop, Callback close_idle)
    : loop_(loop),
      close_idle_(std::move(close_idle)),
      line_(loop),
      changed_(loop),
      recount_(loop),
      idle_(loop) {}

Task<Result<std::unique_ptr<ConnectionBudget::Slot>>> ConnectionBudget::Enter(Callback on_moved,
                                                                              Cancellation cancel) {
  const auto entry = waiting_.insert(waiting_.end(), std::move(on_moved));
  TG_AWAIT(auto slot, WaitForSlot(std::move(cancel)));
  waiting_.erase(entry);
  co_return std::move(slot);
}

void ConnectionBudget::OnMoved() {
  if (waiting_.empty() || loop_.Now() - waiting_told_ < kLookAgainAfter) return;
  waiting_told_ = loop_.Now();
  for (const Callback& on_moved : waiting_) {
    if (on_moved) on_moved();
  }
}

Task<Result<std::unique_ptr<ConnectionBudget::Slot>>> ConnectionBudget::WaitForSlot(
    Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, line_.Lock(cancel));
  while (true) {
    const int unopened = std::max(active_ - open(), 0);
    const bool may_add = DescriptorsToKeep(loop_) > unopened;
    if (active_ == 0) {
      co_return std::make_unique<Slot>(*this, TryLeaseDescriptors(loop_, kToConnect), may_add);
    }
    if (may_add || active_ < open()) {
      TG_AWAIT_ASSIGN(DescriptorLease lease, LeaseDescriptors(loop_, kToConnect, cancel));
      co_return std::make_unique<Slot>(*this, std::move(lease), may_add);
    }
    recount_.Set(loop_.Now() + kLookAgainAfter, [this] { changed_.NotifyOne(); });
    TG_AWAIT_CHECK(changed_.Wait(cancel));
  }
}

int ConnectionBudget::MostKept() const {
  const bool overdrawn = DescriptorsToKeep(loop_) < -kOverdraftAllowed;
  return overdrawn ? std::max(open() - 1, 1) : kMaxConnectionsKept;
}

void ConnectionBudget::Leave() {
  changed_.NotifyOne();
  if (--active_ == 0 && open() > 1) WatchIdle(loop_.Now());
}

// Gives the connections back when the program or another client is short of descriptors.
void ConnectionBudget::WatchIdle(TimePoint idle_since) {
  idle_.Set(loop_.Now() + kIdleLookInterval, [this, idle_since] {
    if (DescriptorsToKeep(loop_) >= kNearlySpent && loop_.Now() - idle_since < kLongestIdle) {
      return WatchIdle(idle_since);
    }
    close_idle_();
    sockets_.clear();
  });
}

}  // namespace tidegate::internal
