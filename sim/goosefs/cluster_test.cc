#include "sim/goosefs/cluster.h"

#include <gtest/gtest.h>
#include <nghttp2/nghttp2.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/dialects.h"
#include "sim/model_transport.h"

// What a well-behaved client cannot show: that the model refuses one that is not.

namespace tidegate::sim::goosefs {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kChannel = "00000000-0000-4000-8000-000000000001";
constexpr const char* kFiles = "file.FileSystemMasterClientService/";

// A gRPC client that sends just what it is told, and runs the loop for a second after each step.
class RawClient : public internal::Socket::Listener {
 public:
  struct Stream {
    std::string unsent;
    bool half_close = false;
    std::string received;
    std::string status = "open";  // Then gRPC's number, or "reset".
  };

  RawClient(VirtualLoop& loop, ModelTransport& transport, const std::string& address)
      : loop_(loop), socket_(loop.Run(transport.Connect(address, 1s, {})).socket) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks, [](auto* session, auto* frame, auto* name, auto, auto* value, auto, auto, auto) {
          if (std::string_view(reinterpret_cast<const char*>(name)) == "grpc-status") {
            Of(session, frame->hd.stream_id).status = reinterpret_cast<const char*>(value);
          }
          return 0;
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, [](auto* session, auto, auto id, auto* data, auto size, auto) {
          Of(session, id).received.append(reinterpret_cast<const char*>(data), size);
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, [](auto* session, auto id, auto error, auto) {
          if (error != NGHTTP2_NO_ERROR) Of(session, id).status = "reset";
          return 0;
        });
    nghttp2_session_client_new(&session_, callbacks, nullptr);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1U << 30U};
    nghttp2_submit_settings(session_, 0, &window, 1);
    nghttp2_session_set_local_window_size(session_, 0, 0, 1 << 30);
    socket_->Listen(*this);
  }
  ~RawClient() override { nghttp2_session_del(session_); }

  int Open(const std::string& method) {
    const Headers headers = {{":method", "POST"},
                             {":scheme", "http"},
                             {":authority", "node"},
                             {":path", "/com.qcloud.cos.goosefs.grpc." + method},
                             {"content-type", "application/grpc"},
                             {"channel-id", std::string(kChannel)}};
    std::vector<nghttp2_nv> pairs;
    for (const auto& [name, value] : headers) {
      pairs.push_back(
          {(std::uint8_t*)name.data(), (std::uint8_t*)value.data(), name.size(), value.size(), 0});
    }
    const nghttp2_data_provider body{{}, Produce};
    const auto id = static_cast<int>(nghttp2_session_get_next_stream_id(session_));
    return nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(), &body,
                                  &streams_[id]);
  }

  const Stream& Send(int id, const std::vector<Message>& messages, bool half_close = false) {
    for (const Message& message : messages) streams_[id].unsent += message.Frame();
    streams_[id].half_close = half_close;
    nghttp2_session_resume_data(session_, id);
    OnWritable();
    loop_.RunFor(1s);
    return streams_[id];
  }

  const Stream& Call(const std::string& method, const std::vector<Message>& messages) {
    return Send(Open(method), messages, /*half_close=*/true);
  }

  int LogIn() {
    const int id = Open("sasl.SaslAuthenticationService/authenticate");
    Send(id, {Message().Text(2, std::string("\0ann\0x", 6)).Text(3, kChannel).Number(4, 1)});
    return id;
  }

  bool closed = false;

 private:
  static Stream& Of(nghttp2_session* session, int id) {
    return *static_cast<Stream*>(nghttp2_session_get_stream_user_data(session, id));
  }

  static ssize_t Produce(nghttp2_session* session, int id, std::uint8_t* buffer, std::size_t room,
                         std::uint32_t* flags, nghttp2_data_source* /*source*/, void* /*user*/) {
    Stream& stream = Of(session, id);
    const std::size_t size = stream.unsent.copy(reinterpret_cast<char*>(buffer), room);
    stream.unsent.erase(0, size);
    if (stream.unsent.empty() && stream.half_close) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (size == 0 && !stream.half_close) return NGHTTP2_ERR_DEFERRED;
    return static_cast<ssize_t>(size);
  }

  void OnData(std::string_view data) override {
    nghttp2_session_mem_recv(session_, reinterpret_cast<const std::uint8_t*>(data.data()),
                             data.size());
    OnWritable();
  }
  void OnWritable() override {
    const std::uint8_t* data = nullptr;
    while (const std::size_t size = nghttp2_session_mem_send(session_, &data)) {
      ASSERT_EQ(socket_->Write({reinterpret_cast<const char*>(data), size}), size);
    }
  }
  void OnClosed() override { closed = true; }

  VirtualLoop& loop_;
  std::unique_ptr<internal::Socket> socket_;
  nghttp2_session* session_ = nullptr;
  std::map<int, Stream> streams_;
};

