#include "async/cancellation.h"

#include <algorithm>
#include <utility>

namespace tidegate::internal {

CancelWatch::CancelWatch(const Cancellation& cancel, Callback callback) : state_(cancel.state_) {
  if (cancel.cancelled()) {
    callback();
  } else if (state_) {
    listed_ = true;
    entry_ = state_->watchers.insert(state_->watchers.end(), {std::move(callback), &listed_});
  }
}

CancelWatch::~CancelWatch() {
  if (listed_) state_->watchers.erase(entry_);
}

CancelSource::CancelSource(const Cancellation& parent, const Cancellation& other_parent) {
  token_.state_ = std::make_shared<Cancellation::State>();
  Follow(parent, parent_);
  Follow(other_parent, other_parent_);
}

void CancelSource::Follow(const Cancellation& parent, std::optional<CancelWatch>& watch) {
  if (!parent.state_) return;
  if (token_.caller().id == 0) SetCaller(parent.caller());
  if (parent.deadline()) Shorten(*parent.deadline());
  watch.emplace(parent, [this, state = parent.state_.get()] { Cancel(*state->reason); });
}

void CancelSource::Shorten(TimePoint deadline) {
  token_.state_->deadline = std::min(deadline, token_.deadline().value_or(deadline));
}

void CancelSource::Cancel(const Error& reason) {
  // A watcher may destroy this source and other watches.
  const auto state = token_.state_;
  if (state->reason) return;
  state->reason = reason;
  while (!state->watchers.empty()) {
    const Cancellation::Watcher watcher = std::move(state->watchers.front());
    state->watchers.pop_front();
    *watcher.listed = false;
    watcher.callback();
  }
}

void CancelSource::CancelAfter(Loop& loop, Duration timeout) {
  timeout = std::clamp(timeout, Duration::zero(), kLongestWait);
  const auto expire = [this, timeout] {
    Cancel(MakeError(Code::kTimeout, "the timeout of {} ran out", FormatDuration(timeout)));
  };
  const TimePoint deadline = loop.Now() + timeout;
  Shorten(deadline);
  if (timeout == Duration::zero()) {
    expire();
  } else {
    timer_.emplace(loop).Set(deadline, expire);
  }
}

}  // namespace tidegate::internal
