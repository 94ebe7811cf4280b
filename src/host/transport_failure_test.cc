#include <openssl/evp.h>
#include <sys/resource.h>

#include <cstdlib>

#include "host/wire_testing.h"

namespace tidegate::internal {
namespace {

using std::chrono::milliseconds;
using TransportFailure = WireTest;

void ExpectFailure(const Sending& exchange, Failure failure, bool sent, std::string_view words) {
  const Reply& reply = exchange.Wait();
  EXPECT_EQ(reply.failure, failure) << reply.problem;
  EXPECT_EQ(reply.sent, sent) << reply.problem;
  EXPECT_TRUE(Holds(reply.problem, words));
  EXPECT_FALSE(Holds(reply.problem, "secret"));
}

TEST_F(TransportFailure, APutIsNotResentOnANewConnection) {
  const Sending& first = Send();
  Peer peer = server_.Accept();
  peer.Answer();
  first.Wait();

  const Sending& put = Send({.method = "PUT", .body = "once"});
  peer.ReadHead();
  peer.Read(4);
  peer.Close();
  ExpectFailure(put, Failure::kBroken, true, "closed before a reply");
  EXPECT_FALSE(server_.HasCaller());
}

TEST_F(TransportFailure, APutIsNotResentOnAnotherIdleConnection) {
  const Sending& first = Send();
  Peer older = server_.Accept();
  const Sending& second = Send();
  Peer newer = server_.Accept();
  older.Answer();
  first.Wait();
  const Sending& put = Send({.method = "PUT", .body = "once"});
  older.ReadHead();
  older.Read(4);
  newer.Answer();
  second.Wait();

  older.Close();
  ExpectFailure(put, Failure::kBroken, true, "closed before a reply");
  EXPECT_TRUE(newer.SeesEnd());
}

TEST_F(TransportFailure, AConnectionThatClosedWhileIdleCostsNothing) {
  for (int i = 0; i < 2; ++i) {
    const Sending& put = Send({.method = "PUT"});
    server_.Accept().Answer();
    EXPECT_EQ(put.Wait().failure, Failure::kNone);
  }
}

TEST_F(TransportFailure, ARefusalInTheMiddleOfAnUploadIsTheReply) {
  const Bytes body = std::string(32 * kMiB, 'x');
  for (const bool hangs_up : {false, true}) {
    const Sending& put = Send({.method = "PUT", .body = body});
    Peer peer = server_.Accept();
    peer.ReadHead();
    // With the loop held, the reply and the reset are both there when libcurl next looks.
    const auto held = std::make_shared<Latch>();
    const auto answered = std::make_shared<Latch>();
    host_->loop().Post([held, answered] {
      held->Set();
      answered->Block(kPatience);
    });
    held->Block(kPatience);
    peer.Write("HTTP/1.1 503 Slow Down\r\nContent-Length: 4\r\n\r\nslow");
    if (hangs_up) peer.Close();
    answered->Set();
    EXPECT_EQ(put.Wait().failure, Failure::kNone) << put.Wait().problem;
    EXPECT_EQ(put.Wait().response.status, 503);
    EXPECT_EQ(put.Wait().response.body, "slow");
  }
}

TEST_F(TransportFailure, ACutReplyKeepsWhatArrived) {
  const Sending& cut_body = Send();
  server_.Accept().Answer("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nsome");
  ExpectFailure(cut_body, Failure::kBroken, true, "broke");
  EXPECT_EQ(cut_body.Wait().response.body, "some");

  const Sending& cut_head = Send();
  server_.Accept().Answer("HTTP/1.1 200 OK\r\nETag: 1\r\n");
  ExpectFailure(cut_head, Failure::kBroken, true, "connection");
  EXPECT_EQ(cut_head.Wait().response.status, 0);
}

TEST_F(TransportFailure, OversizedRepliesAreRefused) {
  for (const char* reply : {"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\na",
                            "HTTP/1.1 500 Oops\r\nConnection: close\r\n\r\nabcde"}) {
    const Sending& get = Send({}, {.max_body = 4});
    server_.Accept().Answer(reply);
    ExpectFailure(get, Failure::kTooLarge, true, "limit of 4 bytes");
  }
  const Sending& get = Send();
  std::string head = "HTTP/1.1 200 OK\r\n";
  for (int i = 0; i < 200; ++i) head += fmt::format("x-{}: {:1000}\r\n", i, i);
  Peer peer = server_.Accept();
  peer.Answer(head);
  ExpectFailure(get, Failure::kTooLarge, true, "headers");
}

TEST_F(TransportFailure, SilenceIsAStall) {
  settings_.stall_timeout = milliseconds(20);
  ExpectFailure(Send(), Failure::kStalled, true, "stall_timeout");
  ExpectFailure(Send({.method = "PUT", .body = std::string(32 * kMiB, 'x')}), Failure::kStalled,
                true, "stall_timeout");
}

TEST_F(TransportFailure, ASilentHandshakeIsAConnectTimeout) {
  settings_.connect_timeout = milliseconds(20);
  ExpectFailure(Send({.host = server_.host()}), Failure::kConnectTimeout, false, "connect_timeout");
}

TEST_F(TransportFailure, CancellingEndsTheRequestAndItsConnection) {
  Sending& get = Send();
  Peer peer = server_.Accept();
  peer.ReadHead();
  Cancel(get);
  ExpectFailure(get, Failure::kCancelled, true, "cancelled");
  EXPECT_TRUE(peer.SeesEnd());
}

TEST_F(TransportFailure, AWrongAddressIsUnreachable) {
  const Port closed(false);
  ExpectFailure(Send({.host = closed.host()}), Failure::kUnreachable, false, "refused");
  ExpectFailure(Send({.host = "typo.test"}), Failure::kUnreachable, false, "does not resolve");
}

TEST_F(TransportFailure, TheWrongProtocolIsNamed) {
  const Sending& tls = Send({.host = server_.host()});
  Peer plain = server_.Accept();
  plain.Read(1);
  plain.Write("HTTP/1.1 400 Bad Request\r\n\r\n");
  ExpectFailure(tls, Failure::kRejected, false, "does not speak TLS");

  const Sending& http = Send();
  server_.Accept().Answer("SSH-2.0-OpenSSH\r\n");
  ExpectFailure(http, Failure::kRejected, true, "not HTTP");
}

TEST_F(TransportFailure, AHandshakeThatIsCutMayBeRetried) {
  const Sending& tls = Send({.host = server_.host()});
  server_.Accept().Read(1);
  ExpectFailure(tls, Failure::kBroken, false, "handshake");
}

TEST_F(TransportFailure, BadRequestsAreNeverSent) {
  for (const char* value : {"secret\r\nx: y", "secret\n"}) {
    ExpectFailure(Send({.headers = {{"x-a", value}}}), Failure::kRejected, false, "x-a");
  }
  ExpectFailure(Send({.headers = {{"x\r\ny", "1"}}}), Failure::kRejected, false, "name");
  ExpectFailure(Send({.path = "/a b"}), Failure::kRejected, false, "path");
  ExpectFailure(Send({.host = "me:secret@" + server_.host()}), Failure::kRejected, false, "host");
  settings_.allow_http = false;
  ExpectFailure(Send(), Failure::kRejected, false, "plain HTTP is not allowed");
  EXPECT_FALSE(server_.HasCaller());
}

TEST_F(TransportFailure, AMissingBundleIsNamed) {
  settings_.ca_bundle = "/nonexistent/roots.pem";
  const Sending& tls = Send({.host = server_.host()});
  Peer peer = server_.Accept();
  ExpectFailure(tls, Failure::kRejected, false, "ca_bundle");
}

TEST_F(TransportFailure, ProxyFailuresNameTheProxyAndNotItsPassword) {
  const Port closed(false);
  const Request tunnelled{.host = closed.host()};
  for (const std::string& address : {closed.host(), std::string("typo.test")}) {
    settings_.https_proxy = "http://me:secret@" + address;
    ExpectFailure(Send(tunnelled), Failure::kUnreachable, false, "proxy http://" + address);
  }

  settings_.http_proxy = settings_.https_proxy = "http://me:secret@" + server_.host();
  const Sending& busy = Send(tunnelled);
  server_.Accept().Answer("HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n");
  ExpectFailure(busy, Failure::kUnreachable, false, "HTTP 503");
  EXPECT_EQ(busy.Wait().response.status, 0);

  for (const bool tls : {true, false}) {
    const Sending& denied = Send({.tls = tls, .host = closed.host()});
    server_.Accept().Answer("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n");
    ExpectFailure(denied, Failure::kRejected, false, "password");
    EXPECT_EQ(denied.Wait().response.status, 0);
  }
}

TEST_F(TransportFailure, RunningOutOfDescriptorsIsTemporary) {
  // UBSan needs descriptors to check a type for the first time, so this goes the same way first.
  ExpectFailure(Send({.host = "typo.test"}), Failure::kUnreachable, false, "does not resolve");
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none{.rlim_cur = 0, .rlim_max = before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const Sending& by_address = Send();
  const Sending& by_name = Send({.host = "typo.test"});
  by_address.done.Block(kPatience);
  by_name.done.Block(kPatience);
  setrlimit(RLIMIT_NOFILE, &before);
  ExpectFailure(by_address, Failure::kBroken, false, "ulimit -n");
  ExpectFailure(by_name, Failure::kBroken, false, "ulimit -n");
}

// Exit handlers run in reverse, so this one runs after any that OpenSSL adds on its first use.
TEST(TransportDeathTest, OpenSslStillWorksWhileTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    std::atexit([] { _exit(OPENSSL_init_crypto(OPENSSL_INIT_ADD_ALL_DIGESTS, nullptr) ? 0 : 1); });
    OPENSSL_init_crypto(OPENSSL_INIT_ADD_ALL_DIGESTS, nullptr);
    std::exit(2);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tidegate::internal
