#include "http/grpc.h"

#include <gtest/gtest.h>
#include <nghttp2/nghttp2.h>

#include "http/grpc_testing.h"
#include "sim/virtual_loop.h"

namespace tidegate::internal::h2 {
namespace {

using std::chrono::hours;
using std::chrono::seconds;
using MaybeMessage = std::optional<std::string>;

constexpr int kInternalError = 2;
constexpr int kRefusedStream = 7;
constexpr std::size_t kFirstWindow = 65535;

struct SentFrame {
  int flags;
  std::string payload;
};

std::size_t ReadNumber(std::string_view bytes) {
  std::size_t value = 0;
  for (const char byte : bytes) value = value * 256 + static_cast<unsigned char>(byte);
  return value;
}

std::string Pattern(std::size_t size) {
  std::string text;
  for (int i = 0; text.size() < size; ++i) text += std::to_string(i) + std::string(997, '.');
  return text.substr(0, size);
}

testing::AssertionResult Failed(const GrpcCall& call, Failure failure, std::string_view words,
                                bool sent = true) {
  const GrpcEnd* end = call.end();
  if (end == nullptr) return testing::AssertionFailure() << "the call has not ended";
  return testing::AssertionResult(end->failure == failure && end->sent == sent &&
                                  end->message.find(words) != std::string::npos)
         << "failure " << static_cast<int>(end->failure) << ", sent " << end->sent << ": "
         << end->message;
}

class Grpc : public testing::Test {
 protected:
  void Reconnect() {
    channel_.reset();
    wire_ = Wire();
    channel_ = OpenGrpcChannel(loop_, wire_.MakeSocket(), "master:9200", settings_);
  }
  void SetUp() override { Reconnect(); }

  void Settle() { loop_.RunFor(Duration::zero()); }
  // Calls get the streams 1, 3, 5 and so on.
  std::unique_ptr<GrpcCall> Start() {
    auto call = channel_->Start("/pkg.Service/Method", {});
    Settle();
    return call;
  }
  void Send(const std::string& bytes) {
    wire_.Send(bytes);
    Settle();
  }
  MaybeMessage Read(GrpcCall& call) { return loop_.Run(call.Read({})); }

  // Starts `task`, and gives the place of its result.
  template <class T>
  std::shared_ptr<std::optional<T>> Begin(Task<T> task) {
    auto result = std::make_shared<std::optional<T>>();
    Detach(Keep(std::move(task), result));
    Settle();
    return result;
  }

  std::vector<SentFrame> Sent(Type type, std::size_t stream) const {
    std::vector<SentFrame> frames;
    std::string_view rest = std::string_view(wire_.received).substr(NGHTTP2_CLIENT_MAGIC_LEN);
    while (rest.size() >= 9) {
      const std::string_view payload = rest.substr(9, ReadNumber(rest.substr(0, 3)));
      if (rest[3] == type && ReadNumber(rest.substr(5, 4)) == stream) {
        frames.push_back({rest[4], std::string(payload)});
      }
      rest.remove_prefix(9 + payload.size());
    }
    return frames;
  }
  std::string SentData(int stream) const {
    std::string data;
    for (const SentFrame& frame : Sent(kData, stream)) data += frame.payload;
    return data;
  }
  // All that flow control has let the server send on `stream`.
  std::size_t Allowed(int stream) const {
    std::size_t bytes = 8 * kMiB;
    for (const SentFrame& frame : Sent(kWindowUpdate, stream)) bytes += ReadNumber(frame.payload);
    return bytes;
  }
  // Sends from `offset` on, as far as flow control allows, and gives the new offset.
  std::size_t SendAllowed(int stream, const std::string& bytes, std::size_t offset = 0) {
    for (std::size_t end = 0; (end = std::min(bytes.size(), Allowed(stream))) > offset;) {
      Send(Data(stream, bytes.substr(offset, end - offset)));
      offset = end;
    }
    return offset;
  }

