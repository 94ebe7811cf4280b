#include "transfer/copy_plan.h"

#include <map>
#include <utility>

#include "transfer/identify.h"
#include "transfer/local_disk.h"

namespace tidegate::transfer {
namespace {

std::string_view NameOf(Verb verb) {
  if (verb == Verb::kSync) return "sync";
  return verb == Verb::kMove ? "move" : "copy";
}

// The copies run side by side, so none may write what another reads or writes.
class Planner {
 public:
  Planner(const Options& options, Verb verb) : options_(options), verb_(NameOf(verb)) {
    plan_.verb = verb;
  }

  Status Add(const Transfer& transfer, const Result<Found>& found) {
    const Location& to = transfer.to;
    if (!found) {
      const bool passed_over =
          options_.passes_over_missing && found.error().code() == Code::kNotFound;
      return passed_over ? Status() : found.error();
    }
    if (to.is_local() && to.derived) {
      if (const Status usable = CheckLocalPath(to.key); !usable)
        return CannotCopy(transfer.from.text, usable.error());
    }
    const bool marker = transfer.from.names_folder() && found->object && found->object->size == 0;
    if (!found->folder && !(marker && to.root)) return AddFile(transfer, *found);
    if (!options_.recursive && options_.passes_over_folders) return {};
    TG_CHECK(AddFolder(transfer));
    // A disk has no place for an object beside the folder of its name.
    const bool both = found->folder && found->object && !to.is_local() && !to.names_folder();
    return both ? AddFile(transfer, *found) : Status();
  }

  // Once all are added.
  Status CheckSparesSources(const FileCopy& file) {
    const auto source =
        file.to->root ? sources_.find(RealId(*file.to, file.to_key)) : sources_.end();
    if (source == sources_.end()) return {};
    return InvalidArgument("cannot {} {} onto {}, which is a source too; do one after the other",
                           verb_, file.source_url(), source->second->text);
  }

  CopyPlan& plan() { return plan_; }

 private:
  Status AddFolder(const Transfer& transfer) {
    const auto& [source, to, into_folder] = transfer;
    if (!to.root) return InvalidArgument("{} is a folder; name one object in it", source.text);
    if (!options_.recursive) {
      return InvalidArgument("{} is a folder; use -r (recursive) to {} what is inside it",
                             source.text, verb_);
    }
    if (to.kind == Location::Kind::kFile) {
      return InvalidArgument("cannot {} the folder {} to the file {}", verb_, source.text, to.text);
    }
    if (RealFolderId(to).starts_with(RealFolderId(source))) {
      return InvalidArgument("cannot {} {} into itself, {}", verb_, source.text, to.text);
    }
    plan_.folders.push_back(&transfer);
    return {};
  }

  Status AddFile(const Transfer& transfer, const Found& found) {
    const Location& source = transfer.from;
    FileCopy file{.from = &source, .from_key = source.key, .to = &transfer.to};
    if (found.object) {
      file.seen = Version::Of(*found.object);
      file.storage_class = found.object->storage_class;
    }
    TG_ASSIGN(file.to_key, KeyFor(transfer));
    const std::string from_id = source.root ? RealId(source, source.key) : "";
    if (source.root) sources_.emplace(from_id, &source);
    if (transfer.to.root) {
      const std::string to_id = RealId(transfer.to, file.to_key);
      if (from_id == to_id) return InvalidArgument("cannot {} {} onto itself", verb_, source.text);
      const auto [earlier, is_new] = sources_by_destination_.emplace(to_id, &source);
      if (!is_new)
        return InvalidArgument("{} and {} would both become {}", earlier->second->text, source.text,
                               file.url());
    }
    plan_.files.push_back(std::move(file));
    return {};
  }

  static Result<std::string> KeyFor(const Transfer& transfer) {
    const auto& [source, to, into_folder] = transfer;
    if (!into_folder && !to.names_folder()) return to.key;
    if (source.name.empty()) {
      return InvalidArgument("{} has no name to take in {}; add one to the destination",
                             source.text == "-" ? "stdin" : source.text, to.text);
    }
    if (to.is_local()) {
      const Status usable = CheckLocalPath(source.name);
      if (!usable) return CannotCopy(source.text, usable.error());
    }
    return to.prefix() + source.name;
  }

  std::string RealId(const Location& location, const std::string& key) {
    const std::string id = location.root->id + key;
    return location.is_local() ? links_.Follow(id) : id;
  }

  const Options& options_;
  std::string_view verb_;
  LinkFollower links_;
  // Both by the id of a file, with its links followed.
  std::map<std::string, const Location*> sources_;
  std::map<std::string, const Location*> sources_by_destination_;
  CopyPlan plan_;
};

}  // namespace

std::optional<CopyPlan> PlanCopy(Job& job, std::vector<Transfer>& transfers, const Options& options,
                                 Verb verb) {
  if (transfers.empty()) return std::nullopt;
  if (const Status resolved = ResolveAliases(job, transfers, verb, options.dry_run); !resolved) {
    job.Refuse(resolved.error(), transfers.front().to.text, transfers.front().from.text);
    return std::nullopt;
  }
  std::vector<const Location*> sources;
  sources.reserve(transfers.size());
  for (const Transfer& transfer : transfers) sources.push_back(&transfer.from);
  const Prefer deep = options.takes_folders_themselves ? Prefer::kBoth : Prefer::kFolder;
  const bool will_list = sources.size() == 1 && verb != Verb::kSync;
  auto answers = IdentifyAll(job, sources, options.recursive ? deep : Prefer::kObject, will_list);
  if (job.stopped()) return std::nullopt;
  Planner planner(options, verb);
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const Status added = planner.Add(transfers[i], answers[i]);
    if (!added) job.Refuse(added.error(), transfers[i].to.text, transfers[i].from.text);
  }
  for (const FileCopy& file : planner.plan().files) {
    const Status spared = planner.CheckSparesSources(file);
    if (!spared) job.Refuse(spared.error(), file.url(), file.source_url());
  }
  if (job.progress().failed > 0) return std::nullopt;
  if (answers.front()) planner.plan().first_page = std::move(answers.front()->first_page);
  return std::move(planner.plan());
}

FileCopy CopyOfListed(const Transfer& folder, ObjectInfo object) {
  FileCopy file{.from = &folder.from,
                .to = &folder.to,
                .to_key = folder.to.prefix() + object.key.substr(folder.from.prefix().size()),
                .seen = Version::Of(object),
                .storage_class = std::move(object.storage_class)};
  file.from_key = std::move(object.key);
  return file;
}

bool LiesInside(const Location& location, const std::string& key, const Location& folder) {
  return (location.root->id + key).starts_with(folder.root->id + folder.prefix());
}

Error CannotCopy(const std::string& source, const Error& reason) {
  return internal::WithContext("cannot copy " + source, reason);
}

}  // namespace tidegate::transfer
