#include "pace/limit.h"

#include <algorithm>
#include <utility>

#include "pace/aimd.h"
#include "pace/classic.h"

namespace tidegate::internal {
namespace {

constexpr Duration kCoolingTime = std::chrono::seconds(30);
constexpr Duration kSweepInterval = std::chrono::seconds(1);
// GCS and R2 allow one write a second to a name.
constexpr double kKeyRate = 1;

std::optional<double> ShownRate(const Lane& lane) {
  return lane.rate() == kUnpaced ? std::nullopt : std::optional(lane.rate());
}

class NoController : public Controller {
 public:
  double rate() const override { return kUnpaced; }
  double burst() const override { return 1; }
  void OnReply(TimePoint /*now*/, const Feedback& /*feedback*/) override {}
};

std::unique_ptr<Controller> MakeController(Pacing pacing, const RateSettings& settings) {
  if (pacing == Pacing::kAimd) return std::make_unique<AimdController>(settings);
  if (pacing == Pacing::kClassic) return std::make_unique<ClassicController>(settings);
  return std::make_unique<NoController>();
}

}  // namespace

Limit::Limit(TimePoint now, Pacing pacing, const RateSettings& settings)
    : pacing_(pacing),
      settings_(settings),
      swept_at_(now),
      ceiling_(now, settings.max_rate.value_or(kUnpaced),
               SmoothBurst(settings.max_rate.value_or(0))),
      paused_until_(now) {
  branches_.push_back(std::make_unique<Branch>(
      Branch{{.is_prefix = true}, Lane(now, MakeController(pacing, settings)), now}));
}

Limit::Due& Limit::Due::Add(const Lane& lane) {
  const Ticket* front = lane.Front();
  if (front == nullptr) return *this;
  const TimePoint ready = lane.ReadyAt();
  any = std::min(any, ready);
  if (front->priority == Priority::kUrgent) urgent = std::min(urgent, ready);
  return *this;
}

void Limit::Push(TimePoint now, Ticket& ticket) {
  ForgetCooled(now);
  ticket.queued = now;
  BranchOf(ticket.key).lane.Push(ticket);
  NoteChange(*ticket.lane);
  ++metrics_.queued;
}

void Limit::Remove(Ticket& ticket) {
  ticket.lane->Remove(ticket);
  NoteChange(*ticket.lane);
  --metrics_.queued;
}

void Limit::NoteChange(const Lane& lane) {
  if (&lane == &branches_.front()->lane) return;
  hot_due_ = {};
  for (std::size_t i = 1; i < branches_.size(); ++i) hot_due_.Add(branches_[i]->lane);
}

void Limit::Reindex() {
  hot_keys_.clear();
  hot_prefixes_.clear();
  for (std::size_t i = 1; i < branches_.size(); ++i) {
    Branch& branch = *branches_[i];
    (branch.scope.is_prefix ? hot_prefixes_ : hot_keys_).emplace(branch.scope.name, &branch);
  }
}

TimePoint Limit::ReadyAt(const Due& due, TimePoint caps_allow) const {
  const TimePoint ready =
      std::max(paused_until_, std::min(due.urgent, std::max(due.any, caps_allow)));
  return branches_.size() > 1 ? std::max(ready, ceiling_.ReadyAt()) : ready;
}

TimePoint Limit::ReadyAt(TimePoint caps_allow) const {
  if (metrics_.queued == 0) return kNever;
  return ReadyAt(Due(hot_due_).Add(branches_.front()->lane), caps_allow);
}

Limit::Branch* Limit::NextInTurn(TimePoint now, TimePoint caps_allow) {
  const auto has_come = [&](const Due& due) { return ReadyAt(due, caps_allow) <= now; };
  const std::size_t contenders = has_come(hot_due_) ? branches_.size() : 1;
  for (std::size_t tried = 0; tried < contenders; ++tried) {
    const std::size_t turn = contenders == 1 ? 0 : (next_turn_ + tried) % contenders;
    if (!has_come(Due().Add(branches_[turn]->lane))) continue;
    next_turn_ = turn + 1;
    return branches_[turn].get();
  }
  return nullptr;
}

Ticket* Limit::Grant(TimePoint now, TimePoint caps_allow, double spread) {
  Branch* branch = metrics_.queued == 0 ? nullptr : NextInTurn(now, caps_allow);
  if (branch == nullptr) return nullptr;
  Ticket& ticket = branch->lane.Grant(now, spread);
  NoteChange(branch->lane);
  if (branches_.size() > 1) ceiling_.Take(now, static_cast<double>(ticket.cost));
  ++branch->attempts;
  --metrics_.queued;
  ++metrics_.in_flight;
  ++metrics_.attempts;
  metrics_.retries += ticket.retry ? 1 : 0;
  metrics_.hedges += ticket.hedge ? 1 : 0;
  metrics_.wait += now - ticket.queued;
  return &ticket;
}

void Limit::SetPreparing(TimePoint now, Ticket& ticket, bool preparing) {
  preparing ? ++metrics_.awaiting_credentials : --metrics_.awaiting_credentials;
  ticket.lane->SetPreparing(now, ticket, preparing);
  NoteChange(*ticket.lane);
}

void Limit::NoteReply(TimePoint now, const Ticket& ticket, bool is_long) {
  hedges_.OnReply(now - ticket.sent);
  metrics_.hedges_won += ticket.hedge ? 1 : 0;
  if (!is_long) return;
  ticket.lane->OnLongReply(now - ticket.sent);
  NoteChange(*ticket.lane);
}

bool Limit::TakeHedge(TimePoint now, std::string_view key) {
  return paused_until_ <= now && BranchOf(key).lane.HasSpareToken(now) && hedges_.TakeHedge(now);
}

std::optional<RateCut> Limit::Release(TimePoint now, Ticket& ticket, const Feedback& feedback) {
  --metrics_.in_flight;
  metrics_.throttles += feedback.throttled > 0 ? 1 : 0;
  metrics_.errors += feedback.failed ? 1 : 0;
  metrics_.served += feedback.served > 0 ? 1 : 0;
  metrics_.latency += now - ticket.sent;
  metrics_.latencies.Add(now - ticket.sent);
  if (pacing_ != Pacing::kOff) paused_until_ = std::max(paused_until_, now + feedback.pause);
  if (feedback.throttled > 0) hedges_.OnThrottle(now);
  ticket.lane->Land(now, ticket, feedback);
  NoteChange(*ticket.lane);

  Branch& branch = AttributeReply(now, ticket.key, feedback);
  if (feedback.throttled > 0) branch.throttled_at = now;
  // A new lane starts afresh: what was sent at its parent's rate says nothing of its own.
  if (ticket.lane != &branch.lane) return std::nullopt;
  branch.throttles += feedback.throttled > 0 ? 1 : 0;
  const double before = branch.lane.rate();
  branch.lane.OnReply(now, feedback);
  NoteChange(branch.lane);
  if (branch.lane.rate() >= before) return std::nullopt;
  return RateCut{branch.scope, branch.lane.rate()};
}

Limit::Branch& Limit::BranchOf(std::string_view key) {
  if (const auto found = hot_keys_.find(key); found != hot_keys_.end()) return *found->second;
  while (!hot_prefixes_.empty()) {
    const std::size_t slash = key.rfind('/');
    if (slash == std::string_view::npos) break;
    const auto found = hot_prefixes_.find(key.substr(0, slash + 1));
    if (found != hot_prefixes_.end()) return *found->second;
    key = key.substr(0, slash);
  }
  return *branches_.front();
}

Limit::Branch& Limit::AttributeReply(TimePoint now, std::string_view key,
                                     const Feedback& feedback) {
  Branch& branch = BranchOf(key);
  if (feedback.throttled == 0) {
    if (branch.finder && feedback.served > 0) branch.finder->OnServed(key);
    return branch;
  }
  if (!branch.scope.is_prefix || pacing_ == Pacing::kOff) return branch;

  Branch* hot = nullptr;
  if (feedback.key_throttled) {
    hot = Split(now, branch, {std::string(key)}, {.initial_rate = kKeyRate});
    if (hot != nullptr) hot->lane.Drain(now);
  } else if (pacing_ == Pacing::kAimd) {
    if (!branch.finder) branch.finder = std::make_unique<HotSpotFinder>();
    auto finding = branch.finder->OnThrottled(key, branch.lane.rate());
    if (!finding) return branch;
    hot = Split(now, branch, std::move(finding->scope),
                {.min_rate = settings_.min_rate, .max_rate = settings_.max_rate});
    if (hot != nullptr) branch.lane.UndoCutsSince(now, finding->rate_before, feedback.schedule);
  }
  if (hot == nullptr) return branch;
  NoteChange(hot->lane);
  return *hot;
}

Limit::Branch* Limit::Split(TimePoint now, Branch& parent, KeyScope scope,
                            const RateSettings& settings) {
  if (branches_.size() > kMostHotSpots) {
    const auto heat = [&parent](const std::unique_ptr<Branch>& branch) {
      return branch->lane.idle() && branch.get() != &parent ? branch->throttled_at
                                                            : TimePoint::max();
    };
    const auto coolest =
        std::min_element(branches_.begin() + 1, branches_.end(),
                         [&heat](const auto& a, const auto& b) { return heat(a) < heat(b); });
    if (heat(*coolest) == TimePoint::max()) return nullptr;
    branches_.erase(coolest);
  }
  Branch& hot = *branches_.emplace_back(std::make_unique<Branch>(
      Branch{std::move(scope), Lane(now, MakeController(Pacing::kAimd, settings)), now}));
  Reindex();
  parent.lane.MoveTo(hot.lane, [&hot](std::string_view key) { return hot.scope.Holds(key); });
  return &hot;
}

void Limit::ForgetCooled(TimePoint now) {
  if (now - swept_at_ < kSweepInterval) return;
  swept_at_ = now;
  const auto cooled = [now](const std::unique_ptr<Branch>& branch) {
    return now - branch->throttled_at > kCoolingTime && branch->lane.idle();
  };
  branches_.erase(std::remove_if(branches_.begin() + 1, branches_.end(), cooled), branches_.end());
  Reindex();
}

LimitMetrics Limit::metrics() const {
  LimitMetrics metrics = metrics_;
  metrics.rate = ShownRate(branches_.front()->lane);
  // A hot spot has a limit of its own, which was the cause before it was split off too.
  const ThrottleCause cause = branches_.front()->lane.cause();
  const bool hot = branches_.size() > 1 && cause != ThrottleCause::kNeighbour;
  if (metrics.throttles > 0 && pacing_ == Pacing::kAimd) {
    metrics.cause = hot ? ThrottleCause::kLimit : cause;
  }
  for (std::size_t i = 1; i < branches_.size(); ++i) {
    const Branch& branch = *branches_[i];
    metrics.hot.push_back({.name = branch.scope.name,
                           .is_prefix = branch.scope.is_prefix,
                           .rate = ShownRate(branch.lane),
                           .queued = branch.lane.queued(),
                           .attempts = branch.attempts,
                           .throttles = branch.throttles});
  }
  return metrics;
}

}  // namespace tidegate::internal
