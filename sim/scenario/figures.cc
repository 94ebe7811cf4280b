#include "sim/scenario/figures.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <span>

namespace tidegate::sim {
namespace {

using internal::ToSeconds;

constexpr double kRecovered = 0.9;
constexpr double kHalf = 0.5;
// A level counts as reached only if it then holds for this long, so that a burst is not enough.
constexpr std::size_t kHoldTicks = 5 * kTicksPerSecond;

struct PlacedWork {
  const ClientGroup& group;
  const Work& work;
};

// In the order of Trace::work.
std::vector<PlacedWork> AllWork(const Scenario& scenario) {
  std::vector<PlacedWork> all;
  for (const ClientGroup& group : scenario.groups) {
    for (const Work& work : group.work) all.push_back({group, work});
  }
  return all;
}

std::int64_t Total(std::span<const std::int64_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
}

double MeanRate(std::span<const std::int64_t> counts) {
  return static_cast<double>(Total(counts) * kTicksPerSecond) / static_cast<double>(counts.size());
}

Duration LengthOf(const Scenario& scenario, const Trace& trace) {
  return trace.last_job_ended.value_or(scenario.duration);
}

double ActiveSeconds(const ClientGroup& group, Duration until) {
  return std::max(0.0, ToSeconds(std::min(group.stop, until) - group.start));
}

double Ratio(std::int64_t count, double whole) {
  return whole > 0 ? static_cast<double>(count) / whole : 0;
}

bool HasBothKindsOfClient(const Scenario& scenario) {
  return std::ranges::any_of(scenario.groups, &ClientGroup::neighbour) &&
         !std::ranges::all_of(scenario.groups, &ClientGroup::neighbour);
}

// With the rises that this run pressed out of it.
Limit FirstLimit(const Scenario& scenario, const Trace& trace) {
  Limit limit = scenario.limits.front();
  if (limit.top) limit.schedule = trace.rises;
  return limit;
}

// The time from `from` to the end of the first second at `rate` that is followed by kHoldTicks at
// that rate on average. Nothing after `until` counts.
double SecondsToReach(const Series& series, double rate, Duration from, Duration until) {
  const auto last = std::min(series.size(), static_cast<std::size_t>(until / kTick));
  const std::span<const std::int64_t> counts(series.data(), last);
  const auto first = static_cast<std::size_t>((from + kTick - Duration(1)) / kTick);
  for (std::size_t end = first + kTicksPerSecond; end <= last; ++end) {
    const auto after = counts.subspan(end, std::min(kHoldTicks, last - end));
    if (MeanRate(counts.subspan(end - kTicksPerSecond, kTicksPerSecond)) >= rate &&
        (after.empty() || MeanRate(after) >= rate)) {
      return ToSeconds(kTick * static_cast<std::int64_t>(end) - from);
    }
  }
  return std::numeric_limits<double>::infinity();
}

// How many allowances the first limit has in use.
std::optional<double> Allowances(const Scenario& scenario, const Trace& trace) {
  if (scenario.limits.empty()) return std::nullopt;
  if (!scenario.limits.front().per_key) return 1;
  std::set<std::string> keys;
  const auto all = AllWork(scenario);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (trace.work[i].counted) keys.insert(all[i].work.key);
  }
  if (keys.contains("")) return std::nullopt;
  return keys.size();
}

// A span of the run over which a limit's rate does not change.
struct Phase {
  Duration from;
  Duration until;
  double rate = 0;
};

std::vector<Phase> PhasesOf(const Limit& limit, Duration duration) {
  std::set<Duration> ends = {duration};
  for (const RateChange& change : limit.schedule) {
    if (change.at > Duration::zero() && change.at < duration) ends.insert(change.at);
  }
  std::vector<Phase> phases;
  for (const Duration end : ends) {
    const Duration from = phases.empty() ? Duration::zero() : phases.back().until;
    phases.push_back({from, end, limit.RateAt(from)});
  }
  return phases;
}

// All the tokens of one allowance over the run.
double TokensOffered(const Limit& limit, Duration duration) {
  double tokens = 0;
  if (limit.window > Duration::zero()) {
    for (Duration at{}; at < duration; at += limit.window) tokens += limit.CapacityAt(at);
    return tokens;
  }
  double capacity = 0;
  for (const Phase& phase : PhasesOf(limit, duration)) {
    // A bucket starts full, and when it grows, the new part is full too.
    const double growth = std::max(0.0, limit.CapacityAt(phase.from) - capacity);
    capacity = limit.CapacityAt(phase.from);
    tokens += growth + phase.rate * ToSeconds(phase.until - phase.from);
  }
  return tokens;
}

// The part of all the clients' time that is not the neighbours'.
double PacedPart(const Scenario& scenario, const Trace& trace) {
  double paced = 0;
  double all = 0;
  for (const Trace::OfClient& client : trace.clients) {
    const ClientGroup& group = scenario.groups[client.group];
    const double seconds = client.counted ? ActiveSeconds(group, LengthOf(scenario, trace)) : 0;
    all += seconds;
    if (!group.neighbour) paced += seconds;
  }
  return all > 0 ? paced / all : 0;
}

void MeasureAgainstLimit(const Scenario& scenario, const Trace& trace, Figures& figures) {
  const auto allowances = Allowances(scenario, trace);
  if (!allowances) return;
  const Limit limit = FirstLimit(scenario, trace);
  const Duration length = LengthOf(scenario, trace);
  const std::int64_t delivered = Total(trace.delivered);
  const double offered = *allowances * TokensOffered(limit, length);
  if (offered > 0) figures.delivered_share = Ratio(delivered, offered);
  if (const double even = offered * PacedPart(scenario, trace);
      even > 0 && HasBothKindsOfClient(scenario)) {
    figures.paced_share_of_even = Ratio(delivered - trace.neighbour_delivered, even);
  }
  if (limit.top) {
    figures.seconds_to_top = SecondsToReach(trace.delivered, kRecovered * *limit.top, {}, length);
    return;
  }
  const auto phases = PhasesOf(limit, length);
  for (std::size_t i = 1; i < phases.size(); ++i) {
    const Phase& phase = phases[i];
    if (phase.rate <= phases[i - 1].rate) continue;
    const double level = kRecovered * *allowances * phase.rate;
    const double seconds = SecondsToReach(trace.delivered, level, phase.from, phase.until);
    figures.recovery_seconds = std::max(figures.recovery_seconds.value_or(0), seconds);
  }
}

std::optional<double> JainIndex(const Scenario& scenario, const Trace& trace) {
  double clients = 0;
  double sum = 0;
  double squares = 0;
  const bool paced_only = HasBothKindsOfClient(scenario);
  for (const Trace::OfClient& client : trace.clients) {
    const ClientGroup& group = scenario.groups[client.group];
    const double seconds = ActiveSeconds(group, trace.first_job_ended.value_or(scenario.duration));
    if (!client.counted || seconds == 0 || (paced_only && group.neighbour)) continue;
    const double rate = Ratio(client.delivered, seconds);
    ++clients;
    sum += rate;
    squares += rate * rate;
  }
  if (clients < 2 || sum == 0) return std::nullopt;
  return sum * sum / (clients * squares);
}

std::optional<double> SecondsToHalfShare(const Scenario& scenario, const Trace& trace,
                                         const ClientGroup& group, const Trace::OfWork& work) {
  const auto limit = LimitAt(scenario, trace, group.start);
  if (!limit || !work.counted || group.start == Duration::zero()) return std::nullopt;
  const auto sharing =
      std::count_if(trace.clients.begin(), trace.clients.end(), [&](const Trace::OfClient& client) {
        const ClientGroup& its = scenario.groups[client.group];
        return client.counted && its.start <= group.start && group.start < its.stop;
      });
  const double share = *limit * group.count / static_cast<double>(sharing);
  return SecondsToReach(work.succeeded, kHalf * share, group.start, group.stop);
}

// The worst second of the kHoldTicks after a pause at a set time, over the rate of those before it.
std::optional<double> ShareAfterPause(const ClientGroup& group, const Trace::OfWork& work) {
  if (!group.pause_at) return std::nullopt;
  const std::span<const std::int64_t> counts(work.succeeded);
  const auto from = static_cast<std::size_t>(*group.pause_at / kTick);
  const auto until = static_cast<std::size_t>((*group.pause_at + group.pause) / kTick);
  if (from < kHoldTicks || until + kHoldTicks > counts.size()) return std::nullopt;
  const double before = MeanRate(counts.subspan(from - kHoldTicks, kHoldTicks));
  if (before == 0) return std::nullopt;
  double worst = std::numeric_limits<double>::infinity();
  for (std::size_t at = until; at < until + kHoldTicks; at += kTicksPerSecond) {
    worst = std::min(worst, MeanRate(counts.subspan(at, kTicksPerSecond)));
  }
  return worst / before;
}

}  // namespace

