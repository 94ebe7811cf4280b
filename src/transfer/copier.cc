#include "transfer/sender.h"

#include <filesystem>
#include <string>
#include <unordered_set>
#include <utility>

#include "transfer/listing.h"
#include "transfer/local_disk.h"
#include "transfer/verbs.h"

namespace tidegate::transfer {
namespace {

// Feeds a plan to a Sender: its files at once, and its folders a page at a time, as there is room.
class Copier {
 public:
  Copier(Job& job, const CopyPlan& plan, const Options& options, OnCopied on_copied)
      : job_(job),
        plan_(plan),
        options_(options),
        on_copied_(std::move(on_copied)),
        sender_(job, plan, options, on_copied_) {}

  void Run() {
    bool sizes_known = true;
    for (const FileCopy& file : plan_.files) {
      if (file.from->root && !options_.filter.Takes(file.from->name)) continue;
      if (!plan_.folders.empty()) taken_.insert(RealId(file));
      if (!file.seen) sizes_known = false;
      sender_.Offer(file);
    }
    for (const Transfer* folder : plan_.folders) CopyFolder(*folder);
    job_.progress().all_found = sizes_known && !job_.stopped();
    job_.Join();
  }

 private:
  void CopyFolder(const Transfer& folder) {
    ++folders_begun_;
    clashes_ = {};
    for (Listing listing(job_, folder.from, /*recursive=*/true, plan_.first_page);
         listing.ready();) {
      if (sender_.full()) {
        job_.Step();
      } else if (Result<ListPage> page = job_.Wait(listing.Next())) {
        for (ObjectInfo& object : page->objects) OnObject(folder, std::move(object));
      } else {
        job_.Fail(page.error(), folder.to.text, folder.from.text);
      }
    }
  }

  void OnObject(const Transfer& folder, ObjectInfo object) {
    const std::string relative = object.key.substr(folder.from.prefix().size());
    if (!options_.filter.Takes(relative)) return;
    const bool marker = IsMarker(object);
    FileCopy file = CopyOfListed(folder, std::move(object));
    if (marker && (!folder.to.root->traits.holds_folder_markers || file.to_key.empty() ||
                   taken_.contains(file.id()))) {
      return OnSpareMarker(file, relative);
    }
    const Status allowed = Claim(file, relative);
    if (!allowed) return sender_.Reject(file, allowed.error());
    sender_.Offer(std::move(file));
  }

  void OnSpareMarker(const FileCopy& marker, std::string_view relative) {
    const bool is_path =
        relative.empty() || CheckLocalPath(relative.substr(0, relative.size() - 1));
    if (options_.takes_folders_themselves && marker.to->is_local() && is_path &&
        !options_.dry_run) {
      std::error_code code;
      std::filesystem::create_directories(marker.id(), code);
      if (code) return sender_.Reject(marker, Error(Code::kFailed, code.message()));
    }
    on_copied_(marker, {});
  }

  Status Claim(const FileCopy& file, const std::string& relative) {
    if (file.to->is_local() && !file.from->is_local()) {
      TG_CHECK(CheckLocalPath(relative));
      TG_CHECK(clashes_.Add(relative));
    }
    const bool more_follow = folders_begun_ < plan_.folders.size();
    if (taken_.empty() && !more_follow) return {};
    std::string id = RealId(file);
    if (taken_.contains(id)) {
      return InvalidArgument("an earlier source also goes to {}", file.url());
    }
    if (more_follow) taken_.insert(std::move(id));
    return {};
  }

  std::string RealId(const FileCopy& file) {
    return file.to->is_local() ? links_.Follow(file.id()) : file.id();
  }

  Job& job_;
  const CopyPlan& plan_;
  const Options& options_;
  OnCopied on_copied_;
  Sender sender_;

  std::size_t folders_begun_ = 0;
  ClashFinder clashes_;
  LinkFollower links_;
  // The destinations of all sources but the last folder, so a copy of one folder keeps none.
  std::unordered_set<std::string> taken_;
};

Status CheckSeveral(const std::vector<Location>& sources, const Location& to, bool recursive) {
  for (const Location& source : sources) {
    if (source.root) continue;
    return InvalidArgument("{} is a stream, so it must be the only source", source.text);
  }
  if (!to.root || to.kind == Location::Kind::kFile) {
    return InvalidArgument("{} sources need a folder to go to, and {} is not one", sources.size(),
                           to.text);
  }
  if (to.names_folder() || recursive) return {};
  return InvalidArgument(
      "{} sources cannot all become {}; end it with / to copy them into a folder", sources.size(),
      to.text);
}

}  // namespace

void CarryOut(Job& job, const CopyPlan& plan, const Options& options, OnCopied on_copied) {
  Copier(job, plan, options, std::move(on_copied)).Run();
}

void CopyEach(Job& job, std::vector<Transfer> transfers, const Options& options) {
  const auto plan = PlanCopy(job, transfers, options, Verb::kCopy);
  if (plan) CarryOut(job, *plan, options, [](const FileCopy&, const Copied&) {});
}

void Copy(Job& job, const std::vector<Location>& sources, const Location& destination,
          const Options& options) {
  const bool several = sources.size() > 1;
  const Status fit = several ? CheckSeveral(sources, destination, options.recursive) : Status();
  if (!fit) return job.Refuse(fit.error(), destination.text);
  std::vector<Transfer> transfers;
  transfers.reserve(sources.size());
  for (const Location& source : sources) transfers.push_back({source, destination, several});
  CopyEach(job, std::move(transfers), options);
}

}  // namespace tidegate::transfer
