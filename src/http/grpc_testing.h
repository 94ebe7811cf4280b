#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "http/message.h"
#include "http/socket.h"

// For tests that play a gRPC server, with frames that are made without nghttp2.

namespace tidegate::internal::h2 {

enum Type : std::uint8_t {
  kData = 0,
  kHeaders = 1,
  kRstStream = 3,
  kSettings = 4,
  kPushPromise = 5,
  kPing = 6,
  kGoaway = 7,
  kWindowUpdate = 8,
  kContinuation = 9,
};
inline constexpr int kEndStream = 1;
inline constexpr int kAck = 1;
inline constexpr int kEndHeaders = 4;
inline constexpr std::size_t kFrameBytes = 16384;

inline std::string Number(std::uint64_t value, std::size_t bytes = 4) {
  std::string text(bytes, '\0');
  for (; bytes > 0; value >>= 8U) text[--bytes] = static_cast<char>(value & 0xffU);
  return text;
}

inline std::string Frame(Type type, int flags, int stream, const std::string& payload = "") {
  return Number(payload.size(), 3) + Number(type, 1) + Number(flags, 1) + Number(stream) + payload;
}

// HPACK's literal fields, with no table and no Huffman code.
inline std::string Fields(const std::vector<NameValue>& fields) {
  const auto literal = [](const std::string& text) {
    if (text.size() < 127) return Number(text.size(), 1) + text;
    std::string length = "\x7f";
    std::size_t rest = text.size() - 127;
    for (; rest >= 128; rest /= 128) length += Number(128 + rest % 128, 1);
    return length + Number(rest, 1) + text;
  };
  std::string block;
  for (const auto& [name, value] : fields) block += '\0' + literal(name) + literal(value);
  return block;
}

inline std::string Block(int stream, const std::vector<NameValue>& fields, bool last = false) {
  return Frame(kHeaders, kEndHeaders | (last ? kEndStream : 0), stream, Fields(fields));
}

// The server's settings, and its acknowledgement of the client's.
inline std::string Greeting(const std::string& settings = "") {
  return Frame(kSettings, 0, 0, settings) + Frame(kSettings, kAck, 0);
}
inline std::string MaxStreams(int count) { return Number(3, 2) + Number(count); }
inline std::string InitialWindow(std::uint64_t bytes) { return Number(4, 2) + Number(bytes); }

inline std::string Head(int stream) {
  return Block(stream, {{":status", "200"}, {"content-type", "application/grpc"}});
}
inline std::string Trailers(int stream, const std::string& status = "0") {
  return Block(stream, {{"grpc-status", status}}, true);
}
inline std::string TrailersOnly(int stream, const std::string& status, const std::string& text) {
  return Block(stream, {{":status", "200"}, {"grpc-status", status}, {"grpc-message", text}}, true);
}
inline std::string Message(const std::string& body) { return '\0' + Number(body.size()) + body; }
// As many frames as `bytes` need.
inline std::string Data(int stream, const std::string& bytes) {
  std::string frames;
  for (std::size_t at = 0; at < bytes.size(); at += kFrameBytes) {
    frames += Frame(kData, 0, stream, bytes.substr(at, kFrameBytes));
  }
  return frames;
}
// A whole reply of one message.
inline std::string Answer(int stream, const std::string& body) {
  return Head(stream) + Data(stream, Message(body)) + Trailers(stream);
}
inline std::string Reset(int stream, int code) {
  return Frame(kRstStream, 0, stream, Number(code));
}
inline std::string Goaway(int last_stream, int code = 0, const std::string& text = "") {
  return Frame(kGoaway, 0, 0, Number(last_stream) + Number(code) + text);
}
inline std::string Window(int stream, std::uint64_t bytes) {
  return Frame(kWindowUpdate, 0, stream, Number(bytes));
}

// The server's end of a connection. It must outlive the socket.
class Wire {
 public:
  std::unique_ptr<Socket> MakeSocket() { return std::make_unique<ClientEnd>(*this); }

  // Whether the client holds its socket.
  bool open() const { return listener_ != nullptr; }
  void Send(std::string_view bytes) {
    if (open()) listener_->OnData(bytes);
  }
  void Close() {
    if (open()) listener_->OnClosed();
  }
  void MakeRoom(std::size_t bytes) {
    room = bytes;
    if (open()) listener_->OnWritable();
  }

  std::string received;
  int writes = 0;
  std::size_t room = SIZE_MAX;  // How many more bytes the socket takes.

 private:
  class ClientEnd final : public Socket {
   public:
    explicit ClientEnd(Wire& wire) : wire_(wire) {}
    ~ClientEnd() override { wire_.listener_ = nullptr; }

    void Listen(Listener& listener) override { wire_.listener_ = &listener; }
    std::size_t Write(std::string_view data) override {
      data = data.substr(0, wire_.room);
      wire_.received += data;
      wire_.room -= data.size();
      ++wire_.writes;
      return data.size();
    }

   private:
    Wire& wire_;
  };

  Socket::Listener* listener_ = nullptr;
};

}  // namespace tidegate::internal::h2