class GooseFsModel : public ::testing::Test {
 protected:
  static Message Chunk(std::string_view data) {
    return Message().Child(2, Message().Text(1, data));
  }

  static Message BackingFile(const std::string& path) {
    return Message().Text(1, std::string(kBackingRoot) + path).Number(5, kMountId);
  }

  static Message WriteBacking() {
    return Message().Child(1, Message().Number(1, 1).Child(5, BackingFile("/bucket/f")));
  }

  static Message ReadOf(std::int64_t length) {
    return Message().Number(3, length).Child(5, BackingFile("/bucket/f").Number(3, length));
  }

  std::string Ask(const std::string& method, const Message& options = {}) {
    return master.Call(kFiles + method, {Message().Text(1, "/bucket/f").Child(2, options)}).status;
  }

  std::string Create(WriteType type) {
    const Message mode = Message().Number(1, 7).Number(2, 5).Number(3, 5);
    return Ask("CreateFile",
               Message().Number(1, 4).Child(3, mode).Number(4, static_cast<int>(type)));
  }

  std::string Write(const std::vector<Message>& messages) {
    return worker.Call("block.BlockWorker/WriteBlock", messages).status;
  }

  VirtualLoop loop;
  Model model{OptionsOfDialect("goosefs")};
  ModelTransport transport{loop, model};
  RawClient master{loop, transport, "any:9200"};
  RawClient worker{loop, transport, "any:9203"};
  int master_login = master.LogIn();
  int worker_login = worker.LogIn();
};

TEST_F(GooseFsModel, ALoginHoldsOnItsConnectionWhileItsStreamIsOpen) {
  model.Put("bucket", "f", "data");
  EXPECT_EQ(Ask("GetStatus"), "0");
  RawClient other(loop, transport, "any:9200");
  EXPECT_EQ(other.Call(kFiles + std::string("GetStatus"), {Message().Text(1, "/")}).status, "16");
  master.Send(master_login, {}, /*half_close=*/true);
  EXPECT_EQ(Ask("GetStatus"), "16");
  EXPECT_EQ(model.counts().requests, 1);
}

TEST_F(GooseFsModel, AStandbyServesNothingUntilItLeads) {
  const std::string version = "version.ServiceVersionClientService/getServiceVersion";
  RawClient standby(loop, transport, "any:9201");
  EXPECT_EQ(standby.Call(version, {Message()}).status, "5");
  EXPECT_EQ(standby.Send(standby.LogIn(), {}).status, "14");
  model.goosefs().FailOver();
  EXPECT_EQ(standby.Call(version, {Message()}).status, "0");
  EXPECT_TRUE(master.closed);
  EXPECT_FALSE(worker.closed);
}

