#include <algorithm>
#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "transfer/alias.h"
#include "transfer/compare.h"
#include "transfer/deleter.h"
#include "transfer/listing.h"
#include "transfer/local_disk.h"
#include "transfer/path_rules.h"
#include "transfer/sender.h"
#include "transfer/verbs.h"

namespace tidegate::transfer {
namespace {

constexpr std::size_t kMostListedAhead = 10'000;

// One side's listing as a line of the objects that take part, with keys relative to the folder.
class Side {
 public:
  Side(Job& job, const Location& folder, const Filter& filter, bool keeps_markers)
      : job_(job),
        listing_(job, folder, /*recursive=*/true),
        filter_(filter),
        keeps_markers_(keeps_markers) {}

  // Asks for a page, if there is room for one. `then` is called when it has come.
  void Fetch(const std::function<void()>& then) {
    if (!listing_.ready() || line_.size() >= kMostListedAhead) return;
    listing_.Next([this, then](Result<ListPage> page) {
      if (page) {
        Append(std::move(page->objects));
      } else {
        failed_ = true;
        job_.Fail(page.error(), listing_.folder().text);
      }
      then();
    });
  }

  // Whether nothing can be said of the next object until a page has come.
  bool waiting() const { return line_.empty() && !listing_.ended(); }
  bool finished() const { return line_.empty() && listing_.ended(); }
  const std::string& next_key() const { return line_.front().key; }
  ObjectInfo Take() {
    ObjectInfo object = std::move(line_.front());
    line_.pop_front();
    return object;
  }

  bool failed() const { return failed_; }
  bool held_files() const { return held_files_; }
  // Whether it has come whole and in byte order so far.
  bool orderly() const { return in_order_ && !failed_ && !listing_.level_by_level(); }
  // Whether no later page can hold a key that sorts before those that have come.
  bool stays_orderly() const {
    return orderly() && (listing_.ended() || listing_.folder().root->lists_in_order());
  }

 private:
  void Append(std::vector<ObjectInfo> objects) {
    if (!std::ranges::is_sorted(objects, {}, &ObjectInfo::key)) {
      std::ranges::sort(objects, {}, &ObjectInfo::key);
    }
    const std::size_t prefix_size = listing_.folder().prefix().size();
    for (ObjectInfo& object : objects) {
      if (object.key <= last_key_) in_order_ = false;
      last_key_ = object.key;
      const bool marker = IsMarker(object);
      held_files_ = held_files_ || !marker;
      object.key.erase(0, prefix_size);
      if (object.key.empty() || (marker && !keeps_markers_)) continue;
      if (filter_.Takes(object.key)) line_.push_back(std::move(object));
    }
  }

  Job& job_;
  Listing listing_;
  const Filter& filter_;
  bool keeps_markers_;
  std::deque<ObjectInfo> line_;
  std::string last_key_;
  bool in_order_ = true;
  bool failed_ = false;
  bool held_files_ = false;
};

// Merges the two listings as they come, so memory stays flat and copies start with the first pages.
// A key that both show is right in any order. A key that one seems to lack is believed only if the
// order of both vouches for it; otherwise that store is asked about the key itself. Deletes wait
// until all else has succeeded.
class Syncer {
 public:
  Syncer(Job& job, const CopyPlan& plan, const Location& to, const Options& options)
      : job_(job),
        from_(*plan.folders.front()),
        to_(to),
        options_(options),
        source_(job, from_, options.filter, KeepsMarkers()),
        target_(job, to, options.filter, KeepsMarkers()),
        sender_(job, plan, to, options,
                {advance_, [this](const FileCopy& file, Copied& copied) { Stamp(file, copied); }}) {
  }

  void Run() {
    const auto folder = from_.is_local() ? std::optional(IdentityOf(SourcePath())) : std::nullopt;
    Advance();
    job_.Run();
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
    DeleteAfterSuccess(job_, to_, extra_, {.dry_run = options_.dry_run});
  }

 private:
  std::string SourcePath() const { return from_.root->id + from_.prefix(); }
  bool KeepsMarkers() const { return from_.root->holds_markers() && to_.root->holds_markers(); }

  void Advance() {
    while (GoesOn() && !sender_.full() && !source_.waiting() && !target_.waiting()) Step();
    job_.progress().all_found = source_.finished();
    if (!GoesOn()) return;
    source_.Fetch(advance_);
    target_.Fetch(advance_);
  }

  bool GoesOn() const {
    // A bucket that cannot be listed would refuse a look at each key too.
    if (job_.stopped() || (target_.failed() && !to_.is_local())) return false;
    if (!source_.finished()) return true;
    return options_.delete_extra && !source_.failed() && !target_.finished();
  }

  void Step() {
    if (source_.finished() || (!target_.finished() && target_.next_key() < source_.next_key())) {
      return OnExtra(target_.Take());
    }
    ObjectInfo object = source_.Take();
    FileCopy file{.from = &from_,
                  .from_key = from_.prefix() + object.key,
                  .to = &to_,
                  .to_key = to_.prefix() + object.key,
                  .size = object.size,
                  .modified = object.modified,
                  .revision = std::move(object.revision)};
    std::optional<ObjectInfo> there;
    if (!target_.finished() && target_.next_key() == object.key) there = target_.Take();
    if (const Status usable = CheckSource(file, object.key); !usable) {
      return sender_.Reject(file, usable.error());
    }
    if (there) return OnBoth(std::move(file), *there);
    if (source_.orderly() && target_.stays_orderly()) return sender_.Send(std::move(file));
    LookFor(std::move(file));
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
    return MakeError(Code::kInvalidArgument, "a link puts it inside {}, where it could be deleted",
                     to_.text);
  }

