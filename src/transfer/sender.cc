#include "transfer/sender.h"

#include <algorithm>
#include <utility>

namespace tidegate::transfer {
namespace {

CopyLimits LimitsOfPlan(const CopyPlan& plan, const Location& to) {
  if (!plan.folders.empty()) return CopyLimits::For(*plan.folders.front(), to);
  return plan.files.empty() ? CopyLimits() : CopyLimits::For(*plan.files.front().from, to);
}

bool LeadsIntoFolder(const FileCopy& file, const Location& folder, LinkFollower& links) {
  if (!folder.is_local()) return LiesInside(*file.to, file.to_key, folder);
  return links.Follow(file.to->root->id + file.to_key).starts_with(folder.root->id);
}

}  // namespace

Sender::Sender(Job& job, const CopyPlan& plan, const Location& to, const Options& options,
               Hooks hooks)
    : job_(job),
      to_(to),
      options_(options),
      hooks_(std::move(hooks)),
      queue_(job, LimitsOfPlan(plan, to),
             [this](const FileCopy& file, const Result<Copied>& copied) { OnEnd(file, copied); }),
      checks_(job, hooks_.on_room) {
  for (const Location* folder : plan.folders) {
    const bool may_be_linked = folder->is_local() && to.is_local();
    if (may_be_linked || LiesInside(*folder, folder->prefix(), to)) folders_.push_back(folder);
  }
}

void Sender::Offer(FileCopy file) {
  if (!options_.no_clobber || !to_.root) return Send(std::move(file));
  checks_.Add(0, [this, file = std::move(file)](const CheckQueue::Done& done) {
    job_.Await(to_.root->store.Head(file.to_key), [this, file, done](Result<ObjectInfo> there) {
      if (there) {
        Skip(file);
      } else if (there.error().code() == Code::kNotFound) {
        SendIfAbsent(file);
      } else {
        Reject(file, there.error());
      }
      done();
    });
  });
}

// A stream cannot be read again after the store has refused the condition, so it asks first.
void Sender::SendIfAbsent(FileCopy file) {
  if (file.size || options_.dry_run) return Send(std::move(file));
  job_.Await(to_.root->store.Supports(Feature::kPutIfAbsent), [this, file](Result<bool> can) {
    if (can && !*can) GiveUpCondition(0);
    Send(file);
  });
}

void Sender::Send(FileCopy file) {
  if (const Status allowed = SparesSources(file); !allowed) return Reject(file, allowed.error());
  const std::uint64_t size = file.size.value_or(0);
  ++job_.progress().found;
  job_.progress().bytes_found += size;
  if (options_.dry_run) {
    job_.progress().bytes_done += size;
    return Report(file, {.size = size});
  }
  file.if_absent =
      options_.no_clobber && to_.root && (!unconditional_from_ || size < *unconditional_from_);
  queue_.Add(std::move(file));
}

void Sender::Reject(const FileCopy& file, const Error& reason) {
  ++job_.progress().found;
  job_.Fail(CannotCopy(file.source_url(), reason), file.url(), file.source_url());
}

// `cp -r a/b a` would write a/b/b/x over a/b/x, perhaps before that has been read. So would a link
// in a local destination that leads into the source.
Status Sender::SparesSources(const FileCopy& file) {
  for (const Location* folder : folders_) {
    if (!LeadsIntoFolder(file, *folder, links_)) continue;
    return MakeError(Code::kInvalidArgument, "{} is inside the source {}", file.url(),
                     folder->text);
  }
  return {};
}

void Sender::GiveUpCondition(std::uint64_t size) {
  if (!unconditional_from_) {
    job_.Warn(fmt::format(
        "{} cannot create an object only if it is absent, so --no-clobber looks first; an object "
        "that appears in between is overwritten",
        to_.base));
  }
  unconditional_from_ = std::min(size, unconditional_from_.value_or(size));
}

void Sender::OnEnd(const FileCopy& file, const Result<Copied>& copied) {
  // The total follows what was really there.
  job_.progress().bytes_found += copied ? copied->size : 0;
  job_.progress().bytes_found -= file.size.value_or(0);
  const auto refused_as = [&](Code code) {
    return file.if_absent && copied.error().code() == code;
  };
  if (copied) {
    Report(file, *copied);
  } else if (refused_as(Code::kAlreadyExists)) {
    --job_.progress().found;
    Skip(file);
  } else if (refused_as(Code::kUnsupported) && file.size) {
    --job_.progress().found;
    GiveUpCondition(*file.size);
    Offer(file);
  } else {
    job_.Fail(copied.error(), file.url(), file.source_url());
  }
  hooks_.on_room();
}

void Sender::Report(const FileCopy& file, Copied copied) {
  hooks_.on_copied(file, copied);
  const bool sized = file.size || !options_.dry_run;
  job_.Succeed({.action = Action::kCopy,
                .url = file.url(),
                .source = file.source_url(),
                .size = sized ? std::optional(copied.size) : std::nullopt,
                .revision = std::move(copied.revision)});
}

void Sender::Skip(const FileCopy& file) {
  job_.Succeed({.action = Action::kSkip, .url = file.url(), .source = file.source_url()});
}

}  // namespace tidegate::transfer
