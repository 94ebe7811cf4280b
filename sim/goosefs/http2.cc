#include "sim/goosefs/http2.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

namespace tidegate::sim::goosefs {
namespace {

constexpr std::uint32_t kStreamWindow = 2U << 20U;
constexpr std::int32_t kConnectionWindow = 16U << 20U;

std::string_view TextOf(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// They refer to `headers`.
std::vector<nghttp2_nv> PairsOf(const Headers& headers) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  for (const auto& [name, value] : headers) {
    pairs.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  return pairs;
}

bool EndsStream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

// Newer releases of nghttp2 end a connection that resets many streams in a second of real time,
// which would make a run in virtual time depend on the machine's speed.
void AllowAnyResets(auto* option) {
  constexpr std::uint64_t kPlenty = 1U << 30U;
  if constexpr (requires { nghttp2_option_set_stream_reset_rate_limit(option, 0, 0); }) {
    nghttp2_option_set_stream_reset_rate_limit(option, kPlenty, kPlenty);
  }
}

}  // namespace

struct Http2Server::Callbacks {
  static Http2Server& Self(void* self) { return *static_cast<Http2Server*>(self); }

  static Stream* Find(void* self, std::int32_t id) {
    const auto found = Self(self).streams_.find(id);
    return found == Self(self).streams_.end() ? nullptr : &found->second;
  }

  static int OnBeginHeaders(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                            void* self) {
    Self(self).arriving_ = {};
    return 0;
  }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                      const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                      std::size_t value_size, std::uint8_t /*flags*/, void* self) {
    Self(self).arriving_.Set(TextOf(name, name_size), std::string(TextOf(value, value_size)));
    return 0;
  }

  static int OnFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      Self(self).streams_[frame->hd.stream_id].headers = std::move(Self(self).arriving_);
    }
    Stream* stream = Find(self, frame->hd.stream_id);
    if (stream != nullptr && EndsStream(*frame)) stream->half_closed = true;
    return 0;
  }

  static int OnData(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t id,
                    const std::uint8_t* data, std::size_t size, void* self) {
    if (Stream* stream = Find(self, id)) stream->input += TextOf(data, size);
    return 0;
  }

  // As gRPC's servers do, tells a client that is still sending to stop once the reply is whole.
  static int OnSent(nghttp2_session* session, const nghttp2_frame* frame, void* /*self*/) {
    const std::int32_t id = frame->hd.stream_id;
    if (EndsStream(*frame) && nghttp2_session_get_stream_remote_close(session, id) == 0) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
    }
    return 0;
  }

  static int OnClose(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t /*error*/,
                     void* self) {
    if (Stream* stream = Find(self, id)) stream->closed = true;
    return 0;
  }

  static ssize_t Produce(nghttp2_session* session, std::int32_t id, std::uint8_t* buffer,
                         std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                         void* self) {
    Stream& stream = *Find(self, id);
    const std::size_t size = std::min({room, stream.sendable, stream.output.size()});
    std::copy_n(stream.output.data(), size, reinterpret_cast<char*>(buffer));
    stream.output = stream.output.Slice(size);
    stream.sendable -= size;
    const Ending ending = stream.output.empty() ? stream.ending : Ending::kNothingYet;
    if (ending == Ending::kTrailers) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const auto pairs = PairsOf(stream.trailers);
      nghttp2_submit_trailer(session, id, pairs.data(), pairs.size());
    } else if (ending == Ending::kEndOfStream) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
    } else if (size == 0) {
      // This failure resets the stream with INTERNAL_ERROR.
      if (ending == Ending::kReset) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      return NGHTTP2_ERR_DEFERRED;
    }
    return static_cast<ssize_t>(size);
  }
};

Http2Server::Http2Server() {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::OnBeginHeaders);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::OnFrame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::OnData);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::OnSent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::OnClose);
  nghttp2_option* option = nullptr;
  int error = nghttp2_option_new(&option);
  if (error == 0) {
    nghttp2_option_set_no_closed_streams(option, 1);
    AllowAnyResets(option);
    error = nghttp2_session_server_new2(&session_, callbacks, this, option);
  }
  nghttp2_option_del(option);
  nghttp2_session_callbacks_del(callbacks);
  if (error != 0) throw std::bad_alloc();
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

Http2Server::~Http2Server() { nghttp2_session_del(session_); }

void Http2Server::Receive(std::string_view data) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(data.data());
  broken_ = broken_ || nghttp2_session_mem_recv(session_, bytes, data.size()) < 0;
}

std::string Http2Server::TakeOutput() {
  for (const auto& [id, stream] : streams_) {
    const bool has_news =
        stream.output.empty() ? stream.ending != Ending::kNothingYet : stream.sendable > 0;
    if (has_news) nghttp2_session_resume_data(session_, id);
  }
  std::string output;
  while (!broken_) {
    const std::uint8_t* data = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_, &data);
    broken_ = size < 0;
    if (size <= 0) break;
    output += TextOf(data, size);
  }
  return output;
}

bool Http2Server::ended() const {
  return broken_ ||
         (nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0);
}

void Http2Server::Start(std::int32_t id, int status, const Headers& headers, bool has_body) {
  Headers all = {{":status", std::to_string(status)}};
  for (const auto& [name, value] : headers) all.Set(name, value);
  const auto pairs = PairsOf(all);
  const nghttp2_data_provider body{{}, Callbacks::Produce};
  nghttp2_submit_response(session_, id, pairs.data(), pairs.size(), has_body ? &body : nullptr);
}

void Http2Server::Reset(std::int32_t id, bool unprocessed) {
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id,
                            unprocessed ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR);
}

}  // namespace tidegate::sim::goosefs
