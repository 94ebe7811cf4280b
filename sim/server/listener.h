#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "sim/faults.h"

namespace tidegate::sim {

inline constexpr std::chrono::milliseconds kSocketRetry{20};

// A port of 127.0.0.1 that can refuse or ignore connections for a time, and stays ours meanwhile.
class Listener {
 public:
  using Tcp = boost::asio::ip::tcp;
  using ErrorCode = boost::system::error_code;

  // Port zero picks a free one at the first Follow.
  Listener(boost::asio::io_context& io, std::uint16_t port,
           std::function<void(Tcp::socket)> on_connection);

  std::uint16_t port() const { return address_.port(); }
  // Takes connections, or else acts as kRefuseConnection or kConnectTimeout says.
  ErrorCode Follow(std::optional<Effect> outage);

 private:
  ErrorCode Reopen();
  void Accept();

  Tcp::endpoint address_;
  std::function<void(Tcp::socket)> on_connection_;
  bool ready_ = false;  // Whether the socket is set up for `outage_`.
  std::optional<Effect> outage_;
  Tcp::acceptor acceptor_;
  Tcp::socket queue_filler_;
  boost::asio::steady_timer accept_timer_;
};

}  // namespace tidegate::sim
