#include "providers/huggingface/committer.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "providers/provider.h"
#include "providers/upload_content.h"
#include "retry/retry_policy.h"

namespace tidegate::internal::hub {
namespace {

// The Hub checks each file of a commit within one request of at most a minute.
constexpr double kMostFiles = 250;
constexpr double kMostDeletes = 1000;
constexpr double kMostInlineBytes = 64 * kMiB;

// A commit goes out once no change has come for this long, and none is announced.
constexpr Duration kQuietGap = std::chrono::milliseconds(20);
// It waits no longer than its patience, which doubles each time that it runs out. A long job so
// settles at two commits a minute, about what the Hub allows.
constexpr Duration kLeastPatience = std::chrono::seconds(2);
constexpr Duration kMostPatience = std::chrono::seconds(30);
constexpr Duration kPatienceMemory = std::chrono::minutes(5);

std::vector<std::string> FoldersAbove(const std::string& path) {
  std::vector<std::string> folders;
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    folders.push_back(path.substr(0, end));
  }
  return folders;
}

// Whether `change` would alter `entries`, into which it is then entered.
Result<bool> Enter(const Change& change, Entries& entries) {
  const auto found = entries.find(change.path);
  const bool is_file = found != entries.end() && !found->second.folder;
  if (change.kind == Change::Kind::kDelete && !is_file) return false;
  TG_CHECK(CheckCondition(change.condition, is_file ? &found->second.revision : nullptr));
  if (change.kind == Change::Kind::kDelete) return true;
  if (is_file) return found->second.revision != change.revision;
  if (found != entries.end()) return InvalidArgument("a folder has this name");
  const std::vector<std::string> folders = FoldersAbove(change.path);
  for (const std::string& folder : folders) {
    if (const auto above = entries.find(folder); above != entries.end() && !above->second.folder) {
      return InvalidArgument("'{}' is a file, so it cannot hold others", folder);
    }
  }
  for (const std::string& folder : folders) entries[folder].folder = true;
  entries[change.path] = {};
  return true;
}

std::string Line(std::string_view key, std::string_view fields) {
  return fmt::format("{{\"key\":\"{}\",\"value\":{{{}}}}}\n", key, fields);
}

std::string LineOf(const Change& change) {
  const std::string path = "\"path\":" + QuoteJson(change.path);
  if (change.kind == Change::Kind::kDelete) return Line("deletedFile", path);
  if (change.kind == Change::Kind::kLfs) {
    return Line("lfsFile", fmt::format(R"({},"algo":"sha256","oid":{},"size":{})", path,
                                       QuoteJson(change.revision), change.size));
  }
  return Line("file", fmt::format(R"({},"encoding":"base64","content":"{}")", path,
                                  Base64(change.data.view())));
}

// `parent` may be empty.
std::string CommitBody(const std::vector<const Change*>& changes, const std::string& mark,
                       const std::string& parent) {
  const auto deletes = std::count_if(changes.begin(), changes.end(), [](const Change* change) {
    return change->kind == Change::Kind::kDelete;
  });
  const char* mixed = deletes == 0 ? "Upload" : "Change";
  const std::string summary = fmt::format(
      "{} {} with Tidegate", std::cmp_equal(deletes, changes.size()) ? "Delete" : mixed,
      changes.size() == 1 ? Printable(changes[0]->path) : fmt::format("{} files", changes.size()));
  std::string body =
      Line("header",
           fmt::format(R"("summary":{},"description":{}{})", QuoteJson(summary), QuoteJson(mark),
                       parent.empty() ? "" : ",\"parentCommit\":" + QuoteJson(parent)));
  for (const Change* change : changes) body += LineOf(*change);
  return body;
}

// The branch has moved, or a file to be deleted is gone.
bool IsLostRace(const Error& error) {
  return error.code() == Code::kPreconditionFailed || error.code() == Code::kNotFound;
}

// Such as a model card that is not valid.
bool MayConcernOneFile(const Error& error) {
  const int status = error.http_status();
  return (status == 400 || status == 413 || status == 422) && !error.maybe_applied();
}

}  // namespace

double Change::share() const {
  if (kind == Kind::kDelete) return 1 / kMostDeletes;
  return std::max(1 / kMostFiles, static_cast<double>(data.size()) / kMostInlineBytes);
}

Committer::Committer(std::shared_ptr<Session> session, const RetrySettings& retry)
    : Batcher(session->runtime(), retry.timeout), session_(std::move(session)), retry_(retry) {}

Committer::Notice Committer::GiveNotice(TimePoint until) {
  while (!notices_.empty() && notices_.front().expired()) notices_.pop_front();
  Notice notice = std::make_shared<TimePoint>(until);
  notices_.push_back(notice);
  return notice;
}

bool Committer::ExpectsMore(TimePoint now) {
  notices_.remove_if([](const auto& notice) { return notice.expired(); });
  return now < waiting().back()->arrived + kQuietGap ||
         std::any_of(notices_.begin(), notices_.end(),
                     [now](const auto& notice) { return now < *notice.lock(); });
}

Task<void> Committer::Linger() {
  Loop& loop = session_->loop();
  if (loop.Now() > patience_until_) patience_ = kLeastPatience;
  while (!waiting().empty()) {
    const TimePoint now = loop.Now();
    double taken = 0;
    for (const auto& member : waiting()) {
      taken += member->job.share();
      // A caller with a time limit keeps half of it for the commit.
      if (member->deadline && now + kQuietGap - member->arrived >= *member->deadline - now)
        co_return;
    }
    if (taken >= 1 || !ExpectsMore(now)) co_return;
    if (now >= waiting().front()->arrived + patience_) {
      patience_ = std::min(2 * patience_, kMostPatience);
      patience_until_ = now + kPatienceMemory;
      co_return;
    }
    TG_AWAIT(const Status slept, Sleep(loop, kQuietGap, session_->runtime().closing.token()));
    if (!slept) co_return;
  }
}

