#include "providers/file/file_info.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <string_view>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"
#include "providers/provider.h"

namespace tidegate::internal {
namespace {

// One attribute holds everything, so that a read costs one call. It is a run of "LENGTH:BYTES"
// fields: the content type, then each name and its value.
constexpr const char* kAttribute = "user.tidegate";
constexpr std::size_t kUsualAttributeBytes = 4096;
constexpr std::size_t kMaxAttributeBytes = 65536;

constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
constexpr std::time_t kCoarsestTickSeconds = 2;  // FAT's.

bool IsCoarse(const FileStatus& status) { return status.st_mtim.tv_nsec % 1'000'000 == 0; }

// The file's handle, which holds its inode's generation. Empty if the file system gives none.
std::string HandleOf(int at, const char* path) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> storage{};
  auto* handle = reinterpret_cast<file_handle*>(storage.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  if (name_to_handle_at(at, path, handle, &mount, AT_EMPTY_PATH | AT_SYMLINK_FOLLOW) != 0) {
    return "";
  }
  return Hex({storage.data() + sizeof(file_handle), handle->handle_bytes});
}

WallTime ToWallTime(const timespec& time) {
  constexpr std::int64_t kFarthest = 9'000'000'000;  // Seconds that WallTime can hold.
  const std::int64_t seconds = std::clamp<std::int64_t>(time.tv_sec, -kFarthest, kFarthest);
  return WallTime(std::chrono::duration_cast<WallTime::duration>(
      Duration(seconds * kNanosPerSecond + time.tv_nsec)));
}

ObjectInfo Describe(const FileStatus& status, int at, const char* path) {
  return {.size = static_cast<std::uint64_t>(status.st_size),
          .modified = ToWallTime(status.st_mtim),
          .revision = fmt::format("{:x}-{:x}-{:x}.{:x}{}", status.st_ino, status.st_size,
                                  status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                  IsCoarse(status) ? "-" + HandleOf(at, path) : ""),
          .file = FileInfo{status.st_mode & 07777U, ToWallTime(status.st_ctim), status.st_ino,
                           status.st_nlink}};
}

// The disk is real even when the loop is virtual, so this reads the system's clock.
timespec UniqueTime() {
  static std::atomic<std::int64_t> last = 0;
  const std::int64_t now = Duration(std::chrono::system_clock::now().time_since_epoch()).count();
  std::int64_t before = last;
  while (!last.compare_exchange_weak(before, std::max(now, before + 1))) {
  }
  const std::int64_t nanos = std::max(now, before + 1);
  return {nanos / kNanosPerSecond, nanos % kNanosPerSecond};
}

// Some mounts refuse to set times. The kernel's own time stands then.
Result<FileStatus> SetModified(int fd, timespec time) {
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, time}};
  futimens(fd, times.data());
  FileStatus status{};
  if (fstat(fd, &status) != 0) return SystemError("examine the new file");
  return status;
}

void AppendField(std::string& out, std::string_view field) {
  out += fmt::format("{}:{}", field.size(), field);
}

std::optional<std::string> TakeField(std::string_view& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto size = ParseUnsigned(text.substr(0, colon));
  if (!size || *size >= text.size() - colon) return std::nullopt;
  std::string field(text.substr(colon + 1, *size));
  text.remove_prefix(colon + 1 + *size);
  return field;
}

constexpr std::uint64_t kReadStep = 16 * kMiB;

Error ChangedMeanwhile() {
  return {Code::kPreconditionFailed, "the file changed while it was being read"};
}

Status ReadAttributes(int fd, ObjectInfo& info) {
  std::string value(kUsualAttributeBytes, '\0');
  ssize_t size = fgetxattr(fd, kAttribute, value.data(), value.size());
  if (size < 0 && errno == ERANGE) {
    value.resize(kMaxAttributeBytes);
    size = fgetxattr(fd, kAttribute, value.data(), value.size());
  }
  if (size < 0) {
    if (errno == ENODATA || errno == ENOTSUP) return {};
    return SystemError("read the file's metadata");
  }
  std::string_view rest(value.data(), static_cast<std::size_t>(size));
  info.content_type = TakeField(rest).value_or("");
  while (auto name = TakeField(rest)) info.metadata[*name] = TakeField(rest).value_or("");
  return {};
}

}  // namespace

