// Metrics in Prometheus's text format, version 0.0.4.

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "tidegate/metrics.h"

namespace tidegate {
namespace internal {
namespace {

// Parsers refuse a whole page for one value that is not UTF-8.
std::string Label(std::string_view name, std::string_view value) {
  std::string label = fmt::format("{}=\"", name);
  for (const char c : IsUtf8(value) ? std::string(value) : Printable(value)) {
    if (c == '\\' || c == '"' || c == '\n') label += '\\';
    label += c == '\n' ? 'n' : c;
  }
  return label + '"';
}

std::string LabelsOf(const LimitMetrics& limit) {
  if (!limit.gate.empty()) return Label("gate", limit.gate);
  return fmt::format("{},{},{}", Label("endpoint", limit.endpoint), Label("bucket", limit.bucket),
                     Label("class", limit.request_class));
}

// The series of one metric. Values with the same labels add up, as a series may appear only once.
class Family {
 public:
  Family(std::string_view name, std::string_view type, std::string_view help)
      : name_(name), type_(type), help_(help) {}

  void Add(const std::string& labels, double value, std::string_view suffix = "") {
    values_[{labels, suffix}] += value;
  }
  void Add(const std::string& labels, std::uint64_t count, std::string_view suffix = "") {
    Add(labels, static_cast<double>(count), suffix);
  }
  void AddRate(const std::string& labels, std::optional<double> rate) {
    Add(labels, rate.value_or(std::numeric_limits<double>::infinity()));
  }
  void AddSummary(const std::string& labels, std::chrono::duration<double> sum,
                  std::uint64_t count) {
    Add(labels, sum.count(), "_sum");
    Add(labels, count, "_count");
  }
  void AddQuantiles(const std::string& labels, const LatencyHistogram& times) {
    for (const double percent : {50.0, 90.0, 99.0}) {
      const auto time = times.Percentile(percent);
      if (time) Add(fmt::format("{},quantile=\"{}\"", labels, percent / 100), time->count());
    }
  }

  std::string Text() const {
    if (values_.empty()) return "";
    std::string text =
        fmt::format("# HELP tidegate_{0} {1}\n# TYPE tidegate_{0} {2}\n", name_, help_, type_);
    for (const auto& [series, value] : values_) {
      text += fmt::format("tidegate_{}{}{{{}}} {}\n", name_, series.second, series.first,
                          std::isinf(value) ? "+Inf" : fmt::format("{}", value));
    }
    return text;
  }

