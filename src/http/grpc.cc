#include "http/grpc.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <map>
#include <new>
#include <utility>
#include <vector>

#include "async/wait.h"
#include "http/grpc_wire.h"

namespace tidegate::internal {
namespace {

// nghttp2 renews a window when half is used, so 4 to 8 MiB of a call can be on their way.
constexpr std::uint32_t kCallWindow = 8 * kMiB;
// The calls' windows bound the memory. This one is renewed as bytes arrive, read or not.
constexpr std::int32_t kConnectionWindow = 1024 * kMiB;
// Frames are gathered up to this size for one write to the socket.
constexpr std::size_t kOutputBatchBytes = kMiB / 4;
constexpr int kOutputBatchesPerTurn = 4;
// Only the answers to a server that sends PINGs or SETTINGS, and does not read, can reach this.
constexpr std::size_t kMaxOutputBytes = 4 * kMiB;

std::string_view AsText(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// nghttp2 copies the field, and does not write to it.
nghttp2_nv AsField(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string DescribeGoaway(const nghttp2_goaway& goaway) {
  std::string words = nghttp2_http2_strerror(goaway.error_code);
  if (goaway.opaque_data_len == 0) return words;
  return words + ": " + ServerText(AsText(goaway.opaque_data, goaway.opaque_data_len));
}

GrpcEnd MalformedFrame(std::string_view detail) {
  return GrpcFailure(Failure::kRejected,
                     fmt::format("the server sent a malformed HTTP/2 frame ({})", detail));
}

// A message on its way out, which stays in the string that the caller gave.
class OutgoingMessage {
 public:
  OutgoingMessage() = default;
  explicit OutgoingMessage(std::string body)
      : prefix_(GrpcMessagePrefix(body.size())), body_(std::move(body)) {}

  std::size_t left() const { return prefix_.size() + body_.size() - offset_; }
  void MoveTo(std::string& output, std::size_t count) {
    const std::size_t of_prefix = std::min(count, prefix_.size());
    output.append(prefix_, 0, of_prefix).append(body_, offset_, count - of_prefix);
    prefix_.erase(0, of_prefix);
    offset_ += count - of_prefix;
  }

 private:
  std::string prefix_;
  std::string body_;
  std::size_t offset_ = 0;
};

// The state of one call. A Read or a Write shares it, and so may outlast the GrpcCall.
struct GrpcStream {
  explicit GrpcStream(Loop& loop) : changed(loop) {}

  std::int32_t id = 0;
  bool opened = false;  // Its headers have left nghttp2's queue.
  OutgoingMessage outgoing;
  bool writes_ended = false;
  bool half_closed = false;  // The server has been told that they have.
  GrpcReplyReader reply;
  std::optional<GrpcEnd> end;
  TimePoint moved_at = TimePoint::min();
  Duration patience{};  // For silence.
  Notifier changed;
};

// nghttp2 holds no pointer to a stream: its callbacks find one by its id, among those that have not
// ended. Tasks are woken through the loop, so no caller's code runs inside nghttp2 or the socket.
class GrpcConnection final : public GrpcChannel,
                             public Socket::Listener,
                             public std::enable_shared_from_this<GrpcConnection> {
 public:
  GrpcConnection(Loop& loop, std::string authority, const ConnectionSettings& settings)
      : loop_(loop),
        authority_(std::move(authority)),
        user_agent_(settings.user_agent),
        stall_timeout_(std::min(settings.stall_timeout, kLongestWait)) {}

  void Open(std::unique_ptr<Socket> socket);

  std::unique_ptr<GrpcCall> Start(std::string_view method, const Headers& metadata) override;
  bool usable() const override { return !refusal_; }

  void OnData(std::string_view data) override {
    received_at_ = loop_.Now();
    // Frame by frame, so that the damage of a bad one is known before the next is read.
    while (!data.empty() && !broken_) {
      const std::string_view piece = frames_.Take(data);
      if (!frames_.problem().empty()) {
        Break(GrpcFailure(Failure::kRejected, frames_.problem()));
      } else if (!piece.empty() &&
                 Succeeded(nghttp2_session_mem_recv(
                     session_.get(), reinterpret_cast<const std::uint8_t*>(piece.data()),
                     piece.size()))) {
        GatherOutput();
      }
    }
    FlushSoon();
  }

  void OnWritable() override {
    blocked_ = false;
    FlushSoon();
  }

  void OnClosed() override {
    std::string words = "the connection was closed before the call ended";
    if (!frames_.greeted()) words = "the connection was closed before a reply came";
    if (!goodbye_.empty()) words += fmt::format(" ({})", goodbye_);
    Break(GrpcFailure(Failure::kBroken, std::move(words)));
    socket_.reset();
  }

  static Task<bool> Write(std::shared_ptr<GrpcConnection> self, std::shared_ptr<GrpcStream> stream,
                          std::string message, bool last, Cancellation cancel) {
    if (stream->end || stream->writes_ended) co_return false;
    stream->outgoing = OutgoingMessage(std::move(message));
    self->ResumeWrites(*stream, last);
    const auto is_written = [](const GrpcStream& one) { return one.outgoing.left() == 0; };
    TG_AWAIT_VOID(self->WaitUntil(*stream, is_written, std::move(cancel)));
    co_return std::exchange(stream->outgoing, OutgoingMessage()).left() == 0;
  }

  static Task<std::optional<std::string>> Read(std::shared_ptr<GrpcConnection> self,
                                               std::shared_ptr<GrpcStream> stream,
                                               Cancellation cancel) {
    const auto has_message = [](const GrpcStream& one) { return one.reply.has_message(); };
    TG_AWAIT_VOID(self->WaitUntil(*stream, has_message, std::move(cancel)));
    std::optional<std::string> message = stream->reply.Pop();
    self->RenewWindow(*stream);
    co_return std::move(message);
  }

  void ResumeWrites(GrpcStream& stream, bool last) {
    if (stream.end || stream.writes_ended) return;
    stream.writes_ended = last;
    nghttp2_session_resume_data(session_.get(), stream.id);  // Fails if it is not deferred.
    FlushSoon();
  }

  // Ends a call whose stream is still open, and tells the server. The first end stays.
  void Reset(GrpcStream& stream, GrpcEnd end) {
    if (stream.end) return;
    // If the call's headers are still queued, nghttp2 drops them and sends nothing.
    nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, stream.id, NGHTTP2_CANCEL);
    End(stream, std::move(end));
  }

 private:
  using Session = std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)>;

  // The C callback for a method. No exception may pass through nghttp2.
  template <auto kMethod, class... Arguments>
  static auto Dispatch(void* self, Arguments... arguments) {
    using Returned = decltype((static_cast<GrpcConnection*>(self)->*kMethod)(arguments...));
    try {
      return (static_cast<GrpcConnection*>(self)->*kMethod)(arguments...);
    } catch (const std::bad_alloc&) {
      return Returned{NGHTTP2_ERR_CALLBACK_FAILURE};
    }
  }

  Session MakeSession();

  GrpcStream* Find(std::int32_t id) {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : found->second.get();
  }

  void MarkMoved(GrpcStream& stream) { stream.moved_at = any_moved_at_ = loop_.Now(); }

  void End(GrpcStream& stream, GrpcEnd end) {
    end.sent = stream.reply.begun() || (end.sent && stream.opened);
    stream.end = std::move(end);
    stream.changed.NotifyAll();
    streams_.erase(stream.id);
    FlushSoon();
  }

  // The server has ended its side. Ours would hold a place among its streams until it ends too.
  void EndByServer(GrpcStream& stream, GrpcEnd end) {
    if (stream.half_closed) return End(stream, std::move(end));
    Reset(stream, std::move(end));
  }

  // No more calls start, and the socket is closed once the running ones have ended.
  void Retire(const GrpcEnd& why) {
    if (!refusal_) refusal_ = GrpcFailure(why.failure, why.message, /*sent=*/false);
  }

  void Break(const GrpcEnd& why) {
    broken_ = true;
    Retire(why);
    while (!streams_.empty()) End(*streams_.begin()->second, why);
    FlushSoon();
  }

  // For the result of a function after whose failure the session is of no more use.
  bool Succeeded(ssize_t result) {
    if (result == NGHTTP2_ERR_NOMEM || result == NGHTTP2_ERR_CALLBACK_FAILURE) {
      Break(GrpcFailure(Failure::kBroken, "there is no memory for the connection"));
    } else if (result < 0) {
      Break(MalformedFrame(nghttp2_strerror(static_cast<int>(result))));
    }
    return !broken_;
  }

  Task<void> WaitUntil(GrpcStream& stream, bool (*ready)(const GrpcStream&), Cancellation cancel) {
    const TimePoint began = loop_.Now();
    Timer alarm(loop_);
    while (!stream.end && !cancel.cancelled() && !ready(stream)) {
      // A call that waits for a place among the server's streams moves with those ahead of it.
      const TimePoint moved = std::max(began, stream.opened ? stream.moved_at : any_moved_at_);
      if (loop_.Now() - moved >= stream.patience) {
        const GrpcEnd stalled = GrpcFailure(
            Failure::kStalled,
            fmt::format("no byte moved for {} (`stall_timeout`)", FormatDuration(stream.patience)));
        if (received_at_ <= moved) Retire(stalled);
        Reset(stream, stalled);
      } else {
        alarm.Set(moved + stream.patience, [&stream] { stream.changed.NotifyAll(); });
        TG_AWAIT_VOID(stream.changed.Wait(cancel));
      }
    }
    if (cancel.cancelled()) {
      Reset(stream, GrpcFailure(Failure::kCancelled, cancel.reason().message()));
    }
  }

  void RenewWindow(GrpcStream& stream) {
    if (stream.end) return;
    nghttp2_session_consume_stream(session_.get(), stream.id, stream.reply.TakeCredit());
    if (nghttp2_session_want_write(session_.get()) != 0) FlushSoon();
  }

  // Later, so that all the frames of this turn of the loop share a packet.
  void FlushSoon() {
    if (std::exchange(flush_posted_, true)) return;
    loop_.Post([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->Flush();
    });
  }

  void Flush() {
    flush_posted_ = false;
    for (int batch = 0; socket_; ++batch) {
      GatherOutput();
      if (blocked_ || output_.empty()) break;
      if (batch == kOutputBatchesPerTurn) return FlushSoon();
      output_.erase(0, socket_->Write(output_));
      blocked_ = !output_.empty();
    }
    if (refusal_ && streams_.empty()) socket_.reset();
  }

  // Takes all control frames, even while the socket is full, since nghttp2 reports most errors only
  // by sending one. Takes data up to a batch.
  void GatherOutput() {
    while (!broken_) {
      const std::uint8_t* data = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session_.get(), &data);
      if (size <= 0) {
        Succeeded(size);
        return;
      }
      output_ += AsText(data, size);
      if (blocked_ && output_.size() > kMaxOutputBytes) {
        Break(GrpcFailure(Failure::kBroken, "the server keeps sending, and does not read"));
      }
    }
  }

