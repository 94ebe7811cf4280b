#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "http/grpc.h"

// The readers of what a gRPC server sends, for grpc.cc. They do no I/O, and their results do not
// depend on how the bytes are split.

namespace tidegate::internal {

inline constexpr std::size_t kHttp2FrameHeaderBytes = 9;
// HTTP/2's default, which the channel does not raise.
inline constexpr std::size_t kMaxHttp2Frame = 16384;
// For all the header fields of one reply, counted as in SETTINGS_MAX_HEADER_LIST_SIZE.
inline constexpr std::size_t kMaxGrpcHeaderBytes = 65536;

// The end of a call that got no status.
GrpcEnd GrpcFailure(Failure failure, std::string message, bool sent = true);

// A server's words, cut to a bounded length and safe to print.
std::string ServerText(std::string_view text);

// What goes before a message of `size` bytes.
std::string GrpcMessagePrefix(std::size_t size);

// Finds where the frames of a connection end. It tells a peer that does not speak HTTP/2 by its
// first bytes, and an oversize frame by its header.
class FrameSplitter {
 public:
  // Takes from `data`, and gives a frame's header, some of its payload, or nothing yet. The piece
  // lasts until the next call, and is void if there is a problem. A header comes whole, since
  // nghttp2 counts each part of one against its limit on CONTINUATION frames.
  std::string_view Take(std::string_view& data);
  // Empty while all is well.
  const std::string& problem() const { return problem_; }
  // Whether the header of the server's first SETTINGS has come.
  bool greeted() const { return greeted_; }

 private:
  void CheckGreeting();

  std::string header_;
  std::size_t payload_left_ = 0;
  bool greeted_ = false;
  std::string problem_;
};

// Turns the header fields and the data of one stream into messages and an end. A method that gives
// an end is the last to be called, but for Pop.
class GrpcReplyReader {
 public:
  std::optional<GrpcEnd> OnField(std::string_view name, std::string_view value);
  // After each block of fields. `last` says that it ends the stream.
  std::optional<GrpcEnd> OnFieldsDone(bool last);
  std::optional<GrpcEnd> OnData(std::string_view data);
  GrpcEnd OnStreamEnd() const;

  // Whether the server has begun to answer.
  bool begun() const { return field_bytes_ > 0; }
  bool has_message() const { return !messages_.empty(); }
  std::optional<std::string> Pop();
  // The bytes of data that flow control may now give back to the server. They are those of messages
  // that were popped, and those of the next message, which could else never outgrow the window.
  std::size_t TakeCredit();

 private:
  std::optional<GrpcEnd> BeginMessage();

  std::size_t field_bytes_ = 0;
  bool in_body_ = false;
  std::string http_status_;
  std::optional<std::string> content_type_;
  std::optional<std::string> status_;
  std::string status_text_;

  std::string prefix_;
  std::string partial_;
  std::size_t partial_length_ = 0;
  std::deque<std::string> messages_;

  // Positions in the stream's data.
  std::uint64_t received_ = 0;
  std::uint64_t popped_ = 0;
  std::uint64_t credited_ = 0;
};

}  // namespace tidegate::internal