std::optional<double> LimitAt(const Scenario& scenario, const Trace& trace, Duration time) {
  const auto allowances = Allowances(scenario, trace);
  if (!allowances) return std::nullopt;
  return *allowances * FirstLimit(scenario, trace).RateAt(time);
}

Figures Measure(const Scenario& scenario, const Trace& trace) {
  Figures figures{.requests = Total(trace.requests),
                  .throttled = Total(trace.throttled),
                  .faulted = Total(trace.faulted),
                  .failed = trace.failed,
                  .slowest_call_seconds = ToSeconds(trace.slowest_call),
                  .fairness = JainIndex(scenario, trace)};
  const Duration length = LengthOf(scenario, trace);
  const auto all = AllWork(scenario);
  std::int64_t paced_succeeded = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto& [group, work] = all[i];
    const Trace::OfWork& done = trace.work[i];
    const std::int64_t succeeded = Total(done.succeeded);
    figures.succeeded += succeeded;
    if (!group.neighbour) paced_succeeded += succeeded;
    if (work.total) {
      figures.job_seconds =
          trace.last_job_ended ? ToSeconds(length) : std::numeric_limits<double>::infinity();
    }
    figures.work.push_back(
        {.name = work.name,
         .per_second = Ratio(succeeded, ActiveSeconds(group, done.ended.value_or(length))),
         .seconds_to_half_share = SecondsToHalfShare(scenario, trace, group, done),
         .share_after_pause = ShareAfterPause(group, done)});
  }
  figures.per_second = Ratio(figures.succeeded, ToSeconds(length));
  figures.throttled_share = Ratio(figures.throttled, static_cast<double>(figures.requests));
  if (HasBothKindsOfClient(scenario)) {
    figures.paced_per_second = Ratio(paced_succeeded, ToSeconds(length));
    figures.paced_throttled_share =
        Ratio(figures.throttled - trace.neighbour_throttled,
              static_cast<double>(figures.requests - trace.neighbour_requests));
  }
  MeasureAgainstLimit(scenario, trace, figures);
  return figures;
}

