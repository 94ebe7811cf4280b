#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "async/runtime.h"

namespace tidegate::internal {

// Removes what a call left behind. It runs on after the call has timed out or been cancelled, under
// a time limit of its own, which is shortened when the client closes. A failure becomes a warning.
class Cleanup {
 public:
  using Work = std::function<Task<Status>(Cancellation)>;

  // Starts `work`, which must own what it uses. `what` completes "could not ...".
  static std::shared_ptr<Cleanup> Start(Runtime& runtime, std::string what, Work work);

  explicit Cleanup(Loop& loop) : ended_(loop) {}

  // Gives the work's result. Cancelling ends the wait alone.
  Task<Status> Wait(Cancellation cancel);

 private:
  static Task<void> Run(Runtime& runtime, std::shared_ptr<Cleanup> self, std::string what,
                        Work work);

  std::optional<Status> result_;
  Notifier ended_;
};

}  // namespace tidegate::internal
