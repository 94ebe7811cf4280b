#include "transfer/job.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "async/task_group.h"
#include "base/time.h"

namespace tidegate::transfer {
namespace {

using internal::Callback;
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

bool IsFatalToJob(const Error& error) {
  return error.code() == Code::kBucketNotFound || error.code() == Code::kUnauthenticated ||
         error.code() == Code::kUnreachable;
}

Error Stopped() { return {Code::kCancelled, "the job was stopped"}; }

// Brings tasks back to the job's thread, and runs their blocking work. It runs no timers. Calls and
// workers share it, since they can outlive the job.
class Job::Executor final : public internal::Loop, public std::enable_shared_from_this<Executor> {
 public:
  internal::TimePoint Now() override { return Clock::now(); }
  internal::WallTime WallNow() override { return std::chrono::system_clock::now(); }
  std::uint64_t Random() override {
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>()(entropy);
  }

  void Post(Callback callback) override {
    {
      const std::lock_guard lock(mutex_);
      posted_.push_back(std::move(callback));
    }
    has_posted_.notify_one();
  }

  // No work waits for other work, which may never end. So a thread is added if none is idle.
  void Offload(Callback work, Callback done) override {
    const std::lock_guard lock(mutex_);
    if (idle_ <= work_.size()) {
      std::thread([self = shared_from_this()] { self->Work(); }).detach();
      ++idle_;
    }
    work_.emplace_back(std::move(work), std::move(done));
    has_work_.notify_one();
  }

  // The next callback that was posted. Empty if none has come by `deadline`.
  Callback Take(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (!has_posted_.wait_until(lock, deadline, [this] { return !posted_.empty(); })) return {};
    Callback next = std::move(posted_.front());
    posted_.pop_front();
    return next;
  }

  // Lets each worker end, once it is idle.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    has_work_.notify_all();
  }

 private:
  void Work() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [this] { return closed_ || !work_.empty(); });
      if (closed_) return;
      auto [work, done] = std::move(work_.front());
      work_.pop_front();
      --idle_;
      lock.unlock();
      std::exchange(work, nullptr)();
      lock.lock();
      ++idle_;
      posted_.push_back(std::move(done));
      has_posted_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_posted_;
  std::condition_variable has_work_;
  std::deque<Callback> posted_;
  std::deque<std::pair<Callback, Callback>> work_;
  std::size_t idle_ = 0;
  bool closed_ = false;
};

Job::Job(Observer& observer, ResumeOptions resume)
    : observer_(observer),
      resume_(std::move(resume)),
      executor_(std::make_shared<Executor>()),
      loop_(executor_),
      next_tick_(Clock::now() + kTick) {}

Job::~Job() { executor_->Close(); }

void Job::Spawn(Task<Status> task) { internal::Detach(RunCounted(std::move(task))); }

Task<void> Job::RunCounted(Task<Status> task) {
  ++running_;
  TG_AWAIT(const Status ended, std::move(task));
  if (!ended) Fail(ended.error(), "");
  --running_;
}

void Job::Step() {
  const Callback resume = executor_->Take(next_tick_);
  // After the wait: a signal that stops the job may be the very reason why a read has ended.
  Poll();
  if (resume) resume();
}

void Job::Join() {
  while (running_ > 0) Step();
  ReleaseHeld();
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
  if (stopped() && (error.code() == Code::kCancelled || IsFatalToJob(error))) return;
  if (stalled_ && IsTemporary(error)) return;
  ++progress_.failed;
  if (error.code() == Code::kOutcomeUnknown) progress_.outcome_unknown = true;
  if (IsFatalToJob(error)) Stop();
  Record record{.url = std::move(url), .source = std::move(source), .error = error};
  if (!budget_ || stopped() || !IsTemporary(error)) return observer_.OnRecord(record);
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

void Job::Poll() {
  if (!stopped() && observer_.ShouldStop()) Stop();
  const auto now = Clock::now();
  if (now < next_tick_) return;
  next_tick_ = now + kTick;
  for (Meter* meter : meters_) meter->Settle(*meter->bytes());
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
