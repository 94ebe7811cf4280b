#include "cli/stats_table.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "base/time.h"
#include "base/url_secrets.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

std::string Mean(std::chrono::duration<double> total, std::uint64_t count) {
  return internal::FormatDuration(
      internal::FromSeconds(total.count() / static_cast<double>(count)));
}

std::string Pace(std::optional<double> rate) { return rate ? FormatRate(*rate) + "/s" : "-"; }

std::string Shown(const std::string& name) {
  return internal::Printable(internal::HideSecrets(name));
}

std::string PercentileCell(const LimitMetrics& limit, double percent) {
  const auto time = limit.latencies.Percentile(percent);
  return time ? FormatSeconds(time->count()) : "-";
}

}  // namespace

std::vector<std::vector<std::string>> LimitRows(const Metrics& metrics) {
  const bool one_endpoint = std::all_of(
      metrics.limits.begin(), metrics.limits.end(),
      [&metrics](const auto& limit) { return limit.endpoint == metrics.limits.front().endpoint; });
  std::vector<std::vector<std::string>> rows = {{"limit", "requests", "retries", "throttled",
                                                 "errors", "pace", "queued", "latency", "p50",
                                                 "p99", "cause"}};
  for (const LimitMetrics& limit : metrics.limits) {
    if (limit.attempts == 0) continue;
    const std::string place = one_endpoint ? limit.bucket : limit.endpoint + "/" + limit.bucket;
    rows.push_back(
        {Shown(place + " " + limit.request_class), FormatCount(limit.attempts),
         FormatCount(limit.retries), FormatCount(limit.throttles), FormatCount(limit.errors),
         Pace(limit.rate), Mean(limit.wait, limit.attempts), Mean(limit.latency, limit.attempts),
         PercentileCell(limit, 50), PercentileCell(limit, 99),
         limit.cause == ThrottleCause::kNone ? "-" : std::string(FormatCause(limit.cause))});
    if (limit.hedges > 0) {
      rows.push_back({fmt::format("  hedges, {} won", FormatCount(limit.hedges_won)),
                      FormatCount(limit.hedges), "-", "-", "-", "-", "-", "-", "-", "-", "-"});
    }
    for (const HotSpot& spot : limit.hot) {
      rows.push_back({Shown((spot.is_prefix ? "  hot prefix " : "  hot key ") + spot.name),
                      FormatCount(spot.attempts), "-", FormatCount(spot.throttles), "-",
                      Pace(spot.rate), "-", "-", "-", "-", "-"});
    }
  }
  return rows;
}

std::string StatsTable(const Metrics& metrics) {
  const auto rows = LimitRows(metrics);
  std::string text = rows.size() > 1 ? FormatTable(rows) : "no requests were sent";
  for (const CommitMetrics& table : metrics.tables) {
    text += fmt::format(
        "\n{}: {}, {}, {} of backoff", Shown(table.table), FormatCount(table.commits, "commit"),
        FormatCount(table.lost_races, "lost race"), FormatSeconds(table.backoff.count()));
  }
  return text;
}

}  // namespace tidegate::cli
