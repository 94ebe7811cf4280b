#include "cli/job_report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/url_secrets.h"
#include "cli/chart.h"
#include "cli/format.h"
#include "cli/stats_table.h"

namespace tidegate::cli {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kSentenceColumns = 104;
constexpr double kSentenceLine = 20;

std::string TitleOfJob(const JobReport& report) {
  return internal::HideSecrets(fmt::format("tidegate {} {}", report.verb, report.subject));
}

std::vector<std::string> Wrap(const std::string& text) {
  std::vector<std::string> lines(1);
  for (const std::string_view word : internal::Split(text, ' ')) {
    if (lines.back().size() + word.size() > kSentenceColumns) lines.emplace_back();
    lines.back().append(word).push_back(' ');
  }
  return lines;
}

const char* ColourOf(Holdup holdup) {
  switch (holdup) {
    case Holdup::kNothing:
      return kGreen;
    case Holdup::kLimit:
    case Holdup::kThrottles:
      return kAmber;
    case Holdup::kNeighbour:
      return kPurple;
    case Holdup::kStrayErrors:
      return "#d15eb0";
    case Holdup::kSlowLink:
      return kBlue;
    case Holdup::kOutage:
      return kRed;
    case Holdup::kRecovery:
      return "#f0928d";
    case Holdup::kSilence:
      return "#a8423c";
    case Holdup::kCredentials:
      return "#d4691e";
    case Holdup::kListing:
      return "#1b8f9b";
    case Holdup::kSettings:
      return "#7d8a2e";
    default:
      return kInk;
  }
}

TimeAxis AxisOf(const std::vector<JobHistory::Point>& points) {
  TimeAxis axis;
  double total = 0;
  for (const auto& point : points) axis.ends.push_back(total += point.activity.seconds);
  for (double& end : axis.ends) end /= total;
  const auto [unit, name] = total > 4 * 3600 ? std::pair(3600.0, "h")
                            : total > 300    ? std::pair(60.0, "min")
                            : total > 2      ? std::pair(1.0, "s")
                                             : std::pair(0.001, "ms");
  const double step = RoundStep(total / unit / 8);
  for (int i = 0; i * step * unit <= total; ++i) {
    axis.marks.push_back({i * step * unit / total, fmt::format("{} {}", i * step, name)});
  }
  return axis;
}

std::vector<PlotRow> RowsOf(const std::vector<JobHistory::Point>& points) {
  const auto series = [&points](const std::function<double(const Activity&)>& value) {
    std::vector<double> values;
    for (const auto& point : points) values.push_back(value(point.activity));
    return values;
  };
  const auto rate = [&series](std::uint64_t Activity::*count) {
    return series([count](const Activity& a) { return static_cast<double>(a.*count) / a.seconds; });
  };
  const auto milliseconds = [&series](double percent) {
    return series([percent](const Activity& a) {
      const auto time = a.latencies.Percentile(percent);
      return time ? 1000 * time->count() : kNoValue;
    });
  };

  const auto pace =
      series([](const Activity& a) { return a.rated > 0 ? a.allowed / a.rated : kNoValue; });
  const bool paced = std::ranges::any_of(pace, [](double value) { return !std::isnan(value); });
  std::vector<double> bytes = rate(&Activity::bytes_delivered);
  // An upload delivers a whole part at a time, so this shows what happens in between.
  std::vector<double> moved = rate(&Activity::bytes_moved);
  constexpr std::array<std::string_view, 4> kUnits = {"Bytes", "KiB", "MiB", "GiB"};
  std::size_t unit = 0;
  for (; std::max(std::ranges::max(bytes), std::ranges::max(moved)) >= 4096 &&
         unit + 1 < kUnits.size();
       ++unit) {
    for (double& value : bytes) value /= 1024;
    for (double& value : moved) value /= 1024;
  }
  return {
      {paced ? "Requests served a second, and the pace (dashed)"
             : "Requests served a second, never paced",
       kBlue,
       kTallPanel,
       {rate(&Activity::served)},
       {pace}},
      {fmt::format("{} delivered a second, and those sent or received (dashed)", kUnits.at(unit)),
       kGreen,
       kShortPanel,
       {bytes},
       {moved},
       /*cuts_limits=*/false},
      {"Requests throttled a second", kRed, kShortPanel, {rate(&Activity::throttles)}},
      {"Other temporary errors a second", kAmber, kShortPanel, {rate(&Activity::errors)}},
      {"Latency in ms: the median, and the 99th percentile (dashed)",
       kPurple,
       kShortPanel,
       {milliseconds(50)},
       {milliseconds(99)},
       /*cuts_limits=*/false}};
}

// A last point that has only begun would turn a few requests into a spike.
std::vector<JobHistory::Point> PointsOf(const JobHistory::Course& course) {
  std::vector<JobHistory::Point> points = course.points;
  if (points.empty()) return {{{.seconds = 0.001}, {{Holdup::kLocal, 0.001}}}};
  if (points.size() > 1 && points.back().activity.seconds < points.front().activity.seconds / 2) {
    points[points.size() - 2].activity += points.back().activity;
    points.pop_back();
  }
  return points;
}

}  // namespace

std::string PlotSvg(const JobReport& report) {
  const std::vector<JobHistory::Point> points = PointsOf(report.course);
  const std::vector<std::string> sentence = Wrap(internal::HideSecrets(Conclusion(report.course)));
  double y = 48;
  Chart chart(1, AxisOf(points), y + kSentenceLine * static_cast<double>(sentence.size()) + 16);
  chart.Write(0, 18, FitToWidth(TitleOfJob(report), 84), R"(font-size="17" font-weight="600")");
  chart.Write(0, 38, FitToWidth(report.outcome, 130), "");
  for (const std::string& line : sentence) {
    chart.Write(0, y += kSentenceLine, internal::Trim(line),
                R"(font-size="15" fill="currentColor")");
  }
  std::vector<Chart::Stripe> stripes;
  for (const auto& point : points) {
    const Holdup holdup = std::ranges::max_element(point.seconds, {}, [](const auto& one) {
                            return one.second;
                          })->first;
    stripes.push_back({HoldupPhrase(holdup), ColourOf(holdup)});
  }
  chart.AddBand("Held back by", stripes);
  for (const PlotRow& row : RowsOf(points)) chart.AddRow(row);
  return chart.Svg(TitleOfJob(report));
}

std::string ReportPage(const JobReport& report) {
  std::string body = PlotSvg(report);
  if (!report.first_failure.empty()) {
    body += fmt::format("<h2>First failure</h2>\n<p>{}</p>\n",
                        Markup(internal::HideSecrets(report.first_failure)));
  }
  if (auto rows = LimitRows(report.metrics); rows.size() > 1) {
    // The last column has the cause of the last moment, which the plot tells better.
    for (auto& row : rows) row.pop_back();
    body += fmt::format("<h2>Figures</h2>\n<div class=\"wide\">\n{}</div>\n", HtmlTable(rows));
  }
  return HtmlPage(TitleOfJob(report), body, report.verb);
}

}  // namespace tidegate::cli
