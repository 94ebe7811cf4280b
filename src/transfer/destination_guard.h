#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "transfer/copy_plan.h"
#include "transfer/local_disk.h"

namespace tidegate::transfer {

// Keeps a copy from writing over a source, which may not have been read yet, or over another copy.
// The plan has done so for its own files; this does it for those that listings bring, and looks
// behind the links in local folders.
class DestinationGuard {
 public:
  // The plan and the filter outlive it. For a copy between local folders, it searches the sources
  // for links first.
  DestinationGuard(Job& job, const CopyPlan& plan, const Filter& filter);

  // A link in the destination can make the copy collide with that of another file of its source
  // folder. This gives the key of that rival: the copy is safe if it is missing, or is the same
  // file.
  Result<std::optional<std::string>> Admit(const FileCopy& file);

 private:
  Status CheckSparesSources(const FileCopy& file, const std::string& id) const;
  Status CheckSparesLinkedSources(const FileCopy& file, const std::string& id);

  const Filter& filter_;
  // By their targets: the links inside the sources, each with its source and its name there.
  std::multimap<std::string, std::pair<const Location*, std::string>, std::less<>> source_links_;
  // By id; a folder's ends in a slash.
  std::map<std::string, const Location*, std::less<>> sources_;
  std::set<const Location*> folders_;  // The sources that are folders.
  std::set<const Location*> fresh_;    // Destinations that did not exist, and so hold no link.
  std::map<std::string, std::string> linked_;  // The sources, by where a link has led their copies.
  LinkFollower source_follower_;
  LinkFollower destination_follower_;
};

}  // namespace tidegate::transfer
