#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transfer/file_copy.h"

namespace tidegate::transfer {

// What the arguments of a copy come to. It points into them.
struct CopyPlan {
  Verb verb = Verb::kCopy;
  std::vector<FileCopy> files;
  std::vector<const Transfer*> folders;  // What is inside each source goes into its destination.
  std::optional<ListPage> first_page;  // Of the only folder's listing, if planning has fetched it.
};

// Looks at every source, and copies nothing. If any transfer cannot work, this reports each such
// one to the job and gives no plan. It may give a bucket that has two names the same root id twice.
std::optional<CopyPlan> PlanCopy(Job& job, std::vector<Transfer>& transfers, const Options& options,
                                 Verb verb);

// The copy of `object`, which a listing of `folder.from` gave with its whole key.
FileCopy CopyOfListed(const Transfer& folder, ObjectInfo object);

// Whether `key` of `location`'s root lies inside `folder`.
bool LiesInside(const Location& location, const std::string& key, const Location& folder);

// "cannot copy `source`: `reason`".
Error CannotCopy(const std::string& source, const Error& reason);

// One bucket can go by two names that no identity shows to be one: `localhost` and `127.0.0.1`, or
// an access point. Where that would let a transfer write over a source, this finds it out and gives
// both the same root id, so that the other guards see the truth. It runs the job.
//
// The sign is an object of the source that is there under the other name too, with the same
// revision and time. A mirror can look the same, so where even the buckets' names differ, a move
// makes sure with a scratch object.
Status ResolveAliases(Job& job, std::vector<Transfer>& transfers, Verb verb, bool dry_run);

}  // namespace tidegate::transfer
