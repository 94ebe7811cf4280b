#include <string>
#include <utility>

#include "transfer/compare.h"
#include "transfer/deleter.h"
#include "transfer/listing.h"
#include "transfer/local_disk.h"
#include "transfer/sender.h"
#include "transfer/sync_index.h"
#include "transfer/verbs.h"

namespace tidegate::transfer {
namespace {

// Whether any change from now on will give the file another version. It may wait a moment for that.
bool IsSettled(const Root& root, const Version& version) {
  if (version.file) return AwaitTick(version.file->changed);
  if (!root.traits.revisions_are_etags || LooksLikeDigest(root, version.revision)) return true;
  // Any other ETag may be made from a time in whole seconds, as a web server's is.
  const bool dated = version.modified != decltype(version.modified)();
  return dated && AwaitTick(std::chrono::floor<std::chrono::seconds>(version.modified));
}

// The version of a copy that has just been made, unless somebody has changed it already.
std::optional<Version> VersionWritten(const FileCopy& file, const Copied& copied) {
  using std::chrono::floor;
  using std::chrono::seconds;
  if (!file.to->is_local()) {
    if (IsBlank(copied.revision)) return std::nullopt;
    return Version{.size = copied.size, .revision = copied.revision};
  }
  const std::optional<ObjectInfo> now = ExamineFile(file.id());
  if (!now || !copied.dated || now->size != copied.size) return std::nullopt;
  const bool ours =
      now->modified == *copied.dated || now->modified == floor<seconds>(*copied.dated);
  return ours ? std::optional(Version::Of(*now)) : std::nullopt;
}

// Merges the two listings as they come, so memory stays flat and copies start with the first pages.
// A key that both show is right in any order. A key that one seems to lack is believed only if the
// order of both vouches for it; otherwise that store is asked about the key itself. Deletes wait
// until all else has succeeded.
class Syncer {
 public:
  Syncer(Job& job, const CopyPlan& plan, const Options& options)
      : job_(job),
        transfer_(*plan.folders.front()),
        from_(transfer_.from),
        to_(transfer_.to),
        options_(options),
        source_(job, from_, options, KeepsMarkers()),
        target_(job, to_, options, KeepsMarkers()),
        sender_(job, plan, options,
                [this](const FileCopy& file, const Copied& copied) { NoteCopied(file, copied); }),
        index_(UsesIndex() ? options.index_folder : "", from_, to_) {}

  void Run() {
    const auto folder = from_.is_local() ? std::optional(IdentityOf(SourcePath())) : std::nullopt;
    Merge();
    job_.Join();
    // Not before, since a copy may resume from its temporary file.
    if (to_.is_local() && !options_.dry_run && !job_.stopped()) Sweep();
    // So that the next program's change to a copy shows, even if it puts the time back.
    AwaitTick(last_write_);
    const bool saw_all = source_.finished() && job_.progress().failed == 0 && !job_.stopped() &&
                         options_.filter.empty();
    const Status saved = options_.dry_run
                             ? Status()
                             : index_.Save(saw_all && options_.comparison == Comparison::kDigests);
    if (!saved) job_.Warn(saved.error().message());
    if (!extra_.status()) return job_.Fail(extra_.status().error(), to_.text);
    if (extra_.size() == 0 || job_.stopped()) return;
    const bool all_well = job_.progress().failed == 0;
    // An empty folder may be a disk that is not mounted.
    if (all_well && !source_.held_files()) {
      return job_.Fail(
          MakeError(Code::kNotFound, "{} holds no files, so nothing was deleted; rm -r empties {}",
                    from_.text, to_.text),
          to_.text, from_.text);
    }
    if (all_well && folder && *folder != IdentityOf(SourcePath())) {
      return job_.Fail(
          MakeError(Code::kNotFound, "{} was moved or unmounted meanwhile, so nothing was deleted",
                    from_.text),
          to_.text, from_.text);
    }
    if (all_well && !(source_.orderly() && target_.orderly())) extra_ = ConfirmExtra();
    if (job_.progress().failed > 0) return WarnNothingDeleted(job_, to_);
    DeleteAll(job_, extra_, {.dry_run = options_.dry_run});
  }

 private:
  std::string SourcePath() const { return from_.root->id + from_.prefix(); }
  bool KeepsMarkers() const {
    return from_.root->traits.holds_folder_markers && to_.root->traits.holds_folder_markers;
  }
  bool UsesIndex() const {
    return !options_.no_clobber && options_.comparison != Comparison::kSizes;
  }
  std::string Relative(const FileCopy& file) const {
    return file.to_key.substr(to_.prefix().size());
  }

