#include "store/copy_route.h"

#include <chrono>
#include <utility>

namespace tidegate::internal {
namespace {

// A refusal comes at once, so a copy that takes longer is a large one that works.
constexpr Duration kLongestTrial = std::chrono::seconds(3);
constexpr Duration kRefusalMemory = std::chrono::minutes(10);

}  // namespace

Task<Result<Mutex::Turn>> CopyRoute::Admit(Cancellation cancel) {
  const TimePoint now = loop_.Now();
  if (refusal_ && now - refused_at_ >= kRefusalMemory) {
    refusal_.reset();
    trials_end_.reset();
  }
  const TimePoint trials_end = trials_end_.value_or(now + kLongestTrial);
  trials_end_ = trials_end;
  Mutex::Turn turn;
  if (!works_ && !refusal_ && now < trials_end) {
    CancelSource patience(cancel);
    patience.CancelAfter(loop_, trials_end - now);
    TG_AWAIT(auto locked, trial_.Lock(patience.token()));
    TG_CO_CHECK(cancel.Check());
    if (locked && !works_) turn = *std::move(locked);
  }
  if (refusal_) co_return *refusal_;
  co_return std::move(turn);
}

void CopyRoute::NoteSuccess() {
  works_ = true;
  refusal_.reset();
}

void CopyRoute::NoteRefusal(const Error& refusal) {
  if (works_) return;
  refusal_ = WithDoubt(refusal, false);  // It goes to copies that were never sent.
  refused_at_ = loop_.Now();
}

}  // namespace tidegate::internal
