#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sim/goosefs/cluster.h"
#include "sim/model.h"

namespace tidegate::sim::goosefs {

// What a front does for one connection. None of these calls back before it returns.
class Link {
 public:
  virtual ~Link() = default;
  virtual Moment Now() = 0;
  // Runs `step` even if the connection has ended by then.
  virtual void After(Duration delay, std::function<void()> step) = 0;
  virtual void Send(std::string data) = 0;
  // After what has been sent.
  virtual void Close() = 0;
};

// Serves gRPC as `node` of the model's cluster, which owns the connection until it is closed. Hold
// the result locked during each call.
std::weak_ptr<Connection> Accept(Model& model, Node node, std::shared_ptr<Link> link);

}  // namespace tidegate::sim::goosefs
