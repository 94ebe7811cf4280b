#pragma once

#include <cstddef>
#include <limits>

#include "base/time.h"
#include "config/settings.h"
#include "pace/quiet_schedule.h"
#include "tidegate/metrics.h"

namespace tidegate::internal {

inline constexpr double kUnpaced = std::numeric_limits<double>::infinity();

// What came of one attempt. A delete batch counts each key, so it may be part served and part
// throttled. All zero means that the attempt says nothing about the store's load.
struct Feedback {
  TimePoint sent{};
  std::size_t served = 0;
  std::size_t throttled = 0;
  bool failed = false;              // A temporary error that is no throttle.
  bool retry = false;               // Not the request's first attempt.
  bool repeatedly_refused = false;  // The request had failed twice or more before.
  bool held_back = false;           // The rate, not the caller, set the pace when it was sent.
  bool in_slow_start = false;       // It was let go in the slow start, perhaps well before `sent`.
  bool key_throttled = false;       // The store says that the throttle concerns this key alone.
  Duration pause{};                 // The store will serve nothing of this class for so long.
  std::size_t in_flight = 1;        // In its lane, itself included.
  QuietSchedule schedule{};
};

// Chooses the rate of one limit. A pure state machine: time is an argument.
class Controller {
 public:
  virtual ~Controller() = default;

  // Tokens a second, or kUnpaced.
  virtual double rate() const = 0;
  // How many tokens may be saved up; at least one.
  virtual double burst() const = 0;
  // The part of the rate that holds in a quiet phase.
  virtual double quiet_share() const { return 1; }
  // How many requests may be in flight, or kUnpaced. There is a window only in the slow start.
  virtual double window() const { return kUnpaced; }
  // Of the throttles, if there have been any.
  virtual ThrottleCause cause() const { return ThrottleCause::kNone; }

  virtual void OnReply(TimePoint now, const Feedback& feedback) = 0;
  // A long reply has begun, after `delay`. So it was not throttled, although it is still in flight.
  virtual void OnLongReply(Duration /*delay*/, std::size_t /*in_flight*/) {}
  // A full window has been in flight for longer than a throttle would take to come back.
  virtual void OnSilence() {}
  // The throttles since the rate was `rate` have turned out to concern another limit.
  virtual void UndoCutsSince(double /*rate*/) {}
};

// At an even pace the tokens of this long may go at once, to make up for a timer that fires late.
inline constexpr double kSmoothBurstSeconds = 0.01;
inline double SmoothBurst(double rate) { return 1 + rate * kSmoothBurstSeconds; }

}  // namespace tidegate::internal
