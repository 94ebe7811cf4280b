#include "host/curl_multi.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <stdexcept>
#include <utility>

#include "host/fork.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kMaxSpareHandles = 1024;

// curl_global_cleanup is never called: other parts of the program may be using libcurl.
CURLM* NewMulti() {
  const ForkDelay delay;
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = kStarted == CURLE_OK ? curl_multi_init() : nullptr;
  if (multi == nullptr) throw std::runtime_error("libcurl did not start");
  return multi;
}

CurlMulti::Listener* ListenerOf(CURL* easy) {
  void* listener = nullptr;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &listener);
  return static_cast<CurlMulti::Listener*>(listener);
}

}  // namespace

struct CurlMulti::Watch {
  CurlMulti* multi;
  curl_socket_t socket;
  int events = 0;
  uv_poll_t poll{};
};

CurlMulti::CurlMulti(RealLoop& loop) : loop_(loop), timer_(loop), multi_(NewMulti()) {
  spare_.reserve(kMaxSpareHandles);
  curl_share_setopt(sessions_, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &OnSocketChange);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &OnTimeoutChange);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_PIPELINING, long{CURLPIPE_NOTHING});
}

CurlMulti::~CurlMulti() {
  for (CURL* easy : spare_) curl_easy_cleanup(easy);
  curl_multi_cleanup(multi_);
  curl_share_cleanup(sessions_);
  while (!watches_.empty()) StopWatching(watches_.begin()->first);
}

CurlMulti::Handle CurlMulti::NewHandle() {
  if (spare_.empty()) {
    CURL* easy = curl_easy_init();
    if (easy == nullptr) throw std::bad_alloc();
    curl_easy_setopt(easy, CURLOPT_SHARE, sessions_);  // A reset keeps this.
    return {easy, {this}};
  }
  Handle handle(spare_.back(), {this});
  spare_.pop_back();
  return handle;
}

void CurlMulti::LimitConnections(long most_open, long most_kept) {
  curl_multi_setopt(multi_, CURLMOPT_MAX_TOTAL_CONNECTIONS, most_open);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, most_kept);
}

void CurlMulti::Start(CURL* easy, Listener& listener) {
  curl_easy_setopt(easy, CURLOPT_PRIVATE, &listener);
  starting_ = true;
  if (curl_multi_add_handle(multi_, easy) != CURLM_OK) listener.OnDone(CURLE_OUT_OF_MEMORY);
}

CURLcode CurlMulti::Resume(CURL* easy) {
  const ForkDelay delay;
  paused_.erase(easy);
  busy_ = true;
  const CURLcode code = curl_easy_pause(easy, CURLPAUSE_CONT);
  busy_ = false;
  return code;
}

// The socket of a paused transfer is not watched either, but its unread bytes are the body.
bool CurlMulti::IsIdle(curl_socket_t socket) const {
  const auto may_own = [socket](const auto& paused) {
    return paused.second == socket || paused.second == CURL_SOCKET_BAD;
  };
  return !watches_.contains(socket) && std::ranges::none_of(paused_, may_own);
}

void CurlMulti::TakeBack(CURL* easy) {
  paused_.erase(easy);
  curl_multi_remove_handle(multi_, easy);
  if (spare_.size() == kMaxSpareHandles) {
    curl_easy_cleanup(easy);
    return;
  }
  curl_easy_reset(easy);
  spare_.push_back(easy);
}

curl_socket_t CurlMulti::OpenSocket(const curl_sockaddr& address) {
  const int opened = socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
  if (opened < 0) return CURL_SOCKET_BAD;
  CloseInForkedChildren(opened);
  if (!hang_ups_.valid()) hang_ups_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  epoll_event hang_up{.events = EPOLLRDHUP, .data = {.fd = opened}};
  epoll_ctl(hang_ups_.get(), EPOLL_CTL_ADD, opened, &hang_up);
  // libcurl 7.88 may close a socket that failed to connect, and get the same number for the next
  // address, without a word. The kernel has dropped the old one from the poll set.
  Rewatch(opened);
  return opened;
}