  void Sweep() {
    // A copy that has just failed may be resumed by the next run.
    const std::chrono::hours least_age(
        job_.progress().failed > 0 && !job_.resume().folder.empty() ? 24 : 0);
    job_.Spawn(job_.Offload(
        [folder = to_.root->id + to_.prefix(), prunes = options_.delete_extra, least_age] {
          RemoveAbandonedFiles(folder, prunes, least_age);
          return Status();
        }));
    job_.Join();
  }

  void Merge() {
    while (GoesOn()) {
      source_.Fetch();
      target_.Fetch();
      if (sender_.full() || source_.waiting() || target_.waiting()) {
        job_.Step();
      } else {
        TakeNext();
      }
      job_.progress().all_found = source_.finished();
    }
  }

  bool GoesOn() const {
    // A bucket that cannot be listed would refuse a look at each key too.
    if (job_.stopped() || (target_.failed() && !to_.is_local())) return false;
    if (!source_.finished()) return true;
    return options_.delete_extra && !source_.failed() && !target_.finished();
  }

  void TakeNext() {
    if (source_.finished() || (!target_.finished() && target_.next_key() < source_.next_key())) {
      return OnExtra(target_.Take());
    }
    ObjectInfo object = source_.Take();
    const std::string key = object.key;
    object.key.insert(0, from_.prefix());
    std::optional<ObjectInfo> there;
    if (!target_.finished() && target_.next_key() == key) there = target_.Take();
    FileCopy file = CopyOfListed(transfer_, object);
    if (const Status usable = CheckSource(file, key); !usable)
      return sender_.Reject(file, usable.error());
    if (there) return OnBoth(std::move(file), std::move(object), *std::move(there));
    if (source_.orderly() && target_.stays_orderly()) return Send(std::move(file));
    sender_.checks().Add(0, LookFor(std::move(file), std::move(object)));
  }

  Status CheckSource(const FileCopy& file, const std::string& relative) {
    if (!to_.is_local()) return {};
    if (!from_.is_local()) {
      TG_CHECK(CheckLocalPath(relative));
      TG_CHECK(clashes_.Add(relative));
    }
    if (!options_.delete_extra) return {};
    const std::string folder = to_.root->id + to_.prefix();
    TG_CHECK(target_links_.CheckOwnName(folder, relative));
    if (!from_.is_local()) return {};
    const std::string real = source_links_.Follow(from_.root->id + file.from_key);
    if (!real.starts_with(folder) || real == folder + relative) return {};
    return InvalidArgument("a link puts it inside {}, where it could be deleted", to_.text);
  }

  void OnExtra(ObjectInfo object) {
    if (options_.delete_extra && from_.is_local() && job_.progress().failed == 0) {
      const Status seen = CheckNoBrokenLink(SourcePath(), object.key);
      if (!seen) job_.Fail(seen.error(), to_.text, from_.text);
    }
    object.key.insert(0, to_.prefix());
    if (options_.delete_extra && object.key != to_.root->traits.own_key)
      extra_.Add({&to_, std::move(object.key)});
  }

  Task<Status> LookFor(FileCopy file, ObjectInfo object) {
    TG_AWAIT(auto there, job_.Await(to_.root->store.Head(file.to_key)));
    if (there) {
      OnBoth(std::move(file), std::move(object), *std::move(there));
    } else if (ShowsAbsence(there.error())) {
      Send(std::move(file));
    } else {
      sender_.Reject(file, there.error());
    }
    co_return Status();
  }

  // For those who may list and write but not read, the listing has to do.
  bool ShowsAbsence(const Error& error) const {
    return error.code() == Code::kNotFound ||
           (error.code() == Code::kPermissionDenied && source_.orderly() && target_.orderly());
  }

  void OnBoth(FileCopy file, ObjectInfo object, ObjectInfo there) {
    there.key = file.to_key;
    Counterparts pair{from_.root.get(), std::move(object), to_.root.get(), std::move(there)};
    std::optional<bool> same =
        options_.no_clobber ? true : CompareListed(pair, options_.comparison);
    if (!same.has_value() && options_.comparison != Comparison::kContents &&
        index_.KnowsEqual(Relative(file), Version::Of(pair.source),
                          Version::Of(pair.destination))) {
      same = true;
    }
    if (same.has_value() || !CanCompare(pair, options_.comparison))
      return Conclude(std::move(file), same.value_or(false));
    const std::uint64_t bytes = ComparisonBytes(pair.source.size);
    sender_.checks().Add(bytes, Compare(std::move(file), std::move(pair)));
  }

