#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "async/task_group.h"
#include "gateway/http/connection.h"

namespace tidegate::gateway {

struct Listener {
  internal::Descriptor socket;
  std::string authority;  // ADDRESS:PORT, as in a URL.
};

// `address` is an IP address, or "localhost". Port 0 takes a free one. Connections wait in the
// kernel until a Server accepts them.
Result<Listener> Listen(const std::string& address, std::uint16_t port, bool loopback_only);

// Accepts connections, and passes on each request. When it has as many as it can afford, a new one
// takes the place of the one that has kept it waiting longest.
class Server {
 public:
  // Replies to the request whose head has just been read, or has been refused with the error.
  using Handler = std::function<Task<void>(Connection&, Status)>;

  Server(internal::RealLoop& loop, internal::Descriptor listener, std::shared_ptr<SSL_CTX> tls,
         Handler handler);

  // Ends after Drain, once no connection is left.
  Task<void> Run();
  // Takes no more connections or requests.
  void Drain();
  // Drain, and cuts off the requests under way.
  void Abort();

 private:
  Task<void> Accept();
  Task<void> MakeRoom();
  Task<void> Serve(internal::Descriptor socket);

  internal::RealLoop& loop_;
  std::optional<Socket> listener_;
  std::shared_ptr<SSL_CTX> tls_;
  Handler handler_;
  std::size_t most_connections_;
  std::vector<char> scratch_;
  std::list<Connection> connections_;
  internal::TaskGroup tasks_;
  Notifier closed_;  // A connection.
  bool draining_ = false;
};

}  // namespace tidegate::gateway
