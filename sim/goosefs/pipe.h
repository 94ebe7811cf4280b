#pragma once

#include <memory>
#include <string>

#include "http/transport.h"
#include "sim/chance.h"
#include "sim/model.h"
#include "sim/virtual_loop.h"

namespace tidegate::sim::goosefs {

// Connects in virtual time, in one round trip, to the node that has the port of `host_port`. The
// socket must not outlive the loop. Bytes written to it arrive even if it is destroyed first.
internal::Task<internal::Connected> OpenPipe(VirtualLoop& loop, Model& model,
                                             std::shared_ptr<const Latency> latency,
                                             std::string host_port, Duration timeout,
                                             internal::Cancellation cancel);

}  // namespace tidegate::sim::goosefs