  void OnExtra(ObjectInfo object) {
    if (options_.delete_extra && from_.is_local() && job_.progress().failed == 0) {
      const Status seen = CheckNoBrokenLink(SourcePath(), object.key);
      if (!seen) job_.Fail(seen.error(), to_.text, from_.text);
    }
    object.key.insert(0, to_.prefix());
    // The Hub makes this file, and needs it to tell which others are in LFS.
    const bool stores_own = to_.root->is_hub() && object.key == ".gitattributes";
    if (options_.delete_extra && !stores_own) extra_.Add({.key = std::move(object.key)});
  }

  void LookFor(FileCopy file) {
    sender_.checks().Add(0, [this, file = std::move(file)](const CheckQueue::Done& done) {
      job_.Await(to_.root->store.Head(file.to_key), [this, file, done](Result<ObjectInfo> there) {
        if (there) {
          OnBoth(file, *there);
        } else if (ShowsAbsence(there.error())) {
          sender_.Send(file);
        } else {
          sender_.Reject(file, there.error());
        }
        done();
      });
    });
  }

  // For those who may list and write but not read, the listing has to do.
  bool ShowsAbsence(const Error& error) const {
    return error.code() == Code::kNotFound ||
           (error.code() == Code::kPermissionDenied && source_.orderly() && target_.orderly());
  }

  void OnBoth(FileCopy file, const ObjectInfo& there) {
    const std::optional<bool> current = IsUpToDate(file, there, options_.checksum);
    if (options_.no_clobber || current) {
      return Conclude(std::move(file), options_.no_clobber || current == true);
    }
    const auto compare = [this, file, there](const CheckQueue::Done& done) {
      CompareContents(job_, file, there, [this, file, done](const Result<bool>& same) {
        if (same) {
          Conclude(file, *same);
        } else {
          sender_.Reject(file, same.error());
        }
        done();
      });
    };
    sender_.checks().Add(ComparisonBytes(there.size), compare);
  }

  void Conclude(FileCopy file, bool leave) {
    if (!leave) return sender_.Send(std::move(file));
    ++job_.progress().skipped;
  }

  // With its source's time, a download is not taken for news by a sync the other way, and a change
  // to the source during the copy is.
  void Stamp(const FileCopy& file, Copied& copied) const {
    if (!to_.is_local() || options_.dry_run || file.modified == decltype(file.modified)()) return;
    if (SetModified(to_.root->id + file.to_key, file.modified)) copied.revision.clear();
  }

  // Gives those that the source itself says it lacks.
  ObjectSpool ConfirmExtra() {
    ObjectSpool confirmed;
    std::function<void()> feed;
    CheckQueue checks(job_, [&feed] { feed(); });
    feed = [&] {
      while (extra_.size() > 0 && !checks.full() && job_.progress().failed == 0 &&
             !job_.stopped()) {
        const auto next = extra_.Take(1);
        if (!next) return job_.Fail(next.error(), to_.text);
        checks.Add(0, [this, &confirmed, key = next->front().key](const CheckQueue::Done& done) {
          Confirm(key, confirmed, done);
        });
      }
    };
    feed();
    job_.Run();
    return confirmed;
  }

  void Confirm(const std::string& key, ObjectSpool& confirmed, const CheckQueue::Done& done) {
    const std::string from_key = from_.prefix() + key.substr(to_.prefix().size());
    job_.Await(from_.root->store.Head(from_key), [&, key, done](const Result<ObjectInfo>& found) {
      // Code::kInvalidArgument is about a key that the source cannot hold.
      if (!found && (found.error().code() == Code::kNotFound ||
                     found.error().code() == Code::kInvalidArgument)) {
        confirmed.Add({.key = key});
      } else if (!found) {
        job_.Fail(found.error(), to_.Url(key));
      }
      done();
    });
  }

  Job& job_;
  const Location& from_;
  const Location& to_;
  const Options& options_;
  const std::function<void()> advance_ = [this] { Advance(); };
  Side source_;
  Side target_;
  Sender sender_;
  ClashFinder clashes_;
  LinkFollower source_links_;
  LinkFollower target_links_;
  ObjectSpool extra_;  // With whole keys.
};

Status CheckSync(const CopyPlan& plan, const Location& from, const Location& to,
                 const Options& options) {
  if (plan.folders.empty()) {
    return MakeError(Code::kInvalidArgument, "{} is no folder; cp copies one object", from.text);
  }
  if (!options.delete_extra) return {};
  TG_CHECK(CheckNotRoot(to));
  if (!LiesInside(from, from.prefix(), to)) return {};
  return MakeError(Code::kInvalidArgument, "{} is inside {}, so --delete would delete the source",
                   from.text, to.text);
}

}  // namespace

void Sync(Job& job, const Location& source, const Location& destination, const Options& options) {
  // Syncing a folder with itself changes nothing, and a true mirror can look just like an alias.
  const Result<Location> to = source.prefix() == destination.prefix()
                                  ? destination
                                  : ResolveAlias(job, source, destination);
  if (!to) return job.Refuse(to.error(), destination.text, source.text);
  const std::vector<Location> sources = {source};
  const std::optional<CopyPlan> plan = PlanCopy(job, sources, *to, /*recursive=*/true, "sync");
  if (!plan) return;
  if (const Status fit = CheckSync(*plan, source, *to, options); !fit) {
    return job.Refuse(fit.error(), to->text, source.text);
  }
  Syncer(job, *plan, *to, options).Run();
}

}  // namespace tidegate::transfer
