// What one request costs the admission queue, from joining it to reporting its reply.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "pace/admission_queue.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kWaiters = 10'000;
constexpr Duration kLatency = std::chrono::milliseconds(20);
constexpr double kStoreRate = 3500;
// Enough to leave the slow start and to find every hot key.
constexpr int kWarmUpRequests = 50'000;

struct Workload {
  Pacing pacing = Pacing::kAimd;
  double store_rate = kStoreRate;
  std::size_t hot_keys = 0;  // The store throttles these by name, every time.
};

// Callers that ask again as soon as they have a reply, in virtual time. It calls the queue as Pacer
// does: after each arrival, reply and timer, it grants what is due and asks for the next time.
class Crowd {
 public:
  explicit Crowd(const Workload& workload)
      : settings_{.pacing = workload.pacing},
        queue_(now_, settings_, /*seed=*/1),
        store_(now_, workload.store_rate, workload.store_rate / 10),
        callers_(kWaiters + kMostConcurrency) {
    for (std::size_t i = 0; i < callers_.size(); ++i) {
      callers_[i].name = fmt::format("warehouse/events/day={:02}/part-{:05}.parquet", i % 30, i);
      callers_[i].hot = i < workload.hot_keys;
      Join(callers_[i]);
    }
    for (int i = 0; i < kWarmUpRequests; ++i) FinishOneRequest();
  }

  void FinishOneRequest() {
    while (due_ && (flying_.empty() || *due_ < flying_.front()->sent + kLatency)) {
      now_ = std::max(now_, *due_);
      GrantDue();
    }
    Caller& caller = *flying_.front();
    flying_.pop_front();
    now_ = caller.sent + kLatency;
    const Feedback feedback = Answer(caller);
    queue_.Release(now_, caller, feedback, /*bytes=*/0);
    GrantDue();
    caller.retry = feedback.throttled > 0;
    Join(caller);
  }

  // A waiter from anywhere in the queue gives up, and joins again at the end.
  void CancelOneRequest() {
    Caller* caller = nullptr;
    while (caller == nullptr || !caller->waiting) caller = &callers_[random_() % callers_.size()];
    queue_.Remove(*caller);
    Join(*caller);
  }

  LimitMetrics metrics() const { return queue_.metrics(RequestClass::kWrite); }

 private:
  struct Caller : Ticket {
    std::string name;
    bool hot = false;
    bool waiting = false;
  };

  void Join(Caller& caller) {
    caller.request_class = RequestClass::kWrite;
    caller.key = caller.name;
    caller.priority = caller.retry ? Priority::kRetry : Priority::kFirstAttempt;
    caller.waiting = true;
    queue_.Push(now_, caller);
    GrantDue();
  }

  void GrantDue() {
    while (Ticket* ticket = queue_.Grant(now_)) {
      flying_.emplace_back(static_cast<Caller*>(ticket))->waiting = false;
    }
    due_ = queue_.NextGrantAt();
  }

  Feedback Answer(const Caller& caller) {
    if (caller.hot) return {.throttled = 1, .key_throttled = true};
    if (store_.ReadyAt() > now_) return {.throttled = 1};
    store_.Take(now_, 1);
    return {.served = 1};
  }

  TimePoint now_{};
  PaceSettings settings_;
  AdmissionQueue queue_;
  TokenBucket store_;
  std::vector<Caller> callers_;
  std::deque<Caller*> flying_;  // In the order of their replies.
  std::optional<TimePoint> due_;
  std::minstd_rand random_{1};
};

void ShowState(benchmark::State& state, const Crowd& crowd) {
  const LimitMetrics metrics = crowd.metrics();
  state.counters["waiters"] = static_cast<double>(metrics.queued);
  state.counters["hot_spots"] = static_cast<double>(metrics.hot.size());
  state.counters["throttled"] =
      static_cast<double>(metrics.throttles) / static_cast<double>(metrics.attempts);
}

void Admit(benchmark::State& state, const Workload& workload) {
  Crowd crowd(workload);
  for ([[maybe_unused]] auto iteration : state) crowd.FinishOneRequest();
  ShowState(state, crowd);
}

void Cancel(benchmark::State& state) {
  Crowd crowd({});
  for ([[maybe_unused]] auto iteration : state) crowd.CancelOneRequest();
  ShowState(state, crowd);
}

BENCHMARK_CAPTURE(Admit, no_limit, Workload{.store_rate = kUnpaced});
BENCHMARK_CAPTURE(Admit, aimd, Workload{});
BENCHMARK_CAPTURE(Admit, classic, Workload{.pacing = Pacing::kClassic});
BENCHMARK_CAPTURE(Admit, one_hot_key, Workload{.hot_keys = 1});
BENCHMARK_CAPTURE(Admit, most_hot_keys, Workload{.hot_keys = Limit::kMostHotSpots});
BENCHMARK(Cancel);

}  // namespace
}  // namespace tidegate::internal
