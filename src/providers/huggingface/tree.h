#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "providers/huggingface/session.h"
#include "tidegate/options.h"

// What a repository holds. A file's revision is the hash by which the Hub knows it: the SHA-256 of
// a file in LFS, and Git's id of any other.

namespace tidegate::internal::hub {

inline bool IsLfsRevision(std::string_view revision) { return revision.size() == 64; }

// As in ObjectInfo. Empty if `revision` is no hash.
std::string ChecksumOfRevision(std::string_view revision, std::uint64_t size);

struct Entry {
  bool folder = false;
  std::uint64_t size = 0;
  std::string revision{};
};

using Entries = std::map<std::string, Entry, std::less<>>;  // By path.

// Some paths, as they are at one commit.
struct Snapshot {
  std::string commit;
  Entries entries{};  // Of those that exist.
};

// Finds the revision's newest commit, and what it has at `paths`.
Task<Result<Snapshot>> LookAt(Session& session, std::set<std::string> paths, Cancellation cancel);

// Whether a commit since `base` has `mark` in its message. An error means that it cannot be told.
Task<Result<ReadBack>> FindCommit(Session& session, std::string base, std::string mark,
                                  Cancellation cancel);

// Lists in byte order. The Hub lists whole folders, with subfolders first, so a listing's first
// page fetches all that it needs, and keeps it for the later ones.
class Lister {
 public:
  Task<Result<ListPage>> List(Session& session, ListOptions options, Cancellation cancel);

 private:
  struct Kept {
    std::string name;  // The page token, with what was asked for.
    std::shared_ptr<const Entries> entries;
  };
  std::list<Kept> kept_;  // The oldest first. A listing that is dropped from here fetches again.
};

}  // namespace tidegate::internal::hub
