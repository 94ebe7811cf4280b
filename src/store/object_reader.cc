#include "store/object_reader.h"

#include <algorithm>
#include <utility>

#include "store/reads.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kMostChunksAhead = 7;
// A step of ReadAt that is this long is worth a request of its own. A run of steps that is shorter
// may be random access, so no request is sent before its bytes are asked for.
constexpr std::uint64_t kLongStep = 4 * kMiB;
constexpr std::uint64_t kLongestOfSteps = 8 * kMiB;  // A chunk that serves short steps.

// With no range, the reply states the checksum.
Range RangeOf(Span span, std::uint64_t object_size) {
  return span.size() == object_size ? Range() : span.range();
}

// A reply can pause, but a disk gives all that it is asked for at once.
std::uint64_t ChunkSizeWithoutLease(const StoreContext& store, std::uint64_t size) {
  if (!store.provider->traits().on_local_disk) return size;
  return std::min(size, store.buffers.WindowWithoutLease());
}

}  // namespace

Task<Result<std::shared_ptr<ObjectReader>>> ObjectReader::Open(StoreRef store, std::string key,
                                                               GetOptions options,
                                                               Cancellation cancel) {
  const Range& range = options.range;
  const std::uint64_t chunk_size = ChunkSizeWithoutLease(*store, store->settings.part_size);
  Range start = range;
  start.length = std::min(range.length.value_or(chunk_size), chunk_size);
  Chunk::Handle first = Chunk::Start(store, {.key = std::move(key),
                                             .range = start,
                                             .condition = std::move(options.condition),
                                             .caller = cancel.caller()});
  TG_AWAIT_CHECK(first->WaitForInfo(cancel));
  bool needs_no_check = options.skip_checksum_request && first->info().checksum.empty();
  if (!first->streamed() && !needs_no_check) {
    TG_AWAIT_ASSIGN(const Bytes bytes, first->Peek(cancel));
    needs_no_check = bytes.size() == first->info().size &&
                     (bytes.empty() || !NeedsCheck(start, {bytes, first->info()}));
  }
  const auto reader =
      std::make_shared<ObjectReader>(std::move(store), std::move(first), range, cancel.caller());
  reader->needs_no_check_ = needs_no_check;
  co_return reader;
}

ObjectReader::ObjectReader(StoreRef store, Chunk::Handle first, const Range& range, Caller caller)
    : store_(std::move(store)),
      info_(first->info()),
      opened_(Clip(range, info_.size)),
      caller_(caller),
      stream_check_(store_, info_),
      check_(store_, info_),
      turn_(store_->runtime.loop) {
  const std::uint64_t size = Clip(first->range(), info_.size).size();
  stream_.position = opened_.begin;
  stream_.unfetched = {opened_.begin + size, opened_.end};
  if (size > 0) stream_.chunks.push_back(std::move(first));
}

Task<Result<Bytes>> ObjectReader::Read(Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  const bool whole = opened_.size() == info_.size;
  PieceCheck& check = whole ? stream_check_ : check_;
  TG_CO_CHECK(check.sound());
  // Also the start of a shorter range, since ReadAt may bring the rest.
  const bool checked =
      !needs_no_check_ && (whole || stream_.position - opened_.begin < store_->settings.part_size);
  FetchAhead(stream_);
  if (whole && checked) TG_AWAIT_CHECK(check.Start(cancel));
  if (stream_.position == opened_.end) co_return Bytes();
  TG_AWAIT_ASSIGN(Bytes bytes, Peek(stream_, cancel));
  if (checked) TG_AWAIT_CHECK(check.Add(stream_.position, bytes, cancel));
  Consume(stream_, bytes.size());
  co_return bytes;
}

Task<Result<Bytes>> ObjectReader::ReadAt(Range range, Cancellation cancel) {
  TG_CO_CHECK(check_.sound());
  const Span span = Clip(range, info_.size);
  if (span.size() == 0) co_return Bytes();
  if (span.size() == info_.size) TG_AWAIT_RETURN(FetchSpan(span, std::move(cancel)));

  const bool alone = reads_at_under_way_++ == 0;
  const bool same_length = span.end == std::min(span.begin + last_step_.size(), info_.size);
  const bool in_step = alone && last_step_.size() > 0 && span.begin == last_step_.end &&
                       (span.size() < kLongStep || same_length);
  if (alone && !in_step) {
    steps_.DropChunks();
    run_begin_ = span.begin;
  }
  Task<Result<Bytes>> fetch = in_step ? NextStep(span, cancel) : FetchSpan(span, cancel);
  TG_AWAIT(Result<Bytes> bytes, std::move(fetch));
  --reads_at_under_way_;
  TG_CO_CHECK(bytes);
  last_step_ = span;
  TG_AWAIT_CHECK(check_.Add(span.begin, *bytes, std::move(cancel)));
  co_return bytes;
}

