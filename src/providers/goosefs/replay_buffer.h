#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "async/descriptor_budget.h"
#include "http/body.h"
#include "providers/upload_content.h"

namespace tidegate::internal::goosefs {

// The bytes of a file that is being written. A stream to a worker cannot be resumed, so after a
// failure all of them are sent again. Those that come from a local file are read from it anew, and
// the others are spooled. Calls do not overlap.
class ReplayBuffer {
 public:
  ReplayBuffer(Loop& loop, std::string spool_folder)
      : loop_(loop), spool_folder_(std::move(spool_folder)) {}

  std::uint64_t size() const { return pieces_.empty() ? 0 : pieces_.back().span.end; }
  void Append(Body data);
  // It fails if the bytes could not be kept, or if their local file has changed.
  Task<Result<Bytes>> Read(Span span);
  // Frees the memory of the pieces that end by `offset`. If they do not fit the spool, they are
  // given up, so that the write goes on and fails only if it has to start again.
  Task<void> Retire(std::uint64_t offset);

 private:
  struct Piece {
    Span span;
    std::optional<Body> body;  // Absent once it is in the spool.
  };

  Result<Bytes> ReadPiece(const Piece& piece, Span span) const;
  Status Spool(const Piece& piece);

  Loop& loop_;
  std::string spool_folder_;
  std::vector<Piece> pieces_;
  std::size_t retired_ = 0;
  Result<UploadContent> spool_ = UploadContent();  // An error once the spool was given up.
  std::optional<KeptDescriptor> descriptor_;
};

}  // namespace tidegate::internal::goosefs
