#include "providers/file/staged_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <utility>

#include "base/temporary_file.h"

namespace tidegate::internal {
namespace {

constexpr int kMaxLinks = 40;
constexpr int kMaxFolderRaces = 100;
constexpr std::uint64_t kWriteStep = 16 * kMiB;
constexpr std::uint64_t kCopyStep = kMiB;
constexpr std::uint64_t kScanStep = kMiB / 4;
constexpr mode_t kPermissionBits = 0777;

Error Clash(std::string_view what = "a file is in the way of a folder that the key needs") {
  return InvalidArgument("{}; on a disk, one name cannot be both an object and the start of others",
                         what);
}

// What is at `path` itself, if anything.
Result<std::optional<FileStatus>> Examine(const std::string& path) {
  FileStatus status{};
  if (lstat(path.c_str(), &status) == 0) return status;
  if (errno == ENOENT) return std::nullopt;
  return errno == ENOTDIR ? Clash() : SystemError("examine the destination");
}

Status CheckReplaceable(const std::optional<FileStatus>& status) {
  if (!status || S_ISREG(status->st_mode)) return {};
  if (S_ISDIR(status->st_mode)) return Clash("a folder has this name");
  return NotRegularFile();
}

Result<std::string> FollowLink(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return SystemError("follow the symbolic link");
  target.resize(static_cast<std::size_t>(size));
  return target.starts_with('/') ? target : ParentOf(path) + "/" + target;
}

// Gives `fd` the access rules of the file at `path`, as far as the caller and the file system
// allow: only root can give a file away.
void InheritAccess(int fd, const std::string& path, const FileStatus& old) {
  constexpr const char* kAcl = "system.posix_acl_access";
  mode_t mode = old.st_mode & kPermissionBits;
  const bool same_group = fchown(fd, old.st_uid, old.st_gid) == 0 ||
                          fchown(fd, static_cast<uid_t>(-1), old.st_gid) == 0;
  // What was allowed to one group is not meant for another.
  if (!same_group) mode &= ~static_cast<mode_t>(S_IRWXG) | ((mode & S_IRWXO) << 3U);
  // With an ACL, the group's bits are the most that any entry grants, and not what the group has.
  std::string acl(std::max<ssize_t>(getxattr(path.c_str(), kAcl, nullptr, 0), 0), '\0');
  if (acl.empty()) {
    fremovexattr(fd, kAcl);
  } else if (getxattr(path.c_str(), kAcl, acl.data(), acl.size()) < 0 ||
             fsetxattr(fd, kAcl, acl.data(), acl.size(), 0) != 0) {
    mode &= ~static_cast<mode_t>(S_IRWXG);
  }
  fchmod(fd, mode);
}

}  // namespace

StagedFile::StagedFile(std::string destination, WriteTarget target, std::string id)
    : destination_(std::move(destination)), target_(std::move(target)), id_(std::move(id)) {}

Status StagedFile::Create() {
  TG_CHECK(FindDestination());
  TG_CHECK(OpenTemporary());
  return SetProperties();
}

Status StagedFile::TakeUp(std::uint64_t size) {
  TG_CHECK(FindDestination());
  const std::string name = TemporaryName(id_);
  if (!IsTemporaryName(name) || name.find('/') != std::string::npos) {
    return Error(Code::kFailed, "no temporary file has that id");
  }
  std::string path = ParentOf(destination_) + '/' + name;
  // It may have the permissions of a read-only file, which SetProperties gives it again.
  if (old_ || exact_mode()) fchmodat(AT_FDCWD, path.c_str(), 0600, AT_SYMLINK_NOFOLLOW);
  Descriptor file(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  FileStatus status{};
  if (!file.valid() || flock(file.get(), LOCK_EX | LOCK_NB) != 0 ||
      fstat(file.get(), &status) != 0) {
    const Error error = SystemError("open " + path);
    RemoveIfAbandoned(path);
    return error;
  }
  // In a shared folder, another user may have put a file of their own in its place.
  if (!S_ISREG(status.st_mode) || status.st_nlink != 1 ||
      (status.st_uid != geteuid() && (!old_ || status.st_uid != old_->st_uid))) {
    return MakeError(Code::kFailed, "another program has replaced {}", path);
  }
  file_ = std::move(file);
  temporary_ = std::move(path);
  if (std::cmp_greater(status.st_size, size)) return Error(Code::kFailed, "it is too long");
  return SetProperties();
}

void StagedFile::Leave() {
  temporary_.clear();
  old_folders_ = std::string::npos;
  Discard();
}

Status StagedFile::SetProperties() {
  TG_CHECK(WriteAttributes(file_.get(), target_.content_type, target_.metadata));
  FileStatus made{};
  if (exact_mode()) {
    fchmod(file_.get(), permissions());
  } else if (old_) {
    InheritAccess(file_.get(), destination_, *old_);
  } else if ((permissions() & S_IWUSR) == 0 && fstat(file_.get(), &made) == 0) {
    fchmod(file_.get(), made.st_mode & permissions());
  }
  return {};
}

mode_t StagedFile::permissions() const {
  return target_.file_options.value_or(FileOptions()).permissions & kPermissionBits;
}

Status StagedFile::FindDestination() {
  for (int links = 0; links < kMaxLinks; ++links) {
    TG_ASSIGN(old_, Examine(destination_));
    if (!old_ || !S_ISLNK(old_->st_mode)) return CheckReplaceable(old_);
    TG_ASSIGN(destination_, FollowLink(destination_));
  }
  return SystemError("follow the symbolic link", ELOOP);
}

// It may succeed and leave no folder, if a delete removes an empty one meanwhile.
Status StagedFile::MakeFolder(const std::string& folder) {
  const std::string parent = ParentOf(folder);
  int result = mkdir(folder.c_str(), kPermissionBits);
  if (result != 0 && errno == ENOENT && parent != folder) {
    TG_CHECK(MakeFolder(parent));
    result = mkdir(folder.c_str(), kPermissionBits);
  }
  if (result == 0) {
    old_folders_ = std::min(old_folders_, parent.size());
    return conditional() ? SyncFolder(parent) : Status();
  }
  const int number = errno;
  if (number == EEXIST || number == ENOENT) return {};
  return number == ENOTDIR ? Clash() : SystemError("create the folder " + folder, number);
}

Status StagedFile::OpenTemporary() {
  const std::string folder = ParentOf(destination_);
  std::string path = folder + '/' + TemporaryName(id_);
  // Nobody may open the new bytes of a private file before it has its permissions. Its
  // attributes can be set only while its owner may write.
  const mode_t mode = old_ || exact_mode() ? 0600 : permissions() | S_IWUSR;
  for (int races = 0; races < kMaxFolderRaces; ++races) {
    const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0) {
      file_ = Descriptor(fd);
      if (!MarkInUse(file_.get())) continue;
      temporary_ = std::move(path);
      return {};
    }
    const int number = errno;
    if (number == ENOTDIR) return Clash();
    if (number != ENOENT) return SystemError("create a file in " + folder, number);
    TG_CHECK(MakeFolder(folder));
  }
  return SystemError("create a file in " + folder, ENOENT);
}

void StagedFile::CloseBetweenSteps() {
  if (fstat(file_.get(), &when_closed_) != 0) return;
  void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file_.get(), 0);
  if (page == MAP_FAILED) return;
  mapping_.reset(page, [](void* mapped) { munmap(mapped, 1); });
  madvise(page, 1, MADV_DONTFORK);
  fchmod(file_.get(), (when_closed_.st_mode & kPermissionBits) | S_IRUSR | S_IWUSR);
  if (Reopen()) {
    file_ = Descriptor();
  } else {
    fchmod(file_.get(), when_closed_.st_mode & kPermissionBits);
  }
}

