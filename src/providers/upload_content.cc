#include "providers/upload_content.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace tidegate::internal {
namespace {

// Up to this size a mapping is filled at once, so that the loop's thread never waits for the disk.
constexpr std::uint64_t kLargestPrefetch = 64 * kMiB;

Error CannotSpool(const std::string& folder, int number) {
  return MakeError(Code::kFailed, "cannot spool the upload in {}: {}; set TMPDIR to another folder",
                   folder, std::generic_category().message(number));
}

}  // namespace

Result<UploadContent> UploadContent::Spool(const std::string& folder) {
  UploadContent content;
  content.folder_ = folder;
  // /tmp is often memory.
  if (folder.empty()) content.folder_ = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  std::string path = content.folder_ + "/tidegate-spool-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid() || unlink(path.c_str()) != 0) return CannotSpool(content.folder_, errno);
  content.file_ = std::make_shared<const Descriptor>(std::move(file));
  return content;
}

Status UploadContent::Write(std::uint64_t offset, std::string_view data) const {
  while (!data.empty()) {
    const ssize_t count =
        pwrite(file_->get(), data.data(), data.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return CannotSpool(folder_, errno);
    data.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
  return {};
}

Result<Bytes> UploadContent::Read(Span span) const {
  if (!file_ || span.size() == 0) return data_.Slice(span.begin, span.size());
  const std::uint64_t lead = span.begin % static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const std::size_t length = lead + span.size();
  const int flags = span.size() <= kLargestPrefetch ? MAP_SHARED | MAP_POPULATE : MAP_SHARED;
  void* start =
      mmap(nullptr, length, PROT_READ, flags, file_->get(), static_cast<off_t>(span.begin - lead));
  if (start == MAP_FAILED) return CannotSpool(folder_, errno);
  std::shared_ptr<void> mapping(start, [length](void* mapped) { munmap(mapped, length); });
  return Bytes({static_cast<const char*>(start) + lead, span.size()}, std::move(mapping));
}

}  // namespace tidegate::internal