TEST_F(GooseFsModel, CompletesAFileOnlyWithAllItsBytes) {
  EXPECT_EQ(Ask("CreateFile", Message().Number(1, 4).Child(3, Message().Number(1, 7))), "3");
  ASSERT_EQ(Create(WriteType::kThrough), "0");
  const Message whole = Message().Number(1, 9).Number(4, 2).Number(5, 0xE3069283);

  EXPECT_EQ(Write({WriteBacking(), Chunk("1234"), Chunk("56"), Chunk("789")}), "3");
  const int unfinished = worker.Open("block.BlockWorker/WriteBlock");
  const Message flush = Message().Child(1, Message().Number(4, 1));
  EXPECT_EQ(worker.Send(unfinished, {WriteBacking(), Chunk("123456789"), flush}).received,
            Message().Number(1, 9).Frame());
  EXPECT_EQ(Ask("CompleteFile", whole), "9");
  EXPECT_EQ(Write({WriteBacking(), Chunk("123456780")}), "0");
  EXPECT_EQ(Ask("CompleteFile", whole), "3");
  EXPECT_EQ(model.bucket("bucket").uploads.size(), 1);

  EXPECT_EQ(worker.Send(unfinished, {}, /*half_close=*/true).status, "0");
  EXPECT_EQ(Ask("CompleteFile", whole), "0");
  EXPECT_EQ(Ask("CompleteFile", whole), "9");
  EXPECT_EQ(model.Read("bucket", "f"), "123456789");
  EXPECT_TRUE(model.bucket("bucket").uploads.empty());
}

TEST_F(GooseFsModel, AReadPausesUntilItIsAcknowledged) {
  constexpr std::int64_t kMiB = internal::kMiB;
  model.Put("bucket", "f", std::string(6 * kMiB, 'x'));
  const int read = worker.Open("block.BlockWorker/ReadBlock");
  EXPECT_EQ(worker.Send(read, {ReadOf(6 * kMiB)}).received.size() / kMiB, 4);
  EXPECT_EQ(worker.Send(read, {Message().Number(6, kMiB)}).received.size() / kMiB, 5);
  EXPECT_EQ(worker.Send(read, {Message().Number(6, 2 * kMiB)}).status, "0");
}

TEST_F(GooseFsModel, AFaultStrikesOneStream) {
  model.AddFault({.times = 1, .effect = Effect::kLoseReply});
  EXPECT_EQ(Create(WriteType::kThrough), "reset");
  model.AddFault({.times = 1, .effect = Effect::kApplyLate, .delay = 100ms});
  EXPECT_EQ(Write({WriteBacking(), Chunk("data")}), "reset");
  model.AddFault({.times = 1, .code = "UNAVAILABLE"});
  EXPECT_EQ(Ask("CompleteFile"), "14");
  EXPECT_EQ(Ask("CompleteFile", Message().Number(1, 4)), "0");

  const auto read = [this](Fault fault) {
    fault.times = 1;
    model.AddFault(std::move(fault));
    const auto& stream = worker.Send(worker.Open("block.BlockWorker/ReadBlock"), {ReadOf(4)});
    return fmt::format("{} after {}", stream.status, stream.received.size());
  };
  EXPECT_EQ(read({.effect = Effect::kCutBody, .bytes = 7}), "reset after 7");
  EXPECT_EQ(read({.effect = Effect::kHangInBody, .bytes = 7}), "open after 7");
  EXPECT_EQ(read({.effect = Effect::kSlowDownload, .bytes_per_second = 20}), "0 after 13");
  EXPECT_EQ(read({.status = 200, .body = "raw"}), "0 after 3");
}

TEST_F(GooseFsModel, AnOutageClosesConnectionsAndRefusesNewOnes) {
  const auto connect = [this] { return loop.Run(transport.Connect("any:9200", 1s, {})).failure; };
  model.AddFault({.until = loop.elapsed() + 2s, .effect = Effect::kRefuseConnection});
  model.AddFault({.until = loop.elapsed() + 4s, .effect = Effect::kConnectTimeout});
  Ask("GetStatus");
  EXPECT_TRUE(master.closed);
  EXPECT_EQ(connect(), internal::Failure::kUnreachable);
  loop.RunFor(2s);
  EXPECT_EQ(connect(), internal::Failure::kConnectTimeout);
  EXPECT_EQ(connect(), internal::Failure::kNone);
}

}  // namespace
}  // namespace tidegate::sim::goosefs