ObjectInfo DescribeFile(const FileStatus& status, int fd) { return Describe(status, fd, ""); }

ObjectInfo DescribeFile(const FileStatus& status, const std::string& path) {
  return Describe(status, AT_FDCWD, path.c_str());
}

Result<FileStatus> StampFile(int fd, const FileStatus* old) {
  TG_ASSIGN(const FileStatus status, SetModified(fd, UniqueTime()));
  // With neither fine times nor generations, only a time that always rises keeps revisions apart.
  if (old != nullptr && IsCoarse(status) && status.st_mtim.tv_sec <= old->st_mtim.tv_sec &&
      HandleOf(fd, "").empty()) {
    return SetModified(fd, {old->st_mtim.tv_sec + kCoarsestTickSeconds, 0});
  }
  return status;
}

Result<FileStatus> DateFile(int fd, WallTime modified) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(modified);
  return SetModified(fd, {whole.time_since_epoch().count(), Duration(modified - whole).count()});
}

bool HasAttributes(std::string path) {
  while (getxattr(path.c_str(), kAttribute, nullptr, 0) < 0 && errno != ENODATA) {
    if (errno == ENOTSUP || path == "/") return false;
    path = ParentOf(path);
  }
  return true;
}

Status WriteAttributes(int fd, const std::string& content_type, const Metadata& metadata) {
  if (content_type.empty() && metadata.empty()) return {};
  std::string value;
  AppendField(value, content_type);
  for (const auto& [name, text] : metadata) {
    AppendField(value, name);
    AppendField(value, text);
  }
  if (fsetxattr(fd, kAttribute, value.data(), value.size(), 0) == 0) return {};
  const int number = errno;
  if (number != ENOTSUP) {
    return SystemError(fmt::format("keep {} bytes of metadata with the file", value.size()),
                       number);
  }
  return Error(Code::kUnsupported,
               "this file system has no extended attributes, so it cannot keep a content type or "
               "metadata");
}

Error NotRegularFile() {
  return {Code::kFailed, "it is a pipe, a socket or a device, not a regular file"};
}

Result<SourceFile> SourceFile::Open(const std::string& path, const Condition& condition) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file.valid()) {
    if (MeansAbsent(errno)) return Error(Code::kNotFound, "the file does not exist");
    return errno == ENXIO ? NotRegularFile() : SystemError("open the file");
  }
  FileStatus status{};
  if (fstat(file.get(), &status) != 0) return SystemError("examine the file");
  if (S_ISDIR(status.st_mode)) return Error(Code::kNotFound, "it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) return NotRegularFile();
  ObjectInfo info = DescribeFile(status, file.get());
  TG_CHECK(CheckCondition(condition, &info.revision));
  TG_CHECK(ReadAttributes(file.get(), info));
  return SourceFile(std::move(file), std::move(info));
}

Result<Bytes> SourceFile::Read(Span span, const StopFlag& stop) const {
  if (span.size() == 0) return Bytes();
  Buffer buffer;
  TG_CHECK(Read(span.begin, {buffer.Room(span.size()), span.size()}, stop));
  buffer.Extend(span.size());
  return buffer.Take();
}

Status SourceFile::CheckUntouchedSince(WallTime changed) const {
  FileStatus status{};
  if (fstat(file_.get(), &status) != 0) return SystemError("examine the file");
  return ToWallTime(status.st_ctim) == changed ? Status() : ChangedMeanwhile();
}

Status SourceFile::Read(std::uint64_t offset, std::span<char> into, const StopFlag& stop) const {
  for (std::uint64_t done = 0; done < into.size();) {
    if (stop) return Stopped();
    const ssize_t count =
        pread(file_.get(), into.data() + done, std::min(into.size() - done, kReadStep),
              static_cast<off_t>(offset + done));
    if (count == 0) return ChangedMeanwhile();
    if (count < 0 && errno != EINTR) return SystemError("read the file");
    if (count > 0) done += static_cast<std::uint64_t>(count);
  }
  FileStatus status{};
  if (fstat(file_.get(), &status) != 0) return SystemError("examine the file");
  if (DescribeFile(status, file_.get()).revision != info_.revision) return ChangedMeanwhile();
  return {};
}

}  // namespace tidegate::internal
