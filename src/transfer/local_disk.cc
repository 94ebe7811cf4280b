#include "transfer/local_disk.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <system_error>
#include <thread>

#include "base/temporary_file.h"
#include "base/text.h"

namespace tidegate::transfer {
namespace {

namespace fs = std::filesystem;
using WallClock = std::chrono::system_clock;

std::string FollowEveryLink(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code code;
  // A write follows a broken link too, at which weakly_canonical stops.
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path real = fs::weakly_canonical(path, code);
    if (code) break;
    const fs::path target = fs::read_symlink(real, code);
    if (code) return real;
    path = real.parent_path() / target;
  }
  return path;
}

WallClock::time_point TimeOf(const timespec& time) {
  return WallClock::time_point(std::chrono::seconds(time.tv_sec) +
                               std::chrono::nanoseconds(time.tv_nsec));
}

// Says whether it removed anything. `visited` holds the folders that links have led to.
bool SweepFolder(const fs::path& folder, bool prunes, std::chrono::hours least_age,
                 std::set<std::pair<std::uint64_t, std::uint64_t>>& visited) {
  bool any = false;
  std::error_code code;
  for (fs::directory_iterator next(folder, code); !code && next != fs::directory_iterator();
       next.increment(code)) {
    std::error_code ignored;
    if (internal::IsTemporaryName(next->path().filename().native())) {
      const bool recent = least_age.count() > 0 && next->last_write_time(ignored) >
                                                       fs::file_time_type::clock::now() - least_age;
      any = (!recent && internal::RemoveIfAbandoned(next->path())) || any;
    } else if (next->is_directory(ignored) &&
               (!next->is_symlink(ignored) || visited.insert(IdentityOf(next->path())).second)) {
      any = (SweepFolder(next->path(), prunes, least_age, visited) && prunes &&
             rmdir(next->path().c_str()) == 0) ||
            any;
    }
  }
  return any;
}

class LinkFinder {
 public:
  explicit LinkFinder(const std::function<bool()>& goes_on) : goes_on_(goes_on) {}

  // `real` has no link in it. Both it and `relative` are prefixes of the names inside.
  void Search(const std::string& real, const std::string& relative) {
    if (!goes_on_()) return;
    above_.push_back(real);
    std::error_code code;
    for (fs::directory_iterator next(real, code); !code && next != fs::directory_iterator();
         next.increment(code)) {
      Examine(*next, relative);
    }
    above_.pop_back();
  }

  std::vector<FoundLink> links;

 private:
  void Examine(const fs::directory_entry& entry, const std::string& parent) {
    std::error_code ignored;
    const bool is_link = entry.is_symlink(ignored);
    const bool is_folder = entry.is_directory(ignored);
    if (!is_link && !is_folder) return;
    std::string relative = parent + entry.path().filename().string();
    std::string real = is_link ? FollowEveryLink(entry.path()) : entry.path().string();
    if (is_folder) {
      relative += '/';
      if (!real.ends_with('/')) real += '/';
      if (std::ranges::count(above_, real) > 0) return;
    }
    if (is_link) links.push_back({relative, real});
    if (is_folder) Search(real, relative);
  }

  const std::function<bool()>& goes_on_;
  std::vector<std::string> above_;
};

}  // namespace

std::vector<FoundLink> FindLinks(const std::string& folder, const std::function<bool()>& goes_on) {
  LinkFinder finder(goes_on);
  finder.Search(folder, "");
  return std::move(finder.links);
}

std::string LinkFollower::Follow(const std::string& path) {
  const std::size_t name = path.rfind('/') + 1;
  struct stat status {};
  const bool plain = lstat(path.c_str(), &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT;
  if (!plain) return FollowEveryLink(path);
  if (path.compare(0, name, folder_) != 0) {
    folder_ = path.substr(0, name);
    real_folder_ = FollowEveryLink(folder_);
    if (!real_folder_.ends_with('/')) real_folder_ += '/';
  }
  return real_folder_ + path.substr(name);
}

internal::Status LinkFollower::CheckOwnName(const std::string& folder,
                                            const std::string& relative) {
  const std::string real = Follow(folder + relative);
  if (!real.starts_with(folder) || real == folder + relative) return {};
  return internal::InvalidArgument("a link makes {}{} another name for {}", folder, relative, real);
}

std::string RealFolderId(const Location& folder) {
  std::string id = folder.root->id + folder.prefix();
  if (!folder.is_local() || folder.key.empty()) return id;
  id.pop_back();
  id = FollowEveryLink(id);
  return id.ends_with('/') ? id : id + '/';
}

bool IsLink(const std::string& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored);
}

internal::Status CheckNoBrokenLink(const std::string& folder, const std::string& relative) {
  std::error_code ignored;
  for (std::filesystem::path part = relative; part.has_relative_path(); part = part.parent_path()) {
    const std::string path = folder + part.string();
    // What cannot be examined fails the listing by itself.
    if (std::filesystem::status(path, ignored).type() != std::filesystem::file_type::not_found)
      break;
    if (!std::filesystem::is_symlink(path, ignored)) continue;
    return internal::MakeError(Code::kNotFound, "{} is a broken link; mend, remove or exclude it",
                               path);
  }
  return {};
}

std::pair<std::uint64_t, std::uint64_t> IdentityOf(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

std::optional<ObjectInfo> ExamineFile(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return ObjectInfo{.size = static_cast<std::uint64_t>(status.st_size),
                    .modified = TimeOf(status.st_mtim),
                    .file = FileInfo{status.st_mode & ALLPERMS, TimeOf(status.st_ctim),
                                     status.st_ino, status.st_nlink}};
}

bool AwaitTick(WallClock::time_point changed) {
  constexpr std::chrono::milliseconds kKernelTick(12);  // At 100 Hz, the slowest, and a margin.
  constexpr std::chrono::seconds kCoarsestTick(2);      // FAT's.
  const auto age = WallClock::now() - changed;
  if (std::chrono::floor<std::chrono::seconds>(changed) == changed) return age > kCoarsestTick;
  // A time from the future is a file server's, whose clock says nothing of ours.
  if (age > -kKernelTick) std::this_thread::sleep_for(kKernelTick - age);
  return true;
}

void RemoveAbandonedFiles(const std::string& folder, bool prunes, std::chrono::hours least_age) {
  std::set visited = {IdentityOf(folder)};
  SweepFolder(folder, prunes, least_age, visited);
}

internal::Status CheckLocalPath(std::string_view key) {
  const auto refuse = [](std::string_view what) {
    return internal::InvalidArgument("its key {}; copy it by itself, to a name of your own", what);
  };
  if (key.empty() || key.ends_with('/')) return refuse("ends in \"/\", which a file's name cannot");
  if (key.find('\0') != std::string_view::npos) return refuse("holds a NUL byte");
  for (const std::string_view part : internal::Split(key, '/')) {
    if (part == "..") return refuse("holds \"..\", which could lead out of the folder");
    if (part == ".") return refuse("holds \".\" as a name, which a local path would lose");
    if (part.empty()) return refuse("holds \"//\", which a local path would lose");
  }
  return {};
}

internal::Status ClashFinder::Add(std::string_view key) {
  while (!files_.empty() && !key.starts_with(files_.back())) files_.pop_back();
  if (!files_.empty() && key.substr(files_.back().size()).starts_with('/')) {
    return internal::InvalidArgument("it needs a folder \"{}\", which is a file's name too",
                                     files_.back());
  }
  files_.emplace_back(key);
  return {};
}

}  // namespace tidegate::transfer
