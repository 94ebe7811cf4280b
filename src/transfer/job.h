#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "async/user_code.h"
#include "base/status.h"
#include "tidegate/object.h"

namespace tidegate::transfer {

using internal::InvalidArgument;
using internal::MakeError;
using internal::Status;
using internal::Task;

enum class Action {
  kNone,  // It was only looked at, or it failed.
  kCopy,
  kRemove,
  kSkip,  // --no-clobber found the destination taken.
};

// What became of one object, or of an argument that led to none.
struct Record {
  Action action = Action::kNone;
  std::string url{};
  std::string source{};
  std::optional<std::uint64_t> size{};  // Unset for a folder and for a failure.
  std::optional<std::chrono::system_clock::time_point> modified{};
  std::string revision{};
  std::string content_type{};
  Metadata metadata{};
  std::optional<Error> error{};
};

struct Progress {
  std::uint64_t found = 0;  // Objects to work on, so far.
  std::uint64_t done = 0;
  std::uint64_t removed = 0;  // Of those that are done.
  std::uint64_t failed = 0;
  std::uint64_t skipped = 0;  // Up to date, or not to be overwritten. Not among those found.
  std::uint64_t bytes_found = 0;
  std::uint64_t bytes_done = 0;
  bool all_found = false;        // `found` and `bytes_found` are final.
  bool refused = false;          // The arguments cannot work as they stand; nothing was changed.
  bool outcome_unknown = false;  // One of the failures is Code::kOutcomeUnknown.
};

// A job's view of its user. It is called on the thread that runs the job.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void OnRecord(const Record& record) = 0;
  virtual void OnWarning(const std::string& /*text*/) {}
  // About ten times a second.
  virtual void OnTick(const Progress& progress) = 0;
  // Asked before every step and at every tick.
  virtual bool ShouldStop() = 0;
};

// Whether every other request of the job would fail in the same way.
bool IsFatalToJob(const Error& error);

// The error of work that was not done because its job had stopped. Job::Fail ignores it.
Error Stopped();

// One run of a verb: its tasks, and the account of their results. The verb itself is a plain
// function. It spawns a task for each thing that can go side by side, and they advance whenever it
// waits. All of that is on the calling thread, so it needs no locks, and may block on a disk or a
// terminal without holding up the client.
class Job {
 public:
  // Brings the bytes that a call counts on another thread into `bytes_done`, at each tick.
  class Meter {
   public:
    explicit Meter(Job& job) : job_(job) { job_.meters_.push_back(this); }
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    ~Meter() { std::erase(job_.meters_, this); }

    const std::shared_ptr<std::atomic<std::uint64_t>>& bytes() const { return bytes_; }
    // Makes `total` this meter's share of `bytes_done`.
    void Settle(std::uint64_t total) {
      job_.progress_.bytes_done += total - std::exchange(counted_, total);
    }

   private:
    Job& job_;
    std::shared_ptr<std::atomic<std::uint64_t>> bytes_ =
        std::make_shared<std::atomic<std::uint64_t>>();
    std::uint64_t counted_ = 0;
  };

  explicit Job(Observer& observer, ResumeOptions resume = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // For its large copies.
  const ResumeOptions& resume() const { return resume_; }

  // The result of `future`. Stop cancels the call.
  template <class T>
  Task<Result<T>> Await(Future<T> future) {
    return internal::AwaitFuture(loop_, std::move(future), stop_.token());
  }

  // The same for a call that must run to its end even after Stop.
  template <class T>
  Task<Result<T>> AwaitCleanUp(Future<T> future) {
    return internal::AwaitFuture(loop_, std::move(future), {});
  }

  // The Result of `work`, which runs on a worker thread and may block for ever. Stop abandons it,
  // so it must own all that it touches.
  template <class Work>
  auto Offload(Work work) {
    return internal::RunUserCode(*loop_, std::move(work), stop_.token());
  }

  // Starts `task` now. If it ends in an error, that is a failure of the job.
  void Spawn(Task<Status> task);
  std::size_t running() const { return running_; }

  // The next four wait, so they are for the verb and never for a task.

  // Resumes one task, or returns at the next tick.
  void Step();
  // Until every task has ended.
  void Join();
  template <class T>
  Result<T> Wait(Task<Result<T>> task) {
    std::optional<Result<T>> result;
    Spawn(KeepResult(std::move(task), result));
    while (!result) Step();
    return *std::move(result);
  }
  template <class T>
  Result<T> Wait(Future<T> future) {
    return Wait(Await(std::move(future)));
  }

  // Lets the observer show progress and stop the job. For a long loop that awaits nothing.
  void Poll();

  // Cancels every call, now and from now on.
  void Stop() { stop_.Cancel(Stopped()); }
  bool stopped() const { return stop_.token().cancelled(); }

  void Succeed(const Record& record);
  void Warn(const std::string& text) { observer_.OnWarning(text); }
  // Reports the failure, unless it only follows from a stop. One that is fatal to the job stops it.
  void Fail(const Error& error, std::string url, std::string source = {});
  // Fail, for an argument that is turned down before anything has been changed.
  void Refuse(const Error& error, std::string url, std::string source = {});

  // From now on, the job ends with one failure once its copies or deletes have met nothing but
  // temporary errors for this long. Otherwise each batch of files would spend a time budget of its
  // own. Such failures are held back meanwhile, until a success or the end of Join.
  void GiveUpAfter(std::chrono::nanoseconds budget);

  Progress& progress() { return progress_; }

 private:
  class Executor;

  template <class T>
  static Task<Status> KeepResult(Task<T> task, std::optional<T>& result) {
    TG_AWAIT(result, std::move(task));
    co_return Status();
  }

  Task<void> RunCounted(Task<Status> task);
  bool IsStalled() const;
  void ReportStall();
  void ReleaseHeld();

  Observer& observer_;
  ResumeOptions resume_;
  std::shared_ptr<Executor> executor_;
  std::shared_ptr<internal::Loop> loop_;  // The same object.
  internal::CancelSource stop_;
  std::size_t running_ = 0;
  std::chrono::steady_clock::time_point next_tick_;
  Progress progress_;
  std::vector<Meter*> meters_;

  std::optional<std::chrono::nanoseconds> budget_;
  std::chrono::steady_clock::time_point last_success_;
  std::uint64_t bytes_at_last_success_ = 0;
  std::vector<Record> held_;  // The temporary failures since then.
  bool stalled_ = false;
};

}  // namespace tidegate::transfer
