#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "async/runtime.h"
#include "async/wait.h"
#include "pace/admission_queue.h"
#include "retry/outcome.h"

namespace tidegate::internal {

// Puts one bucket's AdmissionQueue on the loop: one timer for all who wait, and each grant wakes
// one of them.
class Pacer {
 public:
  // A place in the queue, and then in flight.
  class Pass : public Ticket {
   public:
    Pass(Loop& loop, const Ticket& ticket) : Ticket(ticket), granted_(loop) {}

   private:
    friend class Pacer;
    bool preparing_ = false;
    Signal<Status> granted_;
  };

  // With no endpoint, `bucket` is the name of a Gate, whose calls are all of one class.
  Pacer(Runtime& runtime, const PaceSettings& settings, std::string endpoint, std::string bucket);

  // Waits for the pass's turn. After a success, Release must follow.
  Task<Status> Admit(Pass& pass, Cancellation cancel);
  // Brackets what a granted attempt does before it sends, such as fetching credentials.
  void SetPreparing(Pass& pass, bool preparing);
  // The headers of its reply have come. With `is_long`, much body follows.
  void NoteReply(Pass& pass, bool is_long);
  // When a granted read with no reply is next worth a call of TakeHedge.
  TimePoint NextHedgeCheck(const Pass& pass) const;
  // Whether a second attempt may now be queued beside it. It is then paid for.
  bool TakeHedge(const Pass& pass);
  void Release(Pass& pass, const Outcome& outcome, std::uint64_t bytes_moved);

  // When a request of this class last succeeded, or any body was seen to be moving. A success lasts
  // until `max_bytes_per_second` has paid for it, so this may be in the future.
  TimePoint LastSuccess(RequestClass request_class) const;
  void NoteProgress() { last_progress_ = std::max(last_progress_, runtime_.loop.Now()); }

  void CountBytes(RequestClass request_class, std::uint64_t bytes) {
    queue_.CountBytes(request_class, bytes);
  }

  // Whether a request is queued that cannot go until another has ended.
  bool waits_for_slot() const { return waiting_ > 0 && !queue_.NextGrantAt(); }

  // Adds the classes that have been used.
  void AppendMetrics(std::vector<LimitMetrics>& limits) const;

 private:
  void GrantDue();
  void ReportCut(RequestClass request_class, const RateCut& cut);

  Runtime& runtime_;
  std::string endpoint_;
  std::string bucket_;
  AdmissionQueue queue_;
  StoreClock store_clock_;
  Timer timer_;
  std::optional<TimePoint> timer_due_;
  Timer next_turn_;
  int grants_this_turn_ = 0;
  std::array<TimePoint, kRequestClassNames.size()> last_success_{};
  TimePoint last_progress_{};
  int waiting_ = 0;
};

}  // namespace tidegate::internal
