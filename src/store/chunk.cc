#include "store/chunk.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "store/reads.h"

namespace tidegate::internal {
namespace {

constexpr std::uint64_t kBlockSize = 2 * kMiB;  // Buffer reuses memory of this size.
constexpr Duration kLinger = std::chrono::milliseconds(10);

}  // namespace

Chunk::Chunk(StoreRef store)
    : store_(std::move(store)),
      scope_(store_->runtime.closing.token()),
      linger_(store_->runtime.loop),
      arrived_(store_->runtime.loop),
      drained_(store_->runtime.loop) {
  if (on_disk()) ++store_->runtime.buffers.streams;
}

Chunk::~Chunk() {
  if (streamed_ || on_disk()) --store_->runtime.buffers.streams;
}

Chunk::Handle Chunk::Start(StoreRef store, Plan plan) {
  const auto chunk = std::make_shared<Chunk>(std::move(store));
  chunk->key_ = std::move(plan.key);
  chunk->scope_.SetCaller(plan.caller);
  chunk->range_ = plan.range;
  chunk->lease_ = std::move(plan.lease);
  chunk->store_->runtime.tasks.Spawn(Fetch(chunk, std::move(plan.condition), plan.in_one_piece));
  return {chunk.get(), Stop{chunk}};
}

void Chunk::Stop::operator()(Chunk* /*chunk*/) {
  std::exchange(chunk, nullptr)->scope_.Cancel(Error(Code::kCancelled, "not needed"));
}

Task<void> Chunk::Fetch(std::shared_ptr<Chunk> self, Condition condition, bool in_one_piece) {
  TG_AWAIT(auto got, GetPiece(self->store_, self->key_, self->range_, std::move(condition),
                              self->scope_.token(), in_one_piece ? nullptr : self.get()));
  if (got && !self->streamed_) {
    self->info_ = std::move(got->info);
    self->unread_ = got->bytes.size();
    if (!got->bytes.empty()) self->blocks_.push_back(std::move(got->bytes));
    self->TryToLease();
  }
  self->CloseBlock();
  self->result_ = got ? Status() : Status(got.error());
}

std::uint64_t Chunk::Capacity() const {
  return std::max(lease_ ? lease_.get_deleter().bytes : 0, store_->buffers.WindowWithoutLease());
}

// Failing a lease for all the rest, one for two blocks keeps the link and the reader both busy.
void Chunk::TryToLease() {
  const std::uint64_t rest = unread_ + to_come_;
  if (!lease_ && rest > 0) lease_ = store_->buffers.ForReadAhead(rest);
  if (!lease_ && to_come_ > 2 * kBlockSize) lease_ = store_->buffers.ForReadAhead(2 * kBlockSize);
}

void Chunk::OnStart(const ObjectInfo& info) {
  streamed_ = true;
  ++store_->runtime.buffers.streams;
  info_ = store_->ForUser(info, key_);
  to_come_ = Clip(range_, info.size).size();
  TryToLease();
  arrived_.NotifyAll();
}

void Chunk::OnData(std::string_view data) {
  while (!data.empty()) {
    if (filling_.empty()) {
      const bool roomy = Capacity() >= std::min(2 * kBlockSize, unread_ + to_come_);
      block_size_ =
          std::min(to_come_, roomy ? kBlockSize : store_->buffers.WindowWithoutLease() / 2);
      filling_.Reserve(block_size_);
    }
    const std::string_view part = data.substr(0, block_size_ - filling_.size());
    filling_.Append(part);
    data.remove_prefix(part.size());
    unread_ += part.size();
    to_come_ -= part.size();
    if (filling_.size() == block_size_) CloseBlock();
  }
  if (filling_.empty() || std::exchange(lingering_, true)) return;
  linger_.Set(store_->runtime.loop.Now() + kLinger, [this] {
    lingering_ = false;
    released_ = filling_.size();
    arrived_.NotifyAll();
  });
}

void Chunk::CloseBlock() {
  blocks_.push_back(filling_.Take());
  if (blocks_.back().size() == (blocks_.size() == 1 ? read_ : 0)) {
    blocks_.pop_back();
    if (blocks_.empty()) read_ = 0;
  }
  released_ = 0;
  lingering_ = false;
  linger_.Clear();
  arrived_.NotifyAll();
}

Task<Status> Chunk::WaitForRoom(Cancellation cancel) {
  while (full()) TG_AWAIT_CHECK(drained_.Wait(cancel));
  co_return Status();
}

// The fetch's own error says what its attempts met, so it is cancelled and then waited for.
Task<Status> Chunk::WaitForInfo(Cancellation cancel) {
  const CancelWatch watch(cancel, [&] { scope_.Cancel(cancel.reason()); });
  while (!info_ && !ended()) TG_AWAIT_VOID(arrived_.Wait({}));
  co_return info_ ? cancel.Check() : *result_;
}

Task<Result<Bytes>> Chunk::Peek(Cancellation cancel) {
  while (blocks_.empty() && released_ <= read_ && !ended()) {
    TG_AWAIT_CHECK(arrived_.Wait(cancel));
  }
  if (!blocks_.empty()) co_return blocks_.front().Slice(read_);
  if (ended()) TG_CO_CHECK(*result_);
  co_return filling_.Share().Slice(read_, released_ - read_);
}

void Chunk::Consume(std::size_t count) {
  read_ += count;
  unread_ -= count;
  if (!blocks_.empty() && read_ == blocks_.front().size()) {
    blocks_.pop_front();
    read_ = 0;
  }
  if (to_come_ > 0) TryToLease();
  if (!full()) drained_.NotifyAll();
}

}  // namespace tidegate::internal
