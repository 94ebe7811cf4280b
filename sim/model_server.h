#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "sim/chance.h"
#include "sim/model.h"
#include "tidegate/result.h"

namespace tidegate::sim {

struct ServerOptions {
  std::uint16_t port = 0;  // Zero picks a free one.
  Latency latency = {Duration::zero(), Duration::zero()};
};

// Serves a model over HTTP on 127.0.0.1, in real time, from one thread of its own. Limits and
// faults count their time from Start. Link `tidegate_sim_server`. All methods are thread-safe.
class ModelServer {
 public:
  // Listens by the time it returns; fails if the port is taken. `model` must outlive the server,
  // and until Stop may be touched only through WithModel and from its own hook.
  static Result<std::unique_ptr<ModelServer>> Start(Model& model, ServerOptions options = {});

  // Stops.
  virtual ~ModelServer() = default;

  // The dialect `goosefs` speaks gRPC, on a port for each node: see Cluster::AddressOf. This is the
  // leader's, as of the last WithModel.
  virtual std::uint16_t port() const = 0;
  std::string endpoint() const { return "http://127.0.0.1:" + std::to_string(port()); }

  // Runs `use` between requests, waits for it, and passes on what it throws. Also works after
  // Stop. Not for use inside `use` or the model's hook, which have the model already.
  virtual void WithModel(const std::function<void(Model&)>& use) = 0;

  // Closes the port and every connection, and ends the thread. A second call does nothing.
  virtual void Stop() = 0;
};

}  // namespace tidegate::sim