  ssize_t PlanData(std::int32_t id, std::size_t most, std::uint32_t* flags) {
    GrpcStream* const stream = Find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
    const std::size_t left = stream->outgoing.left();
    if (left == 0 && !stream->writes_ended) return NGHTTP2_ERR_DEFERRED;
    if (output_.size() >= kOutputBatchBytes) return NGHTTP2_ERR_PAUSE;
    stream->half_closed = stream->writes_ended && left <= most;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->half_closed) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(std::min(left, most));
  }

  // Directly follows the PlanData that gave `size`.
  int SendData(std::int32_t id, const std::uint8_t* frame_header, std::size_t size) {
    GrpcStream& stream = *streams_.at(id);
    output_ += AsText(frame_header, kHttp2FrameHeaderBytes);
    stream.outgoing.MoveTo(output_, size);
    MarkMoved(stream);
    if (stream.outgoing.left() == 0) stream.changed.NotifyAll();
    return 0;
  }

  int OnFrameSent(const nghttp2_frame* frame) {
    // Only nghttp2 sends this, when the server has broken the protocol.
    if (frame->hd.type == NGHTTP2_GOAWAY) Break(MalformedFrame(DescribeGoaway(frame->goaway)));
    GrpcStream* const stream = Find(frame->hd.stream_id);
    if (stream != nullptr && frame->hd.type == NGHTTP2_HEADERS) {
      stream->opened = true;
      // Time in the queue is no stall. Opening does not restart the clock of a call that has waited
      // behind a stalled one, or a dead server would cost a timeout for each.
      stream->moved_at = any_moved_at_;
    }
    return 0;
  }

