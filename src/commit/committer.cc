#include "commit/committer.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "commit/local_files.h"
#include "commit/pending_append.h"
#include "store/probe.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kLongestId = 256;

Status CheckOptions(const AppendOptions& options) {
  if (options.read_version.value_or(0) < kNoVersion) {
    return InvalidArgument("the read version must be -1 or more");
  }
  if (!options.id.empty() && !options.read_version) {
    return InvalidArgument("an id needs a read version, from which the log is searched for it");
  }
  if (options.id.size() > kLongestId || Printable(options.id) != options.id) {
    return InvalidArgument("an id must be printable text of at most {} bytes", kLongestId);
  }
  return {};
}

// Whether the request loop gave up on a write that was only ever told to come back later.
bool IsTurnedAway(const Error& error, Duration longest_wait) {
  const Code code = error.code();
  return IsContention(error) && error.retry_after() < longest_wait &&
         (code == Code::kThrottled || code == Code::kUnavailable || code == Code::kTimeout);
}

Error CleanedUpDuringWrite() {
  return {Code::kFailed, "the log was cleaned up during the write", {.maybe_applied = true}};
}

// Every rival has to read a commit, and a long write loses more races.
constexpr std::size_t kMostGroupedBytes = 1 << 20;

// What the members of a group hold, and no further member may.
class Claims {
 public:
  bool Allow(const PendingAppend& append) const {
    const Effects& effects = append.proposal.effects;
    return bytes_ + append.proposal.lines.size() <= kMostGroupedBytes &&
           !ids_.contains(append.id) &&
           std::none_of(effects.added.begin(), effects.added.end(),
                        [this](const auto& path) { return paths_.contains(path); }) &&
           std::none_of(effects.transactions.begin(), effects.transactions.end(),
                        [this](const auto& txn) { return apps_.contains(txn.first); });
  }

  void Add(const PendingAppend& append) {
    const Effects& effects = append.proposal.effects;
    bytes_ += append.proposal.lines.size();
    ids_.insert(append.id);
    paths_.insert(effects.added.begin(), effects.added.end());
    for (const auto& transaction : effects.transactions) apps_.insert(transaction.first);
  }

 private:
  std::size_t bytes_ = 0;
  std::set<std::string_view> ids_;
  std::set<std::string_view> paths_;
  std::set<std::string_view> apps_;
};

// The appends of `queue` that go into the version after `head`: the first that may follow it, and
// if that is a blind append, all others that can share its commit. Empty if none may follow it.
PendingAppends ChooseGroup(const PendingAppends& queue, std::int64_t head) {
  const auto first = std::find_if(queue.begin(), queue.end(),
                                  [head](const auto& append) { return append->may_follow(head); });
  if (first == queue.end()) return {};
  PendingAppends group = {*first};
  if (!(*first)->proposal.blind) return group;

  Claims claims;
  claims.Add(**first);
  for (auto next = first + 1; next != queue.end(); ++next) {
    PendingAppend& append = **next;
    // One that came while the head was being read, and has no past to be checked against.
    if (!append.checked && append.proposal.blind && append.proposal.effects.transactions.empty()) {
      append.read_version = append.checked = head;
    }
    if (append.may_follow(head) && append.proposal.blind && append.info_key == (*first)->info_key &&
        claims.Allow(append)) {
      claims.Add(append);
      group.push_back(*next);
    }
  }
  return group;
}

}  // namespace

