#include "http/body.h"

#include <algorithm>

#include "base/buffer.h"

namespace tidegate::internal {

void Body::Scan(const std::function<void(std::string_view)>& take) const {
  if (!file_) return take(bytes_.view());
  constexpr std::uint64_t kStep = 256 << 10;  // It stays in the processor's cache.
  Buffer buffer;
  for (std::uint64_t at = 0; at < size(); at += kStep) {
    const std::size_t count = std::min(kStep, size() - at);
    char* const room = buffer.Room(count);
    if (!Read(at, {room, count})) return;
    take({room, count});
  }
}

std::string Body::Hash(Hasher::Algorithm algorithm) const {
  Hasher hasher(algorithm);
  Scan([&hasher](std::string_view piece) { hasher.Add(piece); });
  return hasher.Finish();
}

}  // namespace tidegate::internal
