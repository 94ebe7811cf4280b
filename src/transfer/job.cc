#include "transfer/job.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "base/time.h"

namespace tidegate::transfer {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kTick(100);
// Fewer failures than this may all be about their own keys.
constexpr std::size_t kFewestFailuresOfAStall = 4;
// At the end of a job that has worked, this many stragglers are each named.
constexpr std::uint64_t kMostStragglers = 20;

bool IsTemporary(const Error& error) {
  return error.code() == Code::kTimeout || error.code() == Code::kThrottled ||
         error.code() == Code::kUnavailable;
}

}  // namespace

bool DoomsJob(const Error& error) {
  return error.code() == Code::kBucketNotFound || error.code() == Code::kUnauthenticated ||
         error.code() == Code::kUnreachable;
}

Error Stopped() { return {Code::kCancelled, "the job was stopped"}; }

// The ids of the calls that have ended.
struct Job::Inbox {
  void Post(std::uint64_t id) {
    {
      const std::lock_guard lock(mutex);
      ids.push_back(id);
    }
    arrived.notify_one();
  }

  std::vector<std::uint64_t> Take(Clock::time_point deadline) {
    std::unique_lock lock(mutex);
    arrived.wait_until(lock, deadline, [this] { return !ids.empty(); });
    return std::exchange(ids, {});
  }

  std::mutex mutex;
  std::condition_variable arrived;
  std::vector<std::uint64_t> ids;
};

Job::Job(Observer& observer)
    : observer_(observer), inbox_(std::make_shared<Inbox>()), next_tick_(Clock::now() + kTick) {}

void Job::Run() {
  while (!pending_.empty()) {
    Poll();
    for (const std::uint64_t id : inbox_->Take(next_tick_)) {
      Poll();
      // An abandoned thread's id comes twice.
      if (auto entry = pending_.extract(id)) entry.mapped().resume();
    }
  }
  ReleaseHeld();
}

void Job::Stop() {
  if (std::exchange(stopped_, true)) return;
  for (const auto& entry : pending_) entry.second.cancel();
}

void Job::Succeed(const Record& record) {
  ++(record.action == Action::kSkip ? progress_.skipped : progress_.done);
  if (record.action == Action::kRemove) ++progress_.removed;
  if (budget_ && record.action != Action::kSkip) {
    last_success_ = Clock::now();
    ReleaseHeld();
  }
  observer_.OnRecord(record);
}

void Job::Fail(const Error& error, std::string url, std::string source) {
  if (stopped_ && (error.code() == Code::kCancelled || DoomsJob(error))) return;
  if (stalled_ && IsTemporary(error)) return;
  ++progress_.failed;
  if (error.code() == Code::kOutcomeUnknown) progress_.outcome_unknown = true;
  if (DoomsJob(error)) Stop();
  Record record{.url = std::move(url), .source = std::move(source), .error = error};
  if (!budget_ || stopped_ || !IsTemporary(error)) return observer_.OnRecord(record);
  held_.push_back(std::move(record));
  if (IsStalled()) ReportStall();
}

void Job::GiveUpAfter(std::chrono::nanoseconds budget) {
  budget_ = budget;
  last_success_ = Clock::now();
}

bool Job::IsStalled() const {
  const bool straggling = progress_.all_found && progress_.done > 0 &&
                          progress_.found <= progress_.done + kMostStragglers;
  // A request that began just before the last success runs out just before the job's budget does.
  return held_.size() >= kFewestFailuresOfAStall && !straggling &&
         Clock::now() - last_success_ >= *budget_ - *budget_ / 10;
}

void Job::ReportStall() {
  // The first has the store's answer, where later ones may never have been sent.
  Record record = std::move(held_.front());
  const Error first = record.error.value_or(Stopped());
  record.error = Error(
      first.code(),
      fmt::format(
          "gave up with {} of the {} files found so far not done, as none succeeded for {}: {}",
          progress_.found - progress_.done, progress_.found, internal::FormatDuration(*budget_),
          first.message()),
      first.details());
  held_.clear();
  stalled_ = true;
  Stop();
  observer_.OnRecord(record);
}

void Job::ReleaseHeld() {
  for (const Record& record : std::exchange(held_, {})) observer_.OnRecord(record);
}

void Job::Refuse(const Error& error, std::string url, std::string source) {
  if (error.code() == Code::kInvalidArgument) progress_.refused = true;
  Fail(error, std::move(url), std::move(source));
}

Job::Step Job::Add(Step resume, Step cancel) {
  if (stopped_) cancel();
  pending_.emplace(next_id_, Pending{std::move(resume), std::move(cancel)});
  return Waker(next_id_++);
}

Job::Step Job::Waker(std::uint64_t id) const {
  return [inbox = inbox_, id] { inbox->Post(id); };
}

void Job::OnThread(Step work, Step resume) {
  Step wake = Add(std::move(resume), Waker(next_id_));
  if (stopped_) return;
  std::thread([work = std::move(work), wake = std::move(wake)] {
    work();
    wake();
  }).detach();
}

void Job::Poll() {
  if (!stopped_ && observer_.ShouldStop()) Stop();
  const auto now = Clock::now();
  if (now < next_tick_) return;
  next_tick_ = now + kTick;
  const bool moved =
      std::exchange(bytes_at_last_success_,
                    std::max(bytes_at_last_success_, progress_.bytes_done)) < progress_.bytes_done;
  const bool idle = held_.empty() && progress_.found <= progress_.done + progress_.failed;
  if (moved || idle) {
    last_success_ = now;
    ReleaseHeld();
  }
  observer_.OnTick(progress_);
}

}  // namespace tidegate::transfer
