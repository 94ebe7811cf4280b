#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "base/status.h"

// What the verbs need of a disk and a Store does not offer.

namespace tidegate::transfer {

// Follows the links in paths. It remembers the last folder, since a listing gives its files in a
// row.
class LinkFollower {
 public:
  // `path`, which is absolute, with no link in the part that exists. Empty if it cannot be
  // examined.
  std::string Follow(const std::string& path);

  // Refuses a name in `folder` that a link makes another name for a file of that same folder.
  internal::Status CheckOwnName(const std::string& folder, const std::string& relative);

 private:
  std::string folder_;
  std::string real_folder_;
};

// Refuses a path in `folder` that leads through a broken link, behind which anything may lie.
internal::Status CheckNoBrokenLink(const std::string& folder, const std::string& relative);

// The device and the inode. Zeros if there is nothing at `path`.
std::pair<std::uint64_t, std::uint64_t> IdentityOf(const std::string& path);

// Says whether it worked; some mounts refuse.
bool SetModified(const std::string& path, std::chrono::system_clock::time_point time);

// Makes a file and its name outlast a power cut, or for a folder its whole file system. It blocks.
internal::Status FlushToDisk(const std::string& path);

}  // namespace tidegate::transfer
