#include "base/temporary_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"

namespace tidegate::internal {
namespace {

constexpr std::string_view kTemporaryStart = ".tidegate-";
constexpr std::string_view kTemporaryEnd = ".tmp";
constexpr std::size_t kTemporaryIdBytes = 32;

}  // namespace

std::string TemporaryName(std::string_view id) {
  return fmt::format("{}{}{}", kTemporaryStart, id, kTemporaryEnd);
}

bool IsTemporaryName(std::string_view name) {
  return name.size() == kTemporaryStart.size() + kTemporaryIdBytes + kTemporaryEnd.size() &&
         name.starts_with(kTemporaryStart) && name.ends_with(kTemporaryEnd);
}

bool MarkInUse(int fd) {
  // Where a file system has no locks, RemoveIfAbandoned gets none either, and leaves the file.
  flock(fd, LOCK_EX);
  struct stat status {};
  return fstat(fd, &status) != 0 || status.st_nlink > 0;
}

bool RemoveIfAbandoned(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return file.valid() && flock(file.get(), LOCK_SH | LOCK_NB) == 0 && unlink(path.c_str()) == 0;
}

}  // namespace tidegate::internal
