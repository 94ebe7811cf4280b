#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/error.h"

namespace tidegate {

// A key or a prefix that the store throttles apart from the rest, and that has a rate of its own.
// It is forgotten when it has cooled. Counts run from when it was found.
struct HotSpot {
  std::string name{};  // The whole key in the bucket, or the start of such keys.
  bool is_prefix = false;
  std::optional<double> rate{};
  std::uint64_t queued = 0;
  std::uint64_t attempts = 0;
  std::uint64_t throttles = 0;
};

// Why a store throttles, as far as the replies show.
enum class ThrottleCause {
  kNone,         // It has not, or `pacing` is not `aimd`.
  kLimit,        // It has a limit, and slowing down ends the throttles.
  kStrayErrors,  // It refuses a few requests at any rate. They are retried at full speed.
  kNeighbour,    // Much is refused at any rate, most likely since another client does not pace.
};

// "none", "limit", "stray_errors" or "neighbour".
std::string_view CauseName(ThrottleCause cause);

// The state of one limit: one class of requests to one bucket, or the calls through one Gate.
// Counts run from the client's start.
struct LimitMetrics {
  std::string endpoint{};
  std::string bucket{};
  std::string request_class{};   // "read", "write", "delete" or "list".
  std::optional<double> rate{};  // Requests a second allowed now; unset while nothing is paced.
  std::uint64_t queued = 0;
  std::uint64_t in_flight = 0;
  std::uint64_t attempts = 0;               // Every request sent, retries included.
  std::uint64_t retries = 0;                // Attempts other than a request's first.
  std::uint64_t throttles = 0;              // Attempts that were told to slow down.
  std::uint64_t errors = 0;                 // Attempts that met a temporary error.
  std::chrono::duration<double> wait{};     // Time in the queue, summed over the attempts.
  std::chrono::duration<double> latency{};  // Time in flight, summed over the attempts.
  std::vector<HotSpot> hot{};               // At most 64. The counts above include theirs.
  std::string gate{};  // A Gate's name. Its endpoint, bucket and class are empty.
  ThrottleCause cause = ThrottleCause::kNone;
  std::uint64_t hedges = 0;      // Attempts sent beside a read that was late.
  std::uint64_t hedges_won = 0;  // Those that were answered first.
};

struct Metrics {
  // Those that have been used. Stores whose pacing settings differ have separate limits.
  std::vector<LimitMetrics> limits{};

  // In Prometheus's text format, version 0.0.4. Limits with the same names are added up.
  std::string PrometheusText() const;
};

// Something that a client did on its own, for logs and progress lines.
struct Event {
  enum class Kind {
    kRetry,    // A request will be sent again after `delay`, because of `error`.
    kRate,     // A limit was cut to `rate`.
    kWarning,  // A setting has no effect, a clean-up failed, or a callback threw.
  };

  Kind kind = Kind::kWarning;
  std::string message{};  // One line, with no secret in it.
  std::optional<Error> error{};
  std::chrono::nanoseconds delay{};
  std::optional<double> rate{};
};

}  // namespace tidegate
