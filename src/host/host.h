#pragma once

#include <memory>
#include <optional>

#include "async/latch.h"
#include "async/loop.h"
#include "base/environment.h"
#include "http/transport.h"

namespace tidegate::internal {

// All that a client takes from the world around it. Every method is thread-safe.
class Host {
 public:
  // Runs the callbacks and posts that are still queued, then ends the host's threads. It is not
  // called on one of them, and no task is running by then.
  virtual ~Host() = default;

  virtual Loop& loop() = 0;
  virtual Transport& transport() = 0;
  // The variables as they are now.
  virtual Environment environment() = 0;

  // Lets Loop::Offload use `count` threads, unless an earlier call asked for more.
  virtual void UseWorkers(int count) = 0;

  // Runs a user's code, which must not throw, off the loop and the workers. Callbacks start in
  // order and run one at a time, except that one which is inside Wait does not hold up the rest.
  virtual void RunCallback(Callback callback) = 0;

  // Blocks until `latch` is set or `limit` has passed, and says whether it is set. Not for the
  // loop's thread. A callback or a worker that waits here is replaced meanwhile, so that what it
  // waits for can still run.
  virtual bool Wait(const Latch& latch, std::optional<Duration> limit) = 0;

  // Runs `callback` where it may Wait and may destroy this host: at once, unless the calling
  // thread is one of the host's own.
  virtual void RunOutside(Callback callback) = 0;
};

// Real time, real threads and libcurl. The numbers of threads follow `cores`, which by default are
// those that the process may run on.
std::shared_ptr<Host> MakeRealHost(std::optional<int> cores = std::nullopt);

}  // namespace tidegate::internal
