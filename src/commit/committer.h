#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "commit/contention.h"
#include "commit/log_follower.h"
#include "commit/schema_check.h"
#include "tidegate/metrics.h"

namespace tidegate::internal {

// Appends to one table's log on behalf of all callers in a client. They stand in a queue, and one
// task works it off in rounds: back off, catch up with the head, check the schema, write the next
// version for a group, and confirm that the log was not cleaned up meanwhile. docs/commits.md has
// the protocol.
class Committer : public std::enable_shared_from_this<Committer> {
 public:
  // It adds its counts to `metrics`, which other committers of the table may share.
  Committer(StoreRef store, std::shared_ptr<CommitMetrics> metrics)
      : log_(std::move(store)),
        follower_(log_),
        schema_check_(log_, follower_),
        metrics_(std::move(metrics)) {}

  // Its store's URL and settings may be read on any thread.
  const LogFiles& log() const { return log_; }

  Task<Result<AppendResult>> Append(std::string actions, AppendOptions options,
                                    Cancellation cancel);

 private:
  void Withdraw(PendingAppend& append, const Error& reason);

  static Task<void> Lead(std::shared_ptr<Committer> self);
  Task<Status> Round(const PendingAppends& appends, Cancellation cancel);
  // Gives the appends that have a finding their results, if the log bears those out, and says
  // whether it does.
  Task<Result<bool>> Deliver(Cancellation cancel);
  Task<Status> Write(PendingAppends group, Cancellation cancel);
  // Says whether the group has won the version after the head.
  Task<Result<bool>> Publish(const PendingAppends& group, Cancellation cancel);
  // Gives what the version after the head holds, or nothing if `body` has certainly not landed.
  Task<Result<std::optional<LogEntry>>> Race(Bytes body, Cancellation cancel);
  // Until the backoff has passed.
  Task<void> AwaitTurn(Cancellation cancel);
  void BackOff(Duration wait) { not_before_ = std::max(not_before_, log_.loop().Now() + wait); }

  LogFiles log_;
  LogFollower follower_;
  SchemaCheck schema_check_;
  std::shared_ptr<CommitMetrics> metrics_;
  Contention contention_;
  PendingAppends queue_;
  std::optional<CancelSource> round_;  // Set while the leading task runs.
  TimePoint not_before_ = log_.loop().Now();
  std::optional<TimePoint> last_write_;
};

}  // namespace tidegate::internal