std::optional<double> CompareWithOff(const Scenario& scenario, const Figures& run,
                                     const Figures& off) {
  double reference = off.paced_per_second.value_or(off.per_second);
  if (off.job_seconds && !off.paced_per_second && !scenario.limits.empty()) {
    reference = std::max(reference, scenario.limits.front().rate);
  }
  if (reference == 0) return std::nullopt;
  return run.paced_per_second.value_or(run.per_second) / reference;
}

Result<Findings> Study(const Scenario& scenario, const RunOptions& options) {
  TG_ASSIGN(Trace trace, RunScenario(scenario, options));
  Figures figures = Measure(scenario, trace);
  const auto all = AllWork(scenario);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!all[i].work.alone) continue;
    Scenario single = scenario;
    single.groups = {all[i].group};
    single.groups.front().work = {all[i].work};
    TG_ASSIGN(const Trace alone, RunScenario(single, options));
    const double rate = Measure(single, alone).work.front().per_second;
    if (rate > 0) figures.work[i].share_of_alone = figures.work[i].per_second / rate;
  }
  return Findings{std::move(trace), std::move(figures)};
}

std::int64_t TicksToStudy(const Scenario& scenario) {
  std::int64_t runs = 1;
  for (const PlacedWork& placed : AllWork(scenario)) runs += placed.work.alone ? 1 : 0;
  return runs * (scenario.duration / kTick);
}

}  // namespace tidegate::sim
