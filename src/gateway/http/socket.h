#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/descriptor.h"
#include "gateway/common.h"
#include "host/real_loop.h"

namespace tidegate::gateway {

// A server's certificate and key, from PEM files.
Result<std::shared_ptr<SSL_CTX>> LoadTls(const std::string& certificate, const std::string& key);

// A non-blocking socket on the loop, with or without TLS, for one task at a time. While it waits,
// it holds none of its user's memory.
class Socket {
 public:
  Socket(internal::RealLoop& loop, internal::Descriptor descriptor, SSL_CTX* tls = nullptr);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  int descriptor() const { return descriptor_.get(); }
  // Cancelled once the peer has stopped sending, or this is aborted.
  const Cancellation& hung_up() const { return hung_up_.token(); }
  bool waits_for_peer() const { return woken_ != nullptr; }

  // Waits until there may be something to read or to accept. Code::kTimeout at `deadline`.
  Task<Status> AwaitInput(TimePoint deadline);
  // Says how many bytes there were, which may be none. The end of the input is an error.
  Result<std::size_t> Receive(std::span<char> room);

  // Adds a copy of `text` to what is sent next.
  void Queue(std::string_view text) { queued_ += text; }
  // Sends the queue and then `data`, as far as that takes no waiting, and says how much of `data`
  // it has taken.
  Result<std::size_t> Send(std::string_view data);
  bool flushed() const { return queued_.empty(); }
  // Waits until Send may get further. Code::kTimeout at `deadline`.
  Task<Status> AwaitRoom(TimePoint deadline, Cancellation cancel);

  void EndOutput();
  // Makes every wait fail, now and from now on.
  void Abort();

 private:
  static void OnReady(uv_poll_t* poll, int status, int events);
  Task<Status> Await(int event, TimePoint deadline, Cancellation cancel);
  void Watch(int events);
  // Whether a call of OpenSSL's that gave `result` only needs the socket to be ready.
  bool TlsMustWait(int result);

  internal::RealLoop& loop_;
  internal::Descriptor descriptor_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  uv_poll_t* poll_;  // Freed by libuv's callback, after this is gone.
  int watched_ = 0;
  int awaited_ = 0;
  int tls_needs_ = UV_READABLE;
  internal::Signal<Status>* woken_ = nullptr;
  CancelSource hung_up_;
  CancelSource aborted_;
  bool broken_ = false;
  std::string queued_;
};

}  // namespace tidegate::gateway