int CurlMulti::OnSocketChange(CURL* easy, curl_socket_t socket, int what, void* self,
                              void* /*unused*/) {
  auto& multi = *static_cast<CurlMulti*>(self);
  if (what == CURL_POLL_REMOVE) {
    multi.StopWatching(socket);
    return 0;
  }
  if (Listener* listener = ListenerOf(easy)) listener->OnSocket(socket);
  multi.StartWatching(socket, ((what & CURL_POLL_IN) != 0 ? UV_READABLE : 0) |
                                  ((what & CURL_POLL_OUT) != 0 ? UV_WRITABLE : 0));
  return 0;
}

int CurlMulti::OnTimeoutChange(CURLM* /*multi*/, long milliseconds, void* self) {
  auto& multi = *static_cast<CurlMulti*>(self);
  if (milliseconds < 0) {
    multi.timer_.Clear();
  } else {
    multi.timer_.Set(multi.loop_.Now() + std::chrono::milliseconds(milliseconds),
                     [&multi] { multi.Act(CURL_SOCKET_TIMEOUT, 0); });
  }
  return 0;
}

void CurlMulti::StartWatching(curl_socket_t socket, int events) {
  if (!watches_.contains(socket)) {
    auto watch = std::make_unique<Watch>(Watch{.multi = this, .socket = socket});
    // Telling libcurl would fail every transfer. This way, the one concerned times out.
    if (uv_poll_init_socket(loop_.uv(), &watch->poll, socket) != 0) return;
    watch->poll.data = watch.get();
    watches_[socket] = watch.release();
  }
  watches_[socket]->events = events;
  Rewatch(socket);
}

void CurlMulti::Rewatch(curl_socket_t socket) {
  const auto found = watches_.find(socket);
  if (found != watches_.end()) uv_poll_start(&found->second->poll, found->second->events, &OnReady);
}

void CurlMulti::StopWatching(curl_socket_t socket) {
  const auto node = watches_.extract(socket);
  if (node.empty()) return;
  uv_close(reinterpret_cast<uv_handle_t*>(&node.mapped()->poll),
           [](uv_handle_t* poll) { delete static_cast<Watch*>(poll->data); });
}

void CurlMulti::OnReady(uv_poll_t* poll, int status, int events) {
  const ForkDelay delay;
  const Watch& watch = *static_cast<Watch*>(poll->data);
  const bool failed = status < 0;
  // Always reading first, even after an error, finds the reply of a server that has refused an
  // upload and hung up. A write would only find the broken connection.
  const bool writable = failed || (events & UV_WRITABLE) != 0;
  watch.multi->Act(watch.socket, CURL_CSELECT_IN | (writable ? CURL_CSELECT_OUT : 0));
  if (failed) watch.multi->Rewatch(watch.socket);  // libuv stops watching after an error.
}

// Throws away the unread bytes of each idle connection that the server has closed.
//
// libcurl 7.88 takes a TLS connection with unread bytes for alive, although those bytes are the
// server's goodbye. After a pause, every kept connection would then cost a request one attempt,
// and put a write in doubt. With the bytes gone, libcurl sees the end and drops the connection.
void CurlMulti::DrainHangUps() {
  std::array<epoll_event, 256> events;
  std::array<char, 4096> unread;
  for (bool progress = true; progress;) {
    progress = false;
    const int count = epoll_wait(hang_ups_.get(), events.data(), events.size(), 0);
    if (count <= 0) return;
    for (const epoll_event& event : std::span(events).first(count)) {
      const int socket = event.data.fd;
      // If this fails, the socket lives on only in a child process, and the number is not ours.
      if (!IsIdle(socket) || epoll_ctl(hang_ups_.get(), EPOLL_CTL_DEL, socket, nullptr) != 0)
        continue;
      while (recv(socket, unread.data(), unread.size(), MSG_DONTWAIT) > 0) {
      }
      progress = true;
    }
  }
}

void CurlMulti::Act(curl_socket_t socket, int events) {
  if (std::exchange(starting_, false)) DrainHangUps();
  int count = 0;
  busy_ = true;
  curl_multi_socket_action(multi_, socket, events, &count);
  busy_ = false;
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    if (message->msg == CURLMSG_DONE) {
      ListenerOf(message->easy_handle)->OnDone(message->data.result);
    }
  }
}

}  // namespace tidegate::internal
