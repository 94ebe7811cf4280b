#pragma once

#include <boost/asio/ip/tcp.hpp>

#include <functional>

#include "sim/goosefs/cluster.h"
#include "sim/model.h"

namespace tidegate::sim {

struct GooseFsSocketOptions {
  goosefs::Node node;
  Duration one_way{};  // The latency in each direction.
  std::function<Moment()> now;
  std::function<void()> after_serving;  // Runs whenever the model's hook may have.
};

// Serves one client of a GooseFS node. Close the cluster's connections before the socket's
// io_context is destroyed.
void ServeGooseFs(Model& model, boost::asio::ip::tcp::socket socket, GooseFsSocketOptions options);

}  // namespace tidegate::sim
