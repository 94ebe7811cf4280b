#pragma once

#include <array>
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

// Counts times in a fixed amount of memory. Subtract an earlier snapshot to get the percentiles of
// the time since then.
class LatencyHistogram {
 public:
  void Add(std::chrono::nanoseconds time);
  std::uint64_t count() const;
  // The time that `percent` of those counted did not exceed; 50 gives the median. It is within 7%
  // for times from 8 microseconds to an hour. Unset if nothing was counted.
  std::optional<std::chrono::duration<double>> Percentile(double percent) const;

  LatencyHistogram& operator+=(const LatencyHistogram& other);
  LatencyHistogram& operator-=(const LatencyHistogram& earlier);

 private:
  std::array<std::uint64_t, 240> counts_{};
};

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
  LatencyHistogram latencies{};  // Time in flight, of each attempt that has ended.
  std::uint64_t served = 0;      // Attempts that got a final answer, even one such as "not found".
  std::uint64_t bytes = 0;       // Of bodies sent and objects received so far, retries included.
  std::uint64_t awaiting_credentials = 0;  // Attempts in flight that cannot be sent yet.
  // Whether `max_concurrency`, `max_bytes_per_second` or `aimd_max_rate` holds requests back now.
  bool capped = false;
};

// The appends to one table's log, and how contended it is. Counts run from the client's start.
struct CommitMetrics {
  std::string table{};           // Its URL, with no secret in it.
  std::uint64_t commits = 0;     // Versions that this client has written.
  std::uint64_t appends = 0;     // In those versions. Several may share one.
  std::uint64_t lost_races = 0;  // Tries at a version that another writer took or held.
  // Time for which appends were held back, after a race or to leave a version to others.
  std::chrono::duration<double> backoff{};
};

struct Metrics {
  // Those that have been used. Stores whose pacing settings differ have separate limits.
  std::vector<LimitMetrics> limits{};
  // The tables whose logs have been opened.
  std::vector<CommitMetrics> tables{};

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
