#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "pace/hedge_policy.h"
#include "pace/hot_spot_finder.h"
#include "pace/lane.h"
#include "tidegate/metrics.h"

namespace tidegate::internal {

// A rate that a reply has lowered.
struct RateCut {
  KeyScope scope;  // With no name, the whole class.
  double rate = 0;
};

// One class of requests to one bucket. They share a lane, but for hot keys and hot prefixes, which
// get lanes of their own so that they do not slow the rest.
class Limit {
 public:
  static constexpr std::size_t kMostHotSpots = 64;

  Limit(TimePoint now, Pacing pacing, const RateSettings& settings);

  void Push(TimePoint now, Ticket& ticket);
  void Remove(Ticket& ticket);

  // When the next ticket may go. `caps_allow` is when the bucket's caps let one go that is not
  // urgent. Either may be kNever.
  TimePoint ReadyAt(TimePoint caps_allow) const;
  // A ticket that may go now, or null. Lanes take turns. `spread` is as for Lane::Grant.
  Ticket* Grant(TimePoint now, TimePoint caps_allow, double spread);
  // As for Lane.
  void SetPreparing(TimePoint now, Ticket& ticket, bool preparing);
  std::optional<RateCut> Release(TimePoint now, Ticket& ticket, const Feedback& feedback);

  // The headers of the reply to a granted ticket have come. With `is_long`, much body follows.
  void NoteReply(TimePoint now, const Ticket& ticket, bool is_long);
  void CountBytes(std::uint64_t bytes) { metrics_.bytes += bytes; }
  // As for HedgePolicy. A hedge also needs a spare token.
  Duration hedge_delay() const { return hedges_.delay(); }
  bool TakeHedge(TimePoint now, std::string_view key);

  bool waiting() const { return metrics_.queued > 0; }
  // Of the shared lane.
  double rate() const { return branches_.front()->lane.rate(); }
  // Without the names of the endpoint, the bucket and the class.
  LimitMetrics metrics() const;

 private:
  struct Branch {
    KeyScope scope;
    Lane lane;
    TimePoint throttled_at;
    std::uint64_t attempts = 0;
    std::uint64_t throttles = 0;
    std::unique_ptr<HotSpotFinder> finder{};  // Made at the first throttle.
  };

  // When the rates of some lanes next let a ticket go, and an urgent one.
  struct Due {
    TimePoint any = kNever;
    TimePoint urgent = kNever;

    Due& Add(const Lane& lane);
  };

  TimePoint ReadyAt(const Due& due, TimePoint caps_allow) const;
  Branch* NextInTurn(TimePoint now, TimePoint caps_allow);
  // To be called after each change to a lane.
  void NoteChange(const Lane& lane);
  // To be called after each change to `branches_`.
  void Reindex();
  // The narrowest that holds `key`.
  Branch& BranchOf(std::string_view key);
  // The branch that a reply concerns, which the reply may just have shown to be needed.
  Branch& AttributeReply(TimePoint now, std::string_view key, const Feedback& feedback);
  // Null if there is no room.
  Branch* Split(TimePoint now, Branch& parent, KeyScope scope, const RateSettings& settings);
  void ForgetCooled(TimePoint now);

  Pacing pacing_;
  RateSettings settings_;
  std::vector<std::unique_ptr<Branch>> branches_;  // The first is the shared one.
  // These keep hot spots from adding to the cost of other requests.
  std::unordered_map<std::string_view, Branch*> hot_keys_;
  std::unordered_map<std::string_view, Branch*> hot_prefixes_;
  Due hot_due_;
  TimePoint swept_at_;

  std::size_t next_turn_ = 0;
  TokenBucket ceiling_;  // Keeps several lanes together under the maximum rate.
  TimePoint paused_until_;
  HedgePolicy hedges_;
  LimitMetrics metrics_;
};

}  // namespace tidegate::internal
