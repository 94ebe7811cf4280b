#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "transfer/file_copy.h"

namespace tidegate::transfer {

// Remembers between runs which version of a file in one folder is known to equal which version in
// another, as git's index does, so that neither needs to be read again.
//
// Each such fact is kept as a 64-bit hash of the key and both versions. A fact never turns false:
// once either file changes, it is no longer asked for. So an index that is stale, damaged or lost
// costs only time, and runs may share one.
class SyncIndex {
 public:
  // Loads the index of the two folders from `index_folder`, if there is one. It serves both
  // directions. With an empty `index_folder`, it never knows anything.
  SyncIndex(std::string index_folder, const Location& from, const Location& to);

  // `key` is relative to the folders.
  bool KnowsEqual(const std::string& key, const Version& source, const Version& destination);
  // Any later change to either must give it another version; see AwaitTick.
  void NoteEqual(const std::string& key, const Version& source, const Version& destination);

  // With `saw_all`, the facts that this run did not ask for are dropped.
  Status Save(bool saw_all);

 private:
  std::uint64_t FactOf(const std::string& key, const Version& source,
                       const Version& destination) const;

  std::string folder_;
  std::string path_;
  bool swapped_;
  std::vector<std::uint64_t> old_;  // Sorted.
  std::vector<bool> asked_;         // For each of those.
  std::vector<std::uint64_t> new_;
};

}  // namespace tidegate::transfer
