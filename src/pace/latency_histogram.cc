// Times are counted in microseconds. Below kSteps each has a bucket of its own, and from there on
// each doubling is cut into kSteps buckets of equal width.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "tidegate/metrics.h"

namespace tidegate {
namespace {

constexpr std::uint64_t kSteps = 8;

double BucketStart(std::size_t bucket) {
  if (bucket < kSteps) return static_cast<double>(bucket);
  return std::ldexp(static_cast<double>(kSteps + bucket % kSteps),
                    static_cast<int>(bucket / kSteps) - 1);
}

}  // namespace

void LatencyHistogram::Add(std::chrono::nanoseconds time) {
  const auto micros = static_cast<std::uint64_t>(std::max<std::int64_t>(0, time.count() / 1000));
  const std::uint64_t shift = std::bit_width(micros / (2 * kSteps));
  ++counts_[std::min<std::uint64_t>(shift * kSteps + (micros >> shift), counts_.size() - 1)];
}

std::uint64_t LatencyHistogram::count() const {
  return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
}

std::optional<std::chrono::duration<double>> LatencyHistogram::Percentile(double percent) const {
  const double rank =
      std::max(1.0, std::ceil(std::min(percent, 100.0) * static_cast<double>(count()) / 100));
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (static_cast<double>(seen) < rank) continue;
    return std::chrono::duration<double>((BucketStart(bucket) + BucketStart(bucket + 1)) / 2e6);
  }
  return std::nullopt;
}

LatencyHistogram& LatencyHistogram::operator+=(const LatencyHistogram& other) {
  for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  return *this;
}

LatencyHistogram& LatencyHistogram::operator-=(const LatencyHistogram& earlier) {
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    counts_[i] -= std::min(counts_[i], earlier.counts_[i]);
  }
  return *this;
}

}  // namespace tidegate
