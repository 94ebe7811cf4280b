#include "store/object_reader.h"

#include <algorithm>
#include <utility>

#include "store/reads.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kMostChunksAhead = 8;
// Shorter ranges are taken for random access, even if they follow each other.
constexpr std::uint64_t kShortestStep = 4 * kMiB;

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
                  GetPiece(store, std::move(key), start, std::move(condition), std::move(cancel)));
  co_return std::make_shared<ObjectReader>(std::move(store), std::move(first), range);
}

ObjectReader::ObjectReader(StoreRef store, GetResult first, const Range& range)
    : store_(std::move(store)),
      info_(std::move(first.info)),
      opened_(Clip(range, info_.size)),
      first_(std::move(first.bytes)),
      was_checked_whole_(WasCheckedWhole(info_, first_)),
      stream_{.unfetched = {opened_.begin + first_.size(), opened_.end},
              .chunk_size = store_->settings.part_size},
      stream_check_(store_, info_),
      check_(store_, info_),
      turn_(store_->runtime.loop),
      fetched_(store_->runtime.loop) {}

Task<Result<Bytes>> ObjectReader::FetchSpan(Span span, Cancellation cancel) {
  Condition pinned;
  if (!info_.revision.empty()) pinned = Condition::Unchanged(info_.revision);
  // With no range, the reply states the checksum and the provider checks it.
  const Range range = span.size() == info_.size ? Range() : span.range();
  TG_AWAIT_ASSIGN(GetResult result,
                  GetPiece(store_, info_.key, range, std::move(pinned), std::move(cancel)));
  TG_CO_CHECK(CheckSameRevision(result.info, info_));
  co_return std::move(result.bytes);
}

Task<Result<Bytes>> ObjectReader::ReadAt(Range range, Cancellation cancel) {
  TG_CO_CHECK(check_.sound());
  const Span span = Clip(range, info_.size);
  if (span.size() == 0) co_return Bytes();
  if (span.size() == info_.size) TG_AWAIT_RETURN(FetchSpan(span, std::move(cancel)));

  const bool alone = reads_at_under_way_++ == 0;
  const bool in_step = alone && span.begin == last_step_.end &&
                       last_step_.size() >= kShortestStep &&
                       span.end == std::min(span.begin + last_step_.size(), info_.size);
  if (alone && !in_step) steps_.DropChunks();
  Task<Result<Bytes>> fetch = in_step ? NextStep(span, cancel) : FetchSpan(span, cancel);
  TG_AWAIT(Result<Bytes> bytes, std::move(fetch));
  --reads_at_under_way_;
  TG_CO_CHECK(bytes);
  last_step_ = span;
  TG_AWAIT_CHECK(check_.Add(span.begin, *bytes, std::move(cancel)));
  co_return bytes;
}

Task<Result<Bytes>> ObjectReader::NextStep(Span span, Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  const std::uint64_t next_end = std::min(steps_.position() + steps_.chunk_size, info_.size);
  if (steps_.position() != span.begin || next_end != span.end) {
    steps_.DropChunks();
    steps_ = {.unfetched = {span.begin, info_.size}, .chunk_size = span.size()};
  }
  FetchAhead(steps_, /*needed_now=*/true);
  TG_AWAIT_RETURN(NextChunk(steps_, std::move(cancel)));
}

Task<Result<Bytes>> ObjectReader::Read(Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  const bool whole = opened_.size() == info_.size;
  PieceCheck& check = whole ? stream_check_ : check_;
  TG_CO_CHECK(check.sound());
  if (was_checked_whole_) co_return std::exchange(first_, {});
  FetchAhead(stream_, /*needed_now=*/first_.empty());
  if (whole) TG_AWAIT_CHECK(check.Start(cancel));
  if (!first_.empty()) {
    // Also of a shorter range, since ReadAt may bring the rest.
    TG_AWAIT_CHECK(check.Add(opened_.begin, first_, cancel));
    co_return std::exchange(first_, {});
  }
  const std::uint64_t offset = stream_.position();
  TG_AWAIT_ASSIGN(Bytes bytes, NextChunk(stream_, cancel));
  if (whole) TG_AWAIT_CHECK(check.Add(offset, bytes, cancel));
  co_return bytes;
}

Task<Result<Bytes>> ObjectReader::NextChunk(Queue& queue, Cancellation cancel) {
  if (queue.chunks.empty()) co_return Bytes();
  // It reads further ahead only while the caller has to wait, as a slower one would just hold
  // memory.
  if (!queue.chunks.front()->bytes) {
    queue.window = std::min(2 * queue.window, kMostChunksAhead);
    FetchAhead(queue, /*needed_now=*/false);
  } else if (queue.chunks.back()->bytes && queue.window > 1) {
    --queue.window;
  }
  while (!queue.chunks.front()->bytes) TG_AWAIT_CHECK(fetched_.Wait(cancel));

  Result<Bytes> bytes = *queue.chunks.front()->bytes;
  if (bytes) {
    queue.chunks.pop_front();
    FetchAhead(queue, /*needed_now=*/false);
  } else {
    queue.DropChunks();
  }
  co_return bytes;
}

void ObjectReader::FetchAhead(Queue& queue, bool needed_now) {
  while (queue.unfetched.size() > 0 && queue.chunks.size() < queue.window) {
    const std::uint64_t size = std::min(queue.unfetched.size(), queue.chunk_size);
    auto lease = store_->buffers.ForReadAhead(size);
    if (!lease && !(needed_now && queue.chunks.empty())) return;
    const auto& chunk = queue.chunks.emplace_back(std::make_shared<Chunk>());
    chunk->span = {queue.unfetched.begin, queue.unfetched.begin + size};
    chunk->lease = std::move(lease);
    queue.unfetched.begin += size;
    store_->runtime.tasks.Spawn(Fetch(shared_from_this(), chunk));
  }
}

Task<void> ObjectReader::Fetch(std::shared_ptr<ObjectReader> self, std::shared_ptr<Chunk> chunk) {
  const CancelSource scope(chunk->scope.token(), self->store_->runtime.closing.token());
  TG_AWAIT(auto bytes, self->FetchSpan(chunk->span, scope.token()));
  chunk->bytes = std::move(bytes);
  self->fetched_.NotifyAll();
  // The chunk's lease must go before the store that it is from.
  chunk.reset();
}

void ObjectReader::Queue::DropChunks() {
  unfetched.begin = position();
  for (const auto& chunk : chunks) chunk->scope.Cancel(Error(Code::kCancelled, "not needed"));
  chunks.clear();
}

Task<void> ObjectReader::Drop() {
  TG_AWAIT(const auto turn, turn_.Lock({}));
  stream_.DropChunks();
  steps_.DropChunks();
}

}  // namespace tidegate::internal
