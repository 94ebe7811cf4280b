#include "store/probe.h"

#include <utility>

#include "async/cleanup.h"
#include "store/upload_session.h"

namespace tidegate::internal {
namespace {

// Has the form of an ETag, and is that of no content.
constexpr std::string_view kWrongRevision = "00000000000000000000000000000000";

// Readers of a Delta table list its log, so nothing strange may show up there.
std::string ScratchKey(std::string near, Loop& loop) {
  const std::size_t log = ('/' + near).find("/_delta_log/");
  near.resize(log != std::string::npos ? log : near.rfind('/') + 1);
  return near + ".tidegate-probe-" + loop.RandomId();
}

// What the result of a write whose condition does not hold says.
template <class T>
Result<Answer> Interpret(const Result<T>& result) {
  if (result || result.error().code() == Code::kUnsupported) return Answer::kNo;
  const Code code = result.error().code();
  if (code == Code::kAlreadyExists || code == Code::kPreconditionFailed) return Answer::kYes;
  return result.error();
}

// One probe, on one scratch key.
class Experiment {
 public:
  Experiment(StoreRef store, std::string key, bool unquoted_etag)
      : store_(std::move(store)), key_(std::move(key)), unquoted_etag_(unquoted_etag) {}

  // If the store refuses even the right revision, all is tried again without quotes: a store that
  // takes that form might also take any revision in it.
  Task<Result<Answer>> Run(Question question, Cancellation cancel) {
    TG_AWAIT(auto answer, Try(question, cancel));
    if (!answer || !refused_right_revision_ || unquoted_etag_) co_return answer;
    unquoted_etag_ = true;
    TG_AWAIT_CHECK(store_->provider->Delete({key_}, cancel));
    TG_AWAIT(answer, Try(question, cancel));
    co_return answer;
  }

  bool unquoted_etag() const { return unquoted_etag_; }
  bool left_something() const { return wrote_; }

  Task<Status> CleanUp(Cancellation cancel) {
    Status aborted;
    if (upload_) {
      TG_AWAIT(aborted, store_->provider->AbortUpload(*upload_, cancel));
    }
    TG_AWAIT_CHECK(store_->provider->Delete({key_}, std::move(cancel)));
    co_return aborted;
  }

 private:
  Task<Result<Answer>> Try(Question question, Cancellation cancel) {
    const Condition wrong = Condition::Unchanged(std::string(kWrongRevision));
    switch (question) {
      case Question::kPutEnforcesAbsent:
        return TryAbsent(std::move(cancel));
      case Question::kPutEnforcesUnchanged:
        return TryUnchanged(wrong, std::move(cancel));
      case Question::kCompletionEnforcesAbsent:
        return TryCompletion(Condition::Absent(), std::move(cancel));
      case Question::kCompletionEnforcesUnchanged:
        return TryCompletion(wrong, std::move(cancel));
      case Question::kDeleteEnforcesUnchanged:
        return TryDelete(wrong, std::move(cancel));
      case Question::kKeepsMetadata:
        break;
    }
    return TryMetadata(std::move(cancel));
  }

  Task<Result<PutResult>> Put(Condition condition, Metadata metadata, Cancellation cancel) {
    WriteTarget target{key_, std::move(condition), "", std::move(metadata)};
    target.unquoted_etag = unquoted_etag_;
    TG_AWAIT(auto result,
             store_->provider->Put(std::move(target), "", {.rewrites = wrote_}, std::move(cancel)));
    wrote_ = wrote_ || result || result.error().maybe_applied();
    co_return result;
  }

  Task<Result<Answer>> TryAbsent(Cancellation cancel) {
    // The key is unique, so if the first create is refused, an attempt of its own has landed.
    TG_AWAIT(const auto first, Put(Condition::Absent(), {}, cancel));
    if (!first && first.error().code() != Code::kAlreadyExists) co_return Interpret(first);
    TG_AWAIT(const auto second, Put(Condition::Absent(), {}, cancel));
    co_return Interpret(second);
  }

  Task<Result<Answer>> TryUnchanged(Condition wrong, Cancellation cancel) {
    TG_AWAIT(const auto on_missing, Put(wrong, {}, cancel));
    TG_CO_CHECK(Interpret(on_missing));
    const bool refused_missing = !on_missing && !on_missing.error().maybe_applied();
    Result<PutResult> made = on_missing;
    if (!made) {
      TG_AWAIT(made, Put({}, {}, cancel));
    }
    TG_CO_CHECK(made);
    TG_AWAIT(const auto on_present, Put(wrong, {}, cancel));
    TG_CO_ASSIGN(const Answer answer, Interpret(on_present));
    if (answer == Answer::kNo) co_return answer;
    TG_AWAIT(const auto right, Put(Condition::Unchanged(made->revision), {}, cancel));
    co_return IfAccepted(right, refused_missing ? Answer::kYes : Answer::kOnlyIfPresent);
  }

