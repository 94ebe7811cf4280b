#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "sim/call.h"

struct nghttp2_session;

namespace tidegate::sim::goosefs {

// The server's side of a cleartext HTTP/2 connection, with no I/O. It calls nobody: its user looks
// at the streams after Receive, changes them, and then calls TakeOutput.
class Http2Server {
 public:
  // What follows the reply's body.
  enum class Ending { kNothingYet, kTrailers, kEndOfStream, kReset };

  struct Stream {
    // The request.
    Headers headers;  // With the pseudo-headers.
    std::string input;
    bool half_closed = false;
    bool closed = false;  // In both directions, or by a reset.

    // The reply, after Start.
    Bytes output;              // Not yet sent.
    std::size_t sendable = 0;  // How much of it may go now.
    Ending ending = Ending::kNothingYet;
    Headers trailers;
  };

  Http2Server();
  Http2Server(const Http2Server&) = delete;
  Http2Server& operator=(const Http2Server&) = delete;
  ~Http2Server();

  // Those whose headers have come, by id. The user erases each once it is closed.
  std::map<std::int32_t, Stream>& streams() { return streams_; }
  void Receive(std::string_view data);
  std::string TakeOutput();
  // Whether the connection is of no more use.
  bool ended() const;

  // Sends the reply's headers. Without `has_body`, they end the stream.
  void Start(std::int32_t id, int status, const Headers& headers, bool has_body);
  // `unprocessed` tells the client that the request has had no effect.
  void Reset(std::int32_t id, bool unprocessed = false);

 private:
  struct Callbacks;

  nghttp2_session* session_ = nullptr;
  bool broken_ = false;
  Headers arriving_;
  std::map<std::int32_t, Stream> streams_;
};

}  // namespace tidegate::sim::goosefs
