#include "transfer/location.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <system_error>

#include "base/text.h"

namespace tidegate::transfer {
namespace {

namespace fs = std::filesystem;
using internal::MakeError;
using Kind = Location::Kind;

// Up to and with the last slash.
std::string FolderPart(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }
std::string NamePart(const std::string& path) { return path.substr(path.rfind('/') + 1); }
std::string WithSlash(const std::string& path) { return path.ends_with('/') ? path : path + '/'; }

// These are known by name: when the shell has redirected one to a file, that file must be written
// where it stands, not replaced.
std::optional<int> DescriptorNamed(std::string_view path, Use use) {
  if (path == "-") return use == Use::kWrite ? STDOUT_FILENO : STDIN_FILENO;
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(folder)) continue;
    const auto number = internal::ParseUnsigned(path.substr(folder.size()));
    if (number && *number <= INT_MAX) return static_cast<int>(*number);
  }
  return std::nullopt;
}

Error PathError(const std::string& path, const std::error_code& code) {
  return MakeError(Code::kFailed, "{}: {}", path, code.message());
}

// The files in /proc and /sys state a size that is not that of their content.
bool IsKernelFile(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 &&
         (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

// Fills in `kind` and `size` from the disk.
internal::Status Examine(Location& location) {
  struct stat status {};
  if (stat(location.text.c_str(), &status) != 0) {
    if (errno != ENOENT) return PathError(location.text, {errno, std::generic_category()});
    location.kind = Kind::kMissing;
  } else if (S_ISDIR(status.st_mode)) {
    location.kind = Kind::kFolder;
  } else if (S_ISREG(status.st_mode) && !IsKernelFile(location.text)) {
    location.kind = Kind::kFile;
    location.size = static_cast<std::uint64_t>(status.st_size);
  }
  return {};
}

// Absolute, and with no link, `.` or `..` in the part that exists.
Result<std::string> RealPath(const std::string& path) {
  std::error_code code;
  fs::path real = fs::absolute(path.empty() ? "." : path, code);
  if (!code) real = fs::weakly_canonical(real, code);
  if (code) return PathError(path, code);
  return real.string();
}

std::string IdOf(const StoreIdentity& identity) {
  return fmt::format("{} {}://{}/{}", identity.endpoint, identity.provider, identity.bucket,
                     identity.prefix);
}

Location InBucket(std::shared_ptr<const Root> root, const std::string& base,
                  const std::string& key) {
  return {.kind = Kind::kUnknown,
          .text = base + key,
          .name = NamePart(key),
          .root = std::move(root),
          .base = base,
          .key = key};
}

}  // namespace

Root::Root(Store opened, std::uint64_t job_buffer_bytes)
    : store(std::move(opened)),
      traits(store.traits()),
      local(traits.on_local_disk),
      id(local ? store.identity().prefix : IdOf(store.identity())),
      max_buffer_bytes(job_buffer_bytes) {}

Location Within(const Location& folder, const std::string& relative) {
  const std::string key = folder.prefix() + relative;
  return {.kind = Kind::kUnknown,
          .text = folder.Url(key),
          .name = NamePart(key),
          .root = folder.root,
          .base = folder.base,
          .key = key,
          .derived = relative};
}

bool NamesStdout(std::string_view text) {
  const auto url = internal::ParseStoreUrl(text);
  return url && url->is_file() && DescriptorNamed(url->path, Use::kWrite) == STDOUT_FILENO;
}

Result<Location> Locator::Locate(std::string_view text, const Settings& settings, Use use) {
  TG_ASSIGN(internal::StoreUrl url, internal::ParseStoreUrl(text));
  if (url.is_file()) return LocatePath(url.path, settings, use);
  // The bucket is opened at its root, since only a whole key is taken literally.
  const std::string key = std::exchange(url.path, "");
  TG_ASSIGN(const auto root, OpenRoot(url, settings, use));
  return InBucket(root, WithSlash(root->store.url()), key);
}

Result<Location> Locator::LocatePath(const std::string& path, const Settings& settings, Use use) {
  if (path.find('\0') != std::string::npos) {
    return Error(Code::kInvalidArgument, "a path cannot hold a NUL byte");
  }
  TG_ASSIGN(Location location, LocateLocal(path, settings, use));
  if (location.root) return location;
  if (use == Use::kManage) {
    return internal::InvalidArgument("{} is a stream; give a file, a folder or a URL", path);
  }
  // A stream uses no setting, but a mistake in one is still a mistake.
  TG_CHECK(OpenRoot({.path = "/"}, settings, use));
  return location;
}

Location Locator::Locate(const Store& bucket, const std::string& base, const std::string& key) {
  std::shared_ptr<const Root>& root = roots_[{bucket.url(), {}}];
  if (!root) root = std::make_shared<Root>(bucket, bucket.traits().max_buffer_bytes);
  return InBucket(root, base, key);
}

Result<Location> Locator::LocateLocal(const std::string& path, const Settings& settings, Use use) {
  Location location{.text = path, .descriptor = DescriptorNamed(path, use)};
  if (location.descriptor) return location;
  location.name = NamePart(path);
  TG_CHECK(Examine(location));
  if (location.kind == Kind::kStream) return location;

  std::string folder;
  if (location.kind == Kind::kFolder || location.name.empty() || location.name == "." ||
      location.name == "..") {
    location.base = WithSlash(path);
    TG_ASSIGN(folder, RealPath(path));
  } else {
    location.base = FolderPart(path);
    TG_ASSIGN(const std::string real, RealPath(path));
    location.key = NamePart(real);
    folder = FolderPart(real);
  }
  TG_ASSIGN(location.root, OpenRoot({.path = WithSlash(folder)}, settings, use));
  return location;
}

Result<std::shared_ptr<const Root>> Locator::OpenRoot(const internal::StoreUrl& url,
                                                      const Settings& settings, Use use) {
  const std::string text = url.ToString();
  std::shared_ptr<const Root>& root = roots_[{text, settings}];
  if (root) return root;
  TG_ASSIGN(const Store store, client_.Open(text, settings));
  // `max_buffer_bytes` is meant for the whole job, which has two stores and holds pieces itself.
  // So a bucket gets half, which is all that reading ever takes of a store's limit. A disk needs
  // little, since the kernel reads ahead and writes behind.
  const std::uint64_t bytes = store.traits().max_buffer_bytes;
  const std::uint64_t for_bucket = use == Use::kRead ? bytes : bytes / 2;
  root =
      std::make_shared<Root>(store.WithBufferLimit(url.is_file() ? bytes / 8 : for_bucket), bytes);
  return root;
}

}  // namespace tidegate::transfer
