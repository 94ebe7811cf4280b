#include "providers/goosefs/scratch_names.h"

#include "base/text.h"

namespace tidegate::internal::goosefs {
namespace {

constexpr std::string_view kScratchMark = ".tidegate-";
constexpr std::size_t kTimeDigits = 10;
constexpr std::size_t kScratchEndBytes = kScratchMark.size() + kTimeDigits + 1 + 16 + 4;
// The whole name must fit the 255 bytes of a backing file system.
constexpr std::size_t kLongestStem = 100;
constexpr std::uint64_t kLatestSeconds = 9'000'000'000;  // A WallTime ends soon after.

}  // namespace

std::string ScratchKey(Loop& loop, std::string_view key, Scratch kind) {
  const std::size_t name = key.rfind('/') + 1;
  std::string_view stem = key.substr(name, kLongestStem);
  while (!IsUtf8(stem)) stem.remove_suffix(1);
  const auto now = std::chrono::floor<std::chrono::seconds>(loop.WallNow().time_since_epoch());
  return fmt::format("{}.{}{}{:010}-{:016x}.{}", key.substr(0, name), stem, kScratchMark,
                     now.count(), loop.Random(), kind == Scratch::kNew ? "new" : "old");
}

std::optional<ScratchName> ParseScratchKey(std::string_view key) {
  const std::string_view name = key.substr(key.rfind('/') + 1);
  if (name.size() <= kScratchEndBytes || !name.starts_with('.')) return std::nullopt;
  const std::string_view end = name.substr(name.size() - kScratchEndBytes);
  const auto seconds = ParseUnsigned(end.substr(kScratchMark.size(), kTimeDigits));
  if (!end.starts_with(kScratchMark) || !(end.ends_with(".new") || end.ends_with(".old")) ||
      !seconds || *seconds > kLatestSeconds) {
    return std::nullopt;
  }
  std::string target(key.substr(0, key.size() - kScratchEndBytes));
  target.erase(key.size() - name.size(), 1);
  return ScratchName{std::move(target), WallTime(std::chrono::seconds(*seconds)),
                     end.ends_with(".new") ? Scratch::kNew : Scratch::kOld};
}

}  // namespace tidegate::internal::goosefs