 private:
  std::string_view name_;
  std::string_view type_;
  std::string_view help_;
  std::map<std::pair<std::string, std::string_view>, double> values_;  // By labels and suffix.
};

std::string LimitsText(const std::vector<LimitMetrics>& limits) {
  Family rate("rate", "gauge", "Requests a second allowed now; +Inf while nothing is paced.");
  Family queued("queued", "gauge", "Requests that wait for their turn.");
  Family in_flight("in_flight", "gauge", "Attempts under way.");
  Family attempts("attempts_total", "counter", "Requests sent, retries included.");
  Family retries("retries_total", "counter", "Attempts other than a request's first.");
  Family hedges("hedges_total", "counter", "Attempts sent beside a read that was late.");
  Family hedges_won("hedges_won_total", "counter", "Hedges that were answered first.");
  Family throttles("throttles_total", "counter", "Attempts that were told to slow down.");
  Family errors("errors_total", "counter", "Attempts that met a temporary error.");
  Family wait("wait_seconds", "summary", "Time that attempts spent in the queue.");
  Family latency("latency_seconds", "summary", "Time that ended attempts spent in flight.");
  Family cause("throttle_cause", "gauge", "1 for the likely cause of a limit's throttles.");
  Family served("served_total", "counter", "Attempts that got a final answer.");
  Family bytes("bytes_total", "counter", "Bytes of bodies sent and objects received.");
  Family credentials("awaiting_credentials", "gauge", "Attempts that wait for credentials.");
  Family capped("capped", "gauge", "1 while a cap in the client's settings holds requests back.");
  // Percentiles do not add up, but the histograms behind them do.
  std::map<std::string, LatencyHistogram> latencies;
  for (const LimitMetrics& limit : limits) {
    const std::string labels = LabelsOf(limit);
    latencies[labels] += limit.latencies;
    served.Add(labels, limit.served);
    bytes.Add(labels, limit.bytes);
    credentials.Add(labels, limit.awaiting_credentials);
    capped.Add(labels, limit.capped ? 1.0 : 0.0);
    if (limit.cause != ThrottleCause::kNone) {
      cause.Add(labels + ',' + Label("cause", CauseName(limit.cause)), 1.0);
    }
    rate.AddRate(labels, limit.rate);
    queued.Add(labels, limit.queued);
    in_flight.Add(labels, limit.in_flight);
    attempts.Add(labels, limit.attempts);
    retries.Add(labels, limit.retries);
    hedges.Add(labels, limit.hedges);
    hedges_won.Add(labels, limit.hedges_won);
    throttles.Add(labels, limit.throttles);
    errors.Add(labels, limit.errors);
    wait.AddSummary(labels, limit.wait, limit.attempts);
    latency.AddSummary(labels, limit.latency, limit.attempts - limit.in_flight);
  }
  for (const auto& [labels, times] : latencies) latency.AddQuantiles(labels, times);
  return rate.Text() + queued.Text() + in_flight.Text() + attempts.Text() + retries.Text() +
         hedges.Text() + hedges_won.Text() + throttles.Text() + errors.Text() + wait.Text() +
         latency.Text() + cause.Text() + served.Text() + bytes.Text() + credentials.Text() +
         capped.Text();
}

std::string TablesText(const std::vector<CommitMetrics>& tables) {
  Family commits("commit_versions_total", "counter", "Versions that this client has written.");
  Family appends("commit_appends_total", "counter", "Appends in those versions.");
  Family lost("commit_lost_races_total", "counter", "Tries at a version that another writer took.");
  Family backoff("commit_backoff_seconds_total", "counter", "Time that appends were held back.");
  for (const CommitMetrics& table : tables) {
    const std::string labels = Label("table", table.table);
    commits.Add(labels, table.commits);
    appends.Add(labels, table.appends);
    lost.Add(labels, table.lost_races);
    backoff.Add(labels, table.backoff.count());
  }
  return commits.Text() + appends.Text() + lost.Text() + backoff.Text();
}

// These have names of their own, so that a sum over the limits counts nothing twice.
std::string HotSpotsText(const std::vector<LimitMetrics>& limits) {
  Family rate("hot_rate", "gauge", "Requests a second allowed now to a hot key or prefix.");
  Family queued("hot_queued", "gauge", "Requests to a hot key or prefix that wait for their turn.");
  Family attempts("hot_attempts_total", "counter", "Requests sent since it was found to be hot.");
  Family throttles("hot_throttles_total", "counter", "Throttles since it was found to be hot.");
  for (const LimitMetrics& limit : limits) {
    for (const HotSpot& spot : limit.hot) {
      const std::string labels =
          LabelsOf(limit) + ',' + Label(spot.is_prefix ? "prefix" : "key", spot.name);
      rate.AddRate(labels, spot.rate);
      queued.Add(labels, spot.queued);
      attempts.Add(labels, spot.attempts);
      throttles.Add(labels, spot.throttles);
    }
  }
  return rate.Text() + queued.Text() + attempts.Text() + throttles.Text();
}

}  // namespace
}  // namespace internal

std::string_view CauseName(ThrottleCause cause) {
  switch (cause) {
    case ThrottleCause::kLimit:
      return "limit";
    case ThrottleCause::kStrayErrors:
      return "stray_errors";
    case ThrottleCause::kNeighbour:
      return "neighbour";
    default:
      return "none";
  }
}

std::string Metrics::PrometheusText() const {
  return internal::LimitsText(limits) + internal::HotSpotsText(limits) +
         internal::TablesText(tables);
}

}  // namespace tidegate
