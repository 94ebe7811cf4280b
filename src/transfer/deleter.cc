#include "transfer/deleter.h"

#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

namespace tidegate::transfer {
namespace {

constexpr std::size_t kKeysInABatch = 1000;
constexpr std::size_t kMostBatchesUnderWay = 8;
// Few enough that a delete does not queue for long after its check.
constexpr std::size_t kMostSingleDeletesUnderWay = 64;

Error ChangedDuringMove() {
  return {Code::kPreconditionFailed, "it changed during the move, so its copy may be older"};
}

}  // namespace

bool IsLink(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_symlink(path, ignored);
}

Status CheckNotRoot(const Location& folder) {
  if (folder.root->id != "/" || !folder.key.empty()) return {};
  return MakeError(Code::kInvalidArgument, "{} is the root of the file system; name a folder",
                   folder.text);
}

Status CheckMayBeEmptied(const Location& folder) {
  // A shell's completion adds the slash, so it is no sign that the link was meant to be followed.
  const std::string bare = folder.text.substr(0, folder.text.find_last_not_of('/') + 1);
  if (folder.is_local() && IsLink(bare)) {
    return MakeError(Code::kInvalidArgument,
                     "{0} is a symbolic link; write {0}/. to empty the folder behind it, or rm {0} "
                     "to remove the link",
                     bare);
  }
  return CheckNotRoot(folder);
}

void Unlink(Job& job, const std::string& path, const std::string& url, bool dry_run) {
  ++job.progress().found;
  std::error_code code;
  if (!dry_run) std::filesystem::remove(path, code);
  if (code) return job.Fail(MakeError(Code::kFailed, "delete {}: {}", url, code.message()), url);
  job.Succeed({.action = Action::kRemove, .url = url});
}

Status CheckUnchanged(const ObjectInfo& seen, const ObjectInfo& now) {
  // An ETag does not show a rewrite with the same bytes, such as a copy onto itself. Times do, but
  // a listing and a header may round them differently.
  const bool dated = seen.modified != decltype(seen.modified)();
  const bool rewritten = dated && now.modified > seen.modified + std::chrono::seconds(1);
  const bool same_revision = seen.revision.empty() || now.revision == seen.revision;
  if (same_revision && now.size == seen.size && !rewritten) return {};
  return ChangedDuringMove();
}

Deleter::Deleter(Job& job, const Location& place, Rules rules, std::function<void()> on_room)
    : job_(job), place_(place), rules_(rules), on_room_(std::move(on_room)) {}

// Not every store deletes on a condition, so a checked object goes by itself, right after its
// check. But where each batch costs a commit, there must be few.
std::size_t Deleter::batch_size() const {
  return rules_.only_unchanged && !place_.root->is_hub() ? 1 : kKeysInABatch;
}

bool Deleter::full() const {
  return batches_ >= (batch_size() == 1 ? kMostSingleDeletesUnderWay : kMostBatchesUnderWay);
}

void Deleter::Add(std::vector<ObjectInfo> batch) {
  if (place_.is_local()) {
    std::erase_if(batch, [this](const ObjectInfo& object) { return StopAtLink(object.key); });
  }
  job_.progress().found += batch.size();
  if (rules_.dry_run) {
    for (const ObjectInfo& object : batch) Report(object.key, {});
    return;
  }
  if (batch.empty()) return;
  ++batches_;
  if (rules_.only_unchanged) return DeleteUnchanged(std::move(batch));
  Delete(std::move(batch));
}

// Says whether `key` lies behind a link, and deals with that link.
bool Deleter::StopAtLink(const std::string& key) {
  if (!last_link_.empty() && key.starts_with(last_link_)) return true;
  const std::string_view parent = std::string_view(key).substr(0, key.rfind('/') + 1);
  if (parent == last_plain_folder_) return false;
  for (auto end = key.find('/'); end != std::string::npos; end = key.find('/', end + 1)) {
    // Not the user's spelling, since one such as `d/sub/..` may stop working during a removal.
    const std::string link = key.substr(0, end);
    if (!IsLink(place_.root->id + link)) continue;
    last_link_ = link + '/';
    if (rules_.removes_links) {
      Unlink(job_, place_.root->id + link, place_.Url(link), rules_.dry_run);
    } else {
      job_.Warn(place_.Url(link) + " is a symbolic link, so nothing behind it is deleted");
    }
    return true;
  }
  last_plain_folder_ = parent;
  return false;
}

void Deleter::DeleteUnchanged(std::vector<ObjectInfo> batch) {
  struct Checks {
    std::size_t left;
    std::vector<ObjectInfo> passed{};
  };
  const auto checks = std::make_shared<Checks>(Checks{batch.size()});
  for (const ObjectInfo& seen : batch) {
    job_.Await(place_.root->store.Head(seen.key), [this, seen, checks](Result<ObjectInfo> now) {
      const bool gone = !now && now.error().code() == Code::kNotFound;
      const Status unchanged = now ? CheckUnchanged(seen, *now) : Status(now.error());
      // A local link whose file has just been moved is still there.
      if (unchanged || (gone && place_.is_local())) {
        checks->passed.push_back(now.value_or(seen));
      } else if (gone) {
        Report(seen.key, {});
      } else {
        Report(seen.key, internal::WithContext("kept " + place_.Url(seen.key), unchanged.error()));
      }
      if (--checks->left == 0) Delete(std::move(checks->passed));
    });
  }
}

void Deleter::Delete(std::vector<ObjectInfo> objects) {
  if (objects.empty() || job_.stopped()) return EndBatch();
  if (batch_size() == 1) return DeleteAlone(objects.front());
  std::vector<std::string> keys;
  keys.reserve(objects.size());
  for (ObjectInfo& object : objects) keys.push_back(std::move(object.key));
  const Store& store = place_.root->store;
  job_.Await(store.DeleteMany(std::move(keys)), [this](Result<std::vector<DeleteResult>> batch) {
    if (!batch) job_.Fail(batch.error(), place_.text);
    for (const DeleteResult& one : batch.value_or({})) Report(one.key, one.result);
    EndBatch();
  });
}

void Deleter::DeleteAlone(const ObjectInfo& object) {
  const Store& store = place_.root->store;
  const Condition unchanged =
      object.revision.empty() ? Condition() : Condition::Unchanged(object.revision).BestEffort();
  job_.Await(store.Delete(object.key, {.condition = unchanged}), [this, key = object.key](
                                                                     const Status& gone) {
    const bool changed = !gone && gone.error().code() == Code::kPreconditionFailed;
    Report(key,
           changed ? internal::WithContext("kept " + place_.Url(key), ChangedDuringMove()) : gone);
    EndBatch();
  });
}

void Deleter::Report(const std::string& key, const Status& deleted) {
  if (!deleted) return job_.Fail(deleted.error(), place_.Url(key));
  job_.Succeed({.action = Action::kRemove, .url = place_.Url(key)});
}

void Deleter::EndBatch() {
  --batches_;
  on_room_();
}

void DeleteAfterSuccess(Job& job, const Location& place, ObjectSpool& objects,
                        Deleter::Rules rules) {
  if (job.stopped() || objects.size() == 0) return;
  if (job.progress().failed > 0) {
    return job.Warn("nothing was deleted from " + place.text + ", since something failed");
  }
  std::function<void()> feed;
  Deleter deleter(job, place, rules, [&feed] { feed(); });
  bool readable = true;
  feed = [&] {
    for (; readable && objects.size() > 0 && !deleter.full() && !job.stopped(); job.Poll()) {
      Result<std::vector<ObjectInfo>> batch = objects.Take(deleter.batch_size());
      readable = batch.has_value();
      if (!readable) return job.Fail(batch.error(), place.text);
      deleter.Add(*std::move(batch));
    }
    job.progress().all_found = objects.size() == 0;
  };
  feed();
  job.Run();
}

}  // namespace tidegate::transfer
