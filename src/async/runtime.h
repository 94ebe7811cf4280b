#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string_view>

#include "async/cancellation.h"
#include "async/loop.h"
#include "async/task_group.h"
#include "base/text.h"
#include "tidegate/metrics.h"

namespace tidegate::internal {

// Bytes of memory that are leased.
struct BufferUse {
  std::uint64_t uploading = 0;
  std::uint64_t reading = 0;
};

// What the BufferBudgets of a client's stores share.
struct ClientBuffers {
  Notifier returned;
  BufferUse used{};
  std::multiset<std::uint64_t> capacities{};  // Of the open stores.
  std::uint64_t streams = 0;                  // Reads that may each hold a window with no lease.
};

// What all the work of one client shares. It outlives that work.
struct Runtime {
  explicit Runtime(Loop& client_loop)
      : loop(client_loop), tasks(client_loop), buffers{Notifier(client_loop)} {}

  void Warn(std::string_view message) const {
    if (emit) emit({.kind = Event::Kind::kWarning, .message = Printable(message)});
  }

  Loop& loop;
  // Every call, and work that outlives a call. Closing the client waits for these tasks, so each
  // must follow `closing` or have a short timeout of its own.
  TaskGroup tasks;
  CancelSource closing;
  ClientBuffers buffers;
  // Passes an event on to the user. Empty if nobody listens.
  std::function<void(Event)> emit;
};

}  // namespace tidegate::internal
