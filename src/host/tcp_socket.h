#pragma once

#include <string>

#include "host/real_loop.h"
#include "http/transport.h"

namespace tidegate::internal {

// Transport::Connect on the real network. `host_port` has a name, an IPv4 address or an IPv6
// address in brackets. `timeout` covers the lookup and all addresses, but not a wait for a free
// descriptor. The socket must be destroyed before `loop` is.
Task<Connected> ConnectTcp(RealLoop& loop, std::string host_port, Duration timeout,
                           Cancellation cancel);

}  // namespace tidegate::internal
