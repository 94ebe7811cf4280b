#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <exception>
#include <utility>

#include "async/wait.h"
#include "host/address_book.h"
#include "host/connection_budget.h"
#include "host/curl_multi.h"
#include "host/curl_options.h"
#include "host/diagnosis.h"
#include "host/read_ahead.h"
#include "host/reply_reader.h"

namespace tidegate::internal {
namespace {

// An address that is silent for this long gives way to the next. TCP has asked twice by then.
constexpr Duration kLongestPerAddress = std::chrono::seconds(2);

Reply NotSent(Diagnosis diagnosis) {
  return {.failure = diagnosis.failure, .problem = std::move(diagnosis.problem), .sent = false};
}

// One attempt, from its start until it has ended. From then on it touches nothing of the caller's.
class Transfer final : public CurlMulti::Listener {
 public:
  Transfer(Loop& loop, CurlMulti& multi, ConnectionBudget::Slot& slot, const Request& request,
           const SendOptions& options, const std::optional<Proxy>& proxy)
      : loop_(loop),
        multi_(multi),
        slot_(slot),
        request_(request),
        options_(options),
        proxy_(proxy),
        reader_(options),
        feed_(request.body),
        timer_(loop),
        easy_(multi.NewHandle()) {}

  // It must have connected by `deadline`.
  void Start(const std::string& roots, Route& route, TimePoint deadline) {
    addresses_ = route.Pick(easy_.get());
    headers_ = SetRequest(easy_.get(), request_, settings());
    SetBuffers(easy_.get(), request_, slot_.budget().active());
    feed_.Attach(easy_.get());
    SetProxy(easy_.get(), proxy_);
    if (request_.tls || proxy_) SetTrust(easy_.get(), roots, settings());
    SetCallbacks(easy_.get());
    WatchConnecting(deadline, route.has_fallback());
    multi_.Start(easy_.get(), *this);
  }

  // Waits out each pause, and gives the reply.
  Task<Reply> Finish() {
    while (!ended()) {
      if (!paused_) {
        Signal<bool>& woken = woken_.emplace(loop_);
        co_await woken;
        continue;
      }
      TG_AWAIT(const bool go_on, options_.sink->WaitForRoom());
      if (!go_on) End();
      if (!ended()) Resume();
    }
    co_return std::move(reader_.reply());
  }

  void Fail(Diagnosis diagnosis) {
    if (ended()) return;
    reader_.reply().failure = diagnosis.failure;
    reader_.reply().problem = std::move(diagnosis.problem);
    End();
  }

  void OnSocket(curl_socket_t socket) override { socket_ = socket; }

  void OnDone(CURLcode code) override {
    if (ended()) return;
    const int status = reader_.reply().response.status;
    // A server that refuses an upload may hang up on the rest of it.
    const bool refused_early = status >= 300 && uploaded_ < request_.body.size();
    if (proxy_ && !request_.tls && AsksForProxyLogin(reader_.reply().response)) {
      reader_.reply().response = {};
      sent_ = false;
      Fail(ProxyRefused(*proxy_, status));
    } else if (refused_early || (code == CURLE_OK && status != 0)) {
      End();
    } else {
      Fail(Diagnose(Observe(code)));
    }
  }

 private:
  static Transfer& From(void* self) { return *static_cast<Transfer*>(self); }
  const ConnectionSettings& settings() const { return *options_.connection; }
  bool ended() const { return ended_; }

  void End() {
    if (ended()) return;
    timer_.Clear();
    reader_.reply().sent = sent_;
    ended_ = true;
    if (woken_) woken_->Set(true);
  }

  // libcurl keeps the piece that it was about to give, and gives it again on Resume.
  static std::size_t OnBody(char* data, std::size_t one, std::size_t size, void* self) {
    Transfer& transfer = From(self);
    if (transfer.ended()) return CURL_WRITEFUNC_ERROR;
    transfer.AdjustReadAhead();
    if (!transfer.reader_.full()) return OnInput<&ReplyReader::OnBody>(data, one, size, self);
    transfer.paused_ = true;
    transfer.timer_.Clear();
    transfer.multi_.NotePaused(transfer.easy_.get(), transfer.socket_);
    if (transfer.woken_) transfer.woken_->Set(true);
    return CURL_WRITEFUNC_PAUSE;
  }

  void AdjustReadAhead() {
    const bool on = request_.tls && reader_.bytes_to_come() >= kReadAheadMargin;
    if (std::exchange(reads_ahead_, on) != on) SetReadAhead(easy_.get(), on);
  }

  void Resume() {
    paused_ = false;
    last_moved_ = loop_.Now();
    WatchForStall();
    if (const CURLcode code = multi_.Resume(easy_.get()); code != CURLE_OK) OnDone(code);
  }