  int OnField(const nghttp2_frame* frame, std::string_view name, std::string_view value) {
    GrpcStream* const stream = Find(frame->hd.stream_id);
    if (stream == nullptr || frame->hd.type != NGHTTP2_HEADERS) return 0;
    if (auto end = stream->reply.OnField(name, value)) Reset(*stream, *std::move(end));
    return 0;
  }

  int OnChunk(std::int32_t id, std::string_view data) {
    nghttp2_session_consume_connection(session_.get(), data.size());
    GrpcStream* const stream = Find(id);
    if (stream == nullptr) return 0;
    MarkMoved(*stream);
    if (auto end = stream->reply.OnData(data)) Reset(*stream, *std::move(end));
    RenewWindow(*stream);
    if (stream->reply.has_message()) stream->changed.NotifyAll();
    return 0;
  }

  int OnFrame(const nghttp2_frame* frame) {
    if (frame->hd.type == NGHTTP2_GOAWAY) OnGoaway(frame->goaway);
    GrpcStream* const stream = Find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    const bool last = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    switch (frame->hd.type) {
      case NGHTTP2_HEADERS:
        MarkMoved(*stream);
        if (auto end = stream->reply.OnFieldsDone(last)) {
          last ? EndByServer(*stream, *std::move(end)) : Reset(*stream, *std::move(end));
        }
        break;
      case NGHTTP2_DATA:
        if (last) EndByServer(*stream, stream->reply.OnStreamEnd());
        break;
      case NGHTTP2_WINDOW_UPDATE:  // The server is reading what the system had buffered.
        MarkMoved(*stream);
        break;
      case NGHTTP2_RST_STREAM:
        OnResetByServer(*stream, frame->rst_stream.error_code);
        break;
      default:
        break;
    }
    return 0;
  }

