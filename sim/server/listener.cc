#include "sim/server/listener.h"

#include <fcntl.h>

#include <utility>

namespace tidegate::sim {
namespace {

// Or a child process would keep the socket open after the server has closed it.
void CloseOnExec(int socket) { fcntl(socket, F_SETFD, FD_CLOEXEC); }

}  // namespace

Listener::Listener(boost::asio::io_context& io, std::uint16_t port,
                   std::function<void(Tcp::socket)> on_connection)
    : address_(boost::asio::ip::address_v4::loopback(), port),
      on_connection_(std::move(on_connection)),
      acceptor_(io),
      queue_filler_(io),
      accept_timer_(io) {}

Listener::ErrorCode Listener::Follow(std::optional<Effect> outage) {
  if (ready_ && outage == outage_) return {};
  outage_ = outage;
  const ErrorCode error = Reopen();
  ready_ = !error;
  return error;
}

// A port that is bound but not listening refuses connections. One whose queue is full ignores them.
Listener::ErrorCode Listener::Reopen() {
  ErrorCode error;
  queue_filler_.close(error);
  acceptor_.close(error);
  accept_timer_.cancel();
  if (acceptor_.open(Tcp::v4(), error)) return error;
  CloseOnExec(acceptor_.native_handle());
  acceptor_.set_option(Tcp::acceptor::reuse_address(true), error);
  if (acceptor_.bind(address_, error)) return error;
  address_ = acceptor_.local_endpoint(error);
  if (!outage_ && !acceptor_.listen(Tcp::acceptor::max_listen_connections, error)) Accept();
  if (outage_ == Effect::kConnectTimeout && !acceptor_.listen(0, error)) {
    queue_filler_.async_connect(address_, [](ErrorCode /*error*/) {});
  }
  return error;
}

void Listener::Accept() {
  acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
    if (error == boost::asio::error::operation_aborted || !ready_ || outage_) return;
    if (!error) {
      Accept();
      socket.set_option(Tcp::no_delay(true), error);
      CloseOnExec(socket.native_handle());
      return on_connection_(std::move(socket));
    }
    // Most likely no descriptor is left, until some connection ends.
    accept_timer_.expires_after(kSocketRetry);
    accept_timer_.async_wait([this](ErrorCode cancelled) {
      if (!cancelled) Accept();
    });
  });
}

}  // namespace tidegate::sim
