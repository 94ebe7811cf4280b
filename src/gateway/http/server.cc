#include "gateway/http/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/url.h"

namespace tidegate::gateway {
namespace {

// Eight jobs of s5cmd open half as many.
constexpr rlim_t kMostConnections = 4096;
constexpr std::size_t kScratchBytes = 256 << 10;
// A connection that was served this lately may be about to be used again.
constexpr Duration kLeastNeglect = std::chrono::milliseconds(500);
constexpr Duration kAcceptRetry = std::chrono::milliseconds(50);

// The client needs descriptors too.
std::size_t AffordableConnections() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min(kMostConnections, limit.rlim_cur / 3);
}

void TurnOn(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

}  // namespace

Result<Listener> Listen(const std::string& address, std::uint16_t port, bool loopback_only) {
  std::string host = address == "localhost" ? "127.0.0.1" : address;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  sockaddr_in6 place{};
  auto* const any = reinterpret_cast<sockaddr*>(&place);
  if (uv_ip6_addr(host.c_str(), port, &place) != 0 &&
      uv_ip4_addr(host.c_str(), port, reinterpret_cast<sockaddr_in*>(&place)) != 0) {
    return internal::InvalidArgument("'{}' is no IP address, such as 127.0.0.1 or 0.0.0.0",
                                     address);
  }
  std::array<char, INET6_ADDRSTRLEN> name{};
  uv_ip_name(any, name.data(), name.size());
  host = any->sa_family == AF_INET6 ? fmt::format("[{}]", name.data()) : name.data();
  if (loopback_only && !internal::IsLoopback(host)) {
    return internal::InvalidArgument("{} is not loopback, so it needs TLS", host);
  }

  internal::Descriptor listener(
      socket(any->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  TurnOn(listener.get(), SOL_SOCKET, SO_REUSEADDR);
  TurnOn(listener.get(), IPPROTO_TCP, TCP_NODELAY);  // Connections inherit it.
  socklen_t size = sizeof place;
  if (!listener.valid() || bind(listener.get(), any, size) != 0 ||
      listen(listener.get(), kMostConnections) != 0 ||
      getsockname(listener.get(), any, &size) != 0) {
    return MakeError(Code::kFailed, "cannot listen on {}:{}: {}", host, port,
                     std::generic_category().message(errno));
  }
  return Listener{std::move(listener), fmt::format("{}:{}", host, ntohs(place.sin6_port))};
}

Server::Server(internal::RealLoop& loop, internal::Descriptor listener,
               std::shared_ptr<SSL_CTX> tls, Handler handler)
    : loop_(loop),
      listener_(std::in_place, loop, std::move(listener)),
      tls_(std::move(tls)),
      handler_(std::move(handler)),
      most_connections_(AffordableConnections()),
      scratch_(kScratchBytes),
      tasks_(loop),
      closed_(loop) {}

Task<void> Server::Run() {
  while (!draining_) TG_AWAIT_VOID(Accept());
  listener_.reset();
  TG_AWAIT_VOID(tasks_.Join());
}

Task<void> Server::Accept() {
  TG_AWAIT_VOID(listener_->AwaitInput(loop_.Now() + std::chrono::hours(1)));
  if (connections_.size() >= most_connections_) TG_AWAIT_VOID(MakeRoom());
  while (!draining_ && connections_.size() < most_connections_) {
    internal::Descriptor socket(
        accept4(listener_->descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket.valid()) {
      if (errno != EAGAIN && errno != ECONNABORTED) TG_AWAIT_VOID(MakeRoom());
      break;
    }
    tasks_.Spawn(Serve(std::move(socket)));
  }
}

// Ends when a connection has closed, or after a moment.
Task<void> Server::MakeRoom() {
  Connection* neglected = nullptr;
  TimePoint since = loop_.Now() - kLeastNeglect;
  for (Connection& connection : connections_) {
    if (!connection.waits_for_caller() || connection.last_served() >= since) continue;
    neglected = &connection;
    since = connection.last_served();
  }
  if (neglected != nullptr) neglected->Abort();
  CancelSource limit;
  limit.CancelAfter(loop_, kAcceptRetry);
  TG_AWAIT_VOID(closed_.Wait(limit.token()));
}

Task<void> Server::Serve(internal::Descriptor socket) {
  const auto connection =
      connections_.emplace(connections_.end(), loop_, std::move(socket), tls_.get(), scratch_);
  for (bool open = true; open && !draining_;) {
    TG_AWAIT(const Result<bool> asked, connection->ReadHead());
    if (asked && !*asked) break;
    const Status head = asked ? Status() : asked.error();
    TG_AWAIT_VOID(handler_(*connection, head));
    TG_AWAIT(open, connection->EndReply());
  }
  connections_.erase(connection);
  closed_.NotifyAll();
}

void Server::Drain() {
  draining_ = true;
  if (listener_) listener_->Abort();
  for (Connection& connection : connections_) connection.CloseWhenIdle();
}

void Server::Abort() {
  Drain();
  for (Connection& connection : connections_) connection.Abort();
}

}  // namespace tidegate::gateway
