#include "host/tcp_socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "async/descriptor_budget.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "host/address_book.h"
#include "host/diagnosis.h"
#include "host/fork.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kSocketReadBytes = 65536;
constexpr int kSocketReadsPerTurn = 16;
constexpr int kKeepaliveSeconds = 60;  // As libcurl's.

using SocketAddress = sockaddr_storage;

// Absent unless `host` is an IP address.
std::optional<SocketAddress> ParseSocketAddress(std::string host, int port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  SocketAddress address{};
  if (uv_ip4_addr(host.c_str(), port, reinterpret_cast<sockaddr_in*>(&address)) == 0 ||
      uv_ip6_addr(host.c_str(), port, reinterpret_cast<sockaddr_in6*>(&address)) == 0) {
    return address;
  }
  return std::nullopt;
}

// In the order to try them, in which the families take turns. Empty if the name does not resolve
// within `patience`.
Task<std::vector<SocketAddress>> FindSocketAddresses(Loop& loop, std::string host, int port,
                                                     Duration patience, Cancellation cancel) {
  std::vector<SocketAddress> found;
  const auto add = [&](const std::string& text) {
    if (const auto address = ParseSocketAddress(text, port)) found.push_back(*address);
  };
  add(host);
  if (host == "localhost" || host.ends_with(".localhost")) {
    add("127.0.0.1");
    add("::1");
  }
  if (!found.empty()) co_return found;

  // A book of its own: a shared one would remember a failed lookup, and connections are few.
  AddressBook book(loop);
  Request request;
  request.host = fmt::format("{}:{}", host, port);
  TG_AWAIT(const auto addresses, book.Find(request, patience, std::move(cancel)));
  if (!addresses) co_return found;
  const auto& families = addresses->families;
  for (std::size_t i = 0; i < std::max(families.front().size(), families.back().size()); ++i) {
    for (const auto& family : families) {
      if (i < family.size()) add(family[i].text);
    }
  }
  co_return found;
}

// libuv only watches the descriptor, so bytes go to the system with no queue between.
class TcpSocket final : public Socket {
 public:
  explicit TcpSocket(RealLoop& loop) : loop_(loop), connected_(loop) {}
  TcpSocket(const TcpSocket&) = delete;
  TcpSocket& operator=(const TcpSocket&) = delete;
  ~TcpSocket() override {
    if (poll_ == nullptr) return;
    poll_->data = nullptr;
    uv_close(reinterpret_cast<uv_handle_t*>(poll_),
             [](uv_handle_t* closed) { delete reinterpret_cast<uv_poll_t*>(closed); });
  }

  // Gives zero, or an errno.
  Task<int> Connect(SocketAddress address, TimePoint deadline, Cancellation cancel) {
    if (const int error = Open(address.ss_family); error != 0) co_return error;
    const auto* const target = reinterpret_cast<const sockaddr*>(&address);
    if (connect(descriptor_.get(), target, sizeof address) != 0 && errno != EINPROGRESS) {
      co_return errno;
    }
    Watch(UV_WRITABLE);
    Timer timer(loop_);
    timer.Set(deadline, [this] { connected_.Set(ETIMEDOUT); });
    const CancelWatch watch(cancel, [this] { connected_.Set(ECANCELED); });
    co_return co_await connected_;
  }

  void Listen(Listener& listener) override {
    listener_ = &listener;
    Watch(UV_READABLE);
  }

  std::size_t Write(std::string_view data) override {
    if (closed_) return 0;
    const ssize_t sent = send(descriptor_.get(), data.data(), data.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
      // Reading finds the end, after whatever the peer said before it left.
      shutdown(descriptor_.get(), SHUT_RDWR);
      return 0;
    }
    const auto taken = static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
    if (taken < data.size()) Watch(UV_READABLE | UV_WRITABLE);
    return taken;
  }

 private:
  // Gives zero, or an errno.
  int Open(int family) {
    const int opened = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0) return errno;
    descriptor_ = Descriptor(opened);
    // In the place of a closed standard stream, it would get whatever the program prints.
    if (opened <= STDERR_FILENO) {
      const int moved = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      if (moved < 0) return errno;
      descriptor_ = Descriptor(moved);
    }
    CloseInForkedChildren(descriptor_.get());
    SetOption(IPPROTO_TCP, TCP_NODELAY, 1);
    SetOption(SOL_SOCKET, SO_KEEPALIVE, 1);
    SetOption(IPPROTO_TCP, TCP_KEEPIDLE, kKeepaliveSeconds);
    SetOption(IPPROTO_TCP, TCP_KEEPINTVL, kKeepaliveSeconds);

