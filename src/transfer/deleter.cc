#include "transfer/deleter.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <system_error>
#include <utility>

#include "transfer/local_disk.h"

namespace tidegate::transfer {
namespace {

constexpr std::size_t kKeysInABatch = 1000;
constexpr std::size_t kMostBatchesUnderWay = 8;
// Few enough that a delete does not queue for long after its check.
constexpr std::size_t kMostSingleDeletesUnderWay = 64;

Error ChangedDuringMove() {
  return {Code::kPreconditionFailed, "it changed during the move, so its copy may be older"};
}

// Whether `now` is still the object that was copied.
bool IsUnchanged(const Doomed& object, const ObjectInfo& now) {
  const Version& seen = object.version;
  // An ETag does not show a rewrite with the same bytes, such as a copy onto itself. Times do, but
  // a listing and a header may round them differently.
  const bool dated = seen.modified != decltype(seen.modified)();
  if (dated && now.modified > seen.modified + std::chrono::seconds(1)) return false;
  if (now.size != seen.size || (!seen.revision.empty() && now.revision != seen.revision))
    return false;
  // A program can put a file's time back, but not its change time. That also moves when another
  // name of the file is deleted.
  return !seen.file || !now.file || now.file->changed == seen.file->changed ||
         seen.file->links > 1 || IsLink(object.place->root->id + object.key);
}

}  // namespace

Status CheckNotRoot(const Location& folder) {
  if (folder.root->id != "/" || !folder.key.empty()) return {};
  return MakeError(Code::kInvalidArgument, "{} is the root of the file system; name a folder",
                   folder.text);
}

Status CheckMayBeEmptied(const Location& folder) {
  // A shell's completion adds the slash, so it is no sign that the link was meant to be followed.
  const std::string bare = folder.text.substr(0, folder.text.find_last_not_of('/') + 1);
  if (folder.is_local() && !folder.derived && IsLink(bare)) {
    return MakeError(Code::kInvalidArgument,
                     "{0} is a symbolic link; write {0}/. to empty the folder behind it, or rm {0} "
                     "to remove the link",
                     bare);
  }
  return CheckNotRoot(folder);
}

void RemoveIfEmpty(const Location& folder) {
  if (folder.is_local() && !FirstLinkAbove(*folder.root, folder.prefix()))
    rmdir(folder.id().c_str());
}

void Unlink(Job& job, const std::string& path, const std::string& url, bool dry_run) {
  ++job.progress().found;
  std::error_code code;
  if (!dry_run) std::filesystem::remove(path, code);
  if (code) return job.Fail(MakeError(Code::kFailed, "delete {}: {}", url, code.message()), url);
  job.Succeed({.action = Action::kRemove, .url = url});
}

std::optional<std::string> FirstLinkAbove(const Root& root, const std::string& key) {
  for (auto end = key.find('/'); end != std::string::npos; end = key.find('/', end + 1)) {
    // Not the user's spelling, since one such as `d/sub/..` may stop working during a removal.
    if (IsLink(root.id + key.substr(0, end))) return key.substr(0, end);
  }
  return std::nullopt;
}

Deleter::Deleter(Job& job, Rules rules, std::function<void()> on_room)
    : job_(job), rules_(rules), on_room_(std::move(on_room)) {}

std::size_t Deleter::room() const {
  // Deletes on a condition go one by one. Where they share a commit, many must be under way.
  if (rules_.only_unchanged && !groups_writes_)
    return kMostSingleDeletesUnderWay - std::min(under_way_, kMostSingleDeletesUnderWay);
  return under_way_ + kKeysInABatch <= kMostBatchesUnderWay * kKeysInABatch ? kKeysInABatch : 0;
}

void Deleter::Add(std::vector<Doomed> objects) {
  std::erase_if(objects, [this](const Doomed& object) { return StopAtLink(object); });
  job_.progress().found += objects.size();
  if (rules_.dry_run) {
    for (const Doomed& object : objects) Report(object, {});
    return;
  }
  under_way_ += objects.size();
  std::map<const Root*, std::vector<Doomed>> batches;
  for (Doomed& object : objects) {
    groups_writes_ = object.place->root->traits.groups_writes;
    if (rules_.only_unchanged) {
      DeleteUnchanged(object);
    } else {
      batches[object.place->root.get()].push_back(std::move(object));
    }
  }
  for (auto& [root, batch] : batches) DeleteBatch(std::move(batch));
}

// Says whether `object` lies behind a link, and deals with that link.
bool Deleter::StopAtLink(const Doomed& object) {
  const Location& place = *object.place;
  if (!place.is_local()) return false;
  const std::string parent = place.root->id + object.key.substr(0, object.key.rfind('/') + 1);
  if (parent == last_plain_folder_) return false;
  for (auto end = parent.find('/'); end != std::string::npos; end = parent.find('/', end + 1)) {
    if (!links_.empty() && links_.contains(parent.substr(0, end + 1))) return true;
  }
  const std::optional<std::string> link = FirstLinkAbove(*place.root, object.key);
  if (!link) {
    last_plain_folder_ = parent;
    return false;
  }
  links_.insert(place.root->id + *link + '/');
  if (rules_.removes_links && link->size() >= place.key.size()) {
    Unlink(job_, place.root->id + *link, place.Url(*link), rules_.dry_run);
  } else {
    job_.Warn(place.Url(*link) + " is a symbolic link, so nothing behind it is deleted");
  }
  return true;
}

void Deleter::DeleteBatch(std::vector<Doomed> objects) {
  if (objects.size() == 1) return DeleteAlone(objects.front(), {});
  std::vector<std::string> keys;
  keys.reserve(objects.size());
  for (const Doomed& object : objects) keys.push_back(object.key);
  const Store& store = objects.front().place->root->store;
  job_.Await(store.DeleteMany(std::move(keys)),
             [this, objects = std::move(objects)](const Result<std::vector<DeleteResult>>& batch) {
               if (!batch) job_.Fail(batch.error(), objects.front().place->text);
               for (std::size_t i = 0; batch && i < objects.size(); ++i)
                 Report(objects[i], batch->at(i).result);
               End(objects.size());
             });
}

void Deleter::DeleteUnchanged(const Doomed& object) {
  job_.Await(object.place->root->store.Head(object.key), [this,
                                                          object](const Result<ObjectInfo>& now) {
    const bool gone = !now && now.error().code() == Code::kNotFound;
    // A local link whose file has just been moved is still there.
    const bool dangles =
        gone && object.place->is_local() && IsLink(object.place->root->id + object.key);
    if (dangles || (now && IsUnchanged(object, *now))) {
      const std::string& revision = now ? now->revision : object.version.revision;
      return DeleteAlone(
          object, revision.empty() ? Condition() : Condition::Unchanged(revision).BestEffort());
    }
    const Error reason = now ? ChangedDuringMove() : now.error();
    Report(object, gone ? Status()
                        : internal::WithContext("kept " + object.place->Url(object.key), reason));
    End(1);
  });
}

void Deleter::DeleteAlone(const Doomed& object, const Condition& condition) {
  job_.Await(object.place->root->store.Delete(object.key, {.condition = condition}),
             [this, object](const Status& deleted) {
               const bool changed = !deleted && deleted.error().code() == Code::kPreconditionFailed;
               Report(object, changed
                                  ? internal::WithContext("kept " + object.place->Url(object.key),
                                                          ChangedDuringMove())
                                  : deleted);
               End(1);
             });
}

void Deleter::Report(const Doomed& object, const Status& deleted) {
  std::string url = object.place->Url(object.key);
  if (!deleted) return job_.Fail(deleted.error(), std::move(url));
  job_.Succeed({.action = Action::kRemove, .url = std::move(url)});
}

void Deleter::End(std::size_t count) {
  under_way_ -= count;
  on_room_();
}

void DeleteAll(Job& job, ObjectSpool& objects, Deleter::Rules rules) {
  std::function<void()> feed;
  Deleter deleter(job, rules, [&feed] { feed(); });
  bool readable = true;
  feed = [&] {
    for (; readable && objects.size() > 0 && deleter.room() > 0 && !job.stopped(); job.Poll()) {
      Result<std::vector<Doomed>> batch = objects.Take(deleter.room());
      readable = batch.has_value();
      if (!readable) return job.Fail(batch.error(), "");
      deleter.Add(*std::move(batch));
    }
    job.progress().all_found = objects.size() == 0;
  };
  feed();
  job.Run();
}

void WarnNothingDeleted(Job& job, const Location& place) {
  job.Warn("nothing was deleted from " + place.text + ", since something failed");
}

}  // namespace tidegate::transfer
