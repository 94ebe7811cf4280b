#pragma once

#include <memory>
#include <string>

#include "http/transport.h"
#include "sim/chance.h"
#include "sim/model.h"
#include "sim/virtual_loop.h"

namespace tidegate::sim {

// Carries every request to `model`, whatever its host, in virtual time. Many transports may share
// a model, which must outlive their requests and any later run of the loop.
//
// A request has left once Send has started: if it is then cancelled or given up, it still reaches
// the store, unless a slow upload was cut off. The store's wall clock is kVirtualEpoch plus the
// loop's elapsed time, so VirtualLoop::JumpWallClock puts the client's clock alone out of step.
class ModelTransport : public internal::Transport {
 public:
  ModelTransport(VirtualLoop& loop, Model& model, Latency latency = {})
      : loop_(loop), model_(model), latency_(std::make_shared<Latency>(latency)) {}

  void set_latency(Latency latency) { *latency_ = latency; }

  internal::Task<internal::Reply> Send(const internal::Request& request,
                                       internal::SendOptions options,
                                       internal::Cancellation cancel) override;
  // Reaches a node of the dialect `goosefs` by its port, whatever the host: the masters from 9200
  // on, and the workers from 9203 on. All else is refused.
  internal::Task<internal::Connected> Connect(std::string host_port, Duration timeout,
                                              internal::Cancellation cancel) override;

 private:
  VirtualLoop& loop_;
  Model& model_;
  std::shared_ptr<Latency> latency_;  // Shared with open sockets.
};

}  // namespace tidegate::sim
