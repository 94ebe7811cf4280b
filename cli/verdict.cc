#include "cli/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/time.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

// A spent burst or a run of bad luck is over sooner, and with fewer failures.
constexpr double kShortestOutage = 2;
constexpr std::uint64_t kFewestOutageFailures = 3;
constexpr double kShortestSilence = 5;
// Fewer failures than this share cost no time to speak of.
constexpr double kLeastStrayShare = 0.005;
// With more, the failures matter more than a slow link does.
constexpr double kHeavyStrayShare = 0.1;
// A link is slow if requests take this long, unless they take it to move a great deal, or unless
// this process is too busy to read their replies.
constexpr double kSlowRequestSeconds = 0.25;
constexpr double kFastBytesPerSecond = 100 << 20;
constexpr double kBusyCpuShare = 0.8;
// Several times the rate, and a share of throttles that has not fallen as far, rule out a limit.
constexpr double kMuchFaster = 2.5;
constexpr double kMostFallOfShare = 0.6;
constexpr double kLeastSteadyShare = 0.01;
// The pacer does not stay this far over a limit for long.
constexpr double kSuspectShare = 0.25;
constexpr int kTooManyRequests = 429;

// By Holdup.
constexpr auto kHoldupWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"none", "nothing"},
    {"limit", "the store's limit"},
    {"neighbour", "a neighbour that does not pace"},
    {"stray_errors", "stray errors"},
    {"throttles", "throttles"},
    {"slow_link", "a slow link or store"},
    {"outage", "an outage"},
    {"recovery", "the climb back from an outage"},
    {"silence", "a store that does not answer"},
    {"credentials", "a wait for credentials"},
    {"listing", "a listing"},
    {"settings", "its own settings"},
    {"local", "local input or work"},
});
static_assert(kHoldupWords.size() == static_cast<std::size_t>(Holdup::kLocal) + 1);

double ShareOfAttempts(const Activity& activity, std::uint64_t count) {
  const std::uint64_t all = activity.served + activity.throttles + activity.errors;
  return all == 0 ? 0 : static_cast<double>(count) / static_cast<double>(all);
}

// By Little's law, so that requests count before they have ended.
double SecondsPerRequest(const Activity& activity) {
  return activity.request_seconds /
         static_cast<double>(std::max<std::uint64_t>(1, activity.latencies.count()));
}

double BytesPerSecond(const Activity& activity) {
  return activity.seconds > 0 ? static_cast<double>(activity.bytes_moved) / activity.seconds : 0;
}

std::optional<Holdup> DiagnoseThrottles(const Activity& recent, const Activity& slower) {
  const bool paced = recent.paced > recent.seconds / 3;
  if (!paced && recent.throttles == 0) return std::nullopt;
  if (recent.recovering > recent.paced / 2) return Holdup::kRecovery;
  const double most = std::max({recent.named_limit, recent.named_neighbour, recent.named_strays});
  if (most == 0) return recent.throttles > 0 ? std::optional(Holdup::kThrottles) : std::nullopt;
  if (most == recent.named_neighbour && recent.throttles > 0) return Holdup::kNeighbour;
  if (most != recent.named_limit) return std::nullopt;
  return ThrottlesIgnoreTheRate(recent, slower) ? Holdup::kStrayErrors : Holdup::kLimit;
}

}  // namespace

bool ThrottlesIgnoreTheRate(const Activity& recent, const Activity& slower) {
  if (slower.throttles == 0) return false;
  const double share = ShareOfAttempts(recent, recent.throttles);
  return static_cast<double>(recent.served) * slower.seconds >=
             kMuchFaster * static_cast<double>(slower.served) * recent.seconds &&
         share >= std::max(kLeastSteadyShare,
                           kMostFallOfShare * ShareOfAttempts(slower, slower.throttles));
}