Task<Result<Bytes>> ObjectReader::FetchSpan(Span span, Cancellation cancel) {
  TG_AWAIT_ASSIGN(GetResult result, GetPiece(store_, info_.key, RangeOf(span, info_.size),
                                             Pinned(info_), std::move(cancel)));
  TG_CO_CHECK(CheckSameRevision(result.info, info_));
  co_return std::move(result.bytes);
}

Task<Result<Bytes>> ObjectReader::NextStep(Span span, Cancellation cancel) {
  if (steps_.position != span.begin) {
    steps_ = {.position = span.begin, .unfetched = {span.begin, info_.size}};
    run_begin_ = last_step_.begin;
  }
  steps_.step = span.size();
  Buffer joined;
  while (steps_.position < span.end) {
    FetchAhead(steps_);
    TG_AWAIT_ASSIGN(Bytes bytes, Peek(steps_, cancel));
    bytes = bytes.Slice(0, span.end - steps_.position);
    Consume(steps_, bytes.size());
    if (bytes.size() == span.size()) co_return bytes;
    joined.Reserve(span.size());
    joined.Append(bytes.view());
  }
  co_return joined.Take();
}

// The queue has a chunk. Gives at least one byte.
Task<Result<Bytes>> ObjectReader::Peek(Queue& queue, Cancellation cancel) {
  Chunk& chunk = *queue.chunks.front();
  // It reads further ahead only while the caller has to wait, as a slower one would just hold
  // memory.
  if (std::exchange(queue.at_new_chunk, false)) {
    if (!chunk.ended()) {
      queue.ahead = std::min(2 * queue.ahead, kMostChunksAhead);
      FetchAhead(queue);
    } else if (queue.chunks.back()->ended() && queue.ahead > 1) {
      --queue.ahead;
    }
  }
  TG_AWAIT(Result<Bytes> bytes, chunk.Peek(cancel));
  if (!bytes && cancel.cancelled()) co_return bytes;
  if (bytes) {
    if (const Status same = CheckSameRevision(chunk.info(), info_); !same) bytes = same.error();
  }
  if (!bytes) queue.DropChunks();
  co_return bytes;
}

void ObjectReader::Consume(Queue& queue, std::size_t count) {
  queue.position += count;
  queue.chunks.front()->Consume(count);
  if (!queue.chunks.front()->used_up()) return;
  queue.chunks.pop_front();
  queue.at_new_chunk = true;
}

// Under short steps, a chunk is twice as long as the run before it. It holds whole steps, so that
// none has to be joined from two.
std::uint64_t ObjectReader::ChunkSize(const Queue& queue) const {
  if (queue.step == 0) return store_->settings.part_size;
  if (queue.step >= kLongStep) return queue.step;
  const std::uint64_t size = std::min(2 * (queue.unfetched.begin - run_begin_), kLongestOfSteps);
  return std::max<std::uint64_t>(size / queue.step, 1) * queue.step;
}

// The first chunk is fetched whatever the budget says, and the others only with a lease.
void ObjectReader::FetchAhead(Queue& queue) {
  const bool short_run = queue.step > 0 && queue.position - run_begin_ < kLongStep;
  while (queue.unfetched.size() > 0 && queue.chunks.size() <= (short_run ? 0 : queue.ahead)) {
    std::uint64_t size = std::min(queue.unfetched.size(), ChunkSize(queue));
    BufferBudget::Lease lease = store_->buffers.ForReadAhead(size);
    if (!lease && !queue.chunks.empty()) return;
    if (!lease && queue.step == 0) size = ChunkSizeWithoutLease(*store_, size);
    const Span span{queue.unfetched.begin, queue.unfetched.begin + size};
    queue.unfetched.begin = span.end;
    queue.chunks.push_back(Chunk::Start(store_, {.key = info_.key,
                                                 .range = RangeOf(span, info_.size),
                                                 .condition = Pinned(info_),
                                                 .in_one_piece = queue.step >= kLongStep,
                                                 .lease = std::move(lease),
                                                 .caller = caller_}));
  }
}

}  // namespace tidegate::internal
