#include "providers/goosefs/replay_buffer.h"

#include <algorithm>
#include <utility>

#include "base/buffer.h"

namespace tidegate::internal::goosefs {
namespace {

// So that a stream of any length does not fill the local disk.
constexpr std::uint64_t kLargestSpool = 8 * kGiB;

}  // namespace

void ReplayBuffer::Append(Body data) {
  if (!data.empty()) pieces_.push_back({{size(), size() + data.size()}, std::move(data)});
}

Result<Bytes> ReplayBuffer::ReadPiece(const Piece& piece, Span span) const {
  if (!piece.body) {
    if (spool_) return spool_->Read(span);
    return WithContext("the stream to a worker broke, and cannot be sent again", spool_.error());
  }
  const std::uint64_t offset = span.begin - piece.span.begin;
  if (!piece.body->in_file()) return piece.body->bytes().Slice(offset, span.size());
  Buffer buffer;
  TG_CHECK(piece.body->Read(offset, {buffer.Room(span.size()), span.size()}));
  buffer.Extend(span.size());
  return buffer.Take();
}

Task<Result<Bytes>> ReplayBuffer::Read(Span span) {
  Buffer joined;
  auto piece = std::ranges::upper_bound(pieces_, span.begin, {},
                                        [](const Piece& one) { return one.span.end; });
  for (; joined.size() < span.size(); ++piece) {
    const Span part{span.begin + joined.size(), std::min(span.end, piece->span.end)};
    const bool on_disk = !piece->body || piece->body->in_file();
    TG_AWAIT_ASSIGN(Bytes bytes,
                    RunBlockingIf(on_disk, loop_, [&] { return ReadPiece(*piece, part); }));
    if (part.size() == span.size()) co_return bytes;
    joined.Append(bytes.view());
  }
  co_return joined.Take();
}

Status ReplayBuffer::Spool(const Piece& piece) {
  if (piece.span.end > kLargestSpool) {
    return MakeError(Code::kFailed, "only the first {} GiB of a stream are spooled",
                     kLargestSpool / kGiB);
  }
  if (!spool_->spooled()) {
    TG_ASSIGN(spool_, UploadContent::Spool(spool_folder_));
  }
  return spool_->Write(piece.span.begin, piece.body->view());
}

Task<void> ReplayBuffer::Retire(std::uint64_t offset) {
  for (; retired_ < pieces_.size() && pieces_[retired_].span.end <= offset; ++retired_) {
    Piece& piece = pieces_[retired_];
    if (piece.body->in_file()) continue;
    if (spool_) {
      if (!descriptor_) descriptor_.emplace();
      TG_AWAIT(const Status spooled, RunBlocking(loop_, [&] { return Spool(piece); }));
      if (!spooled) spool_ = spooled.error();
    }
    piece.body.reset();
  }
}

}  // namespace tidegate::internal::goosefs
