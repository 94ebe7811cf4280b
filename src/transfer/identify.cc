#include "transfer/identify.h"

#include <string>
#include <utility>

namespace tidegate::transfer {
namespace {

// A call's time budget runs while it queues.
constexpr std::size_t kMostLooksUnderWay = 512;

// It is empty only if the folder holds no key.
Task<Result<ListPage>> FirstPage(Job& job, const Location& location, bool full) {
  ListOptions options{.prefix = location.prefix()};
  if (!full) options.page_size = 1;
  while (true) {
    TG_AWAIT_ASSIGN(ListPage page, job.Await(location.root->store.List(options)));
    if (!page.objects.empty() || page.next_page.empty()) co_return page;
    options.page = std::move(page.next_page);
  }
}

// A reply to HEAD has no body, so it cannot tell a missing key from a missing bucket, or a denial
// from a wrong secret.
bool IsVague(const Error& error) {
  return error.code() == Code::kNotFound || error.code() == Code::kPermissionDenied;
}

Task<Result<Found>> ObjectFirst(Job& job, const Location& location) {
  TG_AWAIT(auto info, job.Await(location.root->store.Head(location.key)));
  if (info) co_return Found{.object = *std::move(info)};
  const Error& error = info.error();
  if (!IsVague(error)) co_return error;
  // A listing can tell them apart, and it also shows a folder.
  TG_AWAIT(const auto page, FirstPage(job, location, /*full=*/false));
  if (page && !page->objects.empty()) co_return Found{.folder = true};
  if (!page && IsFatalToJob(page.error())) co_return page.error();
  if (error.code() != Code::kNotFound) co_return error;
  co_return internal::CausedBy(Code::kNotFound, NothingAt(location).message(), error);
}

Task<Result<Found>> FolderFirst(Job& job, const Location& location, bool both, bool will_list) {
  TG_AWAIT_ASSIGN(ListPage page, FirstPage(job, location, will_list));
  Found found{.folder = !page.objects.empty()};
  if (found.folder && will_list) found.first_page = std::move(page);
  if (found.folder && (!both || location.names_folder())) co_return found;
  if (location.names_folder()) co_return NothingAt(location);
  TG_AWAIT(auto info, job.Await(location.root->store.Head(location.key)));
  if (info) found.object = *info;
  // Those who may read only inside `d/` are denied `d`, whether or not it exists.
  if (info || (found.folder && IsVague(info.error()))) co_return found;
  if (info.error().code() == Code::kNotFound) co_return NothingAt(location);
  co_return info.error();
}

Task<Status> IdentifyInto(Job& job, const Location& location, Prefer prefer, bool will_list,
                          Result<Found>& found) {
  TG_AWAIT(found, Identify(job, location, prefer, will_list));
  if (!found && (IsFatalToJob(found.error()) || found.error().code() == Code::kTimeout)) {
    job.Fail(found.error(), location.text);
    job.Stop();
  }
  co_return Status();
}

}  // namespace

Task<Result<Found>> Identify(Job& job, const Location& location, Prefer prefer, bool will_list) {
  const auto known = internal::Ready<Result<Found>>;
  switch (location.kind) {
    case Location::Kind::kStream:
      return known(Found{});
    case Location::Kind::kFile:
      return known(Found{.object = ObjectInfo{.size = location.size}});
    case Location::Kind::kFolder:
      return known(Found{.folder = true});
    case Location::Kind::kMissing:
      return known(NothingAt(location));
    case Location::Kind::kUnknown:
      break;
  }
  if (prefer == Prefer::kObject && !location.key.empty()) return ObjectFirst(job, location);
  return FolderFirst(job, location, prefer == Prefer::kBoth, will_list && !location.is_local());
}

std::vector<Result<Found>> IdentifyAll(Job& job, const std::vector<const Location*>& locations,
                                       Prefer prefer, bool will_list) {
  std::vector<Result<Found>> answers(locations.size(), Stopped());
  for (std::size_t i = 0; i < locations.size() && !job.stopped(); ++i) {
    job.Spawn(IdentifyInto(job, *locations[i], prefer, will_list, answers[i]));
    while (job.running() >= kMostLooksUnderWay) job.Step();
  }
  job.Join();
  return answers;
}

Error NothingAt(const Location& location) {
  const char* cause = "no such object or folder";
  if (location.names_folder()) cause = "no objects in this folder";
  if (location.kind == Location::Kind::kMissing) cause = "no such file or folder";
  const bool pattern = location.text.find('*') != std::string::npos;
  return MakeError(Code::kNotFound, "{}: {}{}", location.text, cause,
                   pattern ? " (* is part of a name here, not a wildcard; give the folder, "
                             "with -r --exclude '*' --include PATTERN)"
                           : "");
}

}  // namespace tidegate::transfer
