#pragma once

#include <memory>

#include "host/real_loop.h"

namespace tidegate::internal {

// A thread takes this many bulk transfers before the next one is used. A core decrypts about as
// much as twice that many connections to a cloud carry.
inline constexpr int kBulkTransfersPerThread = 4;

// Shares bulk TLS transfers between `loop` and up to `threads` network threads, which start when
// they are first needed. Each has a libcurl transport, and so connections, of its own. All other
// requests stay on `loop`, since they cost less than handing them over would. Destroy it on the
// loop's thread.
std::unique_ptr<Transport> MakeThreadedTransport(RealLoop& loop, Backlog& backlog,
                                                 ThreadPool& workers, int threads);

}  // namespace tidegate::internal
