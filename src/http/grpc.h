#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "async/cancellation.h"
#include "async/task.h"
#include "http/transport.h"

// gRPC over cleartext HTTP/2, at the level of whole messages. It runs on a Socket and the Loop's
// timers, so the same code serves in real and in virtual time. Like a Transport, it never retries
// or reconnects. For the loop's thread.

namespace tidegate::internal {

// A longer message from a server ends its call with Failure::kTooLarge, as soon as its length
// shows.
inline constexpr std::uint64_t kMaxGrpcMessage = kMaxReplyBytes;

enum class GrpcCode {
  kOk,
  kCancelled,
  kUnknown,  // Also stands for a number that gRPC does not define.
  kInvalidArgument,
  kDeadlineExceeded,
  kNotFound,
  kAlreadyExists,
  kPermissionDenied,
  kResourceExhausted,
  kFailedPrecondition,
  kAborted,
  kOutOfRange,
  kUnimplemented,
  kInternal,
  kUnavailable,
  kDataLoss,
  kUnauthenticated,
};

// How a call ended.
struct GrpcEnd {
  // Unless kNone, the call got no status. kRejected means that the peer does not speak HTTP/2 or
  // gRPC, or has sent a malformed frame.
  Failure failure = Failure::kNone;
  GrpcCode code = GrpcCode::kOk;
  // Set if an HTTP status other than 200 came in place of a gRPC status, as from a proxy. Then
  // `failure` is kNone and `code` is kUnknown.
  int http_status = 0;
  std::string message{};  // The server's text, decoded, or else the failure in words.
  bool sent = true;       // False only if the server certainly never saw the call.

  bool ok() const { return failure == Failure::kNone && code == GrpcCode::kOk; }
};

// One call, of any kind. Destroying it resets it, unless it has ended. It keeps its connection
// open.
//
// A Read and a Write may be under way together, but not two of either. If one is cancelled, or no
// byte of the call moves for `stall_timeout` while it waits, the whole call is reset and ends.
class GrpcCall {
 public:
  virtual ~GrpcCall() = default;

  // Ends once flow control has let all of `message` through to the socket. False if the call has
  // ended. With `last`, the server is told that no more follow.
  virtual Task<bool> Write(std::string message, bool last, Cancellation cancel) = 0;
  // Tells the server that no more messages follow.
  virtual void EndWrites() = 0;
  // The server's next message. Absent once the call has ended and all that came whole were read.
  // While a few MiB are unread, flow control holds back this call and no other.
  virtual Task<std::optional<std::string>> Read(Cancellation cancel) = 0;
  // Adds to the stall timeout from now on, for a server that is silent while it works.
  virtual void AllowSilence(Duration more) = 0;
  // Null until the call has ended.
  virtual const GrpcEnd* end() const = 0;
};

// One connection, which carries many calls at once. It closes when it and all its calls are gone.
class GrpcChannel {
 public:
  virtual ~GrpcChannel() = default;

  // `method` is the whole path. On a channel that is not usable, the call has ended at once.
  virtual std::unique_ptr<GrpcCall> Start(std::string_view method, const Headers& metadata) = 0;
  // False once the connection has broken, the server has sent GOAWAY, or a call has stalled with no
  // byte from the server on the whole connection.
  virtual bool usable() const = 0;
};

// `authority` is the server's host and port. Of `settings`, the stall timeout and the user agent
// are copied.
std::shared_ptr<GrpcChannel> OpenGrpcChannel(Loop& loop, std::unique_ptr<Socket> socket,
                                             std::string authority,
                                             const ConnectionSettings& settings);

}  // namespace tidegate::internal
