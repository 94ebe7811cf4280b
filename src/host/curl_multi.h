#pragma once

#include <curl/curl.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "base/descriptor.h"
#include "host/real_loop.h"

namespace tidegate::internal {

// Runs libcurl's transfers on the loop, and keeps their connections and handles for reuse. For
// the loop's thread alone.
class CurlMulti {
 public:
  // The owner of a running handle.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnSocket(curl_socket_t socket) = 0;
    virtual void OnDone(CURLcode code) = 0;
  };

  struct Recycle {
    void operator()(CURL* easy) const { multi->TakeBack(easy); }
    CurlMulti* multi;
  };
  // Dropping a handle ends its transfer.
  using Handle = std::unique_ptr<CURL, Recycle>;

  explicit CurlMulti(RealLoop& loop);
  CurlMulti(const CurlMulti&) = delete;
  CurlMulti& operator=(const CurlMulti&) = delete;
  ~CurlMulti();

  // True inside libcurl's callbacks, where no handle may be started or dropped.
  bool busy() const { return busy_; }

  // Idle connections are closed, oldest first, to stay within `most_open` when one is opened, and
  // within `most_kept` when a transfer ends. Zero for `most_open` means no limit.
  void LimitConnections(long most_open, long most_kept);

  // With no option set.
  Handle NewHandle();
  void Start(CURL* easy, Listener& listener);
  // Says that the handle's write callback has paused it. `socket` is CURL_SOCKET_BAD if unknown.
  void NotePaused(CURL* easy, curl_socket_t socket) { paused_[easy] = socket; }
  // The write callback may run inside this call.
  CURLcode Resume(CURL* easy);
  // A close-on-exec socket, or CURL_SOCKET_BAD with errno set.
  curl_socket_t OpenSocket(const curl_sockaddr& address);

 private:
  struct Watch;

  static int OnSocketChange(CURL* easy, curl_socket_t socket, int what, void* self, void* unused);
  static int OnTimeoutChange(CURLM* multi, long milliseconds, void* self);
  static void OnReady(uv_poll_t* poll, int status, int events);

  void StartWatching(curl_socket_t socket, int events);
  void StopWatching(curl_socket_t socket);
  void Rewatch(curl_socket_t socket);
  void Act(curl_socket_t socket, int events);
  bool IsIdle(curl_socket_t socket) const;
  void DrainHangUps();
  void TakeBack(CURL* easy);

  RealLoop& loop_;
  Timer timer_;
  CURLM* multi_;
  CURLSH* sessions_ = curl_share_init();  // So that a new connection can resume a TLS session.
  std::vector<CURL*> spare_;
  std::unordered_map<curl_socket_t, Watch*> watches_;  // libuv frees each when it has closed.
  std::unordered_map<CURL*, curl_socket_t> paused_;
  Descriptor hang_ups_;    // An epoll set that reports the sockets which a server has closed.
  bool starting_ = false;  // A handle is about to choose its connection.
  bool busy_ = false;
};

}  // namespace tidegate::internal
