#pragma once

#include <list>
#include <memory>
#include <optional>

#include "async/loop.h"
#include "base/status.h"
#include "tidegate/options.h"

namespace tidegate::internal {

// Tells work that it should end, and why. A timeout is a cancellation too. Cheap to copy, and for
// the loop's thread alone. A default one is never cancelled. As it reaches every request of a call,
// it also carries the call's Caller.
class Cancellation {
 public:
  bool cancelled() const { return state_ && state_->reason; }
  // Only once cancelled.
  const Error& reason() const { return *state_->reason; }
  Status Check() const { return cancelled() ? Status(reason()) : Status(); }
  // When a timeout will cancel this, if one will.
  std::optional<TimePoint> deadline() const { return state_ ? state_->deadline : std::nullopt; }
  Caller caller() const { return state_ ? state_->caller : Caller(); }

 private:
  friend class CancelWatch;
  friend class CancelSource;
  struct Watcher {
    Callback callback;
    bool* listed;
  };
  struct State {
    std::optional<Error> reason;
    std::optional<TimePoint> deadline;
    Caller caller;
    std::list<Watcher> watchers;
  };
  std::shared_ptr<State> state_;
};

// Runs `callback` once if `cancel` is cancelled while this lives; at once if it already is.
class CancelWatch {
 public:
  CancelWatch(const Cancellation& cancel, Callback callback);
  CancelWatch(const CancelWatch&) = delete;
  CancelWatch& operator=(const CancelWatch&) = delete;
  ~CancelWatch();

 private:
  std::shared_ptr<Cancellation::State> state_;
  std::list<Cancellation::Watcher>::iterator entry_;
  bool listed_ = false;
};

// The side that cancels. It follows its parents for as long as it lives.
class CancelSource {
 public:
  explicit CancelSource(const Cancellation& parent = {}, const Cancellation& other_parent = {});

  const Cancellation& token() const { return token_; }
  // The first reason stays.
  void Cancel(const Error& reason);
  // Cancels with Code::kTimeout after `timeout`. At most once for each source.
  void CancelAfter(Loop& loop, Duration timeout);
  // In place of the parents'. Sources that follow this one already keep theirs.
  void SetCaller(Caller caller) { token_.state_->caller = caller; }

 private:
  void Follow(const Cancellation& parent, std::optional<CancelWatch>& watch);
  void Shorten(TimePoint deadline);

  Cancellation token_;
  std::optional<CancelWatch> parent_;
  std::optional<CancelWatch> other_parent_;
  std::optional<Timer> timer_;
};

}  // namespace tidegate::internal
