#include <string>
#include <utility>

#include "transfer/identify.h"
#include "transfer/listing.h"
#include "transfer/verbs.h"

namespace tidegate::transfer {
namespace {

Record Entry(std::string url, const ObjectInfo& info) {
  const bool dated = info.modified != decltype(info.modified)();
  return {.url = std::move(url),
          .size = info.size,
          .modified = dated ? std::optional(info.modified) : std::nullopt,
          .revision = info.revision};
}

// Shows the object and the folder of one name.
class Lister {
 public:
  Lister(Job& job, const Location& location, const Filter& filter)
      : job_(job), location_(location), filter_(filter) {}

  Status Run(bool recursive) {
    if (location_.kind == Location::Kind::kMissing) return NothingAt(location_);
    if (location_.kind == Location::Kind::kFile) return ShowObject();
    const Status object = location_.names_folder() ? NothingAt(location_) : ShowObject();
    const bool absent = !object && object.error().code() == Code::kNotFound;
    // Those who may read only inside `d/` are denied `d`, whether or not it exists.
    const bool denied = !object && object.error().code() == Code::kPermissionDenied;
    if (!object && !absent && !denied) return object.error();
    Listing listing(job_, location_, recursive);
    job_.Spawn(ShowRest(listing));
    job_.Join();
    if (found_ || job_.progress().failed > 0 || job_.stopped() || location_.key.empty()) return {};
    return denied ? object.error() : NothingAt(location_);
  }

 private:
  Status ShowObject() {
    TG_ASSIGN(const ObjectInfo info, job_.Wait(location_.root->store.Head(location_.key)));
    found_ = true;
    if (filter_.Takes(location_.name)) job_.Succeed(Entry(location_.text, info));
    return {};
  }

  // Asks for the next page before it shows this one.
  Task<Status> ShowRest(Listing& listing) {
    if (!listing.ready()) co_return Status();
    TG_AWAIT(const auto page, listing.Next());
    job_.Spawn(ShowRest(listing));
    if (page) ShowPage(*page);
    if (!page) job_.Fail(page.error(), location_.text);
    co_return Status();
  }

  // A page holds its objects and its folders apart; they are shown in one order.
  void ShowPage(const ListPage& page) {
    auto folder = page.prefixes.begin();
    for (const ObjectInfo& object : page.objects) {
      for (; folder != page.prefixes.end() && *folder < object.key; ++folder) {
        Show(*folder, {.url = location_.Url(*folder)});
      }
      Show(object.key, Entry(location_.Url(object.key), object));
    }
    for (; folder != page.prefixes.end(); ++folder) Show(*folder, {.url = location_.Url(*folder)});
  }

  void Show(const std::string& key, const Record& record) {
    found_ = true;
    if (filter_.empty() || filter_.Takes(key.substr(location_.prefix().size())))
      job_.Succeed(record);
  }

  Job& job_;
  const Location& location_;
  const Filter& filter_;
  bool found_ = false;  // Anything at all, whether or not the filter takes it.
};

Result<ObjectInfo> Describe(Job& job, const Location& location) {
  TG_ASSIGN(Found found, job.Wait(Identify(job, location, Prefer::kObject)));
  if (!found.object) {
    return InvalidArgument("{} is a folder; ls shows what is inside it", location.text);
  }
  if (location.is_local()) return job.Wait(location.root->store.Head(location.key));
  return std::move(*found.object);
}

}  // namespace

void List(Job& job, const Location& location, bool recursive, const Filter& filter) {
  if (const Status shown = Lister(job, location, filter).Run(recursive); !shown) {
    job.Fail(shown.error(), location.text);
  }
}

void Stat(Job& job, const Location& location) {
  const Result<ObjectInfo> info = Describe(job, location);
  if (!info) return job.Refuse(info.error(), location.text);
  Record record = Entry(location.text, *info);
  record.content_type = info->content_type;
  record.metadata = info->metadata;
  job.Succeed(record);
}

}  // namespace tidegate::transfer
