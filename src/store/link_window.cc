#include "store/link_window.h"

#include <utility>

#include "base/range.h"

namespace tidegate::internal {
namespace {

constexpr ConcurrencyLimit::Bounds kStreams = {.least = 8, .most = 128, .unloaded = 8, .step = 3};
// On a slower link, one more round of growth could bring each request near its time budget.
constexpr Duration kSlowestMiB = std::chrono::seconds(8);

}  // namespace

LinkWindow::LinkWindow(Loop& loop) : loop_(loop), limit_(kStreams), line_(loop), changed_(loop) {}

Task<Result<std::unique_ptr<LinkWindow::Slot>>> LinkWindow::Enter(Callback on_queue_moved,
                                                                  Cancellation cancel) {
  const auto place = waiting_.insert(waiting_.end(), std::move(on_queue_moved));
  TG_AWAIT(auto slot, WaitForSlot(std::move(cancel)));
  waiting_.erase(place);
  co_return slot;
}

void LinkWindow::NoteMovement() const {
  for (const Callback& tell : waiting_) tell();
}

Task<Result<std::unique_ptr<LinkWindow::Slot>>> LinkWindow::WaitForSlot(Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, line_.Lock(cancel));
  while (in_flight_ >= limit_.limit()) TG_AWAIT_CHECK(changed_.Wait(cancel));
  TG_CO_CHECK(cancel.Check());
  co_return std::make_unique<Slot>(*this);
}

LinkWindow::Slot::Slot(LinkWindow& window)
    : window_(window), given_(window.loop_.Now()), in_flight_(++window.in_flight_) {}

LinkWindow::Slot::~Slot() {
  --window_.in_flight_;
  window_.NoteMovement();
  window_.changed_.NotifyAll();
}

void LinkWindow::Slot::OnBacklog() {
  if (!std::exchange(measured_, true)) window_.limit_.OnOverload();
}

void LinkWindow::Slot::Measure(std::uint64_t bytes) {
  if (std::exchange(measured_, true)) return;
  const Duration for_a_mib =
      FromSeconds(ToSeconds(window_.loop_.Now() - given_) * kMiB / static_cast<double>(bytes));
  const bool in_use = 2 * window_.in_flight_ > window_.limit_.limit() || !window_.waiting_.empty();
  window_.limit_.OnDelay(for_a_mib, in_flight_, in_use && for_a_mib < kSlowestMiB);
  window_.changed_.NotifyAll();
}

}  // namespace tidegate::internal