Task<Status> Committer::Serve(Group group, Cancellation cancel) {
  Loop& loop = session_->loop();
  const TimePoint end = loop.Now() + retry_.timeout;
  bool in_doubt = false;
  for (int round = 1;; ++round) {
    std::set<std::string> paths;
    for (const auto& member : group) {
      paths.insert(member->job.path);
      if (member->job.kind == Change::Kind::kDelete) continue;
      for (std::string& folder : FoldersAbove(member->job.path)) paths.insert(std::move(folder));
    }
    TG_AWAIT(Result<Snapshot> seen, LookAt(*session_, std::move(paths), cancel));
    if (!seen) co_return WithDoubt(seen.error(), in_doubt);
    group = Sift(Open(std::move(group)), std::move(seen->entries));
    if (group.empty()) co_return Status();

    const TimePoint begun = loop.Now();
    TG_AWAIT(const Status made, Commit(group, seen->commit, cancel));
    if (made) co_return made;
    const Error& error = made.error();
    // A commit that names its parent can never land once the branch has moved.
    in_doubt = in_doubt || (error.maybe_applied() && error.code() != Code::kPreconditionFailed);
    for (const auto& member : group) member->sent = in_doubt;
    if (group.size() > 1 && MayConcernOneFile(error) && !in_doubt) {
      TG_AWAIT_RETURN(ServeInHalves(std::move(group), std::move(cancel)));
    }
    if (!IsLostRace(error)) co_return WithDoubt(error, in_doubt);

    // Rivals get out of step only by waits that are as long as their commits.
    const Duration least = std::clamp(loop.Now() - begun, retry_.initial_backoff,
                                      std::max(retry_.initial_backoff, retry_.max_backoff));
    const Duration wait =
        Backoff(least, retry_.max_backoff, retry_.backoff_factor, round, loop.RandomFraction());
    if (loop.Now() + wait >= end) {
      const auto message =
          fmt::format("other commits came first {} times in {} (client_retry_timeout)", round,
                      FormatDuration(retry_.timeout));
      co_return WithDoubt(CausedBy(Code::kTimeout, message, error), in_doubt);
    }
    TG_AWAIT(const Status slept, Sleep(loop, wait, cancel));
    if (!slept) co_return WithDoubt(slept.error(), in_doubt);
  }
}

// So that a file which the Hub refuses fails alone.
Task<Status> Committer::ServeInHalves(Group group, Cancellation cancel) {
  const auto middle = group.begin() + std::ssize(group) / 2;
  const std::vector<Group> halves = {Group(group.begin(), middle), Group(middle, group.end())};
  for (const Group& half : halves) {
    TG_AWAIT(const Status served, Serve(half, cancel));
    if (served) continue;
    for (const auto& member : half) member->Give(served.error());
  }
  co_return Status();
}

// Answers the members that need no commit, and gives the others.
Committer::Group Committer::Sift(const Group& group, Entries entries) {
  for (const auto& member : group) {
    const Result<bool> needed = Enter(member->job, entries);
    if (!needed) member->Give(WithDoubt(needed.error(), member->sent));
    if (needed && !*needed) member->Give(PutResult{member->job.revision});
  }
  return Open(group);
}

Task<Status> Committer::Commit(Group group, std::string base, Cancellation cancel) {
  const Address& address = session_->address();
  const std::string mark = fmt::format("{}={}", kWriteIdKey, session_->loop().RandomId());
  std::vector<const Change*> changes;
  std::string parent;
  std::size_t inline_bytes = 0;
  bool only_deletes = true;
  for (const auto& member : group) {
    member->sent = true;
    changes.push_back(&member->job);
    if (member->job.condition.kind() != Condition::Kind::kNone) parent = base;
    inline_bytes += member->job.data.size();
    only_deletes = only_deletes && member->job.kind == Change::Kind::kDelete;
  }
  const auto write = [&]() -> Result<std::string> { return CommitBody(changes, mark, parent); };
  TG_AWAIT_ASSIGN(std::string body, RunIfLarge(session_->loop(), inline_bytes, write));

  RestCall call = MakeCall(
      "commit to", group.size() == 1 ? changes[0]->path : "",
      only_deletes ? RequestClass::kDelete : RequestClass::kWrite,
      Post(address.Api("commit", address.revision), "application/x-ndjson", std::move(body)));
  call.mutates = true;
  if (!parent.empty()) call.condition = Condition::Unchanged(parent);
  call.settle.read = [&](Cancellation limit) {
    return FindCommit(*session_, base, mark, std::move(limit));
  };
  TG_AWAIT(const auto reply, session_->Ask(std::move(call), JsonValue::Kind::kObject, cancel));
  if (!reply) {
    const Error& error = reply.error();
    if (error.code() != Code::kOutcomeUnknown) co_return error;
    co_return WithRemark(error, fmt::format("; if it landed, a commit's message has {}", mark));
  }
  if (reply->body.kind == JsonValue::Kind::kObject && reply->body["commitOid"].text.empty()) {
    co_return WithDoubt(Error(Code::kFailed, "the Hub's reply names no commit"), true);
  }
  for (const auto& member : group) member->Give(PutResult{member->job.revision});
  co_return Status();
}

}  // namespace tidegate::internal::hub