  void SetCallbacks(CURL* easy) {
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail_.data());
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, &OnOpenSocket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, &OnCloseSocket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, &slot_.budget());
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, &OnConnected);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &OnInput<&ReplyReader::OnHeaderLine>);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &OnBody);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, &OnProgress);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, request_.body.empty() ? 1L : 0L);
    for (const CURLoption data : {CURLOPT_OPENSOCKETDATA, CURLOPT_PREREQDATA, CURLOPT_HEADERDATA,
                                  CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
      curl_easy_setopt(easy, data, this);
    }
  }

  // When a reused connection dies with no reply, libcurl sends the request again on another,
  // although the server may have acted on it. This is asked at both steps that it takes to do so.
  bool MayConnect() {
    if (sent_) Fail(Diagnose({.code = CURLE_GOT_NOTHING, .sent = true}));
    return !ended();
  }

  static curl_socket_t OnOpenSocket(void* self, curlsocktype /*purpose*/, curl_sockaddr* address) {
    Transfer& transfer = From(self);
    if (!transfer.MayConnect()) return CURL_SOCKET_BAD;
    const curl_socket_t socket = transfer.multi_.OpenSocket(*address);
    transfer.open_error_ = socket == CURL_SOCKET_BAD ? errno : 0;
    if (socket != CURL_SOCKET_BAD) transfer.slot_.OnOpened(socket);
    return socket;
  }

  // A connection outlives the transfer that opened it.
  static int OnCloseSocket(void* budget, curl_socket_t socket) {
    const int result = close(socket);
    static_cast<ConnectionBudget*>(budget)->OnClosed(socket);
    return result;
  }

  static int OnConnected(void* self, char* /*remote_address*/, char* /*local_address*/,
                         int /*remote_port*/, int /*local_port*/) {
    Transfer& transfer = From(self);
    if (!transfer.MayConnect()) return CURL_PREREQFUNC_ABORT;
    transfer.sent_ = true;
    transfer.slot_.OnConnected();
    transfer.last_moved_ = transfer.loop_.Now();
    transfer.WatchForStall();
    return CURL_PREREQFUNC_OK;
  }

  template <bool (ReplyReader::*kRead)(std::string_view)>
  static std::size_t OnInput(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    Transfer& transfer = From(self);
    if (transfer.ended()) return CURL_WRITEFUNC_ERROR;
    transfer.last_moved_ = transfer.loop_.Now();
    transfer.slot_.budget().OnMoved();
    try {
      if (!(transfer.reader_.*kRead)({data, size})) transfer.End();
    } catch (const std::bad_alloc&) {
      transfer.reader_.reply().response.body = std::string();
      transfer.Fail({Failure::kTooLarge, "there is not enough memory for the reply"});
    }
    return transfer.ended() ? CURL_WRITEFUNC_ERROR : size;
  }

  static int OnProgress(void* self, curl_off_t /*to_download*/, curl_off_t /*downloaded*/,
                        curl_off_t /*to_upload*/, curl_off_t uploaded) {
    Transfer& transfer = From(self);
    if (transfer.ended() || std::cmp_less_equal(uploaded, transfer.uploaded_)) return 0;
    transfer.uploaded_ = static_cast<std::uint64_t>(uploaded);
    transfer.last_moved_ = transfer.loop_.Now();
    // The kernel takes the first bytes even if the server reads none.
    if (transfer.uploaded_ > kMiB) transfer.slot_.budget().OnMoved();
    if (transfer.options_.on_upload) transfer.options_.on_upload(transfer.uploaded_);
    return 0;
  }

  // With a fallback, an address that has not even accepted the connection is given up early.
  void WatchConnecting(TimePoint deadline, bool has_fallback) {
    const TimePoint now = loop_.Now();
    const TimePoint early = now + std::min((deadline - now) / 2, kLongestPerAddress);
    timer_.Set(has_fallback ? early : deadline, [this, deadline, has_fallback] {
      sockaddr peer{};
      socklen_t size = sizeof peer;
      if (has_fallback && getpeername(socket_, &peer, &size) == 0) {
        WatchConnecting(deadline, false);
      } else {
        Fail(ConnectTimedOut(proxy_, settings().connect_timeout));
      }
    });
  }

  void WatchForStall() {
    const Duration limit = settings().stall_timeout;
    TimePoint next = last_moved_ + limit;
    if (!request_.body.empty()) next = std::min(next, loop_.Now() + limit / 4);
    timer_.Set(next, [this] { CheckForStall(); });
  }

  void CheckForStall() {
    // On a slow link, the kernel sends for a long time from what libcurl has already given it.
    int queued = 0;
    if (!request_.body.empty() && ioctl(socket_, TIOCOUTQ, &queued) == 0 &&
        std::exchange(queued_, queued) != queued) {
      last_moved_ = loop_.Now();
    }
    if (loop_.Now() - last_moved_ >= settings().stall_timeout) {
      Fail(Stalled(settings().stall_timeout));
    } else {
      WatchForStall();
    }
  }

  int Info(CURLINFO what) const {
    long value = 0;
    curl_easy_getinfo(easy_.get(), what, &value);
    return static_cast<int>(value);
  }

  Symptoms Observe(CURLcode code) const {
    return {.code = code,
            .detail = detail_.data(),
            .system_error = open_error_ != 0 ? open_error_ : Info(CURLINFO_OS_ERRNO),
            .tunnel_status = Info(CURLINFO_HTTP_CONNECTCODE),
            .sent = sent_,
            .reused_connection = Info(CURLINFO_NUM_CONNECTS) == 0,
            .proxy = proxy_};
  }

  Loop& loop_;
  CurlMulti& multi_;
  ConnectionBudget::Slot& slot_;
  const Request& request_;
  const SendOptions& options_;
  std::optional<Signal<bool>> woken_;  // By a pause or the end.
  const std::optional<Proxy>& proxy_;
  ReplyReader reader_;
  BodyFeed feed_;
  Timer timer_;  // For connecting, and then for stalls.
  HeaderList headers_;
  HeaderList addresses_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  int open_error_ = 0;
  bool sent_ = false;
  bool paused_ = false;
  bool reads_ahead_ = false;
  bool ended_ = false;
  TimePoint last_moved_;
  std::uint64_t uploaded_ = 0;
  int queued_ = 0;          // Bytes that the kernel had yet to deliver, at the last look.
  CurlMulti::Handle easy_;  // Last, since dropping it can still call back.
};

