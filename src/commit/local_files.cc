#include "commit/local_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "async/wait.h"
#include "base/text.h"
#include "providers/file/posix.h"

namespace tidegate::internal {
namespace {

// Empty for a URL of another store.
std::string LocalPath(const std::string& table, std::string_view path) {
  for (const std::string_view start : {"file://localhost/", "file:///", "file:/", "/"}) {
    if (path.starts_with(start)) return '/' + std::string(path.substr(start.size()));
  }
  return path.find("://") == path.npos ? table + std::string(path) : "";
}

// With O_NONBLOCK, a pipe of that name cannot hold it up.
Descriptor OpenToFlush(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

Status FlushFile(const std::string& path) {
  const Descriptor file = OpenToFlush(path);
  if (!file.valid() && errno == EACCES) {
    // Another user's file. Flushing its whole file system needs no right to read it.
    const Descriptor folder = OpenToFlush(ParentOf(path));
    if (folder.valid() && syncfs(folder.get()) == 0) return {};
  }
  if (file.valid() && (fsync(file.get()) == 0 || errno == EINVAL || errno == ENOTSUP)) return {};
  const int number = errno;
  return SystemError(fmt::format("flush {} to disk", path), number);
}

// `table` is absolute, and ends in a slash.
Status FlushAll(const std::string& table, const Proposal& proposal, const StopFlag& stop) {
  std::set<std::string> folders;
  // The folders above an existing table have been flushed by whoever made it.
  const auto add_folders_above = [&](std::string path) {
    do {
      path = ParentOf(path);
    } while (folders.insert(path).second && (path + '/' != table || proposal.creates_table()));
  };
  if (proposal.creates_table()) add_folders_above(table);

  std::vector<std::string> files;
  for (const auto* paths : {&proposal.effects.added, &proposal.side_files}) {
    for (const std::string& path : *paths) {
      if (stop) return Stopped();
      std::string file = LocalPath(table, path);
      std::error_code error;
      if (!std::filesystem::is_regular_file(file, error)) continue;
      add_folders_above(file);
      if (std::filesystem::is_symlink(file, error)) {
        const std::string target = std::filesystem::canonical(file, error);
        if (!error) add_folders_above(target);
      }
      // With all the writes under way first, the flushes below share the disk's waits.
      const Descriptor opened = OpenToFlush(file);
      if (opened.valid()) sync_file_range(opened.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      files.push_back(std::move(file));
    }
  }
  for (const std::string& file : files) TG_CHECK(stop ? Status(Stopped()) : FlushFile(file));
  for (const std::string& folder : folders) TG_CHECK(stop ? Status(Stopped()) : SyncFolder(folder));
  return {};
}

}  // namespace

Task<Status> FlushLocalFiles(StoreRef store, const Proposal& proposal, Cancellation cancel) {
  if (store->identity.provider != "file") co_return Status();
  StopFlag stop = false;
  const CancelWatch watch(cancel, [&stop] { stop = true; });
  const auto flush = [&] { return FlushAll(store->identity.prefix, proposal, stop); };
  TG_AWAIT(const Status flushed, RunBlocking(store->runtime.loop, flush));
  TG_CO_CHECK(cancel.Check());
  co_return flushed;
}

std::string PathOfDeletionVector(const JsonValue& vector) {
  const std::string_view text = vector["pathOrInlineDv"].text;
  if (vector["storageType"].text == "p") return PercentDecode(text);
  // The name of a folder, if any, and then a UUID in Z85: five characters for each four bytes.
  constexpr std::string_view kZ85 =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  constexpr std::size_t kUuidSize = 20;
  if (vector["storageType"].text != "u" || text.size() < kUuidSize) return "";
  const std::string_view folder = text.substr(0, text.size() - kUuidSize);
  std::string uuid;
  for (std::size_t at = folder.size(); at < text.size(); at += 5) {
    std::uint32_t word = 0;
    for (const char c : text.substr(at, 5)) {
      word = static_cast<std::uint32_t>(word * kZ85.size() + kZ85.find(c));
    }
    uuid += fmt::format("{:08x}", word);
  }
  for (const std::size_t at : {8U, 13U, 18U, 23U}) uuid.insert(at, 1, '-');
  return fmt::format("{}{}deletion_vector_{}.bin", folder, folder.empty() ? "" : "/", uuid);
}

}  // namespace tidegate::internal
