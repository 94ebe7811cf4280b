#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "providers/goosefs/messages.h"

namespace tidegate::internal::goosefs {

// The first half of MurmurHash3 x64-128, with seed 0, over both numbers in little-endian order.
std::int64_t RingHash(std::int64_t id, std::int32_t number);

// The consistent hashing by which all clients of a cluster agree on the worker for a block, so that
// they find it in that one's cache. Each active worker owns some points, and a block belongs to the
// first point at or after its own hash.
class WorkerRing {
 public:
  explicit WorkerRing(std::vector<Worker> workers = {});

  const std::vector<Worker>& workers() const { return workers_; }
  // All workers, in the order in which to try them for a block.
  std::vector<const Worker*> OrderFor(std::int64_t block_id) const;

 private:
  std::vector<Worker> workers_;
  std::vector<std::pair<std::int64_t, std::size_t>> points_;  // Sorted, with their owners.
};

}  // namespace tidegate::internal::goosefs
