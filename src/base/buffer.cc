#include "base/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>
#include <new>
#include <utility>

#include "base/range.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kHugePage = 2 * kMiB;
constexpr std::size_t kMostSpareBytes = 32 * kMiB;

// Its lock is only ever tried, so that a forked child cannot hang on it.
class BlockPool {
 public:
  static BlockPool& Shared() {
    static auto* const kPool = new BlockPool;  // Never freed: threads may use it during exit.
    return *kPool;
  }

  char* Borrow(std::size_t size) {
    ++in_use_;
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      const auto found = std::find_if(spare_.rbegin(), spare_.rend(),
                                      [size](const Block& block) { return block.size == size; });
      if (found != spare_.rend()) {
        char* const memory = found->memory;
        spare_.erase(std::next(found).base());
        spare_bytes_ -= size;
        return memory;
      }
    }
    void* const memory =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      --in_use_;
      throw std::bad_alloc();
    }
    madvise(memory, size, MADV_HUGEPAGE);
    return static_cast<char*>(memory);
  }

  void Return(char* memory, std::size_t size) {
    const std::size_t most_kept = --in_use_ == 0 ? 0 : kMostSpareBytes;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
      munmap(memory, size);
      return;
    }
    spare_.push_back({memory, size});
    for (spare_bytes_ += size; spare_bytes_ > most_kept; spare_.pop_front()) {
      munmap(spare_.front().memory, spare_.front().size);
      spare_bytes_ -= spare_.front().size;
    }
  }

 private:
  struct Block {
    char* memory;
    std::size_t size;
  };

  std::atomic<std::size_t> in_use_ = 0;
  std::mutex mutex_;
  std::deque<Block> spare_;  // The oldest first.
  std::size_t spare_bytes_ = 0;
};

// Only whole huge pages come from the pool: other sizes would seldom be asked for again.
std::shared_ptr<char> AllocateBuffer(std::size_t size) {
  if (size % kHugePage != 0) {
    return {static_cast<char*>(operator new(size)), [](char* memory) { operator delete(memory); }};
  }
  return {BlockPool::Shared().Borrow(size),
          [size](char* memory) { BlockPool::Shared().Return(memory, size); }};
}

}  // namespace

void Buffer::Reserve(std::size_t capacity) {
  if (capacity <= capacity_) return;
  std::shared_ptr<char> larger = AllocateBuffer(capacity);
  if (size_ > 0) std::memcpy(larger.get(), memory_.get(), size_);
  memory_ = std::move(larger);
  capacity_ = capacity;
}

char* Buffer::Room(std::size_t count) {
  if (count > capacity_ - size_) Reserve(std::max(size_ + count, 2 * capacity_));
  return memory_.get() + size_;
}

void Buffer::Append(std::string_view data) {
  if (data.empty()) return;
  std::memcpy(Room(data.size()), data.data(), data.size());
  Extend(data.size());
}

Bytes Buffer::Take() { return std::exchange(*this, {}).Share(); }

}  // namespace tidegate::internal

namespace tidegate {

Bytes::Bytes(std::string data) {
  auto owned = std::make_shared<const std::string>(std::move(data));
  view_ = *owned;
  owner_ = std::move(owned);
}

Bytes::Bytes(std::string_view data, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)), view_(data) {}

Bytes Bytes::Slice(std::size_t offset, std::size_t length) const {
  if (offset >= size()) return {};
  return {view_.substr(offset, length), owner_};
}

}  // namespace tidegate