Task<Result<AppendResult>> Committer::Append(std::string actions, AppendOptions options,
                                             Cancellation cancel) {
  Loop& loop = log_.loop();
  if (const auto& refusal = log_.store()->settings.commit_refusal) co_return *refusal;
  TG_CO_CHECK(CheckOptions(options));
  const auto parse = [&actions] { return ParseProposal(std::exchange(actions, {})); };
  TG_AWAIT_ASSIGN(Proposal proposal, RunParser(loop, actions.size(), parse));
  WriteTarget target = log_.TargetOf(0);
  TG_CO_CHECK(log_.store()->provider->CheckKey(target.key));

  const auto append =
      std::make_shared<PendingAppend>(loop, std::move(proposal), std::move(options));
  append->cancel = cancel;
  TG_AWAIT(Status allowed, RequireEnforcement(log_.store(), target, Publisher::kPut, cancel));
  if (!allowed && allowed.error().code() == Code::kUnsupported) co_return allowed.error();
  if (allowed) {
    TG_AWAIT(allowed, FlushLocalFiles(log_.store(), append->proposal, cancel));
  }
  if (allowed) allowed = cancel.Check();
  if (allowed) {
    queue_.push_back(append);
    if (!round_) log_.store()->runtime.tasks.Spawn(Lead(shared_from_this()));
  } else {
    append->Fail(allowed.error());
  }
  const CancelWatch watch(cancel, [&] { Withdraw(*append, cancel.reason()); });
  Result<AppendResult> result = co_await append->result;
  if (result && result->already_committed && !append->warning.empty()) {
    log_.store()->runtime.Warn(fmt::format("{}: {}", log_.store()->url, append->warning));
  }
  append->options.check = nullptr;
  co_return result;
}

void Committer::Withdraw(PendingAppend& append, const Error& reason) {
  if (!append.open()) return;
  append.withdrawn = reason;
  // Cancelling the round would not end another caller's check.
  const bool others_need_the_round =
      std::any_of(queue_.begin(), queue_.end(), [&append](const auto& other) {
        return other->open() && !other->withdrawn &&
               (other->being_written || !append.being_written || other->options.check);
      });
  if (others_need_the_round) return append.Fail(reason, append.being_written);
  // The round then ends at once, and can say what held it up and whether its write may land.
  round_->Cancel(reason);
}

Task<void> Committer::Lead(std::shared_ptr<Committer> self) {
  PendingAppends& queue = self->queue_;
  while (!queue.empty()) {
    const Cancellation cancel = self->round_.emplace().token();
    if (self->not_before_ > self->log_.loop().Now()) TG_AWAIT_VOID(self->AwaitTurn(cancel));
    const PendingAppends appends = queue;
    Status status = cancel.Check();
    if (status) {
      TG_AWAIT(status, self->Round(appends, cancel));
    }
    for (const auto& append : queue) {
      if (append->withdrawn) append->Fail(status ? *append->withdrawn : status.error());
    }
    if (!status && !cancel.cancelled()) {
      for (const auto& append : appends) append->Fail(status.error());
    }
    std::erase_if(queue, [](const auto& append) { return !append->open(); });
  }
  self->round_.reset();
}

Task<void> Committer::AwaitTurn(Cancellation cancel) {
  Loop& loop = log_.loop();
  const TimePoint start = loop.Now();
  TG_AWAIT_VOID(Sleep(loop, not_before_ - start, cancel));
  metrics_->backoff += loop.Now() - start;
}

Task<Status> Committer::Round(const PendingAppends& appends, Cancellation cancel) {
  TG_AWAIT_CHECK(schema_check_.Prepare(appends, cancel));
  TG_AWAIT_CHECK(follower_.CatchUp(appends, contention_.starving(), cancel));
  TG_AWAIT_CHECK(schema_check_.Run(queue_, cancel));
  if (std::any_of(appends.begin(), appends.end(),
                  [](const auto& append) { return append->open() && append->finding; })) {
    TG_AWAIT_ASSIGN(const bool borne_out, Deliver(cancel));
    if (!borne_out) co_return Status();
  }
  const std::int64_t head = follower_.head().version;
  if (std::none_of(appends.begin(), appends.end(),
                   [head](const auto& append) { return append->may_follow(head); })) {
    co_return Status();
  }
  const Duration idle = last_write_ ? log_.loop().Now() - *last_write_ : Duration::max();
  const Duration gap = contention_.GiveWay(head + 1, idle);
  if (gap == Duration::zero()) TG_AWAIT_RETURN(Write(ChooseGroup(queue_, head), cancel));
  BackOff(gap);
  co_return Status();
}

