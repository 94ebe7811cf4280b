#include "gateway/http/request_parser.h"

#include <boost/beast/http/basic_parser.hpp>

#include <limits>

namespace tidegate::gateway {
namespace {

constexpr std::size_t kMostFields = 256;

Error HeadTooLarge() {
  return S3Error(
      400, "RequestHeaderSectionTooLarge",
      fmt::format("a request's head may have {} bytes and {} fields", kMaxHeadBytes, kMostFields));
}

Error NotHttp(std::string_view problem) {
  return S3Error(400, "BadRequest", fmt::format("the request is not valid HTTP: {}", problem));
}

}  // namespace

class RequestParser::Beast : public boost::beast::http::basic_parser<true> {
 public:
  Beast() {
    header_limit(kMaxHeadBytes);
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  // Says whether it has got any further.
  Result<bool> Put(std::string_view& input) {
    ErrorCode error;
    const std::size_t used = put(boost::asio::buffer(input.data(), input.size()), error);
    input.remove_prefix(used);
    TG_CHECK(taken);
    if (error && error != boost::beast::http::error::need_more) return NotHttp(error.message());
    return used > 0;
  }

  RequestHead head;
  std::size_t fields = 0;
  const Sink* sink = nullptr;
  Status taken;  // By the sink.

 private:
  using ErrorCode = boost::system::error_code;
  using Text = boost::beast::string_view;

  void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target, int version,
                       ErrorCode& /*error*/) override {
    head.method = method;
    head.target = target;
    head.is_http_1_0 = version == 10;
  }
  void on_field_impl(boost::beast::http::field /*field*/, Text name, Text value,
                     ErrorCode& /*error*/) override {
    // A trailer must not pass for a header, which has been checked by now.
    if (sink != nullptr || ++fields > kMostFields) return;
    const std::string lower = internal::Lower(name);
    const auto earlier = head.headers.Find(lower);
    head.headers.Set(lower, (earlier ? std::string(*earlier) + ',' : "") + std::string(value));
  }
  std::size_t on_body_impl(Text data, ErrorCode& /*error*/) override {
    if (taken) taken = (*sink)(data);
    return data.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text data, ErrorCode& error) override {
    return on_body_impl(data, error);
  }
  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/,
                        ErrorCode& /*error*/) override {}
  void on_header_impl(ErrorCode& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         ErrorCode& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            ErrorCode& /*error*/) override {}
  void on_finish_impl(ErrorCode& /*error*/) override {}
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {}
RequestParser::~RequestParser() = default;

const RequestHead& RequestParser::head() const { return beast_->head; }
bool RequestParser::done() const { return beast_->is_done(); }

Result<bool> RequestParser::ReadHead(std::string_view& input) {
  // Such as the start of TLS, whose sender would otherwise wait for a timeout.
  if (!input.empty() && (input[0] < 'A' || input[0] > 'Z')) return NotHttp("it has no method");
  const std::string_view start = input.substr(0, kMaxHeadBytes);
  if (start.find("\r\n\r\n") == std::string_view::npos &&
      start.find("\n\n") == std::string_view::npos) {
    if (start.size() == kMaxHeadBytes) return HeadTooLarge();
    return false;
  }
  TG_CHECK(beast_->Put(input));
  if (!beast_->is_header_done()) return NotHttp("its lines do not end in CRLF");
  if (beast_->fields > kMostFields) return HeadTooLarge();
  RequestHead& head = beast_->head;
  const std::string_view coding = head.headers.Get("transfer-encoding");
  if (!coding.empty() && !internal::IsAmong(coding, "chunked identity")) {
    return NotOffered("this Transfer-Encoding");
  }
  head.keep_alive = beast_->keep_alive();
  if (!beast_->chunked()) head.body_size = beast_->content_length().value_or(0);
  return true;
}

Status RequestParser::ReadBody(std::string_view& input, const Sink& sink) {
  // Beast asserts that it is never left waiting on less than the shortest chunked body.
  constexpr std::string_view kShortestChunked = "0\r\n\r\n";
  if (beast_->sink == nullptr && beast_->chunked() && input.size() < kShortestChunked.size())
    return {};
  beast_->sink = &sink;
  for (bool advanced = true; advanced && !input.empty() && !done();) {
    TG_ASSIGN(advanced, beast_->Put(input));
  }
  if (!done() && input.size() > kMaxHeadBytes) return NotHttp("a chunk's header is too long");
  return {};
}

}  // namespace tidegate::gateway
