#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/activity.h"

// What holds a job back, for its log and its report alike.

namespace tidegate::cli {

enum class Holdup {
  kNothing,
  kLimit,
  kNeighbour,
  kStrayErrors,
  kThrottles,  // Of unknown cause, since `pacing` is not `aimd`.
  kSlowLink,
  kOutage,
  kRecovery,  // The pace is still climbing back after one.
  kSilence,   // Requests get neither an answer nor an error.
  kCredentials,
  kListing,
  kSettings,
  kLocal,  // No request is waited for.
};

// The time since a job that has requests to send last got an answer or moved a body.
struct Stall {
  double seconds = 0;
  std::uint64_t failures = 0;  // Attempts that have failed in it.
};

// Judges the last few seconds of a job, which end in `stall`. `slower` is an earlier span in which
// it was throttled at a lower rate, if there was one.
Holdup Diagnose(const Activity& recent, const Stall& stall = {}, const Activity& slower = {});

// Whether the job has become much faster, and yet is throttled for as large a share. Under a limit,
// the pacer keeps that share in inverse proportion to the rate.
bool ThrottlesIgnoreTheRate(const Activity& recent, const Activity& slower);

// For programs: "limit", "slow_link".
std::string_view HoldupName(Holdup holdup);
// For people: "the store's limit", "a slow link or store".
std::string_view HoldupPhrase(Holdup holdup);
// The figures that bear it out: "paced to 298 requests/s, 0.8% throttled".
std::string Evidence(Holdup holdup, const Activity& activity);

}  // namespace tidegate::cli