Holdup Diagnose(const Activity& recent, const Stall& stall, const Activity& slower) {
  const auto mostly = [&recent](double seconds) { return seconds > recent.seconds / 2; };
  if (mostly(recent.authenticating)) return Holdup::kCredentials;
  const bool all_fail =
      (recent.served == 0 && stall.failures >= kFewestOutageFailures) ||
      (stall.seconds >= kShortestOutage && stall.failures >= kFewestOutageFailures) ||
      (stall.seconds >= kShortestSilence && stall.failures > 0);
  // 429 is about a quota, where 503 may be that or a store that is down.
  if (all_fail) return recent.last_status == kTooManyRequests ? Holdup::kLimit : Holdup::kOutage;
  if (stall.seconds >= kShortestSilence) return Holdup::kSilence;
  if (const auto holdup = DiagnoseThrottles(recent, slower)) return *holdup;
  if (mostly(recent.capped)) return Holdup::kSettings;

  const double failed = ShareOfAttempts(recent, recent.throttles + recent.errors);
  if (failed >= kHeavyStrayShare) return Holdup::kStrayErrors;
  if (mostly(recent.listing)) return Holdup::kListing;
  if (recent.served == 0 && stall.seconds >= kShortestOutage && mostly(stall.seconds))
    return Holdup::kSilence;
  const bool slow = mostly(recent.busy) && SecondsPerRequest(recent) >= kSlowRequestSeconds &&
                    BytesPerSecond(recent) < kFastBytesPerSecond &&
                    recent.cpu_seconds < kBusyCpuShare * recent.seconds;
  if (slow) return Holdup::kSlowLink;
  if (failed >= kLeastStrayShare) return Holdup::kStrayErrors;
  return mostly(recent.busy) ? Holdup::kNothing : Holdup::kLocal;
}

std::string_view HoldupName(Holdup holdup) {
  return kHoldupWords.at(static_cast<std::size_t>(holdup)).first;
}

std::string_view HoldupPhrase(Holdup holdup) {
  return kHoldupWords.at(static_cast<std::size_t>(holdup)).second;
}

std::string Evidence(Holdup holdup, const Activity& activity) {
  const std::string error = activity.last_error.empty() ? "" : " (" + activity.last_error + ")";
  std::string throttled = fmt::format(
      "{}{:.1f}% throttled",
      activity.rated > 0
          ? "paced to " + FormatRate(activity.allowed / activity.rated) + " requests/s, "
          : "",
      100 * ShareOfAttempts(activity, activity.throttles));
  switch (holdup) {
    case Holdup::kLimit:
      return ShareOfAttempts(activity, activity.throttles) < kSuspectShare
                 ? throttled
                 : throttled + ", which may yet prove to be a neighbour";
    case Holdup::kRecovery:
      return throttled;
    case Holdup::kNeighbour:
      return throttled + ", and slowing down does not help";
    case Holdup::kThrottles:
      return throttled + "; only pacing=aimd can tell why";
    case Holdup::kStrayErrors:
      return fmt::format("{:.1f}% of requests fail and are retried{}",
                         100 * ShareOfAttempts(activity, activity.throttles + activity.errors),
                         error);
    case Holdup::kSlowLink: {
      // While long requests are still under way, the median is that of a few short ones.
      const auto median = activity.latencies.Percentile(50);
      const bool telling = median && median->count() >= kSlowRequestSeconds;
      return fmt::format("{}/s with {} requests in flight{}", FormatSize(BytesPerSecond(activity)),
                         FormatRate(activity.request_seconds / activity.seconds),
                         telling ? ", each taking " + FormatSeconds(median->count()) : "");
    }
    case Holdup::kOutage:
      return "every request fails" + error;
    case Holdup::kSilence:
      return fmt::format("no reply{} and no error, as in an outage or on a very slow link",
                         activity.listing > activity.seconds / 2 ? " to a listing" : "");
    case Holdup::kCredentials:
      return "requests cannot be sent yet" + error;
    case Holdup::kListing:
      return "no other request is under way";
    case Holdup::kSettings:
      return "max_concurrency, max_bytes_per_second or aimd_max_rate is reached";
    case Holdup::kLocal:
      return "it is mostly not waiting for a store";
    default:
      return "the store keeps up";
  }
}

}  // namespace tidegate::cli
