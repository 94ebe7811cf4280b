#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "async/wait.h"
#include "base/checksum.h"
#include "store/context.h"

namespace tidegate::internal {

// Checks an object that is read in pieces against the store's checksum.
//
// Learning the checksum may take a request, and most readers of pieces never want them all. So the
// pieces are held, in any order and within a bound, until they make up the whole object or a long
// run from its start. From then on, each piece that continues the run is hashed as it comes.
class PieceCheck {
 public:
  // `object` has the user's key.
  PieceCheck(StoreRef store, ObjectInfo object);

  // Learns the checksum now, for a caller that will give every piece in order.
  Task<Status> Start(Cancellation cancel);

  // Fails if this piece completes a damaged object, as do all later calls. After any other failure
  // the call may be repeated. A piece at offset 0 after the last one begins a new pass.
  Task<Status> Add(std::uint64_t offset, Bytes piece, Cancellation cancel);

  // An error once damage has been found.
  const Status& sound() const { return sound_; }

 private:
  Task<Status> BeginCheck(Cancellation cancel);
  Status Hold(std::uint64_t offset, Bytes piece);
  std::uint64_t EndOfRun() const;
  Task<Status> HashRun();
  void ShedSurplus();

  StoreRef store_;
  ObjectInfo object_;
  std::optional<ChecksumCheck> check_;   // Set once the checksum has been learned.
  std::uint64_t hashed_ = 0;             // The bytes before this offset have gone into `check_`.
  std::map<std::uint64_t, Bytes> held_;  // By offset. They may overlap.
  Status sound_;
  Mutex turn_;
};

}  // namespace tidegate::internal
