#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "async/cancellation.h"
#include "async/task.h"
#include "config/settings.h"
#include "http/message.h"
#include "http/socket.h"

namespace tidegate::internal {

// Takes the body of a 2xx reply as it arrives, in place of Response::body. Returning false ends
// the transfer early, which is not a failure. Called on the loop; must not throw.
class BodySink {
 public:
  virtual ~BodySink() = default;
  // Once, before any data, also for an empty body. `response` lasts until the last OnData.
  virtual bool OnHeaders(const Response& response) = 0;
  virtual bool OnData(std::string_view data) = 0;

  // Asked before each OnData. If it is true, the transport stops reading from the connection, which
  // holds the server back, and awaits WaitForRoom. That time is no stall.
  virtual bool full() const { return false; }
  // Says whether to go on. It must end at once when the transfer is cancelled.
  virtual Task<bool> WaitForRoom() { return Ready(true); }
};

inline constexpr std::uint64_t kMaxReplyBytes = 64 * kMiB;

struct SendOptions {
  const ConnectionSettings* connection = nullptr;  // Required; outlives the attempt.
  BodySink* sink = nullptr;
  std::uint64_t max_body = kMaxReplyBytes;  // For Response::body.
  // Told, now and then, how many bytes of the request's body this attempt has sent so far.
  std::function<void(std::uint64_t)> on_upload;
  // Told, now and then while the attempt waits for a connection, that those ahead of it are moving.
  Callback on_queue_moved;
};

enum class Failure {
  kNone,
  kUnreachable,     // The name did not resolve, or the connection was refused.
  kConnectTimeout,  // `connect_timeout` ran out.
  kRejected,        // Repeating cannot help: a bad certificate, not TLS, a proxy's refusal.
  kStalled,         // No byte moved for `stall_timeout`.
  kBroken,          // The connection ended before the reply did.
  kTooLarge,        // The body is over `max_body`.
  kCancelled,
};

// What came of one attempt. After a failure, `response` holds as much as had arrived.
struct Reply {
  Response response;
  Failure failure = Failure::kNone;
  std::string problem;  // The failure in words, with what to change. Never a secret.
  bool sent = true;     // False only if the server certainly never saw the request.
};

// What came of an attempt to connect.
struct Connected {
  std::unique_ptr<Socket> socket{};  // Null after a failure.
  Failure failure = Failure::kNone;
  std::string problem{};
};

// Sends a request once. It never retries, resends, follows a redirect or decodes a body.
class Transport {
 public:
  virtual ~Transport() = default;

  // `request` outlives the task. When `cancel` fires, the task ends at once.
  virtual Task<Reply> Send(const Request& request, SendOptions options, Cancellation cancel) = 0;

  // Opens a plain connection to `host_port`, with no proxy, and tries each address of its name.
  // When `cancel` fires, the task ends at once.
  virtual Task<Connected> Connect(std::string /*host_port*/, Duration /*timeout*/,
                                  Cancellation /*cancel*/) {
    return Ready(Connected{.failure = Failure::kRejected, .problem = "only HTTP is spoken here"});
  }
};

}  // namespace tidegate::internal