  // `answer`, if the store has accepted a request that stated the right revision.
  template <class T>
  Result<Answer> IfAccepted(const Result<T>& result, Answer answer) {
    if (result) return answer;
    const Error& error = result.error();
    if (error.code() != Code::kPreconditionFailed || error.maybe_applied()) return error;
    refused_right_revision_ = true;
    return Answer::kNo;
  }

  Task<Result<Answer>> TryCompletion(Condition failing, Cancellation cancel) {
    Provider& provider = *store_->provider;
    TG_AWAIT_CHECK(Put({}, {}, cancel));
    Upload upload{{.key = key_, .condition = std::move(failing), .unquoted_etag = unquoted_etag_}};
    TG_AWAIT_ASSIGN(upload.id, BeginUpload(store_, provider, upload.target, cancel));
    upload_ = std::move(upload);
    TG_AWAIT_ASSIGN(PartReceipt part, provider.UploadPart(*upload_, {}, "probe", cancel));
    TG_AWAIT(const auto result,
             provider.CompleteUpload(*upload_, {std::move(part)}, {.rewrites = true}, cancel));
    co_return Interpret(result);
  }

  Task<Result<Answer>> TryDelete(Condition wrong, Cancellation cancel) {
    Provider& provider = *store_->provider;
    TG_AWAIT_ASSIGN(const PutResult made, Put({}, {}, cancel));
    DeleteTarget target{key_, std::move(wrong), {}, unquoted_etag_};
    TG_AWAIT(const Status deleted, provider.Delete(target, cancel));
    TG_CO_ASSIGN(const Answer answer, Interpret(deleted));
    if (answer == Answer::kNo) co_return answer;
    target.condition = Condition::Unchanged(made.revision);
    TG_AWAIT(const Status right, provider.Delete(target, cancel));
    co_return IfAccepted(right, answer);
  }

  Task<Result<Answer>> TryMetadata(Cancellation cancel) {
    Metadata metadata;
    metadata.emplace("probe", "kept");
    TG_AWAIT_CHECK(Put({}, std::move(metadata), cancel));
    TG_AWAIT_ASSIGN(const ObjectInfo info, store_->provider->Head(key_, /*urgent=*/false, cancel));
    co_return info.metadata.contains("probe") ? Answer::kYes : Answer::kNo;
  }

