#include <string>
#include <utility>

#include "transfer/alias.h"
#include "transfer/copier.h"
#include "transfer/deleter.h"
#include "transfer/local_disk.h"
#include "transfer/verbs.h"

namespace tidegate::transfer {
namespace {

// Checks the plan, and notes the state of a single file before it is read.
Status PrepareMove(Job& job, CopyPlan& plan, const Location& source) {
  if (!plan.folders.empty()) return CheckMayBeEmptied(source);
  FileCopy& file = plan.files.front();
  TG_ASSIGN(ObjectInfo info, job.Wait(source.root->store.Head(file.from_key)));
  file.size = info.size;
  file.modified = info.modified;
  file.revision = std::move(info.revision);
  return {};
}

// A copy on a disk may be in memory alone, when its source is already gone for good.
void MakeDurable(Job& job, const CopyPlan& plan, const Location& to) {
  const std::string key = plan.folders.empty() ? plan.files.front().to_key : to.prefix();
  job.Offload<void>([path = to.root->id + key] { return FlushToDisk(path); },
                    [&job, &to](const Status& flushed) {
                      if (!flushed) job.Fail(flushed.error(), to.text);
                    });
  job.Run();
}

}  // namespace

void Move(Job& job, const Location& source, const Location& destination, const Options& options) {
  if (destination.root->scheme == internal::Scheme::kMemory) {
    return job.Refuse(
        MakeError(Code::kInvalidArgument, "{} ends with this command, so the data would be lost",
                  destination.text),
        destination.text, source.text);
  }
  const Result<Location> to = ResolveAlias(job, source, destination);
  if (!to) return job.Refuse(to.error(), destination.text, source.text);
  const std::vector<Location> sources = {source};
  std::optional<CopyPlan> plan = PlanCopy(job, sources, *to, options.recursive, "move");
  if (!plan) return;
  if (const Status ready = PrepareMove(job, *plan, source); !ready) {
    return job.Refuse(ready.error(), to->text, source.text);
  }

  ObjectSpool copied;
  LinkFollower links;
  CarryOut(job, *plan, *to, options, [&](const FileCopy& file) {
    // Two sources could otherwise end in one file.
    if (to->is_local() && !plan->folders.empty()) {
      const Status own =
          links.CheckOwnName(to->root->id + to->prefix(), file.to_key.substr(to->prefix().size()));
      if (!own) return job.Fail(own.error(), file.url(), file.source_url());
    }
    copied.Add({file.from_key, file.size.value_or(0), file.modified, file.revision});
  });
  const auto all_well = [&job] { return job.progress().failed == 0 && !job.stopped(); };
  if (to->is_local() && job.progress().done > 0 && all_well() && !options.dry_run) {
    MakeDurable(job, *plan, *to);
  }
  // The key of a link that was named is that of the file behind it.
  if (source.kind == Location::Kind::kFile && IsLink(source.text)) {
    if (copied.size() > 0 && all_well()) Unlink(job, source.text, source.text, options.dry_run);
    return;
  }
  DeleteAfterSuccess(job, source, copied,
                     {.dry_run = options.dry_run,
                      .removes_links = options.filter.empty() && job.progress().skipped == 0,
                      .only_unchanged = true});
}

}  // namespace tidegate::transfer
