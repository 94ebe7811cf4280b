#include "store/buffer_budget.h"

#include <algorithm>
#include <bit>

#include "base/range.h"

namespace tidegate::internal {

BufferBudget::BufferBudget(Runtime& runtime, std::uint64_t capacity)
    : client_(runtime.buffers), capacity_(capacity), line_(runtime.loop) {
  client_.capacities.insert(capacity_);
}

BufferBudget::~BufferBudget() { client_.capacities.erase(client_.capacities.find(capacity_)); }

void BufferBudget::Return::operator()(BufferBudget* budget) const {
  budget->used_.*use -= bytes;
  budget->client_.used.*use -= bytes;
  budget->client_.returned.NotifyAll();
}

bool BufferBudget::HasRoom(std::uint64_t bytes) const {
  return used_.uploading + used_.reading + bytes <= capacity_ &&
         client_.used.uploading + client_.used.reading + bytes <= ClientCapacity();
}

BufferBudget::Lease BufferBudget::Take(std::uint64_t bytes, std::uint64_t BufferUse::*use) {
  used_.*use += bytes;
  client_.used.*use += bytes;
  return {this, Return{bytes, use}};
}

Task<Result<BufferBudget::Lease>> BufferBudget::ForUpload(std::uint64_t bytes,
                                                          Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, line_.Lock(cancel));
  while (used_.uploading > 0 && !HasRoom(bytes)) TG_AWAIT_CHECK(client_.returned.Wait(cancel));
  co_return Take(bytes, &BufferUse::uploading);
}

BufferBudget::Lease BufferBudget::ForReadAhead(std::uint64_t bytes) {
  const bool within_half = used_.reading + bytes <= capacity_ / 2 &&
                           client_.used.reading + bytes <= ClientCapacity() / 2;
  return within_half && HasRoom(bytes) ? Take(bytes, &BufferUse::reading) : Lease();
}

std::uint64_t BufferBudget::WindowWithoutLease() const {
  constexpr std::uint64_t kForAllStreams = 32 * kMiB;
  constexpr std::uint64_t kSmallest = 64 << 10;
  const std::uint64_t share = kForAllStreams / std::max<std::uint64_t>(client_.streams, 1);
  return std::clamp(std::bit_floor(share), kSmallest, kMiB);
}

}  // namespace tidegate::internal
