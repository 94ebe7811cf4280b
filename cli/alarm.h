#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace tidegate::cli {

// Calls a function on a thread of its own, which takes no signals.
class Alarm {
 public:
  using Clock = std::chrono::steady_clock;
  // Gives the time to its next call, if there is to be one.
  using Ring = std::function<std::optional<Clock::duration>()>;

  Alarm(Clock::time_point first, Ring ring);
  // Waits for a call that is under way.
  ~Alarm();

 private:
  void Run(Clock::time_point due, const Ring& ring);

  std::mutex mutex_;
  std::condition_variable wake_;
  bool ended_ = false;
  std::jthread thread_;
};

}  // namespace tidegate::cli
