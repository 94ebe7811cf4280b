#include "transfer/sender.h"

#include <algorithm>
#include <utility>

namespace tidegate::transfer {
namespace {

CopyLimits LimitsOfPlan(const CopyPlan& plan) {
  if (!plan.folders.empty())
    return CopyLimits::For(plan.folders.front()->from, plan.folders.front()->to);
  if (plan.files.empty()) return {};
  return CopyLimits::For(*plan.files.front().from, *plan.files.front().to);
}

// The longest time budget among the stores of the plan.
std::chrono::nanoseconds BudgetOf(const CopyPlan& plan) {
  std::chrono::nanoseconds budget{};
  const auto add = [&budget](const Location& from, const Location& to) {
    for (const Location* side : {&from, &to}) {
      if (side->root && !side->is_local())
        budget = std::max(budget, side->root->traits.client_retry_timeout);
    }
  };
  for (const Transfer* folder : plan.folders) add(folder->from, folder->to);
  for (const FileCopy& file : plan.files) add(*file.from, *file.to);
  return budget;
}

}  // namespace

Sender::Sender(Job& job, const CopyPlan& plan, const Options& options, OnCopied on_copied)
    : job_(job),
      verb_(plan.verb),
      options_(options),
      on_copied_(std::move(on_copied)),
      queue_(job, LimitsOfPlan(plan),
             [this](const FileCopy& file, const Result<Copied>& copied) { OnEnd(file, copied); }),
      checks_(job),
      guard_(job, plan, options.filter),
      folders_(/*exact=*/verb_ == Verb::kMove) {
  if (const auto budget = BudgetOf(plan); budget.count() > 0) job.GiveUpAfter(budget);
}

void Sender::Offer(FileCopy file) {
  if (!options_.no_clobber || !file.to->root) return Send(std::move(file));
  checks_.Add(0, SendIfAbsent(std::move(file)));
}

Task<Status> Sender::SendIfAbsent(FileCopy file) {
  const Store& store = file.to->root->store;
  TG_AWAIT(const auto there, job_.Await(store.Head(file.to_key)));
  if (there) {
    Skip(file);
  } else if (there.error().code() != Code::kNotFound) {
    Reject(file, there.error());
  } else {
    // A stream cannot be read again after the store has refused the condition, so it asks first.
    if (!file.seen && !options_.dry_run) {
      TG_AWAIT(const auto can, job_.Await(store.Supports(Feature::kPutIfAbsent)));
      if (can && !*can) GiveUpEnforcement(*file.to, 0);
    }
    Send(std::move(file));
  }
  co_return Status();
}

void Sender::Send(FileCopy file) {
  const Result<std::optional<std::string>> rival = guard_.Admit(file);
  if (!rival) return Reject(file, rival.error());
  if (const std::optional<std::string>& key = *rival) {
    return checks_.Add(0, SendUnlessRivalled(std::move(file), *key));
  }
  Enqueue(std::move(file));
}

Task<Status> Sender::SendUnlessRivalled(FileCopy file, std::string key) {
  TG_AWAIT(const auto rival, job_.Await(file.from->root->store.Head(key)));
  if (!rival && rival.error().code() != Code::kNotFound) {
    Reject(file, rival.error());
  } else if (rival && rival->revision != file.seen.value_or(Version()).revision) {
    Reject(file, InvalidArgument("a link makes {} another name for where {} goes", file.url(),
                                 file.from->Url(key)));
  } else {
    Enqueue(std::move(file));
  }
  co_return Status();
}

Status Sender::MakeFolders(const FileCopy& file) {
  const Location& from = *file.from;
  const Location& to = *file.to;
  if (!from.is_local() || !to.is_local() || options_.dry_run) return {};
  if (from.derived && to.derived && from.id().ends_with('/' + *to.derived)) {
    const auto top = [rest = to.derived->size()](const std::string& id) {
      return id.substr(0, id.size() - rest);
    };
    // The folder that a pattern looks in, such as /tmp, is not itself moved.
    TG_CHECK(FolderMaker(/*exact=*/false).MakeFor(top(from.id()), top(to.id()), ""));
    TG_CHECK(folders_.MakeFor(top(from.id()), top(to.id()), *to.derived));
  }
  if (file.from_key == from.key) return {};
  return folders_.MakeFor(from.root->id + from.prefix(), to.root->id + to.prefix(),
                          file.from_key.substr(from.prefix().size()));
}

void Sender::Enqueue(FileCopy file) {
  if (const Status made = MakeFolders(file); !made) return Reject(file, made.error());
  const std::uint64_t size = file.size().value_or(0);
  ++job_.progress().found;
  job_.progress().bytes_found += size;
  if (options_.dry_run) {
    job_.progress().bytes_done += size;
    return Report(file, {.size = size});
  }
  file.options = &options_;
  file.verb = verb_;
  if (options_.no_clobber && file.to->root) {
    const bool enforced = !unenforced_from_ || size < *unenforced_from_;
    file.condition = enforced ? Condition::Absent() : Condition::Absent().BestEffort();
  }
  // So that a rewrite after the read cannot hide behind the same times, and then be deleted.
  if (verb_ == Verb::kMove && file.seen && file.seen->file) AwaitTick(file.seen->file->changed);
  queue_.Add(std::move(file));
}

void Sender::Reject(const FileCopy& file, const Error& reason) {
  ++job_.progress().found;
  job_.Fail(CannotCopy(file.source_url(), reason), file.url(), file.source_url());
}

void Sender::GiveUpEnforcement(const Location& to, std::uint64_t size) {
  if (!unenforced_from_) {
    job_.Warn(fmt::format(
        "{} may not create an object only if it is absent, so --no-clobber also looks before each "
        "attempt; an object that appears in between can be overwritten",
        to.base));
  }
  unenforced_from_ = std::min(size, unenforced_from_.value_or(size));
}

// A move between buckets keeps the source instead. A disk is not expected to hold any of it, so
// there it is news only if the source goes.
void Sender::NameLosses(const FileCopy& file, const Copied& copied) {
  if (file.to->is_local() != (verb_ == Verb::kMove)) return;
  for (const std::string& lost : copied.lost) {
    if (!losses_named_.insert(lost).second) continue;
    job_.Warn(fmt::format("{} does not keep the {} of {}, nor of any other such object", file.url(),
                          lost, file.source_url()));
  }
}

void Sender::OnEnd(const FileCopy& file, const Result<Copied>& copied) {
  // The total follows what was really there.
  job_.progress().bytes_found += copied ? copied->size : 0;
  job_.progress().bytes_found -= file.size().value_or(0);
  const auto refused_as = [&](Code code) {
    return file.condition.kind() == Condition::Kind::kAbsent && copied.error().code() == code;
  };
  if (copied) {
    Report(file, *copied);
  } else if (refused_as(Code::kAlreadyExists)) {
    --job_.progress().found;
    Skip(file);
  } else if (copied.error().code() == Code::kUnsupported && file.inside_store() &&
             file.from->root != file.to->root) {
    // It queues again, since it now needs memory.
    --job_.progress().found;
    FileCopy again = file;
    again.relayed = true;
    Enqueue(std::move(again));
  } else if (refused_as(Code::kUnsupported) && file.seen && !file.condition.best_effort()) {
    --job_.progress().found;
    GiveUpEnforcement(*file.to, file.seen->size);
    Enqueue(file);
  } else {
    job_.Fail(copied.error(), file.url(), file.source_url());
  }
}

void Sender::Report(const FileCopy& file, Copied copied) {
  on_copied_(file, copied);
  NameLosses(file, copied);
  const bool sized = file.seen || !options_.dry_run;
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
