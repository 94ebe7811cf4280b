#pragma once

#include <cstddef>
#include <string_view>

namespace tidegate::internal {

// A TCP connection, for a protocol that libcurl cannot speak. Destroying it closes it, which may be
// done inside a listener's call. For the loop's thread.
class Socket {
 public:
  // Called from the loop, and never from inside Listen or Write. Must not throw.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnData(std::string_view data) = 0;
    // Follows a Write that did not take all its bytes.
    virtual void OnWritable() = 0;
    // The peer has closed the connection, or it has broken. No call follows.
    virtual void OnClosed() = 0;
  };

  virtual ~Socket() = default;

  // Once, before any Write. `listener` outlives the socket.
  virtual void Listen(Listener& listener) = 0;
  // Never blocks, and gives the number of bytes that it took. A failure shows as OnClosed.
  virtual std::size_t Write(std::string_view data) = 0;
};

}  // namespace tidegate::internal