Result<Descriptor> StagedFile::Reopen() const {
  Descriptor file(open(temporary_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  FileStatus status{};
  if (!file.valid() || fstat(file.get(), &status) != 0) return SystemError("open " + temporary_);
  if (status.st_dev != when_closed_.st_dev || status.st_ino != when_closed_.st_ino) {
    return MakeError(Code::kFailed, "another program has replaced {}", temporary_);
  }
  return file;
}

Status StagedFile::Write(std::uint64_t offset, std::string_view data, const StopFlag& stop) const {
  Descriptor reopened;
  if (!file_.valid()) {
    TG_ASSIGN(reopened, Reopen());
  }
  const int fd = reopened.valid() ? reopened.get() : file_.get();
  while (!data.empty()) {
    if (stop) return Stopped();
    const ssize_t count = pwrite(fd, data.data(), std::min<std::uint64_t>(data.size(), kWriteStep),
                                 static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return SystemError("write the file", count == 0 ? ENOSPC : errno);
    data.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
  return reopened.valid() ? CloseWritten(reopened) : Status();
}

Status StagedFile::Scan(Span span, const std::function<void(std::string_view)>& take) const {
  Descriptor reopened;
  if (!file_.valid()) {
    TG_ASSIGN(reopened, Reopen());
  }
  const int fd = reopened.valid() ? reopened.get() : file_.get();
  std::string piece(std::min(span.size(), kScanStep), '\0');
  while (span.size() > 0) {
    const ssize_t count =
        pread(fd, piece.data(), std::min(span.size(), kScanStep), static_cast<off_t>(span.begin));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return SystemError("read the file back", count == 0 ? EIO : errno);
    take({piece.data(), static_cast<std::size_t>(count)});
    span.begin += static_cast<std::uint64_t>(count);
  }
  return {};
}

Status StagedFile::CopyFrom(const SourceFile& source, Span span, std::uint64_t offset,
                            const StopFlag& stop) const {
  for (std::uint64_t at = span.begin; at < span.end; at += kCopyStep) {
    TG_ASSIGN(const Bytes piece, source.Read({at, std::min(at + kCopyStep, span.end)}, stop));
    TG_CHECK(Write(offset + (at - span.begin), piece.view(), stop));
  }
  return {};
}

Result<PutResult> StagedFile::Publish(const StopFlag& stop) {
  if (!file_.valid()) {
    TG_ASSIGN(file_, Reopen());
    fchmod(file_.get(), when_closed_.st_mode & kPermissionBits);
  }
  TG_ASSIGN(PutResult result, Seal());
  if (stop) return Stopped();
  TG_CHECK(Rename(stop));
  temporary_.clear();
  file_ = Descriptor();
  mapping_.reset();
  old_folders_ = std::string::npos;
  if (conditional()) {
    const Status synced = SyncFolder(ParentOf(destination_));
    if (!synced) return WithDoubt(synced.error(), /*maybe_applied=*/true);
  }
  return result;
}

Result<PutResult> StagedFile::Seal() {
  const auto modified = target_.file_options.value_or(FileOptions()).modified;
  TG_ASSIGN(const FileStatus status, modified ? DateFile(file_.get(), *modified)
                                              : StampFile(file_.get(), old_ ? &*old_ : nullptr));
  PutResult result{DescribeFile(status, file_.get()).revision};
  if (conditional() && fsync(file_.get()) != 0) return SystemError("flush the file to disk");
  // The file stays open, and so marked as in use, until it has been renamed.
  Descriptor duplicate(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  TG_CHECK(CloseWritten(duplicate.valid() ? duplicate : file_));
  return result;
}

// Creating a file needs no lock: it cannot come between the check and the rename of one that is
// there.
Status StagedFile::Rename(const StopFlag& stop) const {
  if (target_.condition.kind() == Condition::Kind::kAbsent) return RenameIfAbsent();
  if (!conditional() && !old_ && RenameNoReplace(temporary_, destination_)) return {};
  return RenameUnderLock(stop);
}

Status StagedFile::RenameIfAbsent() const {
  if (RenameNoReplace(temporary_, destination_)) return {};
  if (errno == EPERM || errno == ENOSYS || errno == ENOTSUP) {
    if (!target_.condition.best_effort()) {
      return Error(Code::kUnsupported, "this file system cannot create a file only if absent");
    }
    TG_ASSIGN(const std::optional<FileStatus> current, Examine(destination_));
    if (current) return ConditionFailed(target_.condition);
    if (rename(temporary_.c_str(), destination_.c_str()) == 0) return {};
  }
  return errno == EEXIST ? ConditionFailed(target_.condition) : SystemError("rename the file");
}

Status StagedFile::RenameUnderLock(const StopFlag& stop) const {
  FolderLock lock;
  TG_CHECK(lock.Acquire(ParentOf(destination_),
                        conditional() ? FolderLock::Mode::kExclusive : FolderLock::Mode::kShared,
                        stop));
  TG_ASSIGN(const std::optional<FileStatus> current, Examine(destination_));
  TG_CHECK(CheckReplaceable(current));
  if (conditional()) {
    if (!current) return ConditionFailed(target_.condition);
    const std::string revision = DescribeFile(*current, destination_).revision;
    TG_CHECK(CheckCondition(target_.condition, &revision));
  }
  if (current && !exact_mode() && (!old_ || old_->st_mode != current->st_mode)) {
    chmod(temporary_.c_str(), current->st_mode & kPermissionBits);
  }
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) return SystemError("rename the file");
  return {};
}

void StagedFile::Discard() {
  if (!temporary_.empty()) unlink(std::exchange(temporary_, "").c_str());
  file_ = Descriptor();
  mapping_.reset();
  if (old_folders_ != std::string::npos) {
    RemoveEmptyParents(destination_, std::exchange(old_folders_, std::string::npos));
  }
}

}  // namespace tidegate::internal
