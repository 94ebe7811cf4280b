#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "api/engine.h"
#include "tidegate/future.h"

// The bridge from a user's thread to a task on the loop, and back.

namespace tidegate::internal {

// The one friend of the public handles.
struct Access {
  template <class Handle, class... Args>
  static Handle Make(Args&&... args) {
    return Handle(std::forward<Args>(args)...);
  }
  template <class Handle, class... Args>
  static Handle MakeWithState(Args&&... args) {
    return Handle(std::make_shared<typename Handle::State>(std::forward<Args>(args)...));
  }
};

struct CallSetup {
  std::string what;  // Goes before the message of an error: "put s3://bucket/key".
  Timeout timeout;
  Caller caller{};
};

// `work` runs on the loop, and must leave its result where the future will look.
std::shared_ptr<Call> StartCall(std::shared_ptr<Engine> engine, Timeout timeout, Caller caller,
                                std::function<Task<void>(Cancellation)> work);

template <class T>
Task<void> KeepResult(Task<Result<T>> task, const std::string& what,
                      std::optional<Result<T>>& slot) {
  Result<T> result = co_await task;
  slot.emplace(result ? std::move(result) : Result<T>(WithContext(what, result.error())));
}

// Runs the task that `work` gives on the loop. `work` lives until that task has ended.
template <class T, class Work>
Future<T> Launch(std::shared_ptr<Engine> engine, CallSetup setup, Work work) {
  auto slot = std::make_shared<std::optional<Result<T>>>();
  auto call = StartCall(
      std::move(engine), setup.timeout, setup.caller,
      [slot, what = std::move(setup.what), work = std::move(work)](Cancellation cancel) mutable {
        return KeepResult<T>(work(std::move(cancel)), what, *slot);
      });
  return Access::Make<Future<T>>(std::move(call), std::move(slot));
}

inline CallSetup SetUp(const StoreContext& store, std::string_view verb, std::string_view key,
                       Timeout timeout) {
  return {fmt::format("{} {}{}{}", verb, store.root, store.prefix, key), store.TimeoutOf(timeout)};
}

// Runs `verb(store, args..., cancel)` on the loop.
template <class T, class... Params, class... Args>
Future<T> RunVerb(const LoopHandle<StoreContext>& handle, CallSetup setup,
                  Task<Result<T>> (*verb)(StoreRef, Params...), Args&&... args) {
  setup.caller = handle.caller();
  return Launch<T>(handle.engine(), std::move(setup),
                   [store = handle.object(), verb,
                    ... args = std::forward<Args>(args)](Cancellation cancel) mutable {
                     return verb(store, std::move(args)..., std::move(cancel));
                   });
}

}  // namespace tidegate::internal
