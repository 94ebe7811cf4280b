#include "host/reply_reader.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tidegate::internal {
namespace {

constexpr std::uint64_t kMaxHeaderBytes = std::uint64_t{128} * 1024;

// "HTTP/1.1 200 OK"
int StatusOf(std::string_view line) {
  const std::string_view rest = Trim(line.substr(std::min(line.find(' '), line.size())));
  return static_cast<int>(ParseUnsigned(rest.substr(0, 3)).value_or(0));
}

}  // namespace

bool ReplyReader::OnHeaderLine(std::string_view line) {
  header_bytes_ += line.size();
  if (header_bytes_ > kMaxHeaderBytes) return TooLarge("headers are", kMaxHeaderBytes);
  if (reply_.response.status != 0) return true;  // A trailer.
  if (head_.status == 0) {
    head_.status = StatusOf(line);
  } else if (line.starts_with('\r') || line.starts_with('\n')) {
    return EndHeaders();
  } else {
    AddField(line);
  }
  return true;
}

// A folded line continues the field before it, and a repeated field makes a list.
void ReplyReader::AddField(std::string_view line) {
  const bool folded = line.starts_with(' ') || line.starts_with('\t');
  if (!folded) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) return;
    last_name_ = Lower(Trim(line.substr(0, colon)));
    line.remove_prefix(colon + 1);
  }
  const std::string_view value = Trim(line);
  const std::string_view before = head_.headers.Get(last_name_);
  if (before.empty()) {
    head_.headers.Set(last_name_, std::string(value));
  } else if (folded || before != value) {
    head_.headers.Set(last_name_, fmt::format("{}{}{}", before, folded ? " " : ", ", value));
  }
}

bool ReplyReader::EndHeaders() {
  Response head = std::exchange(head_, {});
  if (head.status < 200) return true;
  reply_.response = std::move(head);
  const Headers& headers = reply_.response.headers;
  if (!headers.Find("transfer-encoding")) {
    content_length_ = ParseUnsigned(headers.Get("content-length"));
  }
  return !streaming() || options_.sink->OnHeaders(reply_.response);
}

bool ReplyReader::OnBody(std::string_view data) {
  if (data.empty()) return true;
  body_bytes_ += data.size();
  if (!streaming()) return Collect(data);
  // Ending a transfer early costs its connection, which is needless after the last byte.
  return options_.sink->OnData(data) || body_bytes_ == content_length_;
}

bool ReplyReader::Collect(std::string_view data) {
  const std::uint64_t expected = std::max(body_bytes_, content_length_.value_or(0));
  if (expected > options_.max_body) return TooLarge("body is", options_.max_body);
  std::string& body = reply_.response.body;
  if (body.empty()) body.reserve(std::min(expected, kMaxReplyBytes));
  body.append(data);
  return true;
}

bool ReplyReader::TooLarge(std::string_view what, std::uint64_t limit) {
  reply_.failure = Failure::kTooLarge;
  reply_.problem = fmt::format("the reply's {} over the limit of {} bytes", what, limit);
  return false;
}

}  // namespace tidegate::internal
