#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "auth/credential_cache.h"
#include "providers/download.h"
#include "retry/http_client.h"

namespace tidegate::internal {

struct Exchange;

// One request to a store over HTTP, whatever the provider.
struct RestCall {
  std::string_view verb;  // A literal. Names the request in events.
  std::string key{};      // Empty for the bucket itself.
  Request request{};      // Without what the provider's Protocol adds to each attempt.
  Admission admission{};  // Its key and bytes default to `key` and the body's size.
  bool mutates = false;
  Settle settle{};
  Condition condition{};         // That a write states, so that a refusal can be worded.
  Download* download = nullptr;  // Takes the body of a success. It outlives the call.
  bool anonymous = false;        // Goes without credentials, as to an address that the store gave.
  bool above_bucket = false;     // Goes to the service itself, as a listing of buckets does.

  // What the store copies before it answers. It may be silent for that much longer.
  std::uint64_t copied_bytes = 0;
  // Where replies are XML: the root element that a success must have, if any.
  std::string_view expected_root{};
  // Where a signature covers the body: its hash, so that each attempt need not work it out.
  std::string payload_hash{};
  // Whether the checksum headers are left out for a store that refuses them.
  bool checksum_is_optional = false;

  // For a request that differs between attempts: changes it just before it is signed.
  std::function<void(Exchange&)> adjust{};
  // Has the last word on each reply, after the protocol's.
  std::function<Outcome(const Response&, Outcome)> inspect{};
  // Sees, and may amend, the outcome of each attempt that was sent and failed.
  std::function<void(Outcome&)> on_failure{};
};

// One attempt of a call. It shares nothing with the call's other attempts.
struct Exchange {
  const RestCall& call;
  const Attempt& attempt;
  Request request = call.request;
  bool anonymous = call.anonymous;
  bool redirected = false;  // `request` is where an earlier attempt was sent on to.
  // What it is signed with.
  std::shared_ptr<const FoundCredentials> found{};
  WallTime time{};
  std::string region{};

  // Null for a request that goes unsigned.
  const Credentials* credentials() const { return found ? &found->credentials : nullptr; }
};

// A provider's part in each attempt, in the order in which the session calls it.
class Protocol {
 public:
  virtual ~Protocol() = default;

  // May send the attempt elsewhere, or make it anonymous, before credentials are fetched.
  virtual void Route(Exchange& /*exchange*/) {}
  // Puts a download's range and condition into the request.
  virtual void Ask(Request& request, const Download::Ask& ask) = 0;
  // Completes the request and signs it: by default, with a bearer token.
  virtual void Sign(Exchange& exchange) {
    if (!exchange.found) return;
    exchange.request.headers.Set("authorization", "Bearer " + exchange.credentials()->token);
  }
  // Called once for each reply. A download's success is judged by its headers, before its body
  // comes. With Verdict::kClockSkew, `store_time` may stand in for a missing Date header.
  virtual Outcome Judge(const Exchange& exchange, const Response& response) = 0;
};

// Sends the requests to one bucket through the loop, and acts on the verdicts that it can put
// right: it renews expired credentials, and signs by the store's clock once that is known to
// differ. Each provider derives from it, to add its addresses and its Protocol.
class RestSession {
 public:
  // `root` goes before a key to give its URL. With no `credentials`, requests go unsigned, as they
  // do if the source gives empty ones.
  RestSession(HttpClient http, std::string root, std::shared_ptr<CredentialCache> credentials);

  Runtime& runtime() const { return http_.runtime(); }
  Loop& loop() const { return runtime().loop; }
  const std::shared_ptr<CredentialCache>& credentials() const { return credentials_; }

 protected:
  // The response is empty if the write was settled by reading back. `protocol` outlives the task.
  Task<Result<Response>> Send(RestCall call, Protocol& protocol, Cancellation cancel);
  WallTime SigningTime() const;

 private:
  Task<Outcome> SendOnce(const RestCall& call, Protocol& protocol, Attempt attempt,
                         Response& response);
  Outcome Judge(Protocol& protocol, const Exchange& exchange, const Response& response);

  HttpClient http_;
  std::string root_;
  std::shared_ptr<CredentialCache> credentials_;
  // Set once the store has refused this machine's time: its own, and when it showed that.
  std::optional<std::pair<WallTime, TimePoint>> store_time_;
};

// For a success whose body could not be parsed: a permanent failure if the cause is one of the
// parsers' limits, since another attempt would bring the same.
std::optional<Outcome> JudgeReplyLimits(const Response& response);

// The status of a request whose reply is of no further use.
template <class T>
Task<Status> StatusOf(Task<Result<T>> request) {
  const Result<T> reply = co_await request;
  co_return reply ? Status() : Status(reply.error());
}

}  // namespace tidegate::internal