  void OnResetByServer(GrpcStream& stream, std::uint32_t code) {
    End(stream,
        GrpcFailure(code == NGHTTP2_HTTP_1_1_REQUIRED ? Failure::kRejected : Failure::kBroken,
                    fmt::format("the server reset the call ({})", nghttp2_http2_strerror(code)),
                    /*sent=*/code != NGHTTP2_REFUSED_STREAM));
  }

  void OnGoaway(const nghttp2_goaway& goaway) {
    goodbye_ = DescribeGoaway(goaway);
    const GrpcEnd refused = GrpcFailure(
        Failure::kBroken, fmt::format("the server is closing the connection ({})", goodbye_),
        /*sent=*/false);
    Retire(refused);
    for (auto next = streams_.begin(); next != streams_.end();) {
      GrpcStream& stream = *(next++)->second;
      if (!stream.opened || stream.id > goaway.last_stream_id) End(stream, refused);
    }
  }

  // If the call has not ended by now, it is nghttp2 that has given up on it.
  int OnStreamClosed(std::int32_t id, std::uint32_t code) {
    if (GrpcStream* const stream = Find(id)) {
      End(*stream, stream->opened
                       ? MalformedFrame(nghttp2_http2_strerror(code))
                       : GrpcFailure(Failure::kRejected, "the call's headers are too large"));
    }
    return 0;
  }

  Loop& loop_;
  std::string authority_;
  std::string user_agent_;
  Duration stall_timeout_;

  Session session_ = MakeSession();
  FrameSplitter frames_;
  // The calls that have not ended. Each is also held by its GrpcCall.
  std::map<std::int32_t, std::shared_ptr<GrpcStream>> streams_;
  std::optional<GrpcEnd> refusal_;  // How a new call ends, once the channel is not usable.
  std::string goodbye_;             // What the server's GOAWAY said.
  bool broken_ = false;
  TimePoint received_at_ = TimePoint::min();
  TimePoint any_moved_at_ = TimePoint::min();

  std::string output_;
  bool blocked_ = false;
  bool flush_posted_ = false;
  std::unique_ptr<Socket> socket_;  // Last, so that it goes before the rest of its listener.
};

class GrpcCallHandle final : public GrpcCall {
 public:
  GrpcCallHandle(std::shared_ptr<GrpcConnection> connection, std::shared_ptr<GrpcStream> stream)
      : connection_(std::move(connection)), stream_(std::move(stream)) {}
  GrpcCallHandle(const GrpcCallHandle&) = delete;
  GrpcCallHandle& operator=(const GrpcCallHandle&) = delete;
  ~GrpcCallHandle() override {
    if (stream_->end) return;
    connection_->Reset(*stream_, GrpcFailure(Failure::kCancelled, "the call was dropped"));
  }

  Task<bool> Write(std::string message, bool last, Cancellation cancel) override {
    return GrpcConnection::Write(connection_, stream_, std::move(message), last, std::move(cancel));
  }
  void EndWrites() override { connection_->ResumeWrites(*stream_, /*last=*/true); }
  Task<std::optional<std::string>> Read(Cancellation cancel) override {
    return GrpcConnection::Read(connection_, stream_, std::move(cancel));
  }
  void AllowSilence(Duration more) override { stream_->patience += std::min(more, kLongestWait); }
  const GrpcEnd* end() const override { return stream_->end ? &*stream_->end : nullptr; }

