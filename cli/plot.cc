// The plot and the page of a comparison.

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text.h"
#include "cli/chart.h"
#include "cli/comparison.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

constexpr double kHeadHeight = 96;
constexpr std::size_t kMaxPoints = 200;

// Of the longest run. One ends early when its jobs do.
std::size_t TicksOf(const Comparison& comparison) {
  std::size_t ticks = 0;
  for (const ModeFindings& mode : comparison.modes) {
    ticks = std::max(ticks, mode.trace.requests.size());
  }
  return ticks;
}

class Plot {
 public:
  explicit Plot(const Comparison& comparison)
      : comparison_(comparison),
        ticks_(TicksOf(comparison)),
        ticks_per_point_(sim::kTicksPerSecond *
                         (1 + (ticks_ / sim::kTicksPerSecond - 1) / kMaxPoints)),
        chart_(comparison.modes.size(), Axis(), kHeadHeight) {}

  std::string Draw() {
    chart_.Write(0, 18, FitToWidth(TitleOf(comparison_), 80),
                 R"(font-size="17" font-weight="600")");
    chart_.Write(0, 38, FitToWidth(ConditionsOf(comparison_), 120), "");
    for (std::size_t i = 0; i < comparison_.modes.size(); ++i) DrawHeading(i);
    for (const PlotRow& row : Rows()) chart_.AddRow(row);
    return chart_.Svg(TitleOf(comparison_));
  }

 private:
  using Pick = std::function<const sim::Series&(const sim::Trace&)>;

  PlotRow MakeRow(std::string label, const char* colour, const Pick& pick) const {
    PlotRow row{std::move(label), colour};
    for (const ModeFindings& mode : comparison_.modes) {
      sim::Series series = pick(mode.trace);
      series.resize(ticks_);
      std::vector<double>& rates = row.rates.emplace_back();
      for (std::size_t at = 0; at < ticks_; at += ticks_per_point_) {
        const std::size_t count = std::min(ticks_per_point_, ticks_ - at);
        const double sum = std::accumulate(&series[at], &series[at] + count, 0.0);
        rates.push_back(sum * sim::kTicksPerSecond / static_cast<double>(count));
      }
    }
    return row;
  }

  std::vector<PlotRow> Rows() const {
    const sim::Scenario& scenario = comparison_.scenario;
    const ModeFindings& first = comparison_.modes.front();
    PlotRow delivered = MakeRow("Calls delivered a second", kBlue, &sim::Trace::delivered);
    delivered.height = kTallPanel;
    for (const ModeFindings& mode : comparison_.modes) {
      std::vector<double>& limits = delivered.limits.emplace_back();
      for (std::size_t at = 0; at < ticks_; at += ticks_per_point_) {
        const auto limit = sim::LimitAt(scenario, mode.trace, sim::kTick * static_cast<int>(at));
        if (limit) limits.push_back(*limit);
      }
    }
    if (!delivered.limits.front().empty()) delivered.label += ", and the limit (dashed)";
    std::vector<PlotRow> rows = {
        delivered, MakeRow("Requests throttled a second", kRed, &sim::Trace::throttled)};
    if (!scenario.faults.empty()) {
      rows.push_back(MakeRow("Faults a second", kAmber, &sim::Trace::faulted));
    }
    const auto& work = first.figures.work;
    for (std::size_t i = 0; work.size() > 1 && i < work.size(); ++i) {
      rows.push_back(MakeRow(
          work[i].name + ": calls a second", kGreen,
          [i](const sim::Trace& trace) -> const sim::Series& { return trace.work[i].succeeded; }));
    }
    return rows;
  }

  void DrawHeading(std::size_t index) {
    const ModeFindings& mode = comparison_.modes[index];
    const sim::Figures& figures = mode.figures;
    const std::string delivered =
        figures.delivered_share
            ? fmt::format("{:.1f}% of the limit", 100 * *figures.delivered_share)
            : FormatRate(figures.per_second) + " a second";
    chart_.Write(chart_.Left(index), 70, mode.pacing, R"(font-size="16" font-weight="600")");
    chart_.Write(chart_.Left(index), 88,
                 fmt::format("{}, {:.1f}% throttled", delivered, 100 * figures.throttled_share),
                 "");
  }

  TimeAxis Axis() const {
    const auto place = [this](std::size_t tick) {
      return static_cast<double>(std::min(tick, ticks_)) / static_cast<double>(ticks_);
    };
    TimeAxis axis;
    for (std::size_t at = 0; at < ticks_; at += ticks_per_point_) {
      axis.ends.push_back(place(at + ticks_per_point_));
    }
    const std::size_t seconds = ticks_ / sim::kTicksPerSecond;
    const auto step = seconds % 3 == 0
                          ? seconds / 3
                          : static_cast<std::size_t>(RoundStep(static_cast<double>(seconds) / 4));
    for (std::size_t at = 0; at <= seconds; at += step) {
      axis.marks.push_back({place(at * sim::kTicksPerSecond), fmt::format("{} s", at)});
    }
    return axis;
  }

  const Comparison& comparison_;
  const std::size_t ticks_;
  const std::size_t ticks_per_point_;
  Chart chart_;
};

}  // namespace

std::string PlotSvg(const Comparison& comparison) { return Plot(comparison).Draw(); }

std::string ReportPage(const Comparison& comparison) {
  std::string source;
  for (const std::string_view line : internal::Split(internal::Trim(comparison.text), '\n')) {
    std::string spaced(internal::Trim(line));
    std::ranges::replace(spaced, '\t', ' ');
    source += Markup(spaced) + '\n';
  }
  return HtmlPage(TitleOf(comparison),
                  fmt::format("{}<h2>Figures</h2>\n{}<h2>Scenario</h2>\n<pre>{}</pre>\n",
                              PlotSvg(comparison), HtmlTable(FigureRows(comparison)), source),
                  "simulate");
}

}  // namespace tidegate::cli