Task<Result<bool>> Committer::Deliver(Cancellation cancel) {
  TG_AWAIT_ASSIGN(const bool whole, follower_.Confirm(queue_, std::move(cancel)));
  for (const auto& append : queue_) append->Conclude();
  co_return whole;
}

Task<Status> Committer::Write(PendingAppends group, Cancellation cancel) {
  Loop& loop = log_.loop();
  const std::int64_t version = follower_.head().version + 1;
  for (const auto& member : group) member->being_written = true;
  TG_AWAIT(const Result<bool> won, Publish(group, std::move(cancel)));
  last_write_ = loop.Now();
  for (const auto& member : group) {
    member->being_written = false;
    if (!won) member->Fail(won.error(), won.error().maybe_applied());
    if (won && !*won) ++member->lost_races;
  }
  const double chance = loop.RandomFraction();
  if (won) BackOff(*won ? contention_.AfterWin(chance) : contention_.AfterLoss(chance));
  if (won && *won) {
    ++metrics_->commits;
    metrics_->appends += group.size();
  }
  if (won && !*won) {
    ++metrics_->lost_races;
    ReportRetry(log_.store()->runtime, "commit to " + log_.store()->url,
                MakeError(Code::kAlreadyExists, "a lost race for version {}", version),
                std::max(not_before_ - loop.Now(), Duration::zero()));
  }
  co_return Status();
}

Task<Result<bool>> Committer::Publish(const PendingAppends& group, Cancellation cancel) {
  std::vector<CommitPart> parts;
  for (const auto& member : group) parts.push_back({&member->proposal, member->id});
  const Result<Bytes> composed = WithinMemory([&]() -> Result<Bytes> {
    return Bytes(ComposeCommit(parts, log_.loop().RandomId(), log_.loop().WallNow()));
  });
  if (!composed) co_return composed.error();
  const Bytes& body = *composed;
  TG_AWAIT_ASSIGN(std::optional<LogEntry> entry, Race(body, cancel));
  if (!entry) co_return false;

  const bool won = entry->body.view() == body.view();
  const PendingAppends appends = queue_;
  TG_AWAIT_VOID(follower_.Advance(*std::move(entry), appends));
  TG_AWAIT(const Result<bool> whole, follower_.Confirm(queue_, std::move(cancel)));
  if (!whole) co_return WithDoubt(whole.error(), true);
  if (!*whole) co_return CleanedUpDuringWrite();
  if (won) {
    for (const auto& member : group) member->finding = AppendResult{follower_.head().version};
  }
  for (const auto& append : queue_) append->Conclude();
  co_return won;
}

Task<Result<std::optional<LogEntry>>> Committer::Race(Bytes body, Cancellation cancel) {
  Loop& loop = log_.loop();
  const std::int64_t version = follower_.head().version + 1;
  bool in_doubt = false;
  while (true) {
    const TimePoint start = loop.Now();
    TG_AWAIT(auto created, log_.Create(version, body, cancel));
    contention_.OnWrite(version, start, loop.Now());
    if (created) co_return std::optional(*std::move(created));

    const Error& error = created.error();
    const bool taken = error.code() == Code::kAlreadyExists;
    const bool turned_away =
        !cancel.cancelled() && IsTurnedAway(error, log_.store()->settings.commit_timeout);
    in_doubt = in_doubt || error.maybe_applied();
    if (turned_away) BackOff(error.retry_after().value_or(std::chrono::milliseconds(0)));
    if (!in_doubt && (taken || turned_away)) co_return std::optional<LogEntry>();
    if (!in_doubt || cancel.cancelled()) co_return WithDoubt(error, in_doubt);

    TG_AWAIT(auto entry, log_.Read(version, cancel));
    if (!entry) co_return WithDoubt(entry.error(), true);
    if (entry->has_value()) co_return entry;
    if (taken) co_return CleanedUpDuringWrite();
    if (!turned_away) co_return WithDoubt(error, true);
    // The earlier request may still land, so nothing else may be sent for these appends.
    BackOff(contention_.AfterLoss(loop.RandomFraction()));
    TG_AWAIT_VOID(AwaitTurn(cancel));
  }
}

}  // namespace tidegate::internal
