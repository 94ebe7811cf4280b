#include "tidegate/commit_log.h"

#include "api/handles.h"
#include "commit/committer.h"

namespace tidegate {
namespace internal {
namespace {

Task<Result<std::int64_t>> LatestVersion(std::shared_ptr<Committer> committer,
                                         Cancellation cancel) {
  TG_AWAIT_ASSIGN(const LogEntry head, committer->log().FindHead(std::move(cancel)));
  co_return head.version;
}

Task<Result<Bytes>> ReadVersion(std::shared_ptr<Committer> committer, std::int64_t version,
                                Cancellation cancel) {
  if (version < 0) co_return Error(Code::kInvalidArgument, "a version must be 0 or more");
  const LogFiles& log = committer->log();
  TG_AWAIT_ASSIGN(GetResult got,
                  log.store()->provider->Get(log.KeyOf(version), {}, {}, std::move(cancel)));
  co_return std::move(got.bytes);
}

}  // namespace
}  // namespace internal

Future<std::int64_t> CommitLog::Latest(CallOptions options) const {
  const internal::StoreContext& store = *state_->object()->log().store();
  return internal::Launch<std::int64_t>(
      state_->engine(),
      {"find the latest version of " + store.url, store.TimeoutOf(options.timeout)},
      [committer = state_->object()](internal::Cancellation cancel) {
        return internal::LatestVersion(committer, std::move(cancel));
      });
}

Future<Bytes> CommitLog::Read(std::int64_t version, CallOptions options) const {
  const internal::StoreContext& store = *state_->object()->log().store();
  return internal::Launch<Bytes>(
      state_->engine(),
      {fmt::format("read version {} of {}", version, store.url), store.TimeoutOf(options.timeout)},
      [committer = state_->object(), version](internal::Cancellation cancel) {
        return internal::ReadVersion(committer, version, std::move(cancel));
      });
}

Future<AppendResult> CommitLog::Append(std::string actions, AppendOptions options) const {
  const internal::StoreContext& store = *state_->object()->log().store();
  internal::CallSetup setup{"commit to " + store.url,
                            options.timeout.value_or(store.settings.commit_timeout)};
  return internal::Launch<AppendResult>(
      state_->engine(), std::move(setup),
      [committer = state_->object(), actions = std::move(actions),
       options = std::move(options)](internal::Cancellation cancel) mutable {
        return committer->Append(std::move(actions), std::move(options), std::move(cancel));
      });
}

}  // namespace tidegate
