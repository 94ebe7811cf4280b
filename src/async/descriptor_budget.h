#pragma once

#include <utility>

#include "async/wait.h"

// One budget of file descriptors for all the clients of a process.
//
// The program opens and closes descriptors too, so the budget is not a fixed number: it comes from
// counting the free ones, every few milliseconds while there is work. Of the descriptors that the
// program does not use,
//  - a quarter, from 8 to 256, is the reserve, which is left to the program;
//  - an eighth, from 6 to 64, is the margin, for brief uses: a DNS lookup, or a read of a file;
//  - the rest may be kept open, as connections and as the files of uploads.
// Work takes a lease before it opens anything, and never waits for a lease while it holds one.
// When no lease is out, one is granted even from the reserve. So work always goes on.

namespace tidegate::internal {

class DescriptorBudget;

// The right to open some descriptors.
class DescriptorLease {
 public:
  DescriptorLease() = default;
  DescriptorLease(DescriptorBudget& budget, int count) : budget_(&budget), count_(count) {}
  DescriptorLease(DescriptorLease&& other) noexcept { *this = std::move(other); }
  DescriptorLease& operator=(DescriptorLease&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(count_, other.count_);
    return *this;
  }
  ~DescriptorLease() { ShrinkTo(0); }

  void ShrinkTo(int count);

 private:
  DescriptorBudget* budget_ = nullptr;
  int count_ = 0;
};

// Counts a descriptor that stays open after its lease has ended, for as long as this lives.
class KeptDescriptor {
 public:
  KeptDescriptor();
  KeptDescriptor(const KeptDescriptor&) = delete;
  KeptDescriptor& operator=(const KeptDescriptor&) = delete;
  ~KeptDescriptor();

 private:
  DescriptorBudget& budget_;
};

// How many more descriptors may be kept open. Negative if some should be closed.
int DescriptorsToKeep(Loop& loop);

// A lease with no waiting, which is empty if there is no room.
DescriptorLease TryLeaseDescriptors(Loop& loop, int count);

// Waits for a lease, in the order of the calls. If the program itself leaves none free for 30 s,
// the lease is granted regardless, so that the work fails with the system's error.
// Each waiter polls, so a caller with many tasks lets one of them wait here at a time.
Task<Result<DescriptorLease>> LeaseDescriptors(Loop& loop, int count, Cancellation cancel);

}  // namespace tidegate::internal
