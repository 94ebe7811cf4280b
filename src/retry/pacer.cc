#include "retry/pacer.h"

#include <utility>

namespace tidegate::internal {
namespace {

// So many requests go between two looks at the sockets. On a busy machine, a first throttle is then
// seen before hundreds more have been let go, and a connection is reused before another is opened.
// On an idle one the loop turns so fast that nothing waits to speak of.
constexpr int kGrantsPerTurn = 24;

Feedback ToFeedback(const Outcome& outcome, std::size_t cost) {
  switch (outcome.verdict) {
    case Verdict::kOk:
    case Verdict::kNotFound:
    case Verdict::kConflict:
      return {.served = cost};
    case Verdict::kPermanent:
      return {.served = outcome.error->http_status() == 0 ? 0 : cost};
    case Verdict::kThrottled:
    case Verdict::kKeyThrottled:
      return {.served = outcome.served,
              .throttled = cost - std::min(outcome.served, cost - 1),
              .key_throttled = outcome.verdict == Verdict::kKeyThrottled,
              .pause = outcome.pauses_limit
                           ? outcome.error->retry_after().value_or(std::chrono::milliseconds(0))
                           : Duration()};
    case Verdict::kTransient:
      return {.served = outcome.served, .failed = !outcome.advanced};
    default:
      return {};
  }
}

}  // namespace

Pacer::Pacer(Runtime& runtime, const PaceSettings& settings, std::string endpoint,
             std::string bucket)
    : runtime_(runtime),
      endpoint_(std::move(endpoint)),
      bucket_(std::move(bucket)),
      queue_(runtime.loop.Now(), settings, runtime.loop.Random()),
      timer_(runtime.loop),
      next_turn_(runtime.loop) {}

Task<Status> Pacer::Admit(Pass& pass, Cancellation cancel) {
  TG_CO_CHECK(cancel.Check());
  queue_.Push(runtime_.loop.Now(), pass);
  GrantDue();
  const CancelWatch watch(cancel, [&] {
    if (pass.granted_.is_set()) return;
    queue_.Remove(pass);
    pass.granted_.Set(cancel.reason());
  });
  ++waiting_;
  Status granted = co_await pass.granted_;
  --waiting_;
  co_return granted;
}

void Pacer::SetPreparing(Pass& pass, bool preparing) {
  pass.preparing_ = preparing;
  queue_.SetPreparing(runtime_.loop.Now(), pass, preparing);
  // Only the window of a slow start waits for this.
  if (!preparing && pass.lane->in_slow_start()) GrantDue();
}

void Pacer::NoteReply(Pass& pass, bool is_long) {
  queue_.NoteReply(runtime_.loop.Now(), pass, is_long);
  if (is_long) GrantDue();
}

TimePoint Pacer::NextHedgeCheck(const Pass& pass) const {
  const TimePoint now = runtime_.loop.Now();
  const Duration delay = queue_.HedgeDelay(pass);
  return pass.sent + delay > now ? pass.sent + delay : now + delay;
}

bool Pacer::TakeHedge(const Pass& pass) {
  const TimePoint now = runtime_.loop.Now();
  return !pass.preparing_ && now - pass.sent >= queue_.HedgeDelay(pass) &&
         queue_.TakeHedge(now, pass);
}

void Pacer::Release(Pass& pass, const Outcome& outcome, std::uint64_t bytes_moved) {
  const TimePoint now = runtime_.loop.Now();
  const WallTime wall_now = runtime_.loop.WallNow();
  if (outcome.store_time) {
    store_clock_.Observe(*outcome.store_time, wall_now - (now - pass.sent), wall_now);
  }
  Feedback feedback = ToFeedback(outcome, pass.cost);
  feedback.schedule = QuietSchedule(wall_now.time_since_epoch() - now.time_since_epoch() +
                                    store_clock_.correction());
  if (feedback.served > 0) last_success_[static_cast<std::size_t>(pass.request_class)] = now;
  if (const auto cut = queue_.Release(now, pass, feedback, bytes_moved)) {
    ReportCut(pass.request_class, *cut);
  }
  if (feedback.served > 0 && queue_.BytesAllowAt() > now) last_progress_ = queue_.BytesAllowAt();
  GrantDue();
}

void Pacer::GrantDue() {
  const TimePoint now = runtime_.loop.Now();
  while (true) {
    if (grants_this_turn_ == kGrantsPerTurn) return;
    Ticket* const ticket = queue_.Grant(now);
    if (ticket == nullptr) break;
    static_cast<Pass*>(ticket)->granted_.Set({});
    if (grants_this_turn_++ > 0) continue;
    next_turn_.Set(now, [this] {
      if (std::exchange(grants_this_turn_, 0) == kGrantsPerTurn) GrantDue();
    });
  }
  // A timer that fires too early only looks again, which is cheaper than moving it each time.
  const auto due = queue_.NextGrantAt();
  if (!due || (timer_due_ && *timer_due_ <= *due)) return;
  timer_due_ = due;
  timer_.Set(*due, [this] {
    timer_due_.reset();
    GrantDue();
  });
}

void Pacer::ReportCut(RequestClass request_class, const RateCut& cut) {
  if (!runtime_.emit) return;
  const auto name = kRequestClassNames[static_cast<std::size_t>(request_class)];
  const std::string where =
      cut.scope.name.empty()
          ? ""
          : fmt::format(" {} '{}'", cut.scope.is_prefix ? "under" : "to", cut.scope.name);
  const std::string what =
      endpoint_.empty() ? fmt::format("gate {}: calls", bucket_)
                        : fmt::format("{} {}: {} requests{}", endpoint_, bucket_, name, where);
  runtime_.emit({.kind = Event::Kind::kRate,
                 .message = Printable(fmt::format("{} slowed to {:.1f} a second", what, cut.rate)),
                 .rate = cut.rate});
}

TimePoint Pacer::LastSuccess(RequestClass request_class) const {
  return std::max(last_progress_, last_success_[static_cast<std::size_t>(request_class)]);
}

void Pacer::AppendMetrics(std::vector<LimitMetrics>& limits) const {
  for (std::size_t i = 0; i < kRequestClassNames.size(); ++i) {
    LimitMetrics metrics = queue_.metrics(static_cast<RequestClass>(i));
    if (metrics.attempts + metrics.queued == 0) continue;
    metrics.capped = queue_.IsCapped(runtime_.loop.Now(), static_cast<RequestClass>(i));
    if (endpoint_.empty()) {
      metrics.request_class.clear();
      metrics.gate = bucket_;
    } else {
      metrics.endpoint = endpoint_;
      metrics.bucket = bucket_;
    }
    limits.push_back(std::move(metrics));
  }
}

}  // namespace tidegate::internal
