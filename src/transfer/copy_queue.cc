#include "transfer/copy_queue.h"

#include <algorithm>
#include <utility>

namespace tidegate::transfer {
namespace {

constexpr std::size_t kSpareSmallFiles = 256;  // Beyond those that can be in flight.
constexpr std::uint64_t kBytesForChecks = 64 * internal::kMiB;
constexpr std::uint64_t kMostChecksUnderWay = 256;
constexpr std::size_t kMostChecksWaiting = 2000;

}  // namespace

CopyLimits CopyLimits::For(const Location& from, const Location& to) {
  CopyLimits limits;
  if (!from.root || !to.root) return limits;
  const int concurrency =
      std::max(from.root->traits.max_concurrency, to.root->traits.max_concurrency);
  limits.small_files =
      std::max(limits.small_files, static_cast<std::size_t>(concurrency) + kSpareSmallFiles);
  limits.bytes = std::min(from.root->max_buffer_bytes, to.root->max_buffer_bytes);
  // Large files get half of the bytes at most.
  const std::uint64_t affordable = limits.bytes / (4 * limits.largest_small_file);
  limits.large_files = std::max<std::uint64_t>(affordable, 1);
  return limits;
}

CopyQueue::CopyQueue(Job& job, CopyLimits limits, OnEnd on_end)
    : job_(job), limits_(limits), on_end_(std::move(on_end)) {}

void CopyQueue::Add(FileCopy file) {
  Line& line = IsLarge(file) ? large_ : small_;
  line.waiting.push_back(std::move(file));
  Admit();
}

bool CopyQueue::IsLarge(const FileCopy& file) const {
  if (file.inside_store()) return false;
  return !file.seen || !file.to->root || file.seen->size > limits_.largest_small_file;
}

std::uint64_t CopyQueue::Cost(const FileCopy& file) const {
  if (file.inside_store()) return 0;
  if (!IsLarge(file)) return file.size().value_or(0);
  return CanStream(file) ? 0 : 2 * limits_.largest_small_file;
}

bool CopyQueue::HasPlace(const FileCopy& large) const {
  return large_.under_way < limits_.large_files ||
         (CanStream(large) && large_.under_way < limits_.streamed_files &&
          streaming_ < limits_.streamed_bytes);
}

bool CopyQueue::Fits(const FileCopy& file) const {
  return reserved_ == 0 || reserved_ + Cost(file) <= limits_.bytes;
}

void CopyQueue::Admit() {
  if (job_.stopped()) return;
  while (!large_.waiting.empty() && HasPlace(large_.waiting.front()) &&
         spooled_ < limits_.small_files) {
    // Small files would take every byte that comes free, so they wait until this one fits.
    if (!Fits(large_.waiting.front())) return;
    job_.Spawn(CopyNext(large_));
  }
  while (!small_.waiting.empty() && small_.under_way < limits_.small_files &&
         Fits(small_.waiting.front())) {
    job_.Spawn(CopyNext(small_));
  }
}

Task<Status> CopyQueue::CopyNext(Line& line) {
  const FileCopy file = std::move(line.waiting.front());
  line.waiting.pop_front();
  std::size_t* place = &line.under_way;
  std::uint64_t cost = Cost(file);
  ++*place;
  reserved_ += cost;
  const std::uint64_t streamed = IsLarge(file) && CanStream(file) ? file.size().value_or(0) : 0;
  streaming_ += streamed;
  const auto start = [&] {
    if (file.inside_store()) return CopyInsideStore(job_, file);
    if (!IsLarge(file)) return CopyWhole(job_, file);
    if (streamed > 0) return CopyStreamed(job_, file);
    return CopyInPieces(job_, file, [&] {
      --*std::exchange(place, &spooled_);
      ++spooled_;
      reserved_ -= std::exchange(cost, 0);
      Admit();
    });
  };
  TG_AWAIT(const Result<Copied> copied, start());
  --*place;
  reserved_ -= cost;
  streaming_ -= streamed;
  on_end_(file, copied);
  Admit();
  co_return Status();
}

void CheckQueue::Add(std::uint64_t bytes, Task<Status> check) {
  waiting_.push_back({std::clamp(bytes, kBytesForChecks / kMostChecksUnderWay, kBytesForChecks),
                      std::move(check)});
  Admit();
}

bool CheckQueue::full() const { return waiting_.size() >= kMostChecksWaiting; }

void CheckQueue::Admit() {
  while (!job_.stopped() && !waiting_.empty() &&
         reserved_ + waiting_.front().cost <= kBytesForChecks) {
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    job_.Spawn(Run(std::move(next)));
  }
}

Task<Status> CheckQueue::Run(Waiting next) {
  reserved_ += next.cost;
  TG_AWAIT(Status checked, std::move(next.check));
  reserved_ -= next.cost;
  Admit();
  co_return checked;
}

}  // namespace tidegate::transfer
