#pragma once

#include <cstdint>
#include <string>

#include "tidegate/metrics.h"

namespace tidegate::cli {

// What a job did in a span of time, over all its limits. Spans add up.
struct Activity {
  double seconds = 0;
  double cpu_seconds = 0;

  std::uint64_t served = 0;
  std::uint64_t throttles = 0;
  std::uint64_t errors = 0;
  std::uint64_t bytes_moved = 0;      // To and from stores, retries included.
  std::uint64_t bytes_delivered = 0;  // As the job's progress counts them.
  LatencyHistogram latencies{};
  double request_seconds = 0;  // Time in flight, summed over the requests.

  // The seconds in which...
  double busy = 0;             // a request was in flight;
  double listing = 0;          // only listings were;
  double authenticating = 0;   // one waited for credentials;
  double capped = 0;           // a cap in the settings held requests back;
  double paced = 0;            // requests queued for a rate that the store had forced down;
  double recovering = 0;       // they did so after an outage, with no throttle since;
  double named_limit = 0;      // the pacer put throttles down to a limit,
  double named_neighbour = 0;  // or to a neighbour,
  double named_strays = 0;     // or to stray errors.

  // Of the limit that had the longest queue among those with a rate.
  double rated = 0;    // The seconds in which there was one.
  double allowed = 0;  // The requests that its rate allowed in them.

  std::string last_error{};  // Why a request was last retried.
  int last_status = 0;       // Of that error, if it was an HTTP reply.

  Activity& operator+=(const Activity& later);
};

// What happened between two snapshots that are `seconds` apart. The gauges of `after` stand for the
// whole span, so it should be short.
Activity ActivityBetween(const Metrics& before, const Metrics& after, double seconds);

// The sum of one figure over all limits.
std::uint64_t Total(const Metrics& metrics, std::uint64_t LimitMetrics::*field);

}  // namespace tidegate::cli