class CurlTransport final : public Transport {
 public:
  explicit CurlTransport(RealLoop& loop) : loop_(loop) {}

  Task<Reply> Send(const Request& request, SendOptions options, Cancellation cancel) override {
    TG_AWAIT(const auto slot, connections_.Enter(options.on_queue_moved, cancel));
    if (!slot) co_return NotSent({Failure::kCancelled, slot.error().message()});
    if (!multi_) multi_.emplace(loop_);

    const Status valid = CheckRequest(request, *options.connection);
    if (!valid) co_return NotSent({Failure::kRejected, valid.error().message()});
    const Result<std::string> roots = roots_.PathFor(
        *options.connection, request.tls || options.connection->http_proxy.starts_with("https:"));
    if (!roots) {
      const Diagnosis unreadable{Failure::kRejected, roots.error().message()};
      co_return NotSent(DescriptorShortage().value_or(unreadable));
    }

    const Duration limit = options.connection->connect_timeout;
    const TimePoint deadline = loop_.Now() + limit;
    const std::optional<Proxy> proxy = ChooseProxy(request, *options.connection);
    std::shared_ptr<Addresses> addresses;
    if (!proxy) {
      TG_AWAIT(addresses, names_.Find(request, limit / 2, cancel));
    }
    if (multi_->busy()) TG_AWAIT_VOID(Sleep(loop_, Duration::zero(), {}));

    // Each round tries to connect to another address. The request is sent in the last one at most.
    Route route(loop_, std::move(addresses));
    while (!cancel.cancelled()) {
      multi_->LimitConnections((*slot)->MostConnections(), connections_.MostKept());
      Transfer transfer(loop_, *multi_, **slot, request, options, proxy);
      transfer.Start(*roots, route, deadline);
      const CancelWatch watch(cancel, [&] {
        transfer.Fail({Failure::kCancelled, cancel.reason().message()});
      });
      TG_AWAIT(Reply reply, transfer.Finish());
      const bool no_connection = !reply.sent && (reply.failure == Failure::kUnreachable ||
                                                 reply.failure == Failure::kConnectTimeout);
      if (no_connection) route.MarkFailed();
      if (!no_connection || !route.has_fallback() || loop_.Now() >= deadline) {
        co_return std::move(reply);
      }
    }
    co_return NotSent({Failure::kCancelled, cancel.reason().message()});
  }

 private:
  RealLoop& loop_;
  TrustedRoots roots_;
  AddressBook names_{loop_};
  ConnectionBudget connections_{loop_, [this] { multi_.reset(); }};
  std::optional<CurlMulti> multi_;
};

}  // namespace

std::unique_ptr<Transport> MakeCurlTransport(RealLoop& loop) {
  return std::make_unique<CurlTransport>(loop);
}

}  // namespace tidegate::internal
