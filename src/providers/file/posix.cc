#include "providers/file/posix.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <system_error>
#include <thread>

#include "base/time.h"

namespace tidegate::internal {
namespace {

constexpr Duration kFirstLockPause = std::chrono::microseconds(20);
constexpr Duration kLongestLockPause = std::chrono::milliseconds(2);
constexpr Duration kLockPatience = std::chrono::seconds(30);

Descriptor OpenFolder(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool MeansShortage(int number) { return number == EMFILE || number == ENFILE || number == ENOMEM; }

Code CodeOf(int number) {
  if (number == EACCES || number == EPERM || number == EROFS) return Code::kPermissionDenied;
  return number == ENAMETOOLONG ? Code::kInvalidArgument : Code::kFailed;
}

}  // namespace

Error Stopped() { return {Code::kCancelled, "the call was cancelled"}; }

Error SystemError(std::string_view action, int number) {
  return MakeError(CodeOf(number), "cannot {}: {}", action,
                   std::generic_category().message(number));
}

bool MeansAbsent(int number) { return number == ENOENT || number == ENOTDIR || number == ELOOP; }

std::string ParentOf(std::string_view path) {
  return std::string(path.substr(0, std::max<std::size_t>(path.rfind('/'), 1)));
}

void RemoveEmptyParents(std::string_view path, std::size_t keep) {
  std::string folder = ParentOf(path);
  while (folder.size() > keep && rmdir(folder.c_str()) == 0) folder = ParentOf(folder);
}

bool RenameNoReplace(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS, among others, lacks the flag.
  if (errno != EINVAL && errno != ENOSYS && errno != ENOTSUP) return false;
  if (link(from.c_str(), to.c_str()) != 0) return false;
  unlink(from.c_str());
  return true;
}

Status CloseWritten(Descriptor& file) {
  if (close(file.Release()) != 0 && errno != EINTR) return SystemError("write the file");
  return {};
}

Status SyncFolder(const std::string& path) {
  const Descriptor folder = OpenFolder(path);
  if (!folder.valid() && MeansShortage(errno)) return SystemError("flush the folder to disk");
  if (folder.valid() && fsync(folder.get()) != 0 && errno != EINVAL && errno != ENOTSUP) {
    return SystemError("flush the folder to disk");
  }
  return {};
}

// Closing is not enough: a child that was forked meanwhile would keep the lock.
FolderLock::~FolderLock() {
  if (folder_.valid()) flock(folder_.get(), LOCK_UN);
}

// It polls, because a blocking flock could not be cancelled, and any program may lock a folder.
Status FolderLock::Acquire(const std::string& folder, Mode mode, const StopFlag& stop) {
  const int operation = (mode == Mode::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  Duration pause = kFirstLockPause;
  Duration waited{};
  folder_ = OpenFolder(folder);
  while (!folder_.valid() || flock(folder_.get(), operation) != 0) {
    const int number = errno;
    if (number != EWOULDBLOCK) {
      missing_ = MeansAbsent(number);
      if (mode == Mode::kShared && !MeansShortage(number)) return {};
      return SystemError("lock the folder", number);
    }
    if (stop) return Stopped();
    if (waited >= kLockPatience) {
      return MakeError(Code::kTimeout, "another program has kept {} locked (flock) for {}", folder,
                       FormatDuration(kLockPatience));
    }
    std::this_thread::sleep_for(pause);
    waited += pause;
    pause = std::min(pause * 2, kLongestLockPause);
  }
  return {};
}

Status FolderLock::Unlink(const std::string& path) const {
  if (missing_) return {};
  const std::string name = path.substr(path.rfind('/') + 1);
  const int result =
      folder_.valid() ? unlinkat(folder_.get(), name.c_str(), 0) : unlink(path.c_str());
  if (result != 0 && !MeansAbsent(errno)) return SystemError("delete the file");
  return {};
}

}  // namespace tidegate::internal
