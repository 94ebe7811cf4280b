#pragma once

#include <string>

#include "store/context.h"

namespace tidegate::internal {

// Marks one write with a token in its metadata, so that a lost reply can be settled by reading
// back. Only our own token proves anything: others may overwrite or delete the object, or write the
// same bytes. On a store whose writes are never in doubt, it does nothing.
class WriteToken {
 public:
  // Puts the token `id`, or else a new one, into `target`.
  WriteToken(StoreContext& store, WriteTarget& target, std::string id = "");

  // Every completion of one upload has the same token, whichever parts it names. With this, an
  // object of another size is not taken for this write.
  void ExpectSize(std::uint64_t size) { size_ = size; }

  // Refers to this token.
  Settle settle();
  // Fills in the revision of a write that was settled, and names the token in an error in doubt.
  Result<PutResult> Conclude(Result<PutResult> result) const;

 private:
  Task<Result<ReadBack>> Read(Cancellation cancel);

  StoreContext& store_;
  std::string key_;
  Condition condition_;
  std::string id_;
  std::optional<std::uint64_t> size_;
  std::optional<std::string> landed_as_;
};

}  // namespace tidegate::internal
