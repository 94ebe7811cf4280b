#include "async/descriptor_budget.h"

#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <list>
#include <mutex>
#include <optional>

namespace tidegate::internal {
namespace {

constexpr int kLeastReserve = 8;
constexpr int kMostReserve = 256;
constexpr int kLeastMargin = 6;
constexpr int kMostMargin = 64;
// With this many free, the reserve and the margin are at their most, and counting can stop.
constexpr int kPlenty = 1024;
// A count is trusted for a time in proportion to its cost.
constexpr Duration kTrustPerNumber = std::chrono::microseconds(4);
// Nothing tells when the program closes a descriptor.
constexpr Duration kRecountInterval = std::chrono::milliseconds(20);
constexpr Duration kExhaustionPatience = std::chrono::seconds(30);

struct Census {
  int free = 0;
  int examined = 0;
  bool whole = true;  // Otherwise more may be free.
};

// poll() marks the numbers that are not open, and needs no descriptor itself. The kernel hands out
// the lowest first, so this starts from the limit, and stops once it has found `enough`.
Census CountFreeDescriptors(int enough) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  int end = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
  Census census;
  std::array<pollfd, 256> batch{};
  while (end > 0 && census.free < enough) {
    const int size = std::min(end, static_cast<int>(batch.size()));
    end -= size;
    for (int i = 0; i < size; ++i) batch[i] = {.fd = end + i, .events = 0, .revents = 0};
    poll(batch.data(), size, 0);
    for (int i = 0; i < size; ++i) census.free += batch[i].revents == POLLNVAL ? 1 : 0;
    census.examined += size;
  }
  census.whole = end == 0;
  return census;
}

}  // namespace

// Thread-safe.
class DescriptorBudget {
 public:
  struct Waiter {
    Loop& loop;
    int count;
    Signal<Status>& granted;
  };

  int ToKeep(TimePoint now) {
    const std::lock_guard lock(mutex_);
    Recount(now);
    return census_.free - Reserve() - Margin();
  }

  bool TryTake(TimePoint now, int count) {
    const std::lock_guard lock(mutex_);
    Recount(now);
    if (!waiters_.empty() || !HasRoomFor(count)) return false;
    leased_ += count;
    return true;
  }

  void Enqueue(Waiter& waiter) {
    const std::lock_guard lock(mutex_);
    waiters_.push_back(&waiter);
    GrantInOrder();
  }

  // False if it has been granted its lease already.
  bool Dequeue(Waiter& waiter) {
    const std::lock_guard lock(mutex_);
    const bool waited = waiters_.remove(&waiter) > 0;
    GrantInOrder();
    return waited;
  }

  void Poll(TimePoint now) {
    const std::lock_guard lock(mutex_);
    Recount(now);
    GrantInOrder();
  }

  void Release(int count) {
    const std::lock_guard lock(mutex_);
    leased_ -= count;
    GrantInOrder();
  }

  void AddKept(int change) {
    const std::lock_guard lock(mutex_);
    kept_ += change;
    census_.free -= change;
    GrantInOrder();
  }

 private:
  int Reserve() const {
    return std::clamp((census_.free + kept_) / 4, kLeastReserve, kMostReserve);
  }
  int Margin() const { return std::clamp((census_.free + kept_) / 8, kLeastMargin, kMostMargin); }

  bool HasRoomFor(int count) const {
    if (leased_ == 0) return census_.free >= count || out_of_patience_;
    return census_.free - leased_ - count >= Reserve();
  }

  // Descriptors that are open under a lease count twice, which errs on the safe side. `now` may
  // come from several virtual clocks, and so go back.
  void Recount(TimePoint now) {
    const bool fresh = now >= counted_at_ && now - counted_at_ < census_.examined * kTrustPerNumber;
    if (fresh && (census_.whole || census_.free - leased_ > kPlenty / 2)) return;
    census_ = CountFreeDescriptors(leased_ + kPlenty);
    counted_at_ = now;
    if (census_.free >= kLeastReserve) {
      exhausted_since_.reset();
    } else if (!exhausted_since_) {
      exhausted_since_ = now;
    }
    out_of_patience_ = exhausted_since_ && now - *exhausted_since_ >= kExhaustionPatience;
  }

  // A waiter's task is suspended, so its loop is still there.
  void GrantInOrder() {
    for (; !waiters_.empty() && HasRoomFor(waiters_.front()->count); waiters_.pop_front()) {
      const Waiter& waiter = *waiters_.front();
      leased_ += waiter.count;
      waiter.loop.Post([&granted = waiter.granted] { granted.Set({}); });
    }
  }

  std::mutex mutex_;
  Census census_;
  TimePoint counted_at_;
  std::optional<TimePoint> exhausted_since_;
  bool out_of_patience_ = false;
  int leased_ = 0;
  int kept_ = 0;
  std::list<Waiter*> waiters_;
};

namespace {

// Never destroyed, since a client's threads may outlast the destructors of statics.
DescriptorBudget* process_budget = nullptr;

// A forked child starts afresh: the leases and the waiters are those of its parent's threads.
[[gnu::constructor(101)]] void StartDescriptorBudget() {
  process_budget = new DescriptorBudget();
  pthread_atfork(nullptr, nullptr, [] { process_budget = new DescriptorBudget(); });
}

}  // namespace

void DescriptorLease::ShrinkTo(int count) {
  if (count < count_) budget_->Release(std::exchange(count_, count) - count);
}

KeptDescriptor::KeptDescriptor() : budget_(*process_budget) { budget_.AddKept(+1); }
KeptDescriptor::~KeptDescriptor() { budget_.AddKept(-1); }

int DescriptorsToKeep(Loop& loop) { return process_budget->ToKeep(loop.Now()); }

DescriptorLease TryLeaseDescriptors(Loop& loop, int count) {
  return {*process_budget, process_budget->TryTake(loop.Now(), count) ? count : 0};
}

Task<Result<DescriptorLease>> LeaseDescriptors(Loop& loop, int count, Cancellation cancel) {
  DescriptorBudget& budget = *process_budget;
  if (budget.TryTake(loop.Now(), count)) co_return DescriptorLease(budget, count);

  Signal<Status> granted(loop);
  DescriptorBudget::Waiter waiter{loop, count, granted};
  budget.Enqueue(waiter);
  const CancelWatch watch(cancel, [&] {
    if (budget.Dequeue(waiter)) granted.Set(cancel.reason());
  });
  Timer timer(loop);
  Callback poll_again;
  poll_again = [&] {
    budget.Poll(loop.Now());
    timer.Set(loop.Now() + kRecountInterval, poll_again);
  };
  timer.Set(loop.Now() + kRecountInterval, poll_again);
  const Status status = co_await granted;
  if (!status) co_return status.error();
  co_return DescriptorLease(budget, count);
}

}  // namespace tidegate::internal
