#include "gateway/http/connection.h"

#include <boost/beast/http/status.hpp>

#include <algorithm>

namespace tidegate::gateway {
namespace {

constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

// Longer than clients keep an idle connection, so that closing it does not race with its next use.
constexpr Duration kLongestIdle = std::chrono::minutes(2);
constexpr Duration kLongestHead = std::chrono::seconds(20);
// A program may well stop reading for a while, and its reply then holds next to nothing.
constexpr Duration kLongestUnread = std::chrono::minutes(10);
// Moving less at a time does not save a connection from being taken for a stalled one.
constexpr std::size_t kLeastProgress = 4 << 10;
constexpr Duration kLongestLinger = std::chrono::seconds(10);

}  // namespace

Connection::Connection(internal::RealLoop& loop, internal::Descriptor descriptor, SSL_CTX* tls,
                       std::span<char> scratch)
    : loop_(loop),
      socket_(loop, std::move(descriptor), tls),
      peer_(PeerOf(socket_.descriptor())),
      scratch_(scratch),
      last_served_(loop.Now()) {}

// The bytes are valid until the next wait of any connection.
Task<Result<std::string_view>> Connection::Receive(std::size_t most, TimePoint deadline) {
  TG_AWAIT_CHECK(socket_.AwaitInput(deadline));
  TG_CO_ASSIGN(const std::size_t count,
               socket_.Receive(scratch_.first(std::min(most, scratch_.size()))));
  co_return std::string_view(scratch_.data(), count);
}

Task<Result<bool>> Connection::ReadHead() {
  TimePoint deadline = loop_.Now() + (parser_ && unread_.empty() ? kLongestIdle : kLongestHead);
  parser_.emplace();
  request_id_ = fmt::format("{:016X}", loop_.Random());
  status_ = 0;
  while (true) {
    std::string_view input = unread_;
    const Result<bool> complete = parser_->ReadHead(input);
    closing_ = closing_ || !complete;
    if (!complete) co_return complete.error();
    if (*complete) {
      unread_ = std::string(input);
      break;
    }
    idle_ = unread_.empty();
    TG_AWAIT(const auto more, Receive(kMaxHeadBytes, deadline));
    if (!more) co_return false;
    unread_ += *more;
    idle_ = unread_.empty();
    if (!idle_) deadline = std::min(deadline, loop_.Now() + kLongestHead);
  }
  idle_ = false;
  owes_continue_ = !head().is_http_1_0 &&
                   internal::EqualsIgnoreCase(head().headers.Get("expect"), "100-continue");
  closing_ = closing_ || !head().keep_alive;
  co_return true;
}

Task<Status> Connection::ReadBody(const Sink& sink, std::size_t most, TimePoint deadline) {
  if (std::exchange(owes_continue_, false)) {
    socket_.Queue(kContinue);
    TG_AWAIT_CHECK(Send(""));
  }
  std::string_view input = unread_;
  TG_CO_CHECK(parser_->ReadBody(input, sink));
  if (input.size() == unread_.size()) {
    TG_AWAIT(const auto more, Receive(most, deadline));
    if (!more && more.error().code() == Code::kTimeout) co_return more.error();
    if (!more) co_return S3Error(400, "IncompleteBody", "the request ended before its body did");
    if (more->size() >= kLeastProgress) last_served_ = loop_.Now();
    input = unread_.empty() ? *more : (unread_ += *more);
    TG_CO_CHECK(parser_->ReadBody(input, sink));
  }
  std::string(input).swap(unread_);
  co_return Status();
}

void Connection::BeginReply(int status, const Headers& headers, std::optional<std::uint64_t> size) {
  status_ = status;
  sends_chunks_ = !size;
  closing_ = closing_ || !body_ended();
  // Also for an empty body, or botocore takes this reply's status for that of its next request.
  if (std::exchange(owes_continue_, false) && !closing_) socket_.Queue(kContinue);
  const auto reason =
      boost::beast::http::obsolete_reason(static_cast<boost::beast::http::status>(status));
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", status, std::string_view(reason));
  const auto add = [&text](std::string_view name, std::string_view value) {
    // Some clients look for a name as S3 spells it.
    if (name == "etag") name = "ETag";
    const std::size_t start = text.size();
    text.append(name).append(": ");
    for (std::size_t i = 0; i < name.size() && !name.starts_with("x-amz-"); ++i) {
      if (i == 0 || name[i - 1] == '-') text[start + i] = internal::Upper(name.substr(i, 1))[0];
    }
    text += internal::HasControlCharacter(value) ? internal::Printable(value) : value;
    text += "\r\n";
  };
  add("server", "Tidegate");
  add("x-amz-request-id", request_id_);
  add("date", internal::FormatHttpDate(loop_.WallNow()));
  for (const auto& [name, value] : headers) add(name, value);
  if (!size) add("transfer-encoding", "chunked");
  if (size && status != 204 && status != 304) add("content-length", std::to_string(*size));
  if (closing_ || head().is_http_1_0) add("connection", closing_ ? "close" : "keep-alive");
  socket_.Queue(text + "\r\n");
}

void Connection::QueueChunk(std::string_view text) {
  socket_.Queue(fmt::format("{:x}\r\n{}\r\n", text.size(), text));
  if (!socket_.Send("")) Abort();
}

Result<std::size_t> Connection::TrySend(std::string_view data) {
  TG_ASSIGN(const std::size_t count, socket_.Send(data));
  if (count >= kLeastProgress) last_served_ = loop_.Now();
  return count;
}

Task<Status> Connection::AwaitRoom(Cancellation pause) {
  return socket_.AwaitRoom(loop_.Now() + kLongestUnread, std::move(pause));
}

Task<Result<std::size_t>> Connection::Send(std::string_view data, Cancellation pause) {
  for (std::size_t sent = 0;;) {
    TG_CO_ASSIGN(const std::size_t count, TrySend(data.substr(sent)));
    sent += count;
    if (sent == data.size() && socket_.flushed()) co_return sent;
    TG_AWAIT(const Status room, AwaitRoom(pause));
    if (pause.cancelled()) co_return sent;
    if (!room) co_return room.error();
  }
}

Task<bool> Connection::EndReply() {
  if (!socket_.flushed()) {
    TG_AWAIT(const auto sent, Send(""));
    if (!sent) co_return false;
  }
  last_served_ = loop_.Now();
  if (!closing_ && !hung_up().cancelled()) co_return true;
  socket_.EndOutput();
  // Closing with input unread would reset the connection, and could take the reply back.
  for (bool more = !body_ended(); more && loop_.Now() < last_served_ + kLongestLinger;) {
    TG_AWAIT(const auto rest, Receive(scratch_.size(), last_served_ + kLongestLinger));
    more = rest.has_value();
  }
  co_return false;
}

void Connection::CloseWhenIdle() {
  closing_ = true;
  if (idle_) Abort();
}

}  // namespace tidegate::gateway
