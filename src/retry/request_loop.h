#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "async/runtime.h"
#include "async/task.h"
#include "config/settings.h"
#include "retry/outcome.h"

namespace tidegate::internal {

class Pacer;
class TimeBudget;

// What reading the key of a write shows.
struct ReadBack {
  bool landed = false;          // The write has provably landed.
  std::optional<Error> lost{};  // Its condition no longer holds, so a repeat would get this error.
};

// How to learn a write's fate from the store. The read must be urgent.
struct Settle {
  std::function<Task<Result<ReadBack>>(Cancellation)> read{};
  // Rivals may race for the key, and a store may turn the losers away with 409 or 429. So these are
  // read back too, and slow nothing down if there is a winner.
  bool conditional = false;
  bool goes_first = false;  // It queues with the retries.
  // The caller has just written this key, so a 429 is taken to be about the key, not the bucket.
  bool rewrites = false;
  // The store may ignore the condition, so the key is also read just before each attempt.
  bool looks_first = false;
};

// Whether a temporary refusal of a conditional write may be due to a rival. It proves no winner.
bool IsContention(const Error& error);

// Tells the user that what `label` names will be tried again after `wait`.
void ReportRetry(const Runtime& runtime, std::string_view label, const Error& error, Duration wait);

// How a request stands to the pacer.
struct Admission {
  RequestClass request_class = RequestClass::kRead;
  std::string key{};        // The object or the prefix that it concerns.
  std::uint64_t bytes = 0;  // The body that it expects to move.
  bool urgent = false;      // Goes first and needs no free slot: read-backs and clean-ups.
  // The most tokens that it can use, asked before each attempt. Empty means one.
  std::function<std::size_t()> max_cost{};
};

struct RequestPlan {
  std::optional<Admission> admission{};  // Unset: outside all limits, as a token fetch is.
  bool mutates = false;                  // Whether Error::maybe_applied() can be true of it.
  Settle settle{};                       // Runs before a write in doubt is retried or given up.
  std::string label{};                   // Names the request in events. Never a secret.
  // It changes nothing, so two attempts may run at once. Each calls Attempt::claim_reply.
  bool is_read = false;
};

// What the loop hands to one attempt.
struct Attempt {
  Cancellation cancel;
  std::size_t cost = 1;  // The tokens granted: at least one, at most Admission::max_cost.
  TimeBudget* budget = nullptr;
  // See Pacer::SetPreparing. Empty for a request outside all limits.
  std::function<void(bool)> set_preparing{};
  // Set for a read, and called before a reply is looked at. The first attempt to call it cancels
  // the other, which gets false and must ignore its reply. The argument says that much body
  // follows.
  std::function<bool(bool is_long)> claim_reply{};
  bool is_hedge = false;  // It repeats an attempt that is still under way.
};

using AttemptFunction = std::function<Task<Outcome>(Attempt)>;

// The one loop that sends every request. Nothing under it retries, waits or follows a redirect,
// and nothing above it retries a request.
class RequestLoop {
 public:
  // `pacer` may be null if no plan has an admission.
  RequestLoop(Runtime& runtime, const RetrySettings& settings, std::shared_ptr<Pacer> pacer)
      : runtime_(runtime), settings_(settings), pacer_(std::move(pacer)) {}

  // Admits and attempts the request until it succeeds, is settled, fails for good, or runs out of
  // retries or time.
  Task<Status> Run(RequestPlan plan, AttemptFunction attempt, Cancellation cancel) const;

  Runtime& runtime() const { return runtime_; }

 private:
  Runtime& runtime_;
  RetrySettings settings_;
  std::shared_ptr<Pacer> pacer_;
};

}  // namespace tidegate::internal
