#include <netdb.h>

#include <atomic>
#include <cstdlib>

#include "host/wire_testing.h"

namespace tidegate::internal {
namespace {

// Never freed, since a lookup's thread may outlive the test.
Latch& slow_lookup_started = *new Latch;
Latch& slow_lookup_may_end = *new Latch;
std::atomic<int> lookups_of_many = 0;

constexpr std::array kManyAddresses = {"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"};

int FakeLookUp(std::string_view name, const char* service, addrinfo** result) {
  if (name == "slow.test") {
    slow_lookup_started.Set();
    slow_lookup_may_end.Block(std::nullopt);
  }
  if (name != "many.test") return EAI_NONAME;
  ++lookups_of_many;
  // One block from malloc for each, as freeaddrinfo expects.
  struct Node {
    addrinfo info;
    sockaddr_in address;
  };
  for (const char* ip : kManyAddresses) {
    auto* node = static_cast<Node*>(std::malloc(sizeof(Node)));
    node->address = {
        .sin_family = AF_INET,
        .sin_port = htons(ParseUnsigned(service == nullptr ? "" : service).value_or(0)),
        .sin_addr = {inet_addr(ip)}};
    node->info = {.ai_family = AF_INET,
                  .ai_socktype = SOCK_STREAM,
                  .ai_addrlen = sizeof node->address,
                  .ai_addr = reinterpret_cast<sockaddr*>(&node->address)};
    *result = &node->info;
    result = &node->info.ai_next;
  }
  return 0;
}

}  // namespace
}  // namespace tidegate::internal

// Replaces the system's resolver in this program, so that no lookup leaves the machine.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* /*hints*/,
                           addrinfo** result) {
  return tidegate::internal::FakeLookUp(name, service, result);
}

namespace tidegate::internal {
namespace {

// One port number on each address of "many.test". They refuse connections until they listen.
class ManyAddresses : public WireTest {
 protected:
  ManyAddresses() {
    for (const char* ip : kManyAddresses) ports_.emplace_back(false, ip, server_.number());
  }

  void Listen(std::size_t port, int backlog = 4096) {
    ASSERT_EQ(listen(ports_[port].descriptor().get(), backlog), 0);
  }
  Sending& Get() { return Send({.tls = false, .host = server_.host("many.test")}); }

  std::vector<Port> ports_;
};

TEST_F(ManyAddresses, ConnectionsSpreadAfterOneLookupAndAreReused) {
  constexpr std::size_t kRequests = 128;  // Chance leaves an address out once in 10^15 runs.
  for (std::size_t i = 0; i < ports_.size(); ++i) Listen(i);
  const int lookups_before = lookups_of_many;
  std::vector<Peer> peers;
  std::vector<int> connections(ports_.size());
  for (int round = 0; round < 2; ++round) {
    std::vector<const Sending*> gets(kRequests);
    for (auto& get : gets) get = &Get();
    for (std::size_t i = 0; peers.size() < kRequests; i = (i + 1) % ports_.size()) {
      ASSERT_FALSE(gets.back()->done.is_set());
      if (!ports_[i].HasCaller()) continue;
      peers.push_back(ports_[i].Accept());
      ++connections[i];
    }
    for (Peer& peer : peers) EXPECT_TRUE(Holds(peer.ReadHead(), "Host: many.test:"));
    for (Peer& peer : peers) peer.Write(kOkReply);
    for (const Sending* get : gets) EXPECT_EQ(get->Wait().response.body, "ok");
  }
  for (const int count : connections) EXPECT_GT(count, 0);
  EXPECT_EQ(lookups_of_many - lookups_before, 1);
}

TEST_F(ManyAddresses, RefusingAndSilentAddressesGiveWayToTheOneThatWorks) {
  const Reply& refused = Get().Wait();
  EXPECT_EQ(refused.failure, Failure::kUnreachable);
  EXPECT_FALSE(refused.sent);

  // With its queue full, a port ignores further callers.
  Listen(0, 0);
  sockaddr address{};
  socklen_t size = sizeof address;
  getsockname(ports_[0].descriptor().get(), &address, &size);
  const Descriptor filler(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(connect(filler.get(), &address, size), 0);
  ASSERT_TRUE(Readable(ports_[0].descriptor(), kPatience));
  Listen(3);

  host_ = MakeRealHost();  // It knows of no failure yet.
  std::vector<const Sending*> gets(32);
  for (auto& get : gets) get = &Get();
  for (std::size_t i = 0; i < gets.size(); ++i) {
    ports_[3].Accept().Answer("HTTP/1.1 204 None\r\nConnection: close\r\n\r\n");
  }
  for (const Sending* get : gets) EXPECT_EQ(get->Wait().response.status, 204);
}

TEST_F(ManyAddresses, AProxyResolvesTheNameItself) {
  settings_.http_proxy = "http://" + server_.host();
  const int lookups_before = lookups_of_many;
  const Sending& get = Get();
  server_.Accept().Answer();
  EXPECT_EQ(get.Wait().response.status, 200);
  EXPECT_EQ(lookups_of_many, lookups_before);
}

TEST(TransportTeardown, ALookupThatHangsHoldsUpNothing) {
  struct Client : WireTest {
    void TestBody() override {
      Sending& get = Send({.host = "slow.test"});
      ASSERT_TRUE(slow_lookup_started.Block(kPatience));
      Cancel(get);
      EXPECT_EQ(get.Wait().failure, Failure::kCancelled);
      EXPECT_FALSE(get.Wait().sent);

      const Sending& next = Send();
      server_.Accept().Answer();
      EXPECT_EQ(next.Wait().response.status, 200);
    }
  };
  Client().TestBody();
  slow_lookup_may_end.Set();
}

}  // namespace
}  // namespace tidegate::internal
