#include "http/grpc_wire.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kMessagePrefixBytes = 5;
constexpr std::size_t kMaxServerText = 1024;
constexpr std::size_t kFieldOverheadBytes = 32;  // RFC 9113, section 6.5.2.
// A longer message gets its memory as its bytes arrive, and not on the server's word.
constexpr std::size_t kMostReservedBytes = 4 * kMiB;

std::string_view TakeFront(std::string_view& data, std::size_t most) {
  const std::string_view front = data.substr(0, most);
  data.remove_prefix(front.size());
  return front;
}

std::size_t FromBigEndian(std::string_view bytes) {
  std::size_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

GrpcEnd MalformedReply(std::string_view how) {
  return GrpcFailure(Failure::kRejected, fmt::format("the gRPC reply is malformed: {}", how));
}

}  // namespace

GrpcEnd GrpcFailure(Failure failure, std::string message, bool sent) {
  return {
      .failure = failure, .code = GrpcCode::kUnknown, .message = std::move(message), .sent = sent};
}

std::string ServerText(std::string_view text) {
  return Printable(text.substr(0, kMaxServerText)) + (text.size() > kMaxServerText ? "..." : "");
}

std::string GrpcMessagePrefix(std::size_t size) {
  std::string prefix(kMessagePrefixBytes, '\0');
  for (std::size_t i = kMessagePrefixBytes - 1; i > 0; --i, size >>= 8U) {
    prefix[i] = static_cast<char>(size & 0xffU);
  }
  return prefix;
}

std::string_view FrameSplitter::Take(std::string_view& data) {
  if (payload_left_ > 0) {
    const std::string_view piece = TakeFront(data, payload_left_);
    payload_left_ -= piece.size();
    return piece;
  }
  if (header_.size() == kHttp2FrameHeaderBytes) header_.clear();
  header_ += TakeFront(data, kHttp2FrameHeaderBytes - header_.size());
  if (!greeted_) CheckGreeting();
  if (!problem_.empty() || header_.size() < kHttp2FrameHeaderBytes) return "";
  greeted_ = true;
  payload_left_ = FromBigEndian(std::string_view(header_).substr(0, 3));
  if (payload_left_ > kMaxHttp2Frame) {
    problem_ = fmt::format("the server sent an HTTP/2 frame of {} bytes, over the limit of {}",
                           payload_left_, kMaxHttp2Frame);
  }
  return header_;
}

// A server's first frame is SETTINGS, whose length starts with a zero byte and whose type is 4.
void FrameSplitter::CheckGreeting() {
  if (header_.starts_with('\0') && (header_.size() < 4 || header_[3] == 4)) return;
  constexpr std::string_view kHttp1 = "HTTP/";
  constexpr std::string_view kTlsAlert = "\x15\x03";
  constexpr std::string_view kTlsHandshake = "\x16\x03";
  if (header_.starts_with(kHttp1)) {
    problem_ = "the server speaks HTTP/1, and gRPC needs HTTP/2; check the port";
  } else if (header_.starts_with(kTlsAlert) || header_.starts_with(kTlsHandshake)) {
    problem_ = "the server speaks TLS, and only cleartext gRPC is supported; check the port";
  } else if (!kHttp1.starts_with(header_) && !kTlsAlert.starts_with(header_) &&
             !kTlsHandshake.starts_with(header_)) {
    problem_ = "the reply is not HTTP/2, which gRPC needs; check the port";
  }
}

std::optional<GrpcEnd> GrpcReplyReader::OnField(std::string_view name, std::string_view value) {
  field_bytes_ += name.size() + value.size() + kFieldOverheadBytes;
  if (field_bytes_ > kMaxGrpcHeaderBytes) {
    return MalformedReply(
        fmt::format("its headers are over the limit of {} bytes", kMaxGrpcHeaderBytes));
  }
  if (name == ":status") http_status_ = value;
  if (name == "content-type") content_type_ = value;
  if (name == "grpc-status") status_ = value;
  if (name == "grpc-message") status_text_ = ServerText(PercentDecode(value));
  return std::nullopt;
}

