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

}  // namespace tidegate::transfer
