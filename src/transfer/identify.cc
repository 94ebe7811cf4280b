#include "transfer/identify.h"

#include <functional>
#include <string>
#include <utility>

namespace tidegate::transfer {
namespace {

// A call's time budget runs while it queues.
constexpr std::size_t kMostLooksUnderWay = 512;

void HoldsKeys(Job& job, const Location& location, const std::string& page,
               const Then<bool>& then) {
  const ListOptions options{.prefix = location.prefix(), .page = page, .page_size = 1};
  job.Await(location.root->store.List(options), [&job, &location, then](Result<ListPage> listed) {
    if (!listed) return then(listed.error());
    if (!listed->objects.empty() || listed->next_page.empty()) {
      return then(!listed->objects.empty());
    }
    HoldsKeys(job, location, listed->next_page, then);
  });
}

// A reply to HEAD has no body, so it cannot tell a missing key from a missing bucket, or a denial
// from a wrong secret.
bool IsVague(const Error& error) {
  return error.code() == Code::kNotFound || error.code() == Code::kPermissionDenied;
}

// A listing can, and it also shows a folder.
void ExplainHead(Job& job, const Location& location, const Error& error, const Then<Found>& then) {
  HoldsKeys(job, location, "", [&location, error, then](Result<bool> holds) {
    if (holds && *holds) return then(Found{.folder = true});
    if (!holds && DoomsJob(holds.error())) return then(holds.error());
    if (error.code() != Code::kNotFound) return then(error);
    then(internal::CausedBy(Code::kNotFound, NothingAt(location).message(), error));
  });
}

void ObjectFirst(Job& job, const Location& location, const Then<Found>& then) {
  job.Await(location.root->store.Head(location.key),
            [&job, &location, then](Result<ObjectInfo> info) {
              if (info) return then(Found{.object = *std::move(info)});
              const Error& error = info.error();
              if (IsVague(error)) return ExplainHead(job, location, error, then);
              then(error);
            });
}

void FolderFirst(Job& job, const Location& location, bool both, const Then<Found>& then) {
  HoldsKeys(job, location, "", [&job, &location, both, then](Result<bool> holds) {
    if (!holds) return then(holds.error());
    const bool folder = *holds;
    if (folder && (!both || location.names_folder())) return then(Found{.folder = true});
    if (location.names_folder()) return then(NothingAt(location));
    job.Await(location.root->store.Head(location.key),
              [&location, folder, then](Result<ObjectInfo> info) {
                if (info) return then(Found{folder, *std::move(info)});
                // Those who may read only inside `d/` are denied `d`, whether or not it exists.
                if (folder && IsVague(info.error())) return then(Found{.folder = true});
                then(info.error().code() == Code::kNotFound ? NothingAt(location) : info.error());
              });
  });
}

}  // namespace

void Identify(Job& job, const Location& location, Prefer prefer, const Then<Found>& then) {
  switch (location.kind) {
    case Location::Kind::kStream:
      return then(Found{});
    case Location::Kind::kFile:
      return then(Found{.object = ObjectInfo{.size = location.size}});
    case Location::Kind::kFolder:
      return then(Found{.folder = true});
    case Location::Kind::kMissing:
      return then(NothingAt(location));
    case Location::Kind::kUnknown:
      break;
  }
  if (prefer == Prefer::kObject && !location.key.empty()) return ObjectFirst(job, location, then);
  FolderFirst(job, location, prefer == Prefer::kBoth, then);
}

Result<Found> Identify(Job& job, const Location& location, Prefer prefer) {
  Result<Found> answer = Stopped();
  Identify(job, location, prefer, [&answer](Result<Found> found) { answer = std::move(found); });
  job.Run();
  return answer;
}

std::vector<Result<Found>> IdentifyAll(Job& job, const std::vector<const Location*>& locations,
                                       Prefer prefer) {
  std::vector<Result<Found>> answers(locations.size(), Stopped());
  std::size_t begun = 0;
  std::size_t under_way = 0;
  bool feeding = false;  // An answer may come at once, from inside the loop.
  const std::function<void()> feed = [&] {
    if (std::exchange(feeding, true)) return;
    while (begun < locations.size() && under_way < kMostLooksUnderWay && !job.stopped()) {
      const std::size_t i = begun++;
      ++under_way;
      Identify(job, *locations[i], prefer, [&, i](Result<Found> found) {
        if (!found && (DoomsJob(found.error()) || found.error().code() == Code::kTimeout)) {
          job.Fail(found.error(), locations[i]->text);
          job.Stop();
        }
        answers[i] = std::move(found);
        --under_way;
        feed();
      });
    }
    feeding = false;
  };
  feed();
  job.Run();
  return answers;
}

Error NothingAt(const Location& location) {
  const char* cause = "no such object or folder";
  if (location.names_folder()) cause = "no objects in this folder";
  if (location.kind == Location::Kind::kMissing) cause = "no such file or folder";
  const bool pattern = location.name.find('*') != std::string::npos;
  return MakeError(Code::kNotFound, "{}: {}{}", location.text, cause,
                   pattern ? " (* is part of a name here, not a wildcard)" : "");
}

}  // namespace tidegate::transfer
