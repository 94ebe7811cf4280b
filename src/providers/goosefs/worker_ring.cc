#include "providers/goosefs/worker_ring.h"

#include <algorithm>
#include <bit>

namespace tidegate::internal::goosefs {
namespace {

constexpr int kRingProbes = 100;
// Enough for 1,600 workers. Past it, blocks are still read, but often not from a cache.
constexpr std::size_t kMostRingPoints = 8'000'000;

std::uint64_t Avalanche(std::uint64_t value) {
  value = (value ^ (value >> 33U)) * 0xff51afd7ed558ccd;
  value = (value ^ (value >> 33U)) * 0xc4ceb9fe1a85ec53;
  return value ^ (value >> 33U);
}

}  // namespace

// Twelve bytes are less than one block of the hash, so only its tail and its finish remain.
std::int64_t RingHash(std::int64_t id, std::int32_t number) {
  constexpr std::uint64_t kFirst = 0x87c37b91114253d5;
  constexpr std::uint64_t kSecond = 0x4cf5ad432745937f;
  constexpr std::uint64_t kLength = 12;
  std::uint64_t low = (std::rotl(static_cast<std::uint64_t>(id) * kFirst, 31) * kSecond) ^ kLength;
  std::uint64_t high =
      (std::rotl(static_cast<std::uint32_t>(number) * kSecond, 33) * kFirst) ^ kLength;
  low += high;
  high += low;
  return static_cast<std::int64_t>(Avalanche(low) + Avalanche(high));
}

WorkerRing::WorkerRing(std::vector<Worker> workers) : workers_(std::move(workers)) {
  for (std::size_t owner = 0; owner < workers_.size(); ++owner) {
    const Worker& worker = workers_[owner];
    if (!worker.active) continue;
    const auto count = static_cast<std::int32_t>(
        std::min<std::size_t>(worker.ring_points, kMostRingPoints / workers_.size()));
    for (std::int32_t i = 0; i < count; ++i) points_.emplace_back(RingHash(worker.id, i), owner);
  }
  std::sort(points_.begin(), points_.end());
}

std::vector<const Worker*> WorkerRing::OrderFor(std::int64_t block_id) const {
  std::vector<const Worker*> order;
  std::vector<bool> taken(workers_.size());
  const auto take = [&](std::size_t owner) {
    if (!taken[owner]) order.push_back(&workers_[owner]);
    taken[owner] = true;
  };
  for (int probe = 0; probe < kRingProbes && !points_.empty() && order.size() < taken.size();
       ++probe) {
    const auto point = std::lower_bound(points_.begin(), points_.end(),
                                        std::pair(RingHash(block_id, probe), std::size_t{0}));
    take((point == points_.end() ? points_.front() : *point).second);
  }
  for (std::size_t owner = 0; owner < workers_.size(); ++owner) take(owner);
  return order;
}

}  // namespace tidegate::internal::goosefs