  StoreRef store_;
  std::string key_;
  bool unquoted_etag_;
  bool refused_right_revision_ = false;
  std::optional<Upload> upload_;
  bool wrote_ = false;
};

Error Inconclusive(const Error& error, std::string_view url) {
  // The caller's own write has not been sent.
  Error certain = WithDoubt(error, false);
  if (error.code() != Code::kPermissionDenied) return certain;
  return CausedBy(error.code(),
                  fmt::format("cannot tell whether the store enforces conditions, as the probe {} "
                              "was refused: {}; allow it, or set conditional_put=trust",
                              url, error.message()),
                  certain);
}

const ConditionSupport& SupportOf(const StoreContext& store, Condition::Kind kind) {
  const ProviderTraits& traits = store.provider->traits();
  return kind == Condition::Kind::kAbsent ? traits.if_absent : traits.if_unchanged;
}

// Nothing if it takes a probe.
std::optional<Answer> KnownAnswer(const StoreContext& store, Enforced enforced) {
  if (enforced == Enforced::kNever) return Answer::kNo;
  if (enforced == Enforced::kAlways || store.settings.conditional_put == ConditionalPut::kTrust) {
    return Answer::kYes;
  }
  if (enforced == Enforced::kIfTrusted) return Answer::kNo;
  return std::nullopt;
}

Error NotEnforced(const ConditionSupport& support, Condition::Kind kind, Publisher publisher) {
  const bool in_parts = publisher == Publisher::kCompletion;
  if ((in_parts ? support.completion : support.put) != Enforced::kIfProbed) {
    return MakeError(Code::kUnsupported, "a write {} is refused, as {}; nothing was written",
                     kind == Condition::Kind::kAbsent ? "if absent" : "if unchanged",
                     support.caveat);
  }
  return MakeError(Code::kUnsupported,
                   "a probe showed that this store does not enforce {}{}, so the write could "
                   "overwrite another's; nothing was written",
                   kind == Condition::Kind::kAbsent ? "If-None-Match" : "If-Match",
                   in_parts ? " on an upload in parts" : "");
}

}  // namespace

Task<Result<Answer>> ProbeCache::Ask(StoreRef store, Question question, std::string near,
                                     Cancellation cancel) {
  Finding& finding = findings_[static_cast<std::size_t>(question)];
  if (finding.answer) co_return *finding.answer;
  const int failures_before = finding.failures;
  TG_AWAIT_ASSIGN(Mutex::Turn turn, turn_.Lock(cancel));
  if (finding.answer) co_return *finding.answer;
  // Those who waited for a probe share its failure, and do not repeat it one after another.
  if (finding.failures != failures_before) co_return *finding.failure;

  const std::string key = ScratchKey(std::move(near), store->runtime.loop);
  const auto experiment =
      std::make_shared<Experiment>(store, key,
                                   question == Question::kCompletionEnforcesUnchanged &&
                                       WantsUnquotedEtag(Question::kPutEnforcesUnchanged));
  TG_AWAIT(Result<Answer> answer, experiment->Run(question, cancel));
  if (answer) {
    finding.answer = *answer;
    finding.unquoted_etag = *answer != Answer::kNo && experiment->unquoted_etag();
  } else {
    answer = Inconclusive(answer.error(), store->root + key);
    if (!cancel.cancelled()) {
      finding.failure = answer.error();
      ++finding.failures;
    }
  }
  turn.reset();

  if (!experiment->left_something()) co_return answer;
  const auto cleanup = Cleanup::Start(
      store->runtime, "remove the probe " + store->root + key,
      [experiment](Cancellation limit) { return experiment->CleanUp(std::move(limit)); });
  if (answer) TG_AWAIT_VOID(cleanup->Wait(cancel));
  co_return answer;
}

Task<Result<Answer>> Enforcement(StoreRef store, Condition::Kind kind, Publisher publisher,
                                 std::string near, Cancellation cancel) {
  if (store->settings.conditional_put == ConditionalPut::kDisabled) co_return Answer::kNo;
  const ConditionSupport& support = SupportOf(*store, kind);
  const bool in_parts = publisher == Publisher::kCompletion;
  const auto known = KnownAnswer(*store, in_parts ? support.completion : support.put);
  if (known) co_return *known;

  const bool absent = kind == Condition::Kind::kAbsent;
  Answer put = Answer::kYes;
  if (support.put == Enforced::kIfProbed) {
    const Question of_put = absent ? Question::kPutEnforcesAbsent : Question::kPutEnforcesUnchanged;
    TG_AWAIT_ASSIGN(put, store->probes->Ask(store, of_put, near, cancel));
  }
  if (put == Answer::kNo || !in_parts) co_return put;
  const Question of_completion =
      absent ? Question::kCompletionEnforcesAbsent : Question::kCompletionEnforcesUnchanged;
  TG_AWAIT_ASSIGN(const Answer completion, store->probes->Ask(store, of_completion, near, cancel));
  if (completion == Answer::kNo) co_return completion;
  co_return put;
}

Task<Result<bool>> EnforcesOnDelete(StoreRef store, std::string near, Cancellation cancel) {
  const Enforced enforced = store->provider->traits().delete_if_unchanged;
  // conditional_put=trust vouches for writes alone: many stores that enforce those ignore this.
  if (enforced != Enforced::kIfProbed) co_return enforced == Enforced::kAlways;
  if (store->settings.conditional_put == ConditionalPut::kDisabled) co_return false;
  TG_AWAIT_ASSIGN(const Answer answer, store->probes->Ask(store, Question::kDeleteEnforcesUnchanged,
                                                          std::move(near), std::move(cancel)));
  co_return answer == Answer::kYes;
}

Task<Status> RequireEnforcement(StoreRef store, WriteTarget& target, Publisher publisher,
                                Cancellation cancel) {
  const Condition::Kind kind = target.condition.kind();
  if (kind == Condition::Kind::kNone) co_return Status();
  target.unquoted_etag = store->probes->WantsUnquotedEtag(Question::kPutEnforcesUnchanged);
  if (target.condition.best_effort()) co_return Status();
  if (store->settings.conditional_put == ConditionalPut::kDisabled) {
    co_return Error(Code::kUnsupported, "conditional writes are off (conditional_put=disabled)");
  }
  TG_AWAIT_ASSIGN(const Answer answer, Enforcement(store, kind, publisher, target.key, cancel));
  if (answer == Answer::kNo) co_return NotEnforced(SupportOf(*store, kind), kind, publisher);
  target.unquoted_etag = store->probes->WantsUnquotedEtag(Question::kPutEnforcesUnchanged);
  if (answer == Answer::kOnlyIfPresent) {
    TG_AWAIT(const auto present, store->provider->Head(target.key, /*urgent=*/false, cancel));
    if (!present && present.error().code() == Code::kNotFound) {
      co_return ConditionFailed(target.condition);
    }
    if (!present) co_return present.error();
  }
  co_return Status();
}

Task<bool> CorrectEtagForm(StoreRef store, WriteTarget& target, const Result<PutResult>& result,
                           Cancellation cancel) {
  constexpr Question kQuestion = Question::kPutEnforcesUnchanged;
  const bool unprobed =
      target.condition.best_effort() || store->settings.conditional_put == ConditionalPut::kTrust;
  if (result || !unprobed || target.unquoted_etag || result.error().http_status() != 412 ||
      result.error().maybe_applied() || target.condition.kind() != Condition::Kind::kUnchanged ||
      store->provider->traits().if_unchanged.put != Enforced::kIfProbed) {
    co_return false;
  }
  TG_AWAIT(const auto info, store->provider->Head(target.key, /*urgent=*/false, cancel));
  if (!info || info->revision != target.condition.revision()) co_return false;
  TG_AWAIT(const auto answer, store->probes->Ask(store, kQuestion, target.key, cancel));
  target.unquoted_etag = answer && store->probes->WantsUnquotedEtag(kQuestion);
  co_return target.unquoted_etag;
}

}  // namespace tidegate::internal