    auto poll = std::make_unique<uv_poll_t>();
    const int status = uv_poll_init(loop_.uv(), poll.get(), descriptor_.get());
    if (status != 0) return -status;
    poll_ = poll.release();
    poll_->data = this;
    return 0;
  }

  void SetOption(int level, int name, int value) {
    setsockopt(descriptor_.get(), level, name, &value, sizeof value);
  }

  void Watch(int events) {
    uv_poll_start(poll_, events, [](uv_poll_t* poll, int status, int ready) {
      const ForkDelay delay;
      static_cast<TcpSocket*>(poll->data)->OnReady(status, ready);
    });
  }

  void OnReady(int status, int ready) {
    if (listener_ == nullptr) {
      uv_poll_stop(poll_);
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(descriptor_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      // The connection was made and then reset. What the peer said first can still be read.
      connected_.Set(error == ECONNRESET || error == EPIPE ? 0 : error);
      return;
    }
    // libuv stops watching after an error, when there may still be bytes to read.
    if (status < 0 || (ready & UV_WRITABLE) != 0) Watch(UV_READABLE);
    if ((status < 0 || (ready & UV_READABLE) != 0) && !Receive()) return;
    if ((ready & UV_WRITABLE) != 0) listener_->OnWritable();
  }

  // False if the socket has closed, or the listener has destroyed it.
  bool Receive() {
    const uv_poll_t* const poll = poll_;  // It lasts until the end of the loop's turn.
    std::array<char, kSocketReadBytes> buffer;
    for (int round = 0; round < kSocketReadsPerTurn; ++round) {
      const ssize_t size = recv(descriptor_.get(), buffer.data(), buffer.size(), 0);
      if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
      if (size <= 0) {
        closed_ = true;
        uv_poll_stop(poll_);
        listener_->OnClosed();
        return false;
      }
      listener_->OnData(std::string_view(buffer.data(), size));
      if (poll->data == nullptr) return false;
      if (size < std::ssize(buffer)) break;
    }
    return true;
  }

  RealLoop& loop_;
  KeptDescriptor kept_;
  Descriptor descriptor_;
  uv_poll_t* poll_ = nullptr;  // Freed when libuv has closed it.
  Signal<int> connected_;
  Listener* listener_ = nullptr;
  bool closed_ = false;
};

Connected NoSocket(Failure failure, std::string problem) {
  return {.failure = failure, .problem = std::move(problem)};
}

// `error` is that of the last address, or zero if there was none.
Diagnosis DiagnoseConnect(int error) {
  return Diagnose({.code = error == 0 ? CURLE_COULDNT_RESOLVE_HOST : CURLE_COULDNT_CONNECT,
                   .system_error = error});
}

}  // namespace

Task<Connected> ConnectTcp(RealLoop& loop, std::string host_port, Duration timeout,
                           Cancellation cancel) {
  const std::size_t colon = host_port.rfind(':');
  const std::uint64_t port =
      colon == std::string::npos ? 0 : ParseUnsigned(host_port.substr(colon + 1)).value_or(0);
  if (colon == 0 || port == 0 || port > UINT16_MAX || HasControlCharacter(host_port)) {
    co_return NoSocket(Failure::kRejected, "the address is not valid; it must be HOST:PORT");
  }

  TG_AWAIT(const auto lease, LeaseDescriptors(loop, 1, cancel));
  if (cancel.cancelled()) co_return NoSocket(Failure::kCancelled, cancel.reason().message());
  timeout = std::min(timeout, kLongestWait);
  const TimePoint deadline = loop.Now() + timeout;
  TG_AWAIT(const auto addresses, FindSocketAddresses(loop, Lower(host_port.substr(0, colon)),
                                                     static_cast<int>(port), timeout, cancel));

  int error = 0;
  for (std::size_t i = 0; i < addresses.size() && !cancel.cancelled(); ++i) {
    // An equal share of the time that is left, so that a silent address cannot use it all.
    const TimePoint now = loop.Now();
    const Duration share = (deadline - now) / static_cast<int>(addresses.size() - i);
    auto socket = std::make_unique<TcpSocket>(loop);
    TG_AWAIT(const int outcome, socket->Connect(addresses[i], now + share, cancel));
    if (outcome == 0) {
      Connected connected;
      connected.socket = std::move(socket);
      co_return connected;
    }
    // That this machine lacks a family of addresses says less than any other failure.
    const bool no_family =
        outcome == EAFNOSUPPORT || outcome == EADDRNOTAVAIL || outcome == ENETUNREACH;
    if (error == 0 || !no_family) error = outcome;
  }
  if (cancel.cancelled()) co_return NoSocket(Failure::kCancelled, cancel.reason().message());
  const bool timed_out = error == ETIMEDOUT || (error == 0 && loop.Now() >= deadline);
  Diagnosis diagnosis = timed_out ? ConnectTimedOut(std::nullopt, timeout) : DiagnoseConnect(error);
  co_return NoSocket(diagnosis.failure, std::move(diagnosis.problem));
}

}  // namespace tidegate::internal
