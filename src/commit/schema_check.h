#pragma once

#include <optional>

#include "commit/log_follower.h"
#include "commit/table_schema.h"

namespace tidegate::internal {

// Holds appends against the schema and protocol that the table has already.
//
// Those may stand in any commit, and reading the whole log for each append would cost too much. So
// new files are held against a guess: the newest `metaData` among version 0, a few recent commits
// and those that the follower has read. Nothing is refused on a guess: the log is then searched
// from its head, as it is for every change of the schema or protocol. If that search fails, since
// the schema is only in a checkpoint or too far back, the append passes.
class SchemaCheck {
 public:
  SchemaCheck(const LogFiles& log, const LogFollower& follower) : log_(log), follower_(follower) {}

  // Reads version 0, once. It comes before CatchUp, so as not to widen the window for a rival.
  Task<Status> Prepare(const PendingAppends& appends, Cancellation cancel);
  // After CatchUp: an append that could follow the head gets `fits_table`, or a finding.
  Task<Status> Run(PendingAppends appends, Cancellation cancel);

 private:
  struct Definition;

  // Goes back from the head through at most `reach` commits, until it has a `metaData`. For a
  // `change`, it goes on until it has a `protocol` too.
  Task<Result<Definition>> Search(std::int64_t reach, const Proposal* change,
                                  Cancellation cancel) const;
  // These give a verdict, unless the log cannot be read.
  Task<Result<Status>> CheckFiles(const Proposal& proposal, bool may_search, Cancellation cancel);
  Task<Result<Status>> CheckChange(const Proposal& proposal, Cancellation cancel) const;
  Task<Status> FitsGuess(const Proposal& proposal) const;
  void GuessFrom(const LogEntry& entry);

  const LogFiles& log_;
  const LogFollower& follower_;
  std::optional<TableSchema> guess_;
  std::optional<std::int64_t> guessed_at_;  // The guess takes account of no later version.
  bool searched_ = false;
};

}  // namespace tidegate::internal
