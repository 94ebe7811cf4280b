#include "sim/model_server.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <list>
#include <thread>

#include "sim/dialects.h"
#include "sim/goosefs/cluster.h"

// These run in real time, so they assert only that something takes at least so long.

namespace tidegate::sim {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kPatience = 30s;
// For what is never to come.
constexpr std::chrono::microseconds kGlance = 100ms;

// A plain blocking socket, so that the bytes on the wire are what is tested.
class Peer {
 public:
  explicit Peer(std::uint16_t port, std::chrono::microseconds patience = kPatience)
      : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    SetTimeout(SO_SNDTIMEO, patience);
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      error_ = errno;
    }
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() { close(socket_); }

  int error() const { return error_; }

  void Send(std::string_view data) const {
    ASSERT_EQ(send(socket_, data.data(), data.size(), MSG_NOSIGNAL), std::ssize(data));
  }

  void Request(std::string_view line, std::string_view body = "") const {
    Send(fmt::format("{} HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n", line, body.size()));
    Send(body);
  }

  // `size` bytes, or fewer followed by "<closed>" or "<silent>".
  std::string Read(std::size_t size, std::chrono::microseconds patience = kPatience) const {
    SetTimeout(SO_RCVTIMEO, patience);
    std::string data(size, '\0');
    for (std::size_t filled = 0; filled < size;) {
      const ssize_t got = recv(socket_, &data[filled], size - filled, 0);
      if (got <= 0) {
        return data.substr(0, filled) + (got < 0 && errno == EAGAIN ? "<silent>" : "<closed>");
      }
      filled += static_cast<std::size_t>(got);
    }
    return data;
  }

  // Reads a reply's head, and gives its status.
  std::string Status() {
    head_.clear();
    while (!head_.ends_with("\r\n\r\n")) {
      std::string next = Read(1);
      if (next.size() > 1) return next;
      head_ += next;
    }
    return head_.starts_with("HTTP/1.1 ") ? head_.substr(9, 3) : head_;
  }
  bool HeadHas(std::string_view text) const { return head_.find(text) != std::string::npos; }

 private:
  void SetTimeout(int option, std::chrono::microseconds patience) const {
    const timeval time{patience.count() / 1000000, patience.count() % 1000000};
    setsockopt(socket_, SOL_SOCKET, option, &time, sizeof time);
  }

  int socket_;
  int error_ = 0;
  std::string head_;
};

class Server : public ::testing::Test {
 protected:
  Server() {
    model_.Put("bucket", "digits", "0123456789");
    server_ = ModelServer::Start(model_).value();
  }

  std::uint16_t port() const { return server_->port(); }
  void Add(const Fault& fault) {
    server_->WithModel([&fault](Model& model) { model.AddFault(fault); });
  }
  std::optional<std::string> Stored(std::string_view key) {
    std::optional<std::string> data;
    server_->WithModel([&](Model& model) { data = model.Read("bucket", key); });
    return data;
  }
  template <class Condition>
  static bool Eventually(Condition holds) {
    for (const auto end = Clock::now() + kPatience; Clock::now() < end;) {
      if (holds()) return true;
      std::this_thread::sleep_for(5ms);
    }
    return false;
  }

  Model model_;
  std::unique_ptr<ModelServer> server_;
};

