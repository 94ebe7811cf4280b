#include "transfer/sync_index.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <system_error>
#include <utility>

#include "base/hash.h"
#include "transfer/compare.h"

namespace tidegate::transfer {
namespace {

namespace fs = std::filesystem;

// The sorted facts follow this, in the machine's byte order.
constexpr std::string_view kIndexHeader = "tidegate sync index 1\n";
constexpr std::chrono::days kUnusedIndexLifetime(90);
// Runs that see only a part of the files may keep this many facts about the rest, or as many as
// they used.
constexpr std::size_t kFewestSpareFacts = 1'000'000;

std::string Describe(const Version& version) {
  const auto modified = version.modified.time_since_epoch().count();
  if (version.file) {
    return fmt::format("{} {} {} {}", version.size, version.file->inode, modified,
                       version.file->changed.time_since_epoch().count());
  }
  if (IsBlank(version.revision)) return fmt::format("{} at {}", version.size, modified);
  return fmt::format("{} is {}", version.size, version.revision);
}

void RemoveUnusedIndexes(const std::string& folder) {
  std::error_code code;
  const auto oldest = fs::file_time_type::clock::now() - kUnusedIndexLifetime;
  for (fs::directory_iterator next(folder, code); !code && next != fs::directory_iterator();
       next.increment(code)) {
    std::error_code ignored;
    if (next->last_write_time(ignored) < oldest) fs::remove(next->path(), ignored);
  }
}

}  // namespace

SyncIndex::SyncIndex(std::string index_folder, const Location& from, const Location& to)
    : folder_(std::move(index_folder)) {
  std::string first = from.root->id + from.prefix();
  std::string second = to.root->id + to.prefix();
  swapped_ = second < first;
  if (swapped_) std::swap(first, second);
  if (folder_.empty()) return;
  path_ = folder_ + '/' + internal::Hex(internal::Sha256(first + '\0' + second).substr(0, 16));

  std::error_code code;
  const std::uintmax_t bytes = fs::file_size(path_, code);
  std::ifstream file(code ? "" : path_, std::ios::binary);
  std::string header(kIndexHeader.size(), '\0');
  if (!file.read(header.data(), std::ssize(header)) || header != kIndexHeader) return;
  old_.resize((bytes - header.size()) / sizeof(std::uint64_t));
  file.read(reinterpret_cast<char*>(old_.data()),
            static_cast<std::streamsize>(old_.size() * sizeof(std::uint64_t)));
  if (!file || !std::ranges::is_sorted(old_)) old_.clear();
  asked_.resize(old_.size());
}

std::uint64_t SyncIndex::FactOf(const std::string& key, const Version& source,
                                const Version& destination) const {
  const std::string digest =
      internal::Sha256(fmt::format("{}\n{}\n{}", Describe(swapped_ ? destination : source),
                                   Describe(swapped_ ? source : destination), key));
  std::uint64_t fact = 0;
  std::memcpy(&fact, digest.data(), sizeof fact);
  return fact;
}

bool SyncIndex::KnowsEqual(const std::string& key, const Version& source,
                           const Version& destination) {
  if (old_.empty()) return false;
  const std::uint64_t fact = FactOf(key, source, destination);
  const auto found = std::ranges::lower_bound(old_, fact);
  if (found == old_.end() || *found != fact) return false;
  asked_[found - old_.begin()] = true;
  return true;
}

void SyncIndex::NoteEqual(const std::string& key, const Version& source,
                          const Version& destination) {
  if (!path_.empty()) new_.push_back(FactOf(key, source, destination));
}

Status SyncIndex::Save(bool saw_all) {
  if (path_.empty()) return {};
  const auto asked = static_cast<std::size_t>(std::count(asked_.begin(), asked_.end(), true));
  const bool drops =
      saw_all || old_.size() - asked > std::max(kFewestSpareFacts, asked + new_.size());
  std::error_code code;
  if (new_.empty() && (asked == old_.size() || !drops)) {
    fs::last_write_time(path_, fs::file_time_type::clock::now(), code);
    return {};
  }
  std::size_t place = 0;
  if (drops) std::erase_if(old_, [&](std::uint64_t) { return !asked_[place++]; });
  if (old_.size() < new_.size()) old_.swap(new_);
  old_.insert(old_.end(), new_.begin(), new_.end());
  std::ranges::sort(old_);
  old_.erase(std::unique(old_.begin(), old_.end()), old_.end());

  if (fs::create_directories(folder_, code)) chmod(folder_.c_str(), S_IRWXU);
  RemoveUnusedIndexes(folder_);
  const std::string temporary = fmt::format("{}.{:x}", path_, std::random_device()());
  std::ofstream file(temporary, std::ios::binary);
  file << kIndexHeader;
  file.write(reinterpret_cast<const char*>(old_.data()),
             static_cast<std::streamsize>(old_.size() * sizeof(std::uint64_t)));
  file.close();
  if (file && std::rename(temporary.c_str(), path_.c_str()) == 0) return {};
  const std::string cause = std::generic_category().message(errno);
  fs::remove(temporary, code);
  return MakeError(
      Code::kFailed,
      "the next sync will take longer, as its index cannot be saved in {}: {}; set XDG_CACHE_HOME",
      folder_, cause);
}

}  // namespace tidegate::transfer
