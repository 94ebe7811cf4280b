#include "transfer/local_disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/descriptor.h"

namespace tidegate::transfer {
namespace {

internal::Status FlushWith(int (*flush)(int), const std::string& path) {
  const internal::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // What may not be read, or has no such call, cannot be helped.
  if ((file.valid() && flush(file.get()) == 0) || errno == EINVAL || errno == EACCES) return {};
  const std::string cause = std::generic_category().message(errno);
  return internal::MakeError(Code::kFailed, "flush {} to disk: {}", path, cause);
}

std::string FollowEveryLink(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(path, ignored);
}

}  // namespace

std::string LinkFollower::Follow(const std::string& path) {
  const std::size_t name = path.rfind('/') + 1;
  struct stat status {};
  const bool plain = lstat(path.c_str(), &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT;
  if (!plain) return FollowEveryLink(path);
  if (path.compare(0, name, folder_) != 0) {
    folder_ = path.substr(0, name);
    real_folder_ = FollowEveryLink(folder_);
    if (!real_folder_.empty() && !real_folder_.ends_with('/')) real_folder_ += '/';
  }
  return real_folder_.empty() ? "" : real_folder_ + path.substr(name);
}

internal::Status LinkFollower::CheckOwnName(const std::string& folder,
                                            const std::string& relative) {
  const std::string real = Follow(folder + relative);
  if (!real.starts_with(folder) || real == folder + relative) return {};
  return internal::MakeError(Code::kInvalidArgument, "a link makes {}{} another name for {}",
                             folder, relative, real);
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

bool SetModified(const std::string& path, std::chrono::system_clock::time_point time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::array<timespec, 2> times = {
      {{0, UTIME_OMIT},
       {whole.time_since_epoch().count(), std::chrono::nanoseconds(time - whole).count()}}};
  return utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0;
}

internal::Status FlushToDisk(const std::string& path) {
  if (path.ends_with('/')) return FlushWith(syncfs, path);
  TG_CHECK(FlushWith(fsync, path));
  return FlushWith(fsync, path.substr(0, path.rfind('/') + 1));
}

}  // namespace tidegate::transfer