TEST_F(Server, AnswersPipelinedRequestsOnOneConnection) {
  Peer peer(port());
  peer.Request("PUT /bucket/k", "data");
  peer.Request("HEAD /bucket/k");
  peer.Request("HEAD /bucket/none");
  peer.Request("DELETE /bucket/digits");
  peer.Send("GET /bucket/k HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_EQ(peer.Status(), "200");
  EXPECT_EQ(peer.Status(), "200");
  EXPECT_TRUE(peer.HeadHas("content-length: 4\r\n"));
  EXPECT_EQ(peer.Status(), "404");
  EXPECT_EQ(peer.Status(), "204");
  EXPECT_EQ(peer.Status(), "200");
  EXPECT_EQ(peer.Read(5), "data<closed>");
}

TEST_F(Server, AsksForAChunkedBody) {
  Peer peer(port());
  peer.Send("PUT /bucket/k HTTP/1.1\r\nExpect: 100-Continue\r\nTransfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(peer.Status(), "100");
  peer.Send("2\r\nda\r\n2\r\nta\r\n0\r\n\r\n");
  EXPECT_EQ(peer.Status(), "200");
  EXPECT_EQ(Stored("k"), "data");
}

TEST_F(Server, CarriesALargeBodyBothWays) {
  std::string data;
  for (int i = 0; data.size() < 40 * internal::kMiB; ++i) data.append(4099, static_cast<char>(i));
  Peer peer(port());
  peer.Request("PUT /bucket/k", data);
  EXPECT_EQ(peer.Status(), "200");
  peer.Request("GET /bucket/k");
  EXPECT_EQ(peer.Status(), "200");
  EXPECT_TRUE(peer.Read(data.size()) == data);
}

TEST_F(Server, HoldsAThousandRequestsAtOnce) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max<rlim_t>(files.rlim_cur, 2100);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);
  std::list<Peer> peers;
  for (int i = 0; i < 1000; ++i) {
    Peer& peer = peers.emplace_back(port());
    peer.Send("PUT /bucket/k HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
    ASSERT_EQ(peer.Status(), "100");
  }
  for (const Peer& peer : peers) peer.Send("x");
  for (Peer& peer : peers) ASSERT_EQ(peer.Status(), "200");
  server_->WithModel([](Model& model) { EXPECT_EQ(model.peak_in_flight(), 1000); });
}

TEST_F(Server, RefusesWhatIsNotARequestAndGoesOn) {
  const auto status = [this](const std::string& text) {
    Peer peer(port());
    peer.Send(text);
    return peer.Status();
  };
  EXPECT_EQ(status("\x16\x03\x01 hello\r\n\r\n"), "400");
  EXPECT_EQ(status("GET / HTTP/1.1\r\nLong: " + std::string(100000, 'x')), "400");
  EXPECT_EQ(status("PUT /bucket/k HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"), "413");
  Peer(port()).Send("PUT /bucket/k HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf");
  EXPECT_EQ(status("GET /bucket/k HTTP/1.1\r\n\r\n"), "404");
}

TEST_F(Server, LosesRequestsAndReplies) {
  Add({.key = "request", .effect = Effect::kLoseRequest});
  Add({.key = "reply", .effect = Effect::kLoseReply});
  Add({.key = "late", .effect = Effect::kApplyLate, .delay = 200ms});
  Add({.key = "refused", .effect = Effect::kRefuseConnection});
  const auto start = Clock::now();
  for (const std::string key : {"request", "reply", "late", "refused"}) {
    Peer peer(port());
    peer.Request("PUT /bucket/" + key, "data");
    EXPECT_EQ(peer.Status(), "<closed>") << key;
  }
  EXPECT_EQ(Stored("reply"), "data");
  EXPECT_TRUE(Eventually([this] { return Stored("late") == "data"; }));
  EXPECT_GE(Clock::now() - start, 200ms);
  EXPECT_FALSE(Stored("request") || Stored("refused"));
}

TEST_F(Server, CutsAndHangs) {
  Add({.times = 1, .effect = Effect::kCutBody, .bytes = 4});
  Add({.times = 1, .effect = Effect::kHangInBody, .bytes = 2});
  Add({.times = 1, .effect = Effect::kHang});
  Peer cut(port());
  cut.Request("GET /bucket/digits");
  EXPECT_EQ(cut.Status(), "200");
  EXPECT_TRUE(cut.HeadHas("content-length: 10\r\n"));
  EXPECT_EQ(cut.Read(10), "0123<closed>");

  Peer hung(port());
  hung.Request("GET /bucket/digits");
  EXPECT_EQ(hung.Status(), "200");
  EXPECT_EQ(hung.Read(2), "01");
  EXPECT_EQ(hung.Read(1, kGlance), "<silent>");

  const Peer unanswered(port());
  unanswered.Request("GET /bucket/digits");
  EXPECT_EQ(unanswered.Read(1, kGlance), "<silent>");
  server_->Stop();
  EXPECT_EQ(unanswered.Read(1), "<closed>");
}

TEST_F(Server, SlowsBodiesAndReplies) {
  Add({.ops = {Op::kPut}, .effect = Effect::kSlowUpload, .bytes_per_second = 500000});
  Add({.ops = {Op::kGet}, .effect = Effect::kSlowDownload, .bytes_per_second = 500000});
  Add({.effect = Effect::kDelayReply, .delay = 200ms});
  const std::string data(100000, 'x');
  Peer peer(port());
  const auto time = [&peer](std::string_view line, std::string_view sent, std::string_view got) {
    const auto start = Clock::now();
    peer.Request(line, sent);
    EXPECT_EQ(peer.Status(), "200");
    EXPECT_TRUE(peer.Read(got.size()) == got);
    return Clock::now() - start;
  };
  EXPECT_GE(time("PUT /bucket/k", data, ""), 200ms);
  EXPECT_GE(time("GET /bucket/k", "", data), 200ms);
  EXPECT_GE(time("HEAD /bucket/k", "", ""), 200ms);
}

TEST_F(Server, AddsLatency) {
  server_->Stop();
  server_ = ModelServer::Start(model_, {.latency = {100ms, 120ms}}).value();
  Peer peer(port());
  const auto start = Clock::now();
  peer.Request("HEAD /bucket/digits");
  EXPECT_EQ(peer.Status(), "200");
  EXPECT_GE(Clock::now() - start, 100ms);
}

TEST_F(Server, AnOutageActsOnTheListeningSocket) {
  const auto clear = [this] { server_->WithModel([](Model& model) { model.ClearFaults(); }); };
  Peer idle(port());
  idle.Request("HEAD /bucket/digits");
  EXPECT_EQ(idle.Status(), "200");
  Add({.effect = Effect::kRefuseConnection});
  EXPECT_EQ(Peer(port()).error(), ECONNREFUSED);
  clear();
  Add({.effect = Effect::kConnectTimeout});
  EXPECT_EQ(Peer(port(), kGlance).error(), EINPROGRESS);
  EXPECT_EQ(idle.Read(1), "<closed>");
  clear();

  server_->WithModel([](Model& model) {
    model.AddFault({.until = model.now().elapsed + 100ms, .effect = Effect::kRefuseConnection});
  });
  EXPECT_TRUE(Eventually([this] { return Peer(port()).error() == 0; }));
  Peer later(port());
  later.Request("HEAD /bucket/digits");
  EXPECT_EQ(later.Status(), "200");
}

TEST_F(Server, StartsAndStopsCleanly) {
  Model other;
  const auto second = ModelServer::Start(other, {.port = port()});
  ASSERT_FALSE(second);
  EXPECT_NE(second.error().message().find(std::to_string(port())), std::string::npos);
  EXPECT_THROW(server_->WithModel([](Model& /*model*/) { throw std::range_error("mine"); }),
               std::range_error);
  server_->Stop();
  server_->Stop();
  EXPECT_EQ(Stored("digits"), "0123456789");
}

TEST(GooseFsServer, ThePortsFollowTheCluster) {
  Model model(OptionsOfDialect("goosefs"));
  const auto server = ModelServer::Start(model).value();
  int standby = 0;
  int worker = 0;
  server->WithModel([&](Model& same) {
    standby = same.goosefs().AddressOf({.master = true, .index = 1}).port;
    worker = same.goosefs().AddressOf({.master = false, .index = 0}).port;
  });
  const Peer open(worker);
  open.Send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
  EXPECT_EQ(open.Read(4).back(), '\4');  // The type of a SETTINGS frame.

  server->WithModel([](Model& same) { same.goosefs().StopWorker(0); });
  EXPECT_TRUE(open.Read(1000).ends_with("<closed>"));
  EXPECT_EQ(Peer(worker).error(), ECONNREFUSED);
  server->WithModel([](Model& same) {
    same.goosefs().StartWorker(0);
    same.goosefs().FailOver();
  });
  EXPECT_EQ(Peer(worker).error(), 0);
  EXPECT_EQ(server->port(), standby);
}

}  // namespace
}  // namespace tidegate::sim
