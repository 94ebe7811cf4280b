#include "cli/alarm.h"

#include <csignal>
#include <utility>

namespace tidegate::cli {

Alarm::Alarm(Clock::time_point first, Ring ring) {
  // A thread inherits its mask. `run` must be the one to take the signals that it passes on.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  thread_ = std::jthread([this, first, ring = std::move(ring)] { Run(first, ring); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Alarm::~Alarm() {
  const std::lock_guard lock(mutex_);
  ended_ = true;
  wake_.notify_one();
}

void Alarm::Run(Clock::time_point due, const Ring& ring) {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      if (wake_.wait_until(lock, due, [this] { return ended_; })) return;
    }
    const auto wait = ring();
    if (!wait) return;
    due = Clock::now() + *wait;
  }
}

}  // namespace tidegate::cli
