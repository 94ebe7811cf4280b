#include "store/object_reader.h"

#include <algorithm>
#include <utility>

#include "store/reads.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kMostChunksAhead = 8;

// A provider checks an object that comes in one reply, if that reply states the checksum.
bool WasCheckedWhole(const ObjectInfo& info, const Bytes& first) {
  return first.size() == info.size && (first.empty() || !info.checksum.empty());
}

}  // namespace

Task<Result<std::shared_ptr<ObjectReader>>> ObjectReader::Open(StoreRef store, std::string key,
                                                               Range range, Condition condition,
                                                               Cancellation cancel) {
  const std::uint64_t chunk_size = store->settings.part_size;
  Range start = range;
  start.length = std::min(range.length.value_or(chunk_size), chunk_size);
  TG_AWAIT_ASSIGN(GetResult first,
                  GetObject(store, std::move(key), start, std::move(condition), std::move(cancel)));
  co_return std::make_shared<ObjectReader>(std::move(store), std::move(first), range);
}

ObjectReader::ObjectReader(StoreRef store, GetResult first, const Range& range)
    : store_(std::move(store)),
      info_(std::move(first.info)),
      first_(std::move(first.bytes)),
      unfetched_(Clip(range, info_.size)),
      to_be_checked_(unfetched_.size() == info_.size && !WasCheckedWhole(info_, first_)),
      turn_(store_->runtime.loop),
      fetched_(store_->runtime.loop) {
  unfetched_.begin += first_.size();
}

Task<Result<Bytes>> ObjectReader::ReadAt(Range range, Cancellation cancel) {
  const Span span = Clip(range, info_.size);
  if (span.size() == 0) co_return Bytes();
  Condition pinned;
  if (!info_.revision.empty()) pinned = Condition::Unchanged(info_.revision);
  TG_AWAIT_ASSIGN(GetResult result,
                  GetObject(store_, info_.key, span.range(), std::move(pinned), std::move(cancel)));
  TG_CO_CHECK(CheckSameRevision(result.info, info_));
  co_return std::move(result.bytes);
}

Task<Result<Bytes>> ObjectReader::Read(Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  TG_CO_CHECK(sound_);
  FetchAhead(/*needed_now=*/first_.empty());
  if (to_be_checked_ && !check_) TG_AWAIT_CHECK(StartCheck(cancel));
  TG_AWAIT_ASSIGN(Bytes bytes, NextChunk(std::move(cancel)));
  if (bytes.empty() || !check_ || !check_->active()) co_return bytes;

  const bool last = chunks_.empty() && unfetched_.size() == 0;
  TG_AWAIT(sound_, RunBlocking(store_->runtime.loop, [&] {
             check_->Add(bytes.view());
             return last ? check_->Finish() : Status();
           }));
  TG_CO_CHECK(sound_);
  co_return bytes;
}

Task<Status> ObjectReader::StartCheck(Cancellation cancel) {
  ObjectInfo whole = info_;
  if (whole.checksum.empty()) {
    TG_CO_ASSIGN(whole.key, store_->WholeKey(info_.key));
    TG_AWAIT_ASSIGN(whole.checksum, store_->provider->ChecksumOf(whole, std::move(cancel)));
  }
  check_.emplace(std::move(whole.checksum));
  co_return Status();
}

Task<Result<Bytes>> ObjectReader::NextChunk(Cancellation cancel) {
  if (!first_.empty() || chunks_.empty()) co_return std::exchange(first_, {});
  // It reads further ahead only while the caller has to wait, as a slower one would just hold
  // memory.
  if (!chunks_.front()->bytes) {
    window_ = std::min(2 * window_, kMostChunksAhead);
    FetchAhead(/*needed_now=*/false);
  } else if (chunks_.back()->bytes && window_ > 1) {
    --window_;
  }
  while (!chunks_.front()->bytes) TG_AWAIT_CHECK(fetched_.Wait(cancel));

  Result<Bytes> bytes = *chunks_.front()->bytes;
  if (bytes) {
    chunks_.pop_front();
    FetchAhead(/*needed_now=*/false);
  } else {
    DropChunks();
  }
  co_return bytes;
}

void ObjectReader::FetchAhead(bool needed_now) {
  while (unfetched_.size() > 0 && chunks_.size() < window_) {
    const std::uint64_t size = std::min(unfetched_.size(), store_->settings.part_size);
    auto lease = store_->buffers.ForReadAhead(size);
    if (!lease && !(needed_now && chunks_.empty())) return;
    const auto& chunk = chunks_.emplace_back(std::make_shared<Chunk>());
    chunk->span = {unfetched_.begin, unfetched_.begin + size};
    chunk->lease = std::move(lease);
    unfetched_.begin += size;
    store_->runtime.tasks.Spawn(Fetch(shared_from_this(), chunk));
  }
}

Task<void> ObjectReader::Fetch(std::shared_ptr<ObjectReader> self, std::shared_ptr<Chunk> chunk) {
  const CancelSource scope(chunk->scope.token(), self->store_->runtime.closing.token());
  TG_AWAIT(auto bytes, self->ReadAt(chunk->span.range(), scope.token()));
  chunk->bytes = std::move(bytes);
  self->fetched_.NotifyAll();
  // The chunk's lease must go before the store that it is from.
  chunk.reset();
}

void ObjectReader::DropChunks() {
  if (chunks_.empty()) return;
  unfetched_.begin = chunks_.front()->span.begin;
  for (const auto& chunk : chunks_) chunk->scope.Cancel(Error(Code::kCancelled, "not needed"));
  chunks_.clear();
}

Task<void> ObjectReader::Drop() {
  TG_AWAIT(const auto turn, turn_.Lock({}));
  DropChunks();
}

}  // namespace tidegate::internal
