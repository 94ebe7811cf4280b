#include <fcntl.h>
#include <sys/resource.h>

#include <cstdlib>

#include "host/proxy.h"
#include "host/wire_testing.h"

namespace tidegate::internal {
namespace {

using Transporting = WireTest;

TEST_F(Transporting, SendsExactlyTheRequest) {
  settings_.user_agent = "agent/1";
  const Sending& put = Send({.method = "PUT",
                             .path = "/b//a/../%2F%c3%A9/./",
                             .query = {{"uploads", ""}, {"k", "a b"}},
                             .headers = {{"x-empty", ""}, {"x-text", "a: b"}},
                             .body = "hello"});
  Peer peer = server_.Accept();
  EXPECT_EQ(peer.ReadHead(),
            "PUT /b//a/../%2F%c3%A9/./?uploads=&k=a%20b HTTP/1.1\r\nHost: " + server_.host() +
                "\r\nUser-Agent: agent/1\r\nx-empty:\r\nx-text: a: b\r\nContent-Length: 5\r\n\r\n");
  EXPECT_EQ(peer.Read(5), "hello");
  peer.Write(kOkReply);
  EXPECT_EQ(put.Wait().failure, Failure::kNone);
  EXPECT_EQ(put.Wait().response.body, "ok");
}

TEST_F(Transporting, ReusesOneConnectionAndStatesTheLengthOfEmptyBodies) {
  std::optional<Peer> peer;
  for (const std::string method : {"PUT", "HEAD", "POST", "GET", "DELETE"}) {
    const Sending& exchange = Send({.method = method});
    if (!peer) peer = server_.Accept();
    const std::string head = peer->ReadHead();
    EXPECT_TRUE(head.starts_with(method + " / "));
    EXPECT_EQ(head.ends_with("Content-Length: 0\r\n\r\n"), method.starts_with('P')) << head;
    peer->Write(kOkReply.substr(0, kOkReply.size() - (method == "HEAD" ? 2 : 0)));
    EXPECT_EQ(exchange.Wait().response.body, method == "HEAD" ? "" : "ok");
  }
}

TEST_F(Transporting, SendsALargeBodyWithNoExpectAndReportsProgress) {
  std::string body(5 * kMiB, 'x');
  for (std::size_t i = 0; i < body.size(); i += 997) body[i] = static_cast<char>(i);
  std::uint64_t uploaded = 0;
  const Sending& put = Send({.method = "PUT", .headers = {{"content-type", "a/b"}}, .body = body},
                            {.on_upload = [&uploaded](std::uint64_t sent) { uploaded = sent; }});
  Peer peer = server_.Accept();
  EXPECT_TRUE(peer.ReadHead().ends_with("content-type: a/b\r\nContent-Length: 5242880\r\n\r\n"));
  EXPECT_TRUE(peer.Read(body.size()) == body);
  peer.Write(kOkReply);
  EXPECT_EQ(put.Wait().response.status, 200);
  EXPECT_EQ(uploaded, body.size());
}

TEST_F(Transporting, GivesTheFinalReplyAsItCame) {
  const Sending& get = Send();
  Peer peer = server_.Accept();
  peer.Answer(
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: early\r\n\r\n"
      "HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Encoding: gzip\r\nX-Two: a\r\nx-two:b \r\n"
      "X-Folded: a\r\n b\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nraw\r\n0\r\nX-Late: 1\r\n\r\n");
  const Response& response = get.Wait().response;
  EXPECT_EQ(get.Wait().failure, Failure::kNone);
  EXPECT_EQ(response.status, 307);
  EXPECT_EQ(response.body, "raw");
  EXPECT_EQ(response.headers.Get("x-two"), "a, b");
  EXPECT_EQ(response.headers.Get("x-folded"), "a b");
  EXPECT_FALSE(response.headers.Find("link"));
  EXPECT_FALSE(response.headers.Find("x-late"));
}

TEST_F(Transporting, OnlyTheBodyOfASuccessGoesToTheSink) {
  RecordingSink sink;
  const Sending& refused = Send({}, {.sink = &sink});
  Peer peer = server_.Accept();
  peer.Answer("HTTP/1.1 503 Slow\r\nContent-Length: 4\r\n\r\nslow");
  EXPECT_EQ(refused.Wait().response.body, "slow");

  const Sending& empty = Send({}, {.sink = &sink});
  peer.Answer("HTTP/1.1 204 None\r\n\r\n");
  empty.Wait();

  const Sending& streamed = Send({}, {.sink = &sink, .max_body = 1});
  peer.Answer();
  EXPECT_EQ(streamed.Wait().response.body, "");
  EXPECT_EQ(sink.statuses, (std::vector{204, 200}));
  EXPECT_EQ(sink.body, "ok");
}

TEST_F(Transporting, ASinkMayEndTheTransfer) {
  RecordingSink sink;
  sink.enough = 2;
  const Sending& whole = Send({}, {.sink = &sink});
  Peer peer = server_.Accept();
  peer.Answer();
  EXPECT_EQ(whole.Wait().failure, Failure::kNone);

  const Sending& part = Send({}, {.sink = &sink});
  peer.Answer("HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\nsome");
  EXPECT_EQ(part.Wait().failure, Failure::kNone);
  EXPECT_EQ(part.Wait().response.status, 200);
  EXPECT_TRUE(peer.SeesEnd());
}

TEST_F(Transporting, APausedTransferLosesNothingThoughTheServerHangsUp) {
  GatedSink sink(host_->loop());
  const Sending& slow = Send({}, {.sink = &sink});
  Peer peer = server_.Accept();
  peer.Answer("HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nsome");
  ASSERT_TRUE(sink.paused.Block(kPatience));
  peer.Write("more");
  peer.Close();
  // Starting another transfer clears out the idle connections that were hung up on.
  const Sending& other = Send();
  server_.Accept().Answer();
  other.Wait();

  host_->loop().Post([&sink] { sink.opened.Set(true); });
  EXPECT_EQ(slow.Wait().failure, Failure::kNone);
  EXPECT_EQ(sink.body, "somemore");
}

TEST_F(Transporting, TriesEachAddressOfAName) {
  // libcurl itself gives such a name both loopback addresses, and only one of them listens.
  const Sending& get = Send({.tls = false, .host = server_.host("bucket.localhost")});
  server_.Accept().Answer();
  EXPECT_EQ(get.Wait().response.status, 200);
}

TEST_F(Transporting, AThousandRequestsNeedNoThreadsAndKeepTheirConnections) {
  constexpr int kRequests = 1000;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::size_t threads_before = NumbersIn("/proc/self/task").size();

  std::vector<Peer> peers;
  for (int round = 0; round < 2; ++round) {
    std::vector<const Sending*> exchanges(kRequests);
    for (auto& exchange : exchanges) exchange = &Send();
    while (peers.size() < kRequests) peers.push_back(server_.Accept());
    for (Peer& peer : peers) peer.ReadHead();
    EXPECT_LE(NumbersIn("/proc/self/task").size(), threads_before);
    for (Peer& peer : peers) peer.Write(kOkReply);
    for (const Sending* exchange : exchanges) ASSERT_EQ(exchange->Wait().response.body, "ok");
  }
  EXPECT_FALSE(server_.HasCaller());
}

TEST_F(Transporting, ConnectionsAreClosedOnExec) {
  Send();
  const Peer peer = server_.Accept();
  int sockets = 0;
  for (const int fd : NumbersIn("/proc/self/fd")) {
    int family = 0;
    socklen_t size = sizeof family;
    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size) != 0 || family != AF_INET) continue;
    ++sockets;
    EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  }
  EXPECT_GE(sockets, 3);
}

