#pragma once

#include <optional>

#include "commit/pending_append.h"

namespace tidegate::internal {

// Keeps track of a log's head, and shows waiting appends the commits that they have to follow.
//
// What it reads is provisional until Confirm has found that the log was not cleaned up under it.
// That check comes after the write, so that it does not widen the window for a rival.
class LogFollower {
 public:
  explicit LogFollower(const LogFiles& log) : log_(log) {}

  // Reads up to the head. Each append that is still open afterwards, and has no finding, may follow
  // it. `hurry` spends requests to overtake a log that grows quickly.
  Task<Status> CatchUp(const PendingAppends& appends, bool hurry, Cancellation cancel);
  // Takes the commit after the head, and shows it to the appends.
  Task<void> Advance(LogEntry entry, const PendingAppends& appends);
  // Says whether all that was seen since the last Confirm is the log's own. If not, it forgets.
  Task<Result<bool>> Confirm(const PendingAppends& appends, Cancellation cancel);

  // Only after CatchUp.
  const LogEntry& head() const { return *head_; }
  // The version and body of the last commit with a `metaData` that it has read, if any.
  const LogEntry& newest_metadata() const { return newest_metadata_; }

 private:
  // Drops the head, and sends the appends back to their read versions.
  void Forget(const PendingAppends& appends);
  void NoteMetadata();
  Task<Status> FindHead(Cancellation cancel);
  // Asks for the time of a head that this writer made. It can do without.
  Task<void> DateHead(Cancellation cancel);
  // Says whether it has reached the head. One that is `remembered` from an earlier round may have
  // been cleaned up since, with the versions after it.
  Task<Result<bool>> Follow(const PendingAppends& appends, bool remembered, bool hurry,
                            Cancellation cancel);
  Task<Status> Start(PendingAppends appends, Cancellation cancel);

  const LogFiles& log_;
  std::optional<LogEntry> head_;
  // These two have no body. Only a file whose time is known can be told from a stray copy.
  LogEntry confirmed_;
  LogEntry newest_dated_;
  LogEntry newest_metadata_;
};

}  // namespace tidegate::internal