 private:
  std::shared_ptr<GrpcConnection> connection_;
  std::shared_ptr<GrpcStream> stream_;
};

GrpcConnection::Session GrpcConnection::MakeSession() {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  const std::unique_ptr<nghttp2_session_callbacks, decltype(&nghttp2_session_callbacks_del)>
      callbacks_owner(callbacks, &nghttp2_session_callbacks_del);
  nghttp2_session_callbacks_set_send_data_callback(
      callbacks, [](nghttp2_session*, nghttp2_frame* frame, const std::uint8_t* header,
                    std::size_t size, nghttp2_data_source*, void* self) {
        return Dispatch<&GrpcConnection::SendData>(self, frame->hd.stream_id, header, size);
      });
  nghttp2_session_callbacks_set_on_frame_send_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
        return Dispatch<&GrpcConnection::OnFrameSent>(self, frame);
      });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                    std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                    std::uint8_t, void* self) {
        return Dispatch<&GrpcConnection::OnField>(self, frame, AsText(name, name_size),
                                                  AsText(value, value_size));
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, [](nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* data,
                    std::size_t size, void* self) {
        return Dispatch<&GrpcConnection::OnChunk>(self, id, AsText(data, size));
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
        return Dispatch<&GrpcConnection::OnFrame>(self, frame);
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, std::int32_t id, std::uint32_t code, void* self) {
        return Dispatch<&GrpcConnection::OnStreamClosed>(self, id, code);
      });

  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  const std::unique_ptr<nghttp2_option, decltype(&nghttp2_option_del)> options_owner(
      options, &nghttp2_option_del);
  nghttp2_option_set_no_auto_window_update(options, 1);
  // GrpcReplyReader checks the reply's form. It can say what is wrong, and keeps a status whose
  // text was not encoded.
  nghttp2_option_set_no_http_messaging(options, 1);

  nghttp2_session* session = nullptr;
  if (nghttp2_session_client_new2(&session, callbacks, this, options) != 0) throw std::bad_alloc();
  return {session, &nghttp2_session_del};
}

void GrpcConnection::Open(std::unique_ptr<Socket> socket) {
  constexpr auto kSettings = std::to_array<nghttp2_settings_entry>(
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kCallWindow},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxGrpcHeaderBytes}});
  Succeeded(nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, kSettings.data(),
                                    kSettings.size()));
  Succeeded(nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0,
                                                  kConnectionWindow));
  socket_ = std::move(socket);
  socket_->Listen(*this);
  FlushSoon();
}

std::unique_ptr<GrpcCall> GrpcConnection::Start(std::string_view method, const Headers& metadata) {
  auto stream = std::make_shared<GrpcStream>(loop_);
  stream->patience = stall_timeout_;
  auto call = std::make_unique<GrpcCallHandle>(shared_from_this(), stream);
  if (usable()) {
    std::vector<nghttp2_nv> fields = {
        AsField(":method", "POST"),        AsField(":scheme", "http"),
        AsField(":path", method),          AsField(":authority", authority_),
        AsField("te", "trailers"),         AsField("content-type", "application/grpc"),
        AsField("user-agent", user_agent_)};
    for (const auto& [name, value] : metadata) fields.push_back(AsField(name, value));
    nghttp2_data_provider body{};
    body.read_callback = [](nghttp2_session*, std::int32_t id, std::uint8_t*, std::size_t most,
                            std::uint32_t* flags, nghttp2_data_source*, void* self) {
      return Dispatch<&GrpcConnection::PlanData>(self, id, most, flags);
    };
    stream->id = nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(),
                                        &body, nullptr);
    if (stream->id < 0) {
      Retire(GrpcFailure(Failure::kBroken, fmt::format("the connection takes no more calls ({})",
                                                       nghttp2_strerror(stream->id))));
    }
    FlushSoon();
  }
  stream->end = refusal_;
  if (!stream->end) streams_.emplace(stream->id, stream);
  return call;
}

}  // namespace

std::shared_ptr<GrpcChannel> OpenGrpcChannel(Loop& loop, std::unique_ptr<Socket> socket,
                                             std::string authority,
                                             const ConnectionSettings& settings) {
  auto connection = std::make_shared<GrpcConnection>(loop, std::move(authority), settings);
  connection->Open(std::move(socket));
  return connection;
}

}  // namespace tidegate::internal