  Task<Status> Compare(FileCopy file, Counterparts pair) {
    const Version source = Version::Of(pair.source);
    const Version destination = Version::Of(pair.destination);
    const bool settled = IsSettled(*pair.from, source) && IsSettled(*pair.to, destination);
    TG_AWAIT(const auto same, CompareContents(job_, pair, options_.comparison));
    if (same.value_or(false) && settled) index_.NoteEqual(Relative(file), source, destination);
    if (same) {
      Conclude(std::move(file), *same);
    } else {
      sender_.Reject(file, same.error());
    }
    co_return Status();
  }

  void Conclude(FileCopy file, bool leave) {
    if (!leave) return Send(std::move(file));
    ++job_.progress().skipped;
  }

  void Send(FileCopy file) {
    file.settled = UsesIndex() && file.seen && IsSettled(*from_.root, *file.seen);
    sender_.Send(std::move(file));
  }

  void NoteCopied(const FileCopy& file, const Copied& copied) {
    if (!file.settled || !file.seen || options_.dry_run || copied.size == 0) return;
    const std::optional<Version> written = VersionWritten(file, copied);
    if (!written) return;
    if (written->file) last_write_ = written->file->changed;
    if (copied.source) {
      if (copied.source->revision == file.seen->revision)
        index_.NoteEqual(Relative(file), *file.seen, *written);
    } else if (copied.revision == file.seen->revision || !from_.root->traits.revisions_recur) {
      index_.NoteEqual(Relative(file), *file.seen, *written);
    } else {
      job_.Spawn(NoteIfUnchanged(file, *file.seen, *written));
    }
  }

  // The store may have copied a later version than was listed.
  Task<Status> NoteIfUnchanged(FileCopy file, Version seen, Version written) {
    TG_AWAIT(const auto now, job_.Await(from_.root->store.Head(file.from_key)));
    if (now && now->revision == seen.revision) index_.NoteEqual(Relative(file), seen, written);
    co_return Status();
  }

  // Gives those that the source itself says it lacks.
  ObjectSpool ConfirmExtra() {
    ObjectSpool confirmed;
    while (extra_.size() > 0 && job_.progress().failed == 0 && !job_.stopped()) {
      if (sender_.checks().full()) {
        job_.Step();
      } else if (const auto next = extra_.Take(1)) {
        sender_.checks().Add(0, Confirm(next->front().key, confirmed));
      } else {
        job_.Fail(next.error(), to_.text);
      }
    }
    job_.Join();
    return confirmed;
  }

  Task<Status> Confirm(std::string key, ObjectSpool& confirmed) {
    const std::string from_key = from_.prefix() + key.substr(to_.prefix().size());
    TG_AWAIT(const auto found, job_.Await(from_.root->store.Head(from_key)));
    if (found) co_return Status();
    // Code::kInvalidArgument is about a key that the source cannot hold.
    if (found.error().code() == Code::kNotFound || found.error().code() == Code::kInvalidArgument) {
      confirmed.Add({&to_, std::move(key)});
    } else {
      job_.Fail(found.error(), to_.Url(key));
    }
    co_return Status();
  }

  Job& job_;
  const Transfer& transfer_;
  const Location& from_;
  const Location& to_;
  const Options& options_;
  Side source_;
  Side target_;
  Sender sender_;
  SyncIndex index_;
  std::chrono::system_clock::time_point last_write_;  // To a local file that the index knows.
  ClashFinder clashes_;
  LinkFollower source_links_;
  LinkFollower target_links_;
  ObjectSpool extra_;  // With whole keys.
};

Status CheckSync(const CopyPlan& plan, const Location& from, const Location& to,
                 const Options& options) {
  if (plan.folders.empty()) {
    return InvalidArgument("{} is no folder; cp copies one object", from.text);
  }
  if (!options.delete_extra) return {};
  TG_CHECK(CheckNotRoot(to));
  if (!LiesInside(from, from.prefix(), to)) return {};
  return InvalidArgument("{} is inside {}, so --delete would delete the source", from.text,
                         to.text);
}

}  // namespace

void Sync(Job& job, const Location& source, const Location& destination, const Options& options) {
  std::vector<Transfer> transfers = {{source, destination}};
  Options deep = options;
  deep.recursive = true;
  const std::optional<CopyPlan> plan = PlanCopy(job, transfers, deep, Verb::kSync);
  if (!plan) return;
  if (const Status fit = CheckSync(*plan, transfers[0].from, transfers[0].to, options); !fit) {
    return job.Refuse(fit.error(), destination.text, source.text);
  }
  Syncer(job, *plan, options).Run();
}

}  // namespace tidegate::transfer