TEST_F(Transporting, IgnoresTheProxyVariablesOfTheProcess) {
  const Port closed(false);
  setenv("http_proxy", closed.host().c_str(), 1);
  setenv("no_proxy", "localhost", 1);
  const Sending& direct = Send();
  server_.Accept().Answer();
  EXPECT_EQ(direct.Wait().response.status, 200);

  settings_.http_proxy = "http://me:p%40ss@" + server_.host();
  const Sending& proxied = Send({.tls = false, .host = closed.host("localhost"), .path = "/k"});
  Peer proxy = server_.Accept();
  const std::string head = proxy.ReadHead();
  EXPECT_TRUE(head.starts_with("GET http://" + closed.host("localhost") + "/k ")) << head;
  EXPECT_TRUE(Holds(head, "Proxy-Authorization: Basic bWU6cEBzcw==\r\n"));
  proxy.Write(kOkReply);
  EXPECT_EQ(proxied.Wait().response.status, 200);
  unsetenv("http_proxy");
  unsetenv("no_proxy");
}

TEST(ChooseProxy, HonoursExcludes) {
  struct Case {
    const char* host;
    const char* excludes;
    bool direct;
  };
  for (const Case& test : std::initializer_list<Case>{
           {"a.test", "", false},
           {"a.test", "*", true},
           {"a.test:9000", "b.test, A.Test", true},
           {"b.a.test", "x .a.test", true},
           {"b.a.test", "*.a.test", true},
           {"ba.test", "a.test,,", false},
           {"a.test", "a.test:443", true},
           {"a.test:9000", "a.test:443", false},
           {"10.1.2.3:80", "10.1.2.3", true},
           {"10.1.2.3", "2.3", false},
           {"10.1.2.3", "10.0.0.0/15", true},
           {"10.2.2.3", "10.0.0.0/15,10.2.2.3/99", false},
           {"[::1]:9000", "::1", true},
           {"[::1]", "[::1]:443", true},
           {"[fd00::5]", "fc00::/7", true},
           {"[::1]", "0.0.0.0/0,:", false},
       }) {
    const auto proxy = ChooseProxy({.host = test.host},
                                   {.https_proxy = "proxy.test", .proxy_excludes = test.excludes});
    EXPECT_EQ(!proxy, test.direct) << test.host << " with " << test.excludes;
  }
}

TEST(ChooseProxy, KeepsAnAwkwardPasswordOutOfTheAddress) {
  const Proxy proxy = ChooseProxy({}, {.https_proxy = "http://me:1/p@s:s@proxy.test:8"}).value();
  EXPECT_EQ(proxy.address, "http://proxy.test:8");
  EXPECT_EQ(proxy.user, "me");
  EXPECT_EQ(proxy.password, "1/p@s:s");
  EXPECT_EQ(ChooseProxy({}, {.https_proxy = "me:a://b@proxy.test"}).value().address, "proxy.test");
}

}  // namespace
}  // namespace tidegate::internal
