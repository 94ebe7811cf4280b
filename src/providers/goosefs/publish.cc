#include "providers/goosefs/publish.h"

#include <optional>
#include <utility>

#include "providers/goosefs/scratch_names.h"

namespace tidegate::internal::goosefs {
namespace {

// A round is lost only to another write that has succeeded.
constexpr int kMostRounds = 100;
constexpr Duration kGraceAfterCancel = std::chrono::seconds(30);
constexpr Duration kGraceOnClosing = std::chrono::seconds(5);

bool Is(const Status& status, Code code) { return !status && status.error().code() == code; }

// Null if nothing is there.
Task<Result<std::optional<File>>> Look(Cluster& cluster, std::string key, Cancellation cancel) {
  TG_AWAIT(Result<File> file, cluster.Stat(std::move(key), /*urgent=*/true, std::move(cancel)));
  if (file) co_return std::optional(*std::move(file));
  if (file.error().code() == Code::kNotFound) co_return std::optional<File>();
  co_return file.error();
}

// The source is looked at first, so a rename that lands between the two looks is still seen.
Task<Result<ReadBack>> HasArrived(Cluster& cluster, std::string from, std::string to,
                                  std::int64_t id, Cancellation cancel) {
  TG_AWAIT_ASSIGN(const auto source, Look(cluster, std::move(from), cancel));
  if (source) co_return ReadBack();
  TG_AWAIT_ASSIGN(const auto target, Look(cluster, std::move(to), cancel));
  if (target && target->id == id) co_return ReadBack{.landed = true};
  co_return ReadBack{.lost = Error(Code::kOutcomeUnknown,
                                   "the outcome is unknown: a reply was lost, and someone else has "
                                   "since replaced or deleted the file")};
}

Task<Result<ReadBack>> Exists(Cluster& cluster, std::string key, Cancellation cancel) {
  TG_AWAIT_ASSIGN(const auto file, Look(cluster, std::move(key), std::move(cancel)));
  co_return ReadBack{.landed = file.has_value()};
}

// The steps of one publication. It is shared with an overwrite that outlasts its call.
class Publisher : public std::enable_shared_from_this<Publisher> {
 public:
  Publisher(std::shared_ptr<Cluster> cluster, Publication file)
      : cluster_(std::move(cluster)), file_(std::move(file)), replaced_(cluster_->loop()) {}

  Task<Status> Run(Cancellation cancel) {
    TG_AWAIT(Status published, Place(std::move(cancel)));
    caller_left_ = true;
    if (!published && !replacing_ && !stranded_) Discard(cluster_, file_.scratch);
    co_return published;
  }

 private:
  Task<Status> Place(Cancellation cancel) {
    const Condition::Kind kind = file_.condition.kind();
    for (int round = 0; round < kMostRounds; ++round) {
      if (kind != Condition::Kind::kUnchanged) {
        TG_AWAIT(const Status moved,
                 MoveIn(file_.scratch, file_.id, file_.size, Pace::kUsual, cancel));
        if (!Is(moved, Code::kAlreadyExists)) co_return moved;
        if (kind == Condition::Kind::kAbsent) {
          co_return CausedBy(Code::kAlreadyExists, ConditionFailed(file_.condition).message(),
                             moved.error());
        }
      }
      TG_AWAIT_ASSIGN(const auto old, Look(*cluster_, file_.key, cancel));
      if (old && old->folder) co_return InvalidArgument("a directory has this name");
      const std::string revision = old ? std::to_string(old->id) : "";
      TG_CO_CHECK(CheckCondition(file_.condition, old ? &revision : nullptr));
      if (!old) continue;

      TG_CO_CHECK(cancel.Check());
      replacing_ = true;
      cluster_->runtime().tasks.Spawn(ReplaceDespite(shared_from_this(), *old, cancel));
      while (replacing_) {
        TG_AWAIT(const Status woken, replaced_.Wait(cancel));
        if (!woken && replacing_) co_return WithDoubt(woken.error(), true);
      }
      if (!Is(result_, Code::kAlreadyExists)) co_return result_;
    }
    co_return Error(Code::kUnavailable, "other writers kept replacing the file");
  }

  Task<Status> Move(const std::string& from, const std::string& to, std::uint64_t size, Pace pace,
                    Settle settle, Cancellation cancel) {
    settle.goes_first = file_.goes_first;
    return cluster_->Send(
        {"rename", file_.key,
         Rename(cluster_->PathOf(from), cluster_->PathOf(to), cluster_->NewOperation()),
         RequestClass::kWrite, pace, std::move(settle), size},
        std::move(cancel));
  }

  Task<Status> MoveIn(std::string from, std::int64_t id, std::uint64_t size, Pace pace,
                      Cancellation cancel) {
    const Settle settle{.read = [&](Cancellation stop) {
      return HasArrived(*cluster_, from, file_.key, id, std::move(stop));
    }};
    TG_AWAIT(Status moved, Move(from, file_.key, size, pace, settle, std::move(cancel)));
    if (!Is(moved, Code::kNotFound)) co_return moved;
    co_return CausedBy(Code::kFailed,
                       "someone else removed the file before it was renamed into place",
                       moved.error());
  }

