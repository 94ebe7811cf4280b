#include "store/piece_check.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "store/reads.h"

namespace tidegate::internal {
namespace {

// Of the run from the object's start, and again of the pieces beyond it.
constexpr std::uint64_t kMostHeldBytes = 8 * kMiB;
constexpr std::size_t kMostHeldPieces = 256;
// Fewer bytes are hashed in less time than it takes to hand them to a worker.
constexpr std::uint64_t kMostHashedInline = 128 << 10;

}  // namespace

PieceCheck::PieceCheck(StoreRef store, ObjectInfo object)
    : store_(std::move(store)), object_(std::move(object)), turn_(store_->runtime.loop) {}

Task<Status> PieceCheck::Start(Cancellation cancel) {
  if (check_) co_return Status();
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  TG_AWAIT_RETURN(BeginCheck(std::move(cancel)));
}

Task<Status> PieceCheck::BeginCheck(Cancellation cancel) {
  if (check_) co_return Status();
  TG_AWAIT_ASSIGN(object_.checksum, LearnChecksum(store_, object_, std::move(cancel)));
  check_.emplace(object_.checksum);
  co_return Status();
}

Task<Status> PieceCheck::Add(std::uint64_t offset, Bytes piece, Cancellation cancel) {
  if (piece.empty() || (check_ && object_.checksum.empty())) co_return sound_;
  // Not cancellable, since a stream cannot take back the piece that it is about to give.
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock({}));
  TG_CO_CHECK(sound_);
  if (offset == 0 && hashed_ == object_.size) {
    hashed_ = 0;
    check_.emplace(object_.checksum);
  }
  if (offset + piece.size() <= hashed_) co_return Status();
  sound_ = Hold(offset, std::move(piece));
  TG_CO_CHECK(sound_);

  const std::uint64_t end = EndOfRun();
  if (check_ || end == object_.size || end > kMostHeldBytes || held_.size() > kMostHeldPieces) {
    if (end > hashed_) {
      TG_AWAIT_CHECK(BeginCheck(std::move(cancel)));
      TG_AWAIT(sound_, HashRun());
    }
  }
  ShedSurplus();
  co_return sound_;
}

// Of bytes that come twice only one copy is hashed, so the other must equal it.
Status PieceCheck::Hold(std::uint64_t offset, Bytes piece) {
  for (const auto& [other_offset, other] : held_) {
    const std::uint64_t begin = std::max(offset, other_offset);
    const std::uint64_t end = std::min(offset + piece.size(), other_offset + other.size());
    if (begin < end && piece.view().substr(begin - offset, end - begin) !=
                           other.view().substr(begin - other_offset, end - begin)) {
      return Error(Code::kFailed, "the bytes are damaged: two reads of one range differ");
    }
  }
  Bytes& held = held_[offset];
  if (piece.size() > held.size()) held = std::move(piece);
  return {};
}

std::uint64_t PieceCheck::EndOfRun() const {
  std::uint64_t end = hashed_;
  for (const auto& [offset, piece] : held_) {
    if (offset <= end) end = std::max<std::uint64_t>(end, offset + piece.size());
  }
  return end;
}

Task<Status> PieceCheck::HashRun() {
  const auto hash = [this] {
    while (!held_.empty() && held_.begin()->first <= hashed_) {
      const auto node = held_.extract(held_.begin());
      std::string_view rest = node.mapped().view();
      rest.remove_prefix(std::min<std::uint64_t>(hashed_ - node.key(), rest.size()));
      check_->Add(rest);
      hashed_ += rest.size();
    }
    return hashed_ == object_.size ? check_->Finish() : Status();
  };
  if (!check_->active() || EndOfRun() - hashed_ <= kMostHashedInline) co_return hash();
  TG_AWAIT_RETURN(RunBlocking(store_->runtime.loop, hash));
}

// Keeps the pieces nearest the end, where Parquet and zip have the index that is read first.
void PieceCheck::ShedSurplus() {
  const std::uint64_t end_of_run = EndOfRun();
  std::uint64_t bytes = 0;
  std::size_t pieces = 0;
  for (auto next = held_.end(); next != held_.begin() && (--next)->first > end_of_run;) {
    if (bytes + next->second.size() > kMostHeldBytes || pieces == kMostHeldPieces / 2) {
      next = held_.erase(next);
    } else {
      bytes += next->second.size();
      ++pieces;
    }
  }
}

}  // namespace tidegate::internal
