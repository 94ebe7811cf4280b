#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "transfer/location.h"

// What the verbs need of a disk and a Store does not offer.

namespace tidegate::transfer {

// Follows the links in paths. It remembers the last folder, since a listing gives its files in a
// row.
class LinkFollower {
 public:
  // `path`, which is absolute, with no link in it, even a broken one. What cannot be examined is
  // left as it is.
  std::string Follow(const std::string& path);

  // Refuses a name in `folder` that a link makes another name for a file of that same folder.
  internal::Status CheckOwnName(const std::string& folder, const std::string& relative);

 private:
  std::string folder_;
  std::string real_folder_;
};

// The id of `folder` with a slash at its end, and with its links followed if it is local.
std::string RealFolderId(const Location& folder);

bool IsLink(const std::string& path);

struct FoundLink {
  std::string relative;  // With a slash at its end if it leads to a folder, as has `target`.
  std::string target;    // With no link in it.
};

// The links that a listing of `folder` would follow. It asks `goes_on` before each subfolder.
std::vector<FoundLink> FindLinks(const std::string& folder, const std::function<bool()>& goes_on);

// Refuses a path in `folder` that leads through a broken link, behind which anything may lie.
internal::Status CheckNoBrokenLink(const std::string& folder, const std::string& relative);

// The device and the inode. Zeros if there is nothing at `path`.
std::pair<std::uint64_t, std::uint64_t> IdentityOf(const std::string& path);

// What a listing would say of the file at `path`, but for its key and revision.
std::optional<ObjectInfo> ExamineFile(const std::string& path);

// File times advance in ticks, so a second change within one tick leaves no trace. This waits out a
// short tick that began at `changed`, and says whether any change from now on will show.
bool AwaitTick(std::chrono::system_clock::time_point changed);

// Removes the temporary files that dead processes left in `folder` and below. With `prunes`, the
// folders that this empties go too. One that was written within `least_age` stays. It blocks.
void RemoveAbandonedFiles(const std::string& folder, bool prunes, std::chrono::hours least_age);

// Which keys can become files in a local folder. An error gives the reason alone.

// Refuses a relative key that would leave the folder, or would not keep its name there.
internal::Status CheckLocalPath(std::string_view key);

// A bucket can hold both `a` and `a/b`, and a disk cannot. Given keys in byte order, this refuses
// the later one, and remembers only the keys that can still clash. A clash in another order is
// left to the disk, which refuses whichever comes second.
class ClashFinder {
 public:
  internal::Status Add(std::string_view key);

 private:
  std::vector<std::string> files_;  // Each starts with the one before it.
};

}  // namespace tidegate::transfer
