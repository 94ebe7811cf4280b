#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/text.h"
#include "cli/comparison.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

// Each has a contrast of at least 3.7 to 1 against both white and near-black.
constexpr const char* kInk = "#737d88";
constexpr const char* kBlue = "#2f81f7";
constexpr const char* kRed = "#e5534b";
constexpr const char* kAmber = "#b07800";
constexpr const char* kGreen = "#2a9147";

constexpr double kPlotWidth = 900;
constexpr double kAxisWidth = 62;
constexpr double kColumnGap = 28;
constexpr double kHeadHeight = 96;
constexpr double kLabelHeight = 30;
constexpr double kTimeAxisHeight = 24;
constexpr double kTallPanel = 150;
constexpr double kShortPanel = 84;
constexpr std::size_t kMaxPoints = 200;

// For an element's content, in HTML and in XML.
std::string Markup(std::string_view text) {
  std::string out;
  for (const char c : internal::Printable(text)) {
    out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  // XML cannot hold these two at all.
  for (const char* banned : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = 0; (at = out.find(banned, at)) != std::string::npos;) {
      out.replace(at, 3, "\uFFFD");
    }
  }
  return out;
}

// The least of 1, 2, 5, 10, 20, ... that is at least `least`.
double RoundStep(double least) {
  for (double power = 1;; power *= 10) {
    for (const double step : {power, 2 * power, 5 * power}) {
      if (step >= least) return step;
    }
  }
}

// One quantity, with a panel for each mode and one scale for them all.
struct PlotRow {
  std::string label;
  const char* colour = kBlue;
  double height = kShortPanel;
  std::vector<std::vector<double>> limits;  // Likewise, if they are to be drawn.
  std::vector<std::vector<double>> rates;   // By mode, then by point.
};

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
        panel_width_((kPlotWidth - kAxisWidth) / static_cast<double>(comparison.modes.size()) -
                     kColumnGap) {}

  std::string Draw() {
    Write(0, 18, FitToWidth(TitleOf(comparison_), 80), R"(font-size="17" font-weight="600")");
    Write(0, 38, FitToWidth(ConditionsOf(comparison_), 120), "");
    for (std::size_t i = 0; i < comparison_.modes.size(); ++i) DrawHeading(i);
    double top = kHeadHeight;
    for (const PlotRow& row : Rows()) {
      DrawRow(row, top + kLabelHeight);
      top += kLabelHeight + row.height + kTimeAxisHeight;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(role="img" font-family="system-ui, sans-serif" font-size="13" fill="{2}">)"
        "\n<title>{3}</title>\n{4}</svg>\n",
        kPlotWidth, top, kInk, Markup(TitleOf(comparison_)), body_);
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

  double Left(std::size_t mode) const {
    return kAxisWidth + static_cast<double>(mode) * (panel_width_ + kColumnGap);
  }
  double X(std::size_t mode, std::size_t tick) const {
    return Left(mode) +
           panel_width_ * static_cast<double>(std::min(tick, ticks_)) / static_cast<double>(ticks_);
  }

  void Write(double x, double y, std::string_view text, std::string_view attributes) {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes,
                         Markup(text));
  }

  void DrawHeading(std::size_t index) {
    const ModeFindings& mode = comparison_.modes[index];
    const sim::Figures& figures = mode.figures;
    const std::string delivered =
        figures.delivered_share
            ? fmt::format("{:.1f}% of the limit", 100 * *figures.delivered_share)
            : FormatRate(figures.per_second) + " a second";
    Write(Left(index), 70, mode.pacing, R"(font-size="16" font-weight="600")");
    Write(Left(index), 88,
          fmt::format("{}, {:.1f}% throttled", delivered, 100 * figures.throttled_share), "");
  }

  // A level line over the span of each point.
  std::string Steps(std::size_t mode, const std::vector<double>& rates, double bottom,
                    double scale) const {
    std::string path = fmt::format("M{:.1f} {:.1f}", Left(mode), bottom - rates.front() * scale);
    for (std::size_t i = 0; i < rates.size(); ++i) {
      path += fmt::format("V{:.1f}H{:.1f}", bottom - rates[i] * scale,
                          X(mode, (i + 1) * ticks_per_point_));
    }
    return path;
  }

  void DrawRow(const PlotRow& row, double top) {
    double most = 1;
    for (const auto& rates : row.rates) most = std::max(most, std::ranges::max(rates));
    // A limit that is out of all reach runs along the top, so that it does not flatten the rest.
    const double ceiling = 10 * most;
    for (const auto& limit : row.limits) {
      for (const double rate : limit) most = std::max(most, rate > ceiling ? 0 : rate);
    }
    const double step = RoundStep(most / (row.height > kShortPanel ? 5 : 3));
    const int lines = static_cast<int>(std::ceil(most / step));
    const double scale = row.height / (lines * step);
    const double bottom = top + row.height;

    Write(kAxisWidth, top - 10, row.label,
          fmt::format(R"(font-weight="600" fill="{}")", row.colour));
    for (int line = 0; line <= lines; ++line) {
      const double y = bottom - line * step * scale;
      Write(kAxisWidth - 6, y + 4, FormatRate(line * step), R"(text-anchor="end" font-size="12")");
      for (std::size_t mode = 0; mode < row.rates.size(); ++mode) {
        body_ += fmt::format("<path d=\"M{:.1f} {:.1f}h{:.1f}\" stroke=\"{}\" opacity=\"0.25\"/>\n",
                             Left(mode), y, panel_width_, kInk);
      }
    }
    for (std::size_t mode = 0; mode < row.rates.size(); ++mode) {
      DrawTimeAxis(mode, bottom);
      body_ += fmt::format(
          "<path d=\"{0}V{1:.1f}H{2:.1f}Z\" fill=\"{3}\" opacity=\"0.25\"/>\n"
          "<path d=\"{0}\" fill=\"none\" stroke=\"{3}\" stroke-width=\"1.3\"/>\n",
          Steps(mode, row.rates[mode], bottom, scale), bottom, Left(mode), row.colour);
      if (row.limits.empty() || row.limits[mode].empty()) continue;
      std::vector<double> limit = row.limits[mode];
      for (double& rate : limit) rate = std::min(rate, lines * step);
      body_ += fmt::format(
          "<path d=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.6\" stroke-dasharray=\"5 "
          "4\"/>\n",
          Steps(mode, limit, bottom, scale), kAmber);
    }
  }

  void DrawTimeAxis(std::size_t mode, double bottom) {
    const std::size_t seconds = ticks_ / sim::kTicksPerSecond;
    const auto step = seconds % 3 == 0
                          ? seconds / 3
                          : static_cast<std::size_t>(RoundStep(static_cast<double>(seconds) / 4));
    for (std::size_t at = 0; at <= seconds; at += step) {
      const char* anchor = at == 0 ? "start" : (at == seconds ? "end" : "middle");
      Write(X(mode, at * sim::kTicksPerSecond), bottom + 16, fmt::format("{} s", at),
            fmt::format(R"(text-anchor="{}" font-size="12")", anchor));
    }
  }

  const Comparison& comparison_;
  const std::size_t ticks_;
  const std::size_t ticks_per_point_;
  const double panel_width_;
  std::string body_;
};

constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 900px; margin: 2rem auto; padding: 0 1rem }
svg { width: 100%; height: auto }
h2 { font-size: 1.1rem; margin-top: 2rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 0 .25rem 2.5rem; text-align: right; border-bottom: 1px solid #8884 }
tr > :first-child { padding-left: 0; text-align: left }
pre { padding: 1rem; overflow-x: auto; background: #8882 }
)";

}  // namespace

std::string PlotSvg(const Comparison& comparison) { return Plot(comparison).Draw(); }

std::string ReportPage(const Comparison& comparison) {
  std::string table;
  for (const auto& row : FigureRows(comparison)) {
    const char* tag = table.empty() ? "th" : "td";
    table += "<tr>";
    for (const std::string& cell : row) table += fmt::format("<{0}>{1}</{0}>", tag, Markup(cell));
    table += "</tr>\n";
  }
  std::string source;
  for (const std::string_view line : internal::Split(internal::Trim(comparison.text), '\n')) {
    std::string spaced(internal::Trim(line));
    std::ranges::replace(spaced, '\t', ' ');
    source += Markup(spaced) + '\n';
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}<h2>Figures</h2>
<table>
{}</table>
<h2>Scenario</h2>
<pre>{}</pre>
<p>Made by <code>tidegate simulate</code>, version {}.</p>
</body>
</html>
)",
                     Markup(TitleOf(comparison)), kPageStyle, PlotSvg(comparison), table, source,
                     Version());
}

}  // namespace tidegate::cli
