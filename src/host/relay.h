#pragma once

#include <memory>

#include "async/loop.h"
#include "http/transport.h"

namespace tidegate::internal {

// Transport::Send for a task on `loop`, through a `transport` that belongs to the thread of
// `network`. The sink and the callbacks run on `loop`, and at most 256 KiB of the body are between
// the two threads.
//
// A cancellation silences the sink and the callbacks at once. The task then ends as soon as the
// network thread has dropped the transfer, which takes one turn of its loop and nothing of the
// server. So Reply::sent is exact, and that thread never outlasts the request that it reads.
Task<Reply> SendThrough(Loop& loop, Loop& network, Transport& transport, const Request& request,
                        SendOptions options, Cancellation cancel);

}  // namespace tidegate::internal
