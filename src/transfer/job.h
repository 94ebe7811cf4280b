#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/status.h"
#include "tidegate/future.h"
#include "tidegate/object.h"

namespace tidegate::transfer {

using internal::MakeError;
using internal::Status;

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

template <class T>
using Then = std::function<void(Result<T>)>;

// Whether every other request of the job would fail in the same way.
bool DoomsJob(const Error& error);

// The error of work that was not done because its job had stopped. Job::Fail ignores it.
Error Stopped();

// One run of a verb: the calls that it has under way, and the account of its results. Every
// continuation runs exactly once, inside Run, so the verbs need no locks. For one thread alone.
class Job {
 public:
  explicit Job(Observer& observer);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Passes the result of `future` to `then`. Stop cancels the call.
  template <class T, class Continuation>
  void Await(Future<T> future, Continuation then) {
    Track(future, std::move(then), [future] { future.Cancel(); });
  }

  // The same for a call that must run to its end even after Stop.
  template <class T, class Continuation>
  void AwaitCleanUp(Future<T> future, Continuation then) {
    Track(future, std::move(then), [] {});
  }

  // Runs `work`, which may block for ever, on a thread of its own. Stop abandons that thread, so
  // `work` must own all that it touches.
  template <class T>
  void Offload(std::function<Result<T>()> work, Then<T> then) {
    struct Slot {
      Result<T> result = Stopped();
      std::atomic<bool> filled = false;
    };
    auto slot = std::make_shared<Slot>();
    OnThread(
        [slot, work = std::move(work)] {
          slot->result = work();
          slot->filled = true;
        },
        [slot, then = std::move(then)] {
          then(slot->filled ? std::move(slot->result) : Result<T>(Stopped()));
        });
  }

  // Runs continuations until no call is under way. Not for use inside a continuation.
  void Run();

  // Runs the job, and gives the result of `future`.
  template <class T>
  Result<T> Wait(Future<T> future) {
    Await(future, [](const Result<T>&) {});
    Run();
    return future.Wait();
  }

  // Lets the observer show progress and stop the job. For a long loop that awaits nothing.
  void Poll();

  // Cancels every call, now and from now on.
  void Stop();
  bool stopped() const { return stopped_; }

  void Succeed(const Record& record);
  void Warn(const std::string& text) { observer_.OnWarning(text); }
  // Reports the failure, unless it only follows from a stop. One that dooms the job stops it.
  void Fail(const Error& error, std::string url, std::string source = {});
  // Fail, for an argument that is turned down before anything has been changed.
  void Refuse(const Error& error, std::string url, std::string source = {});

  // From now on, the job ends with one failure once its copies or deletes have met nothing but
  // temporary errors for this long. Otherwise each batch of files would spend a time budget of its
  // own. Such failures are held back meanwhile, until a success or the end of Run.
  void GiveUpAfter(std::chrono::nanoseconds budget);

  Progress& progress() { return progress_; }

 private:
  using Step = std::function<void()>;
  struct Inbox;
  struct Pending {
    Step resume;
    Step cancel;
  };

  template <class T, class Continuation>
  void Track(const Future<T>& future, Continuation then, Step cancel) {
    Step wake = Add([future, then = std::move(then)] { then(future.Wait()); }, std::move(cancel));
    future.OnDone([wake = std::move(wake)](const Result<T>&) { wake(); });
  }

  // Gives the function, for any thread, that makes Run call `resume`.
  Step Add(Step resume, Step cancel);
  Step Waker(std::uint64_t id) const;
  void OnThread(Step work, Step resume);
  bool IsStalled() const;
  void ReportStall();
  void ReleaseHeld();

  Observer& observer_;
  std::shared_ptr<Inbox> inbox_;
  std::unordered_map<std::uint64_t, Pending> pending_;
  std::uint64_t next_id_ = 0;
  std::chrono::steady_clock::time_point next_tick_;
  bool stopped_ = false;
  Progress progress_;

  std::optional<std::chrono::nanoseconds> budget_;
  std::chrono::steady_clock::time_point last_success_;
  std::uint64_t bytes_at_last_success_ = 0;
  std::vector<Record> held_;  // The temporary failures since then.
  bool stalled_ = false;
};

}  // namespace tidegate::transfer