  static Task<void> ReplaceDespite(std::shared_ptr<Publisher> self, File old, Cancellation cancel) {
    Runtime& runtime = self->cluster_->runtime();
    const Duration copies = CopyTime(old.length) + CopyTime(self->file_.size);
    CancelSource after_closing;
    CancelSource grace(after_closing.token());
    grace.SetCaller(cancel.caller());
    const CancelWatch on_closing(runtime.closing.token(), [&] {
      after_closing.CancelAfter(runtime.loop, kGraceOnClosing + copies);
    });
    const CancelWatch on_cancel(
        cancel, [&] { grace.CancelAfter(runtime.loop, kGraceAfterCancel + copies); });
    TG_AWAIT(self->result_, self->Replace(std::move(old), grace.token()));
    self->replacing_ = false;
    self->replaced_.NotifyAll();
    if (!self->caller_left_ || self->result_) co_return;
    if (self->stranded_) {
      runtime.Warn(fmt::format("put {}: {}", self->cluster_->UrlOf(self->file_.key),
                               self->result_.error().message()));
    } else {
      Discard(self->cluster_, self->file_.scratch);
    }
  }

  // Code::kAlreadyExists means that another writer has taken the key in the gap.
  Task<Status> Replace(File old, Cancellation cancel) {
    const std::string aside = ScratchKey(cluster_->loop(), file_.key, Scratch::kOld);
    const Settle settle{
        .read = [&](Cancellation stop) { return Exists(*cluster_, aside, std::move(stop)); }};
    TG_AWAIT(const Status vacated,
             Move(file_.key, aside, old.length, Pace::kPaysForNext, settle, cancel));
    if (!vacated && !Is(vacated, Code::kNotFound)) {
      if (!vacated.error().maybe_applied()) co_return vacated;
      TG_AWAIT_RETURN(Restore(aside, old, vacated.error(), /*is_aside=*/false, cancel));
    }
    TG_AWAIT(const Status moved,
             MoveIn(file_.scratch, file_.id, file_.size, Pace::kPaidFor, cancel));
    if (!vacated) co_return moved;
    if (Is(moved, Code::kAlreadyExists)) {
      // After a crash in mid-rename, a master may still show the old file where its bytes are not.
      TG_AWAIT(const auto now, Look(*cluster_, file_.key, cancel));
      if (!now || (*now && (*now)->id == old.id)) {
        co_return Strand(aside, now ? moved.error() : now.error());
      }
    } else if (!moved) {
      TG_AWAIT_RETURN(Restore(aside, old, moved.error(), /*is_aside=*/true, cancel));
    }
    const auto cleanup = Discard(cluster_, aside);
    TG_AWAIT_VOID(cleanup->Wait(cancel));
    co_return moved;
  }

  // Gives the error of a write that failed for `cause`. Unless `is_aside`, the old file may never
  // have left its place, or may yet do so.
  Task<Status> Restore(std::string aside, File old, Error cause, bool is_aside,
                       Cancellation cancel) {
    CancelSource last_chance;
    if (cancel.cancelled()) {
      last_chance.CancelAfter(cluster_->loop(), kGraceOnClosing + CopyTime(old.length));
      cancel = last_chance.token();
    }
    TG_AWAIT(const Status back, MoveIn(aside, old.id, old.length, Pace::kUrgent, cancel));
    if (back) {
      const Code code = cause.code() == Code::kOutcomeUnknown ? Code::kUnavailable : cause.code();
      co_return WithDoubt(CausedBy(code, cause.message() + "; the old file is in place", cause),
                          false);
    }
    TG_AWAIT(const auto now, Look(*cluster_, file_.key, cancel));
    if (!is_aside || !now || !*now || !(*now)->is_object() || (*now)->id == old.id) {
      co_return Strand(aside, cause);
    }
    Discard(cluster_, aside);
    co_return (*now)->id == file_.id ? Status() : Status(cause);
  }

  Error Strand(const std::string& aside, const Error& cause) {
    stranded_ = true;
    const std::string message = fmt::format(
        "{}; if the file is now missing, its old bytes are in {} and the new ones in {}",
        cause.message(), cluster_->UrlOf(aside), cluster_->UrlOf(file_.scratch));
    return WithDoubt(CausedBy(Code::kOutcomeUnknown, message, cause), true);
  }

  std::shared_ptr<Cluster> cluster_;
  Publication file_;
  bool replacing_ = false;
  Notifier replaced_;
  Status result_;  // Of the last replacement.
  bool caller_left_ = false;
  bool stranded_ = false;  // The key may hold neither file, so both must stay.
};

}  // namespace

Task<Status> Publish(std::shared_ptr<Cluster> cluster, Publication file, Cancellation cancel) {
  const auto publisher = std::make_shared<Publisher>(std::move(cluster), std::move(file));
  TG_AWAIT_RETURN(publisher->Run(std::move(cancel)));
}

std::shared_ptr<Cleanup> Discard(const std::shared_ptr<Cluster>& cluster, const std::string& key) {
  return Cleanup::Start(
      cluster->runtime(), "remove " + cluster->UrlOf(key),
      [cluster, key](Cancellation limit) { return cluster->RemoveScratch(key, std::move(limit)); });
}

}  // namespace tidegate::internal::goosefs