  sim::VirtualLoop loop_;
  ConnectionSettings settings_{.stall_timeout = seconds(30), .user_agent = "agent/1"};
  Wire wire_;
  std::shared_ptr<GrpcChannel> channel_;

 private:
  template <class T>
  static Task<void> Keep(Task<T> task, std::shared_ptr<std::optional<T>> result) {
    T value = co_await task;
    result->emplace(std::move(value));
  }
};

std::vector<NameValue> InflateFields(std::string_view block) {
  nghttp2_hd_inflater* inflater = nullptr;
  nghttp2_hd_inflate_new(&inflater);
  std::vector<NameValue> fields;
  while (!block.empty()) {
    nghttp2_nv field{};
    int flags = 0;
    block.remove_prefix(nghttp2_hd_inflate_hd2(inflater, &field, &flags,
                                               reinterpret_cast<const std::uint8_t*>(block.data()),
                                               block.size(), 1));
    fields.emplace_back(std::string(field.name, field.name + field.namelen),
                        std::string(field.value, field.value + field.valuelen));
  }
  nghttp2_hd_inflate_del(inflater);
  return fields;
}

TEST_F(Grpc, AUnaryCallGoesOutInOneWriteBeforeTheServerHasSpoken) {
  const auto call = channel_->Start("/pkg.Service/Method", {{"channel-id", "42"}});
  EXPECT_TRUE(loop_.Run(call->Write("ask", true, {})));
  EXPECT_EQ(wire_.writes, 1);
  EXPECT_TRUE(wire_.received.starts_with("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
  const std::vector<NameValue> expected = {
      {":method", "POST"},           {":scheme", "http"}, {":path", "/pkg.Service/Method"},
      {":authority", "master:9200"}, {"te", "trailers"},  {"content-type", "application/grpc"},
      {"user-agent", "agent/1"},     {"channel-id", "42"}};
  EXPECT_EQ(InflateFields(Sent(kHeaders, 1).at(0).payload), expected);
  EXPECT_EQ(SentData(1), Message("ask"));
  EXPECT_EQ(Sent(kData, 1).at(0).flags, kEndStream);
  EXPECT_FALSE(loop_.Run(call->Write("too late", false, {})));
  EXPECT_EQ(call->end(), nullptr);

  Send(Greeting() + Answer(1, "answer"));
  EXPECT_EQ(Read(*call), "answer");
  EXPECT_EQ(Read(*call), std::nullopt);
  EXPECT_TRUE(call->end()->ok());
  EXPECT_TRUE(Sent(kRstStream, 1).empty());
  EXPECT_TRUE(channel_->usable());
}

TEST_F(Grpc, MessagesFlowBothWaysWhateverTheFrames) {
  const auto call = Start();
  EXPECT_TRUE(loop_.Run(call->Write("one", false, {})));
  EXPECT_TRUE(loop_.Run(call->Write("", false, {})));
  call->EndWrites();
  Settle();
  EXPECT_EQ(SentData(1), Message("one") + Message(""));
  EXPECT_EQ(Sent(kData, 1).back().flags, kEndStream);

  const std::string body = Message("a") + Message("") + Message("bcd");
  const std::string head =
      Frame(kHeaders, 0, 1) + Frame(kContinuation, kEndHeaders, 1, Fields({{":status", "200"}}));
  const std::string reply = Greeting() + Block(1, {{":status", "100"}}) + head +
                            Data(1, body.substr(0, 8)) + Data(1, body.substr(8)) + Trailers(1);
  for (const char byte : reply) Send(std::string(1, byte));
  for (const char* message : {"a", "", "bcd"}) EXPECT_EQ(Read(*call), message);
  EXPECT_TRUE(call->end()->ok());
}

TEST_F(Grpc, AStatusIsDecodedBoundedAndPrintable) {
  const auto first = Start();
  const auto second = Start();
  Send(Greeting() + TrailersOnly(1, "5", "no%20caf%C3%A9%0A\x1b 100%") +
       TrailersOnly(3, "17", std::string(9000, 'x')));
  EXPECT_EQ(first->end()->code, GrpcCode::kNotFound);
  EXPECT_TRUE(Failed(*first, Failure::kNone, "no café\\n\\x1b 100%"));
  EXPECT_EQ(second->end()->code, GrpcCode::kUnknown);
  EXPECT_EQ(second->end()->message, std::string(1024, 'x') + "...");
}

TEST_F(Grpc, AnHttpStatusTakesThePlaceOfAMissingGrpcStatus) {
  const auto first = Start();
  const auto second = Start();
  Send(Greeting() + Block(1, {{":status", "503"}, {"content-type", "text/html"}}) +
       Data(1, "<html>") + Block(3, {{":status", "503"}, {"grpc-status", "14"}}, true));
  EXPECT_TRUE(Failed(*first, Failure::kNone, "HTTP 503"));
  EXPECT_EQ(first->end()->http_status, 503);
  EXPECT_FALSE(first->end()->ok());
  EXPECT_EQ(second->end()->code, GrpcCode::kUnavailable);
  EXPECT_EQ(second->end()->http_status, 0);
}

TEST_F(Grpc, AMalformedReplyEndsItsCallAlone) {
  const std::string field = Fields({{"x", std::string(15000, 'x')}});
  std::string endless = Frame(kHeaders, 0, 1, field);
  for (int i = 0; i < 5; ++i) endless += Frame(kContinuation, i == 4 ? kEndHeaders : 0, 1, field);
  const std::vector<NameValue> cases = {
      {Head(1) + Block(1, {{"x", "y"}}, true), "no grpc-status"},
      {Head(1) + Frame(kData, kEndStream, 1), "no grpc-status"},
      {Head(1) + Trailers(1, "OK"), "not a number"},
      {Head(1) + Head(1), "trailers do not end it"},
      {Trailers(1), "no HTTP status"},
      {Block(1, {{":status", "100"}}) + Data(1, Message("early")), "before its headers"},
      {Block(1, {{":status", "200"}, {"content-type", "text/html"}}), "text/html, not gRPC"},
      {Head(1) + Data(1, "\x01" + Number(1) + "z"), "compressed"},
      {Head(1) + Data(1, "<html>"), "unknown flag"},
      {Head(1) + Data(1, Message("cut").substr(0, 7)) + Trailers(1), "within a message"},
      {Head(1) + Data(1, Message("cut").substr(0, 2)) + Trailers(1), "within a message"},
      {Window(1, 0x7fffffff), "FLOW_CONTROL_ERROR"},
      {endless, "headers are over the limit"}};
  for (const auto& [reply, words] : cases) {
    SCOPED_TRACE(words);
    Reconnect();
    const auto call = Start();
    const auto other = Start();
    Send(Greeting() + reply + Answer(3, "fine"));
    EXPECT_TRUE(Failed(*call, Failure::kRejected, words));
    EXPECT_EQ(Read(*call), std::nullopt);
    EXPECT_EQ(Sent(kRstStream, 1).size(), 1U);
    EXPECT_EQ(Read(*other), "fine");
  }
}

TEST_F(Grpc, AnErrorStatusExplainsACutMessage) {
  const auto call = Start();
  Send(Greeting() + Head(1) + Data(1, Message("whole") + Message("cut").substr(0, 6)) +
       Trailers(1, "14"));
  EXPECT_EQ(Read(*call), "whole");
  EXPECT_EQ(Read(*call), std::nullopt);
  EXPECT_EQ(call->end()->failure, Failure::kNone);
  EXPECT_EQ(call->end()->code, GrpcCode::kUnavailable);
}

TEST_F(Grpc, AnOversizeMessageIsRefusedByItsLength) {
  const auto over = Start();
  const auto within = Start();
  Send(Greeting() + Head(1) + Data(1, '\0' + Number(kMaxGrpcMessage + 1)) + Head(3) +
       Data(3, '\0' + Number(kMaxGrpcMessage)));
  EXPECT_TRUE(Failed(*over, Failure::kTooLarge, "67108865 bytes"));
  EXPECT_EQ(within->end(), nullptr);
}

TEST_F(Grpc, APeerThatBreaksHttp2IsRejectedAtOnce) {
  const std::vector<NameValue> cases = {
      {"HTTP/1.1 400 Bad Request\r\n", "speaks HTTP/1"},
      {"\x15\x03\x03", "speaks TLS"},
      {"?", "not HTTP/2"},
      {Head(1), "not HTTP/2"},
      {Greeting() + Number(kFrameBytes + 1, 3) + Number(0, 2) + Number(1), "frame of 16385 bytes"},
      {Greeting() + Frame(kData, 0, 0, "x"), "malformed HTTP/2 frame (PROTOCOL_ERROR"},
      {Greeting() + Frame(kPing, 0, 0, "x"), "FRAME_SIZE_ERROR"},
      {Greeting() + Frame(kPushPromise, kEndHeaders, 1, Number(2)), "push"},
      {Greeting() + Frame(kHeaders, kEndHeaders, 1, "\xfe"), "COMPRESSION_ERROR"}};
  for (const auto& [reply, words] : cases) {
    SCOPED_TRACE(words);
    Reconnect();
    wire_.room = 1000;  // A full socket must not hide the error.
    const auto call = Start();
    const auto written = Begin(call->Write(Pattern(kMiB), true, {}));
    Send(reply);
    EXPECT_TRUE(Failed(*call, Failure::kRejected, words));
    EXPECT_EQ(*written, false);
    EXPECT_FALSE(channel_->usable());
    EXPECT_FALSE(wire_.open());
    EXPECT_TRUE(Failed(*Start(), Failure::kRejected, words, /*sent=*/false));
  }
}

TEST_F(Grpc, OnlyARefusedStreamWasNotSent) {
  const auto refused = Start();
  const auto reset = Start();
  const auto answered = Start();
  Send(Greeting() + Reset(1, kRefusedStream) + Reset(3, kInternalError) + Head(5) +
       Reset(5, kRefusedStream));
  EXPECT_TRUE(Failed(*refused, Failure::kBroken, "REFUSED_STREAM", /*sent=*/false));
  EXPECT_TRUE(Failed(*reset, Failure::kBroken, "INTERNAL_ERROR"));
  EXPECT_TRUE(Failed(*answered, Failure::kBroken, "REFUSED_STREAM"));
  EXPECT_TRUE(channel_->usable());
}

TEST_F(Grpc, GoawayLetsAcceptedCallsFinish) {
  Send(Greeting(MaxStreams(2)));
  const auto accepted = Start();
  const auto above = Start();
  const auto queued = Start();
  Send(Goaway(0x7fffffff));
  EXPECT_FALSE(channel_->usable());
  EXPECT_TRUE(Failed(*queued, Failure::kBroken, "closing", /*sent=*/false));
  EXPECT_EQ(above->end(), nullptr);
  Send(Goaway(1, 0, "restart"));
  EXPECT_TRUE(Failed(*above, Failure::kBroken, "restart", /*sent=*/false));
  EXPECT_TRUE(Failed(*Start(), Failure::kBroken, "closing", /*sent=*/false));

  EXPECT_TRUE(loop_.Run(accepted->Write("ask", true, {})));
  Send(Answer(1, "answer"));
  EXPECT_EQ(Read(*accepted), "answer");
  EXPECT_TRUE(accepted->end()->ok());
  EXPECT_FALSE(wire_.open());
}

TEST_F(Grpc, AClosedConnectionKeepsWhatCameWhole) {
  Send(Greeting(MaxStreams(1)));
  const auto call = Start();
  const auto queued = Start();
  Send(Head(1) + Data(1, Message("whole")));
  wire_.Close();
  EXPECT_EQ(Read(*call), "whole");
  EXPECT_EQ(Read(*call), std::nullopt);
  EXPECT_TRUE(Failed(*call, Failure::kBroken, "closed"));
  EXPECT_TRUE(Failed(*queued, Failure::kBroken, "closed", /*sent=*/false));
  EXPECT_FALSE(channel_->usable());
}

TEST_F(Grpc, CallsOverTheServersLimitWaitWhileOthersMove) {
  Send(Greeting(MaxStreams(1)));
  const auto running = Start();
  auto dropped = Start();
  const auto queued = Start();
  const auto written = Begin(queued->Write("ask", true, {}));
  dropped.reset();
  Send(Head(1));
  for (int i = 0; i < 5; ++i) {
    loop_.RunFor(seconds(20));
    Send(Data(1, Message("more")));
  }
  EXPECT_TRUE(Sent(kHeaders, 5).empty());
  Send(Trailers(1));
  EXPECT_EQ(*written, true);
  EXPECT_EQ(SentData(5), Message("ask"));
  EXPECT_TRUE(Sent(kHeaders, 3).empty());
  EXPECT_TRUE(Sent(kRstStream, 3).empty());
}

TEST_F(Grpc, AStatusThatComesDuringAWriteIsKept) {
  const auto call = Start();
  const auto written = Begin(call->Write(Pattern(kMiB), true, {}));
  EXPECT_EQ(*written, std::nullopt);
  wire_.Send(Greeting() + TrailersOnly(1, "8", "full") + Reset(1, 0));
  wire_.Close();
  Settle();
  EXPECT_EQ(*written, false);
  EXPECT_TRUE(Failed(*call, Failure::kNone, "full"));
  EXPECT_EQ(call->end()->code, GrpcCode::kResourceExhausted);
}

TEST_F(Grpc, AWriteWaitsForTheWindowAndTheSocket) {
  const std::string body = Pattern(3 * kMiB);
  const auto call = Start();
  const auto written = Begin(call->Write(body, true, {}));
  EXPECT_EQ(SentData(1).size(), kFirstWindow);

  wire_.room = 0;
  Send(Greeting(InitialWindow(4 * kMiB)) + Window(0, 4 * kMiB));
  for (int i = 0; i < 5; ++i) {  // Slow, but no stall.
    loop_.RunFor(seconds(20));
    wire_.MakeRoom(300001);
    Settle();
  }
  EXPECT_EQ(*written, std::nullopt);
  wire_.MakeRoom(SIZE_MAX);
  Settle();
  EXPECT_EQ(*written, true);
  EXPECT_TRUE(SentData(1) == Message(body));
  EXPECT_LT(wire_.writes, 30);
}

TEST_F(Grpc, UnreadMessagesHoldBackTheirCallAlone) {
  const auto slow = Start();
  const auto other = Start();
  Send(Greeting() + Head(1));
  const std::string body = Pattern(kMiB);
  std::string all;
  for (int i = 0; i < 20; ++i) all += Message(body);
  std::size_t offset = SendAllowed(1, all);
  EXPECT_EQ(offset, 8 * kMiB);
  Send(Answer(3, "fine"));
  EXPECT_EQ(Read(*other), "fine");

  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(Read(*slow) == body);
    Settle();
    offset = SendAllowed(1, all, offset);
    EXPECT_LE(offset, (i + 10) * kMiB);
  }
}

TEST_F(Grpc, AMessageLargerThanTheWindowArrives) {
  const auto call = Start();
  Send(Greeting() + Head(1));
  const std::string body = Pattern(20 * kMiB);
  const std::string all = Message("first") + Message(body);
  const std::size_t offset = SendAllowed(1, all);
  EXPECT_EQ(Read(*call), "first");
  Settle();
  EXPECT_EQ(SendAllowed(1, all, offset), all.size());
  EXPECT_TRUE(Read(*call) == body);
}

TEST_F(Grpc, AnIdleCallIsNoStall) {
  const auto call = Start();
  Send(Greeting() + Head(1));
  loop_.RunFor(hours(5));
  const auto message = Begin(call->Read({}));
  loop_.RunFor(seconds(29));
  Send(Data(1, Message("late")));
  EXPECT_EQ(*message, MaybeMessage("late"));
  EXPECT_EQ(loop_.timers().Next(), std::nullopt);
}

TEST_F(Grpc, AStallRetiresTheChannelOnlyIfTheServerWasSilent) {
  const auto first = Start();
  const auto second = Start();
  Send(Greeting());
  Begin(first->Read({}));
  loop_.RunFor(seconds(10));
  Send(Frame(kPing, 0, 0, "12345678"));
  EXPECT_EQ(Sent(kPing, 0).at(0).flags, kAck);
  loop_.RunFor(seconds(20));
  EXPECT_TRUE(Failed(*first, Failure::kStalled, "stall_timeout"));
  EXPECT_EQ(Sent(kRstStream, 1).size(), 1U);
  EXPECT_TRUE(channel_->usable());

  EXPECT_FALSE(loop_.Run(second->Write(Pattern(kMiB), true, {})));
  EXPECT_EQ(loop_.elapsed(), seconds(60));
  EXPECT_TRUE(Failed(*second, Failure::kStalled, "stall_timeout"));
  EXPECT_FALSE(channel_->usable());
}

TEST_F(Grpc, AServerThatPingsAndNeverReadsIsDropped) {
  const auto call = Start();
  wire_.room = 0;
  Send(Greeting());
  std::string pings;
  for (int i = 0; i < 10000; ++i) pings += Frame(kPing, 0, 0, "12345678");
  for (int i = 0; i < 30; ++i) Send(pings);
  EXPECT_TRUE(Failed(*call, Failure::kBroken, "does not read"));
}

TEST_F(Grpc, CancellingAReadEndsTheWriteToo) {
  const auto call = Start();
  CancelSource source;
  const auto message = Begin(call->Read(source.token()));
  const auto written = Begin(call->Write(Pattern(kMiB), true, {}));
  source.Cancel({Code::kCancelled, "enough"});
  Settle();
  EXPECT_TRUE(message->has_value());
  EXPECT_EQ(*written, false);
  EXPECT_TRUE(Failed(*call, Failure::kCancelled, "enough"));
  EXPECT_EQ(Sent(kRstStream, 1).size(), 1U);

  const auto unsent = channel_->Start("/pkg.Service/Method", {});
  EXPECT_FALSE(loop_.Run(unsent->Write("ask", true, source.token())));
  Settle();
  EXPECT_TRUE(Failed(*unsent, Failure::kCancelled, "enough", /*sent=*/false));
  EXPECT_TRUE(Sent(kHeaders, 3).empty());
}

TEST_F(Grpc, HeadersThatCannotBeSentEndTheCall) {
  const auto call = channel_->Start("/pkg.Service/Method", {{"x", std::string(kMiB, 'x')}});
  Settle();
  EXPECT_TRUE(Failed(*call, Failure::kRejected, "too large", /*sent=*/false));
}

TEST_F(Grpc, ACallOutlivesItsChannelAndATaskItsCall) {
  auto call = Start();
  channel_.reset();
  Send(Greeting() + Head(1) + Data(1, Message("still here")));
  EXPECT_EQ(Read(*call), "still here");

  const auto message = Begin(call->Read({}));
  const auto written = Begin(call->Write(Pattern(kMiB), true, {}));
  call.reset();
  wire_.Send(Data(1, Message("ignored")));
  Settle();
  EXPECT_EQ(*message, std::make_optional(MaybeMessage()));
  EXPECT_EQ(*written, false);
  EXPECT_FALSE(wire_.open());
  EXPECT_EQ(loop_.timers().Next(), std::nullopt);
}

TEST_F(Grpc, TheSocketClosesWithItsLastUserThoughAWriteIsDue) {
  channel_->Start("/pkg.Service/Method", {}).reset();
  channel_.reset();
  EXPECT_FALSE(wire_.open());
  Settle();
  EXPECT_EQ(wire_.writes, 0);
}

}  // namespace
}  // namespace tidegate::internal::h2
