#pragma once

#include <optional>

#include "async/wait.h"

namespace tidegate::internal {

// Whether a store makes the copies from one bucket to another by itself, as its answers have shown.
// A refusal counts for all objects only if no copy has worked yet, and is forgotten after a while,
// since it may have been about one object or a policy that has changed.
class CopyRoute {
 public:
  explicit CopyRoute(Loop& loop) : loop_(loop), trial_(loop) {}

  // Comes before each copy, and gives the refusal if one stands. While nothing is known, copies go
  // one at a time for a few seconds, so that a batch is not refused once for each object. The
  // caller holds the turn, which may be null, until it has noted the outcome.
  Task<Result<Mutex::Turn>> Admit(Cancellation cancel);

  void NoteSuccess();
  void NoteRefusal(const Error& refusal);

 private:
  Loop& loop_;
  Mutex trial_;
  std::optional<TimePoint> trials_end_;
  bool works_ = false;
  std::optional<Error> refusal_;
  TimePoint refused_at_{};
};

}  // namespace tidegate::internal
