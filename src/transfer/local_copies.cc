#include "transfer/local_copies.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <system_error>

#include "base/descriptor.h"
#include "base/text.h"
#include "transfer/local_disk.h"

namespace tidegate::transfer {
namespace {

constexpr std::size_t kMostFilesFlushedAlone = 32;

Error DiskError(std::string_view action, const std::string& path) {
  return internal::MakeError(errno == EACCES ? Code::kPermissionDenied : Code::kFailed, "{} {}: {}",
                             action, path, std::generic_category().message(errno));
}

internal::Status FlushWith(int (*flush)(int), const std::string& path) {
  const internal::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.valid() && (flush(file.get()) == 0 || errno == EINVAL)) return {};
  if (file.valid() || errno != EACCES) return DiskError("flush", path);
  // What may not be opened can only be flushed along with everything else.
  sync();
  return {};
}

}  // namespace

FolderMaker::~FolderMaker() {
  for (; !read_only_.empty(); read_only_.pop_back())
    chmod(read_only_.back().first.c_str(), read_only_.back().second);
}

internal::Status FolderMaker::MakeFor(const std::string& from, const std::string& to,
                                      const std::string& relative) {
  const std::string folder = relative.substr(0, relative.rfind('/') + 1);
  if (last_ == to + folder) return {};
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(to).parent_path().parent_path(),
                                      ignored);
  TG_CHECK(Make(from, to));
  for (auto end = folder.find('/'); end != std::string::npos; end = folder.find('/', end + 1)) {
    TG_CHECK(Make(from + folder.substr(0, end), to + folder.substr(0, end)));
  }
  last_ = to + folder;
  return {};
}

internal::Status FolderMaker::Make(const std::string& from, const std::string& to) {
  struct stat source {};
  if (stat(from.c_str(), &source) != 0) return DiskError("examine", from);
  const mode_t mode = source.st_mode & ALLPERMS;
  if (mkdir(to.c_str(), exact_ ? S_IRWXU : mode | S_IRWXU) != 0) {
    // The write says what is in the way.
    return errno == EEXIST || errno == ENOTDIR ? internal::Status()
                                               : DiskError("create the folder", to);
  }
  if (!exact_) return {};
  KeepAttributes(from, to);
  if ((mode & S_IRWXU) != S_IRWXU) {
    chmod(to.c_str(), mode | S_IRWXU);
    read_only_.emplace_back(to, mode);
  }
  return {};
}

void KeepAttributes(const std::string& from, const std::string& to) {
  struct stat source {};
  if (stat(from.c_str(), &source) != 0) return;
  mode_t mode = source.st_mode & ALLPERMS;
  // Only root can give a file away. What was allowed to one owner or group is not meant for
  // another.
  if (chown(to.c_str(), source.st_uid, source.st_gid) != 0) {
    mode &= ~static_cast<mode_t>(S_ISUID);
    if (chown(to.c_str(), static_cast<uid_t>(-1), source.st_gid) != 0) {
      mode &= ~static_cast<mode_t>(S_ISGID | S_IRWXG) | ((mode & S_IRWXO) << 3U);
    }
  }
  if (const ssize_t size = listxattr(from.c_str(), nullptr, 0); size > 0) {
    std::string names(XATTR_LIST_MAX, '\0');
    std::string value(XATTR_SIZE_MAX, '\0');
    names.resize(std::max<ssize_t>(listxattr(from.c_str(), names.data(), names.size()), 0));
    chmod(to.c_str(), mode | S_IWUSR);
    for (const std::string_view name : internal::Split(names, '\0')) {
      const std::string own(name);
      const ssize_t length = getxattr(from.c_str(), own.c_str(), value.data(), value.size());
      if (length >= 0) setxattr(to.c_str(), own.c_str(), value.data(), length, 0);
    }
  }
  chmod(to.c_str(), mode);
}

void Flusher::Add(const std::string& path) {
  if (++count_ <= kMostFilesFlushedAlone) files_.push_back(path);
  devices_.try_emplace(IdentityOf(path).first, path);
}

internal::Status Flusher::Flush() const {
  if (count_ > kMostFilesFlushedAlone) {
    for (const auto& [device, path] : devices_) TG_CHECK(FlushWith(syncfs, path));
    return {};
  }
  // Any of the folders above a file may be new.
  std::set<std::string> folders;
  LinkFollower links;
  for (const std::string& file : files_) {
    TG_CHECK(FlushWith(fsync, file));
    const std::uint64_t device = IdentityOf(file).first;
    for (std::filesystem::path path = links.Follow(file); path.has_relative_path();) {
      path = path.parent_path();
      if (IdentityOf(path).first != device || access(path.c_str(), W_OK) != 0) break;
      folders.insert(path);
    }
  }
  for (const std::string& folder : folders) TG_CHECK(FlushWith(fsync, folder));
  return {};
}

}  // namespace tidegate::transfer