std::optional<GrpcEnd> GrpcReplyReader::OnFieldsDone(bool last) {
  if (in_body_) return last ? OnStreamEnd() : MalformedReply("its trailers do not end it");

  const std::uint64_t http_status = ParseUnsigned(std::exchange(http_status_, {})).value_or(0);
  if (http_status < 100 || http_status > 999) return MalformedReply("it has no HTTP status");
  if (http_status < 200 && !last) return std::nullopt;
  if (status_ && (last || (http_status != 200 && ParseUnsigned(*status_) != 0))) {
    return OnStreamEnd();
  }
  if (http_status != 200) {
    return GrpcEnd{.code = GrpcCode::kUnknown,
                   .http_status = static_cast<int>(http_status),
                   .message = fmt::format("HTTP {} came in place of a gRPC status", http_status)};
  }
  if (content_type_ && !Lower(*content_type_).starts_with("application/grpc")) {
    return GrpcFailure(Failure::kRejected, fmt::format("the reply is {}, not gRPC; check the port",
                                                       ServerText(*content_type_)));
  }
  in_body_ = true;
  if (last) return OnStreamEnd();
  return std::nullopt;
}

std::optional<GrpcEnd> GrpcReplyReader::OnData(std::string_view data) {
  if (!in_body_) return MalformedReply("data came before its headers");
  received_ += data.size();
  while (!data.empty()) {
    if (prefix_.size() < kMessagePrefixBytes) {
      prefix_ += TakeFront(data, kMessagePrefixBytes - prefix_.size());
      if (prefix_.size() < kMessagePrefixBytes) break;
      if (auto end = BeginMessage()) return end;
    }
    partial_ += TakeFront(data, partial_length_ - partial_.size());
    if (partial_.size() == partial_length_) {
      messages_.push_back(std::exchange(partial_, {}));
      prefix_.clear();
    }
  }
  return std::nullopt;
}

std::optional<GrpcEnd> GrpcReplyReader::BeginMessage() {
  if (prefix_[0] == 1) return MalformedReply("a message is compressed, which was not offered");
  if (prefix_[0] != 0) return MalformedReply("a message has an unknown flag");
  partial_length_ = FromBigEndian(std::string_view(prefix_).substr(1));
  if (partial_length_ > kMaxGrpcMessage) {
    return GrpcFailure(Failure::kTooLarge,
                       fmt::format("the server sent a message of {} bytes, over the limit of {}",
                                   partial_length_, kMaxGrpcMessage));
  }
  partial_.reserve(std::min(partial_length_, kMostReservedBytes));
  return std::nullopt;
}

GrpcEnd GrpcReplyReader::OnStreamEnd() const {
  if (!status_) return MalformedReply("it ended with no grpc-status");
  const auto number = ParseUnsigned(*status_);
  if (!number) return MalformedReply("its grpc-status is not a number");
  // A server that fails may well stop within a message, and its status then says more.
  if (*number == 0 && !prefix_.empty()) return MalformedReply("it ended within a message");
  const bool defined = *number <= static_cast<std::uint64_t>(GrpcCode::kUnauthenticated);
  return {.code = defined ? static_cast<GrpcCode>(*number) : GrpcCode::kUnknown,
          .message = status_text_};
}

std::optional<std::string> GrpcReplyReader::Pop() {
  if (messages_.empty()) return std::nullopt;
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  popped_ += kMessagePrefixBytes + message.size();
  return message;
}

std::size_t GrpcReplyReader::TakeCredit() {
  const std::uint64_t due = std::max(credited_, messages_.empty() ? received_ : popped_);
  return due - std::exchange(credited_, due);
}

}  // namespace tidegate::internal
