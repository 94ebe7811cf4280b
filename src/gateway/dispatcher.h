#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>

#include "gateway/operations/operations.h"

namespace tidegate::gateway {

// Takes each request from its head to its reply: checks its signature, finds its caller, bucket and
// operation, and words the result. For the gateway's thread alone.
class Dispatcher {
 public:
  Dispatcher(Loop& loop, Client client, Options options, Buckets buckets);

  // As Server::Handler.
  Task<void> Answer(Connection& connection, Status head);
  // Ends the work that a hang-up does not.
  void Abort();
  // After the last request.
  Task<void> Close();

 private:
  // Sets `operation` as soon as that is known.
  Task<Result<Reply>> Carry(Connection& connection, std::string_view& operation);
  Caller Identify(Connection& connection);
  std::optional<Reply> AnswerMonitor(const S3Request& request);
  Reply Refuse(const Connection& connection, const Error& error, std::string_view operation);
  Task<void> Deliver(Connection& connection, Reply reply);

  Loop& loop_;
  Client client_;
  Options options_;
  Verifier verifier_;
  Service service_;
  ProcessFinder processes_;
  std::list<TimePoint> under_way_;  // When each signed request came, the oldest first.
  Recent<bool> dropped_;            // The requests whose callers hung up.
  Recent<bool> warned_;
  std::map<std::pair<std::string_view, int>, std::uint64_t> replies_;  // By operation and status.
};

}  // namespace tidegate::gateway
