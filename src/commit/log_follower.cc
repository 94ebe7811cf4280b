#include "commit/log_follower.h"

#include <algorithm>
#include <utility>

#include "async/task_group.h"
#include "commit/past_commits.h"

namespace tidegate::internal {
namespace {

// Reads go side by side in runs of this share of those made so far, so few go past the head.
constexpr std::int64_t kRunDivisor = 4;
constexpr std::int64_t kHurriedRun = 8;
constexpr std::int64_t kLongestFollowedRun = 64;
// If nobody needs to see them, a search is cheaper than reading more commits than this.
constexpr std::int64_t kMostIdleReads = 2;

Task<void> KeepAnswer(Task<Result<bool>> asking, Result<bool>& answer) { answer = co_await asking; }

}  // namespace

Task<Status> LogFollower::CatchUp(const PendingAppends& appends, bool hurry, Cancellation cancel) {
  while (true) {
    // The maker of a table has no file yet by which to confirm a write.
    if (head_ && confirmed_.version == kNoVersion) Forget(appends);
    const bool remembered = head_.has_value();
    if (!remembered) TG_AWAIT_CHECK(FindHead(cancel));
    TG_AWAIT_CHECK(MeetPastCommits(log_, head().version, appends, cancel));
    TG_AWAIT_ASSIGN(const bool at_head, Follow(appends, remembered, hurry, cancel));
    if (at_head) TG_AWAIT_RETURN(Start(appends, cancel));
    Forget(appends);
  }
}

void LogFollower::Forget(const PendingAppends& appends) {
  head_.reset();
  for (const auto& append : appends) append->Rewind();
}

Task<Status> LogFollower::FindHead(Cancellation cancel) {
  while (!head_) {
    TG_AWAIT_ASSIGN(confirmed_, log_.FindHead(cancel));
    if (confirmed_.version == kNoVersion) {
      head_ = confirmed_;
    } else {
      TG_AWAIT_ASSIGN(head_, log_.Read(confirmed_.version, cancel));
      if (!head_) continue;
      if (confirmed_.revision.empty()) confirmed_.revision = head_->revision;
      if (!confirmed_.IsSameFile(head_->revision, head_->modified)) head_.reset();
    }
  }
  newest_dated_ = confirmed_;
  NoteMetadata();
  co_return Status();
}

void LogFollower::NoteMetadata() {
  if (!head().effects.changes_metadata) return;
  newest_metadata_ = {.version = head().version, .body = head().body};
}

Task<void> LogFollower::DateHead(Cancellation cancel) {
  TG_AWAIT(const auto info, log_.Stat(head().version, std::move(cancel)));
  if (info && *info) newest_dated_ = {head().version, (*info)->revision, (*info)->modified};
}

Task<Result<bool>> LogFollower::Follow(const PendingAppends& appends, bool remembered, bool hurry,
                                       Cancellation cancel) {
  Result<bool> still_there = true;
  TaskGroup check(log_.loop());
  if (remembered) check.Spawn(KeepAnswer(log_.StillHas(confirmed_, cancel), still_there));
  if (newest_dated_.version < head().version) check.Spawn(DateHead(cancel));
  const bool needed = std::any_of(appends.begin(), appends.end(), [](const auto& append) {
    return append->open() && append->checked;
  });

  for (std::int64_t found = 0;;) {
    if (remembered && !needed && found > kMostIdleReads) co_return false;
    const std::int64_t count =
        std::clamp(found / kRunDivisor, hurry ? kHurriedRun : 1, kLongestFollowedRun);
    TG_AWAIT(auto run, log_.ReadRun(head().version + 1, count, cancel));
    TG_AWAIT_VOID(check.Join());
    if (!run) co_return run.error();
    if (!still_there.value_or(false)) co_return still_there;
    for (std::optional<LogEntry>& entry : *run) {
      if (!entry) co_return true;
      TG_AWAIT_VOID(Advance(*std::move(entry), appends));
      ++found;
    }
  }
}

Task<void> LogFollower::Advance(LogEntry entry, const PendingAppends& appends) {
  if (entry.dated) newest_dated_ = {entry.version, entry.revision, entry.modified};
  head_ = std::move(entry);
  NoteMetadata();
  for (const auto& append : appends) {
    if (append->open() && append->checked == head().version - 1) {
      TG_AWAIT_VOID(append->Meet(log_.loop(), head()));
    }
  }
}

// Gives a read version to those that came without, and turns away those that cannot follow the
// head.
Task<Status> LogFollower::Start(PendingAppends appends, Cancellation cancel) {
  const std::int64_t version = head().version;
  for (const auto& append : appends) {
    if (!append->open() || append->finding) continue;
    if (head().effects.has_commit_timestamp) {
      append->finding =
          Error(Code::kUnsupported, "the table uses in-commit timestamps, which are not supported");
    } else if (version == kNoVersion && !append->proposal.creates_table()) {
      append->finding = Error(
          Code::kNotFound,
          "there is no table here; its first commit needs a `protocol` and a `metaData` action");
    } else if (append->checked > version) {
      append->finding = MakeError(Code::kInvalidArgument,
                                  "the read version is past the log's head, which is {}", version);
    } else if (!append->checked) {
      if (!append->proposal.effects.transactions.empty()) {
        TG_AWAIT_CHECK(FindPastTransactions(log_, version, append, cancel));
      }
      append->checked = version;
      // If a finding is forgotten, the search has to be made again.
      if (!append->finding) append->read_version = version;
    }
  }
  co_return Status();
}

Task<Result<bool>> LogFollower::Confirm(const PendingAppends& appends, Cancellation cancel) {
  TG_AWAIT_ASSIGN(const bool whole, log_.StillHas(confirmed_, std::move(cancel)));
  if (whole) confirmed_ = newest_dated_;
  if (!whole) Forget(appends);
  co_return whole;
}

}  // namespace tidegate::internal
