#include "host/tcp_socket.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <sys/wait.h>

#include "host/wire_testing.h"

namespace tidegate::internal {
namespace {

// Names go to the resolver in address_book_test.cc, which replaces the system's in this program.
// The test's thread reads a member only after a latch or OnLoop has ordered it with the loop.
class Tcp : public testing::Test, public Socket::Listener {
 protected:
  void TearDown() override {
    OnLoop([this] { connected_.socket.reset(); });
    host_.reset();
  }

  void OnLoop(const Callback& work) {
    Latch done;
    host_->loop().Post([&] {
      work();
      done.Set();
    });
    done.Block(std::nullopt);
  }

  // Runs `then` on the loop as soon as the attempt has begun.
  const Connected& Connect(const std::string& address, Duration timeout = kPatience,
                           const Callback& then = {}) {
    Latch done;
    OnLoop([&] {
      Detach(RunConnect(address, timeout, done));
      if (then) then();
    });
    done.Block(std::nullopt);
    return connected_;
  }

  Peer ConnectToServer() {
    if (!Connect(server_.host()).socket) throw std::runtime_error(connected_.problem);
    OnLoop([this] { connected_.socket->Listen(*this); });
    return server_.Accept();
  }

  // The client's descriptor, found by the port of its peer.
  int FindDescriptor() const {
    for (const int number : NumbersIn("/proc/self/fd")) {
      sockaddr_in peer{};
      socklen_t size = sizeof peer;
      if (getpeername(number, reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
          peer.sin_family == AF_INET && ntohs(peer.sin_port) == server_.number()) {
        return number;
      }
    }
    return -1;
  }

  void OnData(std::string_view data) override {
    received_ += data;
    if (drop_on_data_) connected_.socket.reset();
  }
  void OnWritable() override { unsent_.erase(0, connected_.socket->Write(unsent_)); }
  void OnClosed() override {
    connected_.socket.reset();
    closed_.Set();
  }

  std::shared_ptr<Host> host_ = MakeRealHost();
  Port server_;
  CancelSource cancel_;
  Connected connected_;
  std::string received_;
  std::string unsent_;
  bool drop_on_data_ = false;
  Latch closed_;

 private:
  Task<void> RunConnect(std::string address, Duration timeout, Latch& done) {
    TG_AWAIT(connected_, host_->transport().Connect(std::move(address), timeout, cancel_.token()));
    done.Set();
  }
};

// A port whose queue of connections is full, so that it answers no more.
class SilentPort {
 public:
  explicit SilentPort(const char* ip = "127.0.0.1", int number = 0) : port_(false, ip, number) {
    listen(port_.descriptor().get(), 0);
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port_.number()), .sin_addr = {inet_addr(ip)}};
    EXPECT_EQ(connect(filler_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    EXPECT_TRUE(Readable(port_.descriptor(), kPatience));
  }
  std::string host() const { return port_.host(); }

 private:
  Port port_;
  Descriptor filler_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

TEST_F(Tcp, CarriesMoreThanTheSystemBuffersEachWay) {
  Peer peer = ConnectToServer();
  std::string data;
  for (int i = 0; data.size() < 16 * kMiB; ++i) data += std::to_string(i) + std::string(997, '.');
  OnLoop([&] {
    unsent_ = data;
    OnWritable();
    EXPECT_FALSE(unsent_.empty());
  });
  EXPECT_TRUE(peer.Read(data.size()) == data);
  peer.Write(data);
  peer.Close();
  ASSERT_TRUE(closed_.Block(kPatience));
  EXPECT_TRUE(received_ == data);
}

TEST_F(Tcp, AFailedWriteDoesNotLoseThePeersLastWords) {
  Peer peer = ConnectToServer();
  OnLoop([&] {
    peer.Write("goodbye");
    peer.Close();
    while (connected_.socket->Write("more") > 0) std::this_thread::yield();
  });
  ASSERT_TRUE(closed_.Block(kPatience));
  EXPECT_EQ(received_, "goodbye");
}

TEST_F(Tcp, AListenerMayDestroyTheSocket) {
  drop_on_data_ = true;
  Peer peer = ConnectToServer();
  OnLoop([&] { peer.Write(std::string(70000, 'x')); });
  EXPECT_TRUE(peer.SeesEnd());
  OnLoop([this] { EXPECT_FALSE(received_.empty()); });
  EXPECT_FALSE(closed_.is_set());
}

TEST_F(Tcp, TheDescriptorHasItsOptionsAndStaysOutOfChildren) {
  const Peer peer = ConnectToServer();
  const int descriptor = FindDescriptor();
  EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
  for (const auto& [level, name] :
       {std::pair<int, int>(IPPROTO_TCP, TCP_NODELAY), {SOL_SOCKET, SO_KEEPALIVE}}) {
    int value = 0;
    socklen_t size = sizeof value;
    getsockopt(descriptor, level, name, &value, &size);
    EXPECT_NE(value, 0) << name;
  }
  const pid_t child = fork();
  if (child == 0) _exit(fcntl(descriptor, F_GETFD) < 0 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Tcp, DoesNotTakeThePlaceOfAClosedStandardStream) {
  const Descriptor saved(dup(STDIN_FILENO));
  close(STDIN_FILENO);
  Connect(server_.host());
  EXPECT_GT(FindDescriptor(), STDERR_FILENO);
  dup2(saved.get(), STDIN_FILENO);
}

TEST_F(Tcp, ConnectsToLocalhostAndToAnIpv6Literal) {
  EXPECT_EQ(Connect(server_.host("LocalHost")).problem, "");
  // A machine with no IPv6 still has to take it for an address.
  const Connected& mapped = Connect(server_.host("[::ffff:127.0.0.1]"));
  EXPECT_TRUE(mapped.socket || mapped.problem.starts_with("cannot connect")) << mapped.problem;
}

TEST_F(Tcp, SilentAndRefusingAddressesGiveWayToTheOneThatWorks) {
  const SilentPort first("127.0.0.2", server_.number());
  const Port second(false, "127.0.0.3", server_.number());
  Port third(true, "127.0.0.4", server_.number());
  ASSERT_EQ(Connect(server_.host("many.test"), std::chrono::seconds(3)).problem, "");
  Peer peer = third.Accept();
  OnLoop([this] { connected_.socket.reset(); });
  EXPECT_TRUE(peer.SeesEnd());
}

TEST_F(Tcp, SaysWhyThereIsNoConnection) {
  const Port closed(false);
  EXPECT_EQ(Connect(closed.host()).failure, Failure::kUnreachable);
  EXPECT_TRUE(Holds(connected_.problem, "cannot connect (Connection refused)"));
  EXPECT_EQ(Connect("missing.test:9200").failure, Failure::kUnreachable);
  EXPECT_TRUE(Holds(connected_.problem, "does not resolve"));
  for (const char* address : {"127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", "[::1]", ":1"}) {
    EXPECT_EQ(Connect(address).failure, Failure::kRejected) << address;
  }
}

TEST_F(Tcp, ASilentAddressEndsByTimeoutOrCancellation) {
  const SilentPort silent;
  EXPECT_EQ(Connect(silent.host(), std::chrono::milliseconds(10)).failure,
            Failure::kConnectTimeout);
  EXPECT_TRUE(Holds(connected_.problem, "connect_timeout"));
  Connect(silent.host(), kPatience, [this] { cancel_.Cancel({Code::kCancelled, "enough"}); });
  EXPECT_EQ(connected_.failure, Failure::kCancelled);
  EXPECT_EQ(connected_.socket, nullptr);
}

}  // namespace
}  // namespace tidegate::internal
