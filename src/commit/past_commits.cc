#include "commit/past_commits.h"

#include <algorithm>
#include <utility>

namespace tidegate::internal {
namespace {

constexpr std::int64_t kLongestRun = 32;

// A stray file is newer than the commit that follows it. In a table that was copied any file may
// be, but only one below a checkpoint can be a stray.
Task<Result<bool>> IsStray(const LogFiles& log, std::int64_t version, WallTime modified,
                           WallTime next_modified, Cancellation cancel) {
  if (modified <= next_modified + kClockSlack) co_return false;
  TG_AWAIT_ASSIGN(const std::int64_t checkpoint, log.LastCheckpoint(std::move(cancel)));
  co_return version < checkpoint;
}

// Shows the appends every commit after `from`. Says whether those were all there, and the log's
// own.
Task<Result<bool>> Replay(const LogFiles& log, std::int64_t from, std::int64_t head,
                          const PendingAppends& appends, Cancellation cancel) {
  std::optional<WallTime> first_modified;
  std::optional<WallTime> last_modified;
  for (std::int64_t next = from + 1; next <= head; next += kLongestRun) {
    if (std::all_of(appends.begin(), appends.end(),
                    [](const auto& append) { return !append->open() || append->ruled_out(); })) {
      break;
    }
    TG_AWAIT_ASSIGN(const auto run,
                    log.ReadRun(next, std::min(kLongestRun, head + 1 - next), cancel));
    for (const std::optional<LogEntry>& entry : run) {
      if (!entry) co_return false;
      TG_AWAIT_ASSIGN(const bool stray,
                      IsStray(log, entry->version - 1, last_modified.value_or(entry->modified),
                              entry->modified, cancel));
      if (stray) co_return false;
      first_modified = first_modified.value_or(entry->modified);
      last_modified = entry->modified;
      for (const auto& append : appends) {
        if (append->open() && append->checked == entry->version - 1) {
          TG_AWAIT_VOID(append->Meet(log.loop(), *entry));
        }
      }
    }
  }
  if (from == kNoVersion) co_return true;
  TG_AWAIT_ASSIGN(const auto start, log.Stat(from, cancel));
  if (!start) co_return false;
  TG_AWAIT_ASSIGN(const bool stray, IsStray(log, from, start->modified,
                                            first_modified.value_or(start->modified), cancel));
  co_return !stray;
}

// The latest version of each app id that has one, and the newest commit that holds any of them.
struct PastTransactions {
  std::map<std::string, std::int64_t> latest;
  std::int64_t newest = kNoVersion;
  bool settled = true;
};

Task<Result<PastTransactions>> SearchBack(const LogFiles& log, std::int64_t head,
                                          const Effects& ours, Cancellation cancel) {
  PastTransactions found;
  std::vector<std::optional<LogEntry>> run;
  std::optional<WallTime> next_modified;
  for (std::int64_t version = head; version >= 0; --version) {
    if (run.empty()) {
      const std::int64_t count = std::min({kLongestRun, head + 1 - version, version + 1});
      TG_AWAIT_ASSIGN(run, log.ReadRun(version - count + 1, count, cancel));
    }
    const std::optional<LogEntry> entry = std::move(run.back());
    run.pop_back();
    if (!entry) co_return PastTransactions{.settled = false};
    TG_AWAIT_ASSIGN(const bool stray, IsStray(log, version, entry->modified,
                                              next_modified.value_or(entry->modified), cancel));
    if (stray) co_return PastTransactions{.settled = false};
    next_modified = entry->modified;
    for (const auto& transaction : entry->effects.transactions) {
      if (ours.transactions.contains(transaction.first) &&
          found.latest.insert(transaction).second) {
        found.newest = std::max(found.newest, version);
      }
    }
    if (found.latest.size() < ours.transactions.size()) continue;
    if (version == head || version == 0) break;
    // A stray can only be the oldest file, and then below the checkpoint.
    TG_AWAIT_ASSIGN(const auto before, log.Stat(version - 1, cancel));
    if (before) break;
    TG_AWAIT_ASSIGN(const std::int64_t checkpoint, log.LastCheckpoint(cancel));
    found.settled = version >= checkpoint;
    break;
  }
  co_return found;
}

}  // namespace

Task<Status> MeetPastCommits(const LogFiles& log, std::int64_t head, PendingAppends appends,
                             Cancellation cancel) {
  while (true) {
    std::erase_if(appends, [head](const auto& append) {
      return !append->open() || append->checked.value_or(head) >= head;
    });
    if (appends.empty()) co_return Status();
    std::vector<std::int64_t> starts;
    for (const auto& append : appends) starts.push_back(append->checked.value_or(head));
    const std::int64_t oldest = *std::min_element(starts.begin(), starts.end());
    TG_AWAIT_ASSIGN(const bool whole, Replay(log, oldest, head, appends, cancel));
    for (std::size_t i = 0; i < appends.size(); ++i) {
      if (whole) {
        appends[i]->checked = head;
      } else if (starts[i] == oldest) {
        appends[i]->LoseHistory();
      } else {
        appends[i]->finding.reset();
        appends[i]->checked = starts[i];
      }
    }
  }
}

Task<Status> FindPastTransactions(const LogFiles& log, std::int64_t head,
                                  std::shared_ptr<PendingAppend> append, Cancellation cancel) {
  const Effects& ours = append->proposal.effects;
  TG_AWAIT_ASSIGN(const PastTransactions past, SearchBack(log, head, ours, std::move(cancel)));
  const auto repeats = std::count_if(past.latest.begin(), past.latest.end(), [&ours](auto& theirs) {
    return theirs.second >= ours.transactions.at(theirs.first);
  });
  if (!past.settled) {
    append->finding =
        Error(Code::kInvalidArgument,
              "the log has been cleaned up too far to tell whether this txn is a repeat; look it "
              "up in the table's checkpoint, and give the read version");
  } else if (repeats == std::ssize(ours.transactions)) {
    append->FindRepeated(past.newest, past.latest);
  } else if (repeats > 0) {
    append->finding =
        Error(Code::kConflict,
              fmt::format("conflict with the log up to version {}: it has some of these txn "
                          "actions already, but not all",
                          past.newest),
              {.winning_version = past.newest});
  }
  co_return Status();
}

}  // namespace tidegate::internal
