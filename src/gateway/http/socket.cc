#include "gateway/http/socket.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace tidegate::gateway {
namespace {

constexpr std::size_t kTlsRecord = 16 << 10;

Error CallerGone() { return {Code::kCancelled, "the caller hung up"}; }

Error TlsFileError(std::string_view what, const std::string& path) {
  const auto code = ERR_get_error();
  ERR_clear_error();
  const char* const reason = ERR_reason_error_string(code);
  return internal::InvalidArgument("cannot use {} as the {}: {}", path, what,
                                   ERR_SYSTEM_ERROR(code)
                                       ? std::generic_category().message(ERR_GET_REASON(code))
                                       : (reason != nullptr ? reason : "it is not PEM"));
}

}  // namespace

Result<std::shared_ptr<SSL_CTX>> LoadTls(const std::string& certificate, const std::string& key) {
  const std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(tls.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(tls.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
  // A key with a password is refused, where OpenSSL would ask on the terminal.
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(tls.get(), certificate.c_str()) != 1) {
    return TlsFileError("certificate", certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(tls.get(), key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    return TlsFileError("certificate's key", key);
  }
  return tls;
}

Socket::Socket(internal::RealLoop& loop, internal::Descriptor descriptor, SSL_CTX* tls)
    : loop_(loop),
      descriptor_(std::move(descriptor)),
      tls_(tls != nullptr ? SSL_new(tls) : nullptr, SSL_free),
      poll_(new uv_poll_t{}) {
  if (uv_poll_init_socket(loop.uv(), poll_, descriptor_.get()) != 0) {
    delete std::exchange(poll_, nullptr);
    Abort();
    return;
  }
  poll_->data = this;
  if (tls == nullptr) return;
  if (!tls_ || SSL_set_fd(tls_.get(), descriptor_.get()) != 1) {
    Abort();
    return;
  }
  SSL_set_accept_state(tls_.get());
}

Socket::~Socket() {
  if (poll_ == nullptr) return;
  uv_close(reinterpret_cast<uv_handle_t*>(poll_),
           [](uv_handle_t* poll) { delete reinterpret_cast<uv_poll_t*>(poll); });
}

void Socket::Watch(int events) {
  if (!hung_up().cancelled()) events |= UV_DISCONNECT;
  if (std::exchange(watched_, events) != events) uv_poll_start(poll_, events, &OnReady);
}

// An event stays watched until it comes with nobody waiting, which spares most requests any change.
void Socket::OnReady(uv_poll_t* poll, int status, int events) {
  Socket& socket = *static_cast<Socket*>(poll->data);
  socket.broken_ = status < 0;  // libuv then stops watching.
  if (socket.broken_ || (events & UV_DISCONNECT) != 0) socket.hung_up_.Cancel(CallerGone());
  if (socket.woken_ != nullptr && (socket.broken_ || (events & socket.awaited_) != 0)) {
    socket.woken_->Set({});
  }
  const int unwanted = (events & ~socket.awaited_) | UV_DISCONNECT;
  if (!socket.broken_) socket.Watch(socket.watched_ & ~unwanted);
}

Task<Status> Socket::Await(int event, TimePoint deadline, Cancellation cancel) {
  const CancelSource scope(aborted_.token(), cancel);
  TG_CO_CHECK(scope.token().Check());
  if (broken_) co_return CallerGone();
  internal::Signal<Status> woken(loop_);
  Timer timer(loop_);
  timer.Set(deadline, [&woken] { woken.Set(Error(Code::kTimeout, "the caller is too slow")); });
  const CancelWatch watch(scope.token(), [&] { woken.Set(scope.token().reason()); });
  woken_ = &woken;
  awaited_ = event;
  Watch(watched_ | event);
  Status ready = co_await woken;
  woken_ = nullptr;
  awaited_ = 0;
  co_return ready;
}

Task<Status> Socket::AwaitInput(TimePoint deadline) {
  if (tls_ && SSL_pending(tls_.get()) > 0) return internal::Ready(aborted_.token().Check());
  return Await(std::exchange(tls_needs_, UV_READABLE), deadline, {});
}

Task<Status> Socket::AwaitRoom(TimePoint deadline, Cancellation cancel) {
  return Await(UV_WRITABLE, deadline, std::move(cancel));
}

bool Socket::TlsMustWait(int result) {
  const int error = SSL_get_error(tls_.get(), result);
  ERR_clear_error();
  return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

Result<std::size_t> Socket::Receive(std::span<char> room) {
  if (!tls_) {
    const ssize_t count = recv(descriptor(), room.data(), room.size(), 0);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return CallerGone();
    return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  std::size_t filled = 0;
  while (filled < room.size()) {
    std::size_t count = 0;
    if (SSL_read_ex(tls_.get(), &room[filled], room.size() - filled, &count) != 1) {
      if (!TlsMustWait(0) && filled == 0) return CallerGone();
      if (SSL_want_write(tls_.get())) tls_needs_ = UV_WRITABLE;  // In the handshake.
      break;
    }
    filled += count;
  }
  return filled;
}

Result<std::size_t> Socket::Send(std::string_view data) {
  TG_CHECK(aborted_.token().Check());
  if (!tls_) {
    std::array<iovec, 2> pieces = {
        {{queued_.data(), queued_.size()}, {const_cast<char*>(data.data()), data.size()}}};
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    const ssize_t count = sendmsg(descriptor(), &message, MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return CallerGone();
    const auto sent = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    const std::size_t of_queue = std::min(sent, queued_.size());
    queued_.erase(0, of_queue);
    return sent - of_queue;
  }
  // OpenSSL must be given the same bytes again after a wait, so each record goes through the queue.
  for (std::size_t taken = 0;;) {
    const std::string_view next =
        data.substr(taken, kTlsRecord - std::min(kTlsRecord, queued_.size()));
    queued_ += next;
    taken += next.size();
    if (queued_.empty()) return taken;
    std::size_t count = 0;
    if (SSL_write_ex(tls_.get(), queued_.data(), queued_.size(), &count) != 1) {
      return TlsMustWait(0) ? Result<std::size_t>(taken) : CallerGone();
    }
    queued_.erase(0, count);
  }
}

void Socket::EndOutput() {
  if (tls_ && SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
  shutdown(descriptor(), SHUT_WR);
}

void Socket::Abort() {
  aborted_.Cancel(Error(Code::kCancelled, "the connection was closed"));
  hung_up_.Cancel(aborted_.token().reason());
}

}  // namespace tidegate::gateway
