#include "api/call.h"

#include <mutex>
#include <vector>

namespace tidegate::internal {
namespace {

// What the task of a call and its futures share.
struct Progress {
  Latch done;
  std::mutex mutex;
  bool ended = false;               // Under `mutex`.
  std::vector<Callback> callbacks;  // Under `mutex`.
  CancelSource* running = nullptr;  // On the loop.
};

Task<void> RunCall(Engine& engine, std::shared_ptr<Progress> progress, Timeout timeout,
                   Caller caller, std::function<Task<void>(Cancellation)> work) {
  Runtime& runtime = engine.runtime();
  CancelSource scope(runtime.closing.token());
  scope.SetCaller(caller);
  if (timeout) scope.CancelAfter(runtime.loop, *timeout);
  progress->running = &scope;
  TG_AWAIT_VOID(work(scope.token()));
  progress->running = nullptr;
  // The user's buffers are let go before the user hears that the call has ended.
  work = nullptr;

  progress->done.Set();
  const std::lock_guard lock(progress->mutex);
  progress->ended = true;
  for (Callback& callback : progress->callbacks) engine.RunCallback(std::move(callback));
  progress->callbacks.clear();
}

class LoopCall : public Call {
 public:
  LoopCall(std::shared_ptr<Engine> engine, std::shared_ptr<Progress> progress)
      : engine_(std::move(engine)), progress_(std::move(progress)) {}

  bool Wait(std::optional<Duration> limit) override {
    return progress_->done.is_set() || engine_->host().Wait(progress_->done, limit);
  }

  void OnDone(Callback callback) override {
    const std::lock_guard lock(progress_->mutex);
    if (progress_->ended) {
      engine_->RunCallback(std::move(callback));
    } else {
      progress_->callbacks.push_back(std::move(callback));
    }
  }

  void Cancel() override {
    engine_->host().loop().Post([progress = progress_] {
      if (progress->running != nullptr) {
        progress->running->Cancel(Error(Code::kCancelled, "cancelled"));
      }
    });
  }

 private:
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Progress> progress_;
};

}  // namespace

std::shared_ptr<Call> StartCall(std::shared_ptr<Engine> engine, Timeout timeout, Caller caller,
                                std::function<Task<void>(Cancellation)> work) {
  auto progress = std::make_shared<Progress>();
  engine->host().loop().Post(
      [&engine = *engine, progress, timeout, caller, work = std::move(work)]() mutable {
        engine.runtime().tasks.Spawn(
            RunCall(engine, std::move(progress), timeout, caller, std::move(work)));
      });
  return std::make_shared<LoopCall>(std::move(engine), std::move(progress));
}

}  // namespace tidegate::internal
