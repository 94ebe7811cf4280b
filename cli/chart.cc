#include "cli/chart.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "base/text.h"
#include "cli/format.h"
#include "tidegate/client.h"

namespace tidegate::cli {
namespace {

constexpr double kPlotWidth = 900;
constexpr double kAxisWidth = 62;
constexpr double kColumnGap = 28;
constexpr double kLabelHeight = 30;
constexpr double kTimeAxisHeight = 24;
constexpr double kBandHeight = 16;
constexpr double kLegendLine = 20;
constexpr double kLetterWidth = 7.2;

constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 900px; margin: 2rem auto; padding: 0 1rem }
svg { width: 100%; height: auto }
h2 { font-size: 1.1rem; margin-top: 2rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 0 .25rem 2.5rem; text-align: right; border-bottom: 1px solid #8884 }
tr > :first-child { padding-left: 0; text-align: left }
pre { padding: 1rem; overflow-x: auto; background: #8882 }
.wide { overflow-x: auto; white-space: nowrap }
.wide :is(th, td) + * { padding-left: 1.1rem }
)";

}  // namespace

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

double RoundStep(double least) {
  for (double power = 1;; power *= 10) {
    for (const double step : {power, 2 * power, 5 * power}) {
      if (step >= least) return step;
    }
  }
}

Chart::Chart(std::size_t columns, TimeAxis axis, double top)
    : axis_(std::move(axis)),
      panel_width_((kPlotWidth - kAxisWidth) / static_cast<double>(columns) - kColumnGap),
      top_(top) {}

double Chart::Left(std::size_t column) const {
  return kAxisWidth + static_cast<double>(column) * (panel_width_ + kColumnGap);
}

void Chart::Write(double x, double y, std::string_view text, std::string_view attributes) {
  body_ +=
      fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, Markup(text));
}

// A level line over the span of each point.
std::string Chart::Steps(std::size_t column, const std::vector<double>& rates, double bottom,
                         double scale) const {
  std::string path;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    if (std::isnan(rates[i])) continue;
    const double y = bottom - rates[i] * scale;
    if (i == 0 || std::isnan(rates[i - 1])) {
      path += fmt::format("M{:.1f} {:.1f}", X(column, i == 0 ? 0 : axis_.ends[i - 1]), y);
    }
    path += fmt::format("V{:.1f}H{:.1f}", y, X(column, axis_.ends[i]));
  }
  return path;
}

void Chart::AddRow(const PlotRow& row) {
  const double top = top_ + kLabelHeight;
  top_ = top + row.height + kTimeAxisHeight;
  double most = 1;
  for (const auto& rates : row.rates) {
    for (const double rate : rates) most = std::fmax(most, rate);
  }
  const double ceiling = row.cuts_limits ? 10 * most : std::numeric_limits<double>::infinity();
  for (const auto& limit : row.limits) {
    for (const double rate : limit) most = std::fmax(most, rate > ceiling ? 0 : rate);
  }
  const double step = RoundStep(most / (row.height > kShortPanel ? 5 : 3));
  const int lines = static_cast<int>(std::ceil(most / step));
  const double scale = row.height / (lines * step);
  const double bottom = top + row.height;

  Write(kAxisWidth, top - 10, row.label, fmt::format(R"(font-weight="600" fill="{}")", row.colour));
  for (int line = 0; line <= lines; ++line) {
    const double y = bottom - line * step * scale;
    Write(kAxisWidth - 6, y + 4, FormatRate(line * step), R"(text-anchor="end" font-size="12")");
    for (std::size_t column = 0; column < row.rates.size(); ++column) {
      body_ += fmt::format("<path d=\"M{:.1f} {:.1f}h{:.1f}\" stroke=\"{}\" opacity=\"0.25\"/>\n",
                           Left(column), y, panel_width_, kInk);
    }
  }
  for (std::size_t column = 0; column < row.rates.size(); ++column) {
    DrawTimeAxis(column, bottom);
    std::vector<double> area = row.rates[column];
    for (double& rate : area) rate = std::fmax(rate, 0);
    body_ += fmt::format(
        "<path d=\"{0}V{1:.1f}H{2:.1f}Z\" fill=\"{3}\" opacity=\"0.25\"/>\n"
        "<path d=\"{4}\" fill=\"none\" stroke=\"{3}\" stroke-width=\"1.3\"/>\n",
        Steps(column, area, bottom, scale), bottom, Left(column), row.colour,
        Steps(column, row.rates[column], bottom, scale));
    if (row.limits.empty() || row.limits[column].empty()) continue;
    std::vector<double> limit = row.limits[column];
    for (double& rate : limit) rate = std::min(rate, lines * step);
    body_ += fmt::format(
        "<path d=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.6\" stroke-dasharray=\"5 "
        "4\"/>\n",
        Steps(column, limit, bottom, scale), kAmber);
  }
}

void Chart::AddBand(std::string_view label, const std::vector<Stripe>& stripes) {
  const auto fill = [this](double x, double y, double width, double height, const char* colour) {
    body_ += fmt::format("<path d=\"M{:.1f} {:.1f}h{:.1f}v{}H{:.1f}Z\" fill=\"{}\"/>\n", x, y,
                         width, height, x, colour);
  };
  top_ += kLabelHeight;
  Write(kAxisWidth, top_ - 10, label, R"(font-weight="600")");
  double left = Left(0);
  for (std::size_t i = 0; i < stripes.size(); ++i) {
    if (i + 1 < stripes.size() && stripes[i + 1].label == stripes[i].label) continue;
    const double right = X(0, axis_.ends[i]);
    fill(left, top_, right - left, kBandHeight, stripes[i].colour);
    left = right;
  }
  top_ += kBandHeight + kLegendLine;
  left = Left(0);
  std::set<std::string_view> named;
  for (const Stripe& stripe : stripes) {
    if (!named.insert(stripe.label).second) continue;
    const double width = 2 * kBandHeight + kLetterWidth * static_cast<double>(stripe.label.size());
    if (left + width > kPlotWidth) {
      left = Left(0);
      top_ += kLegendLine;
    }
    fill(left, top_ - 10, 10, 10, stripe.colour);
    Write(left + kBandHeight, top_, stripe.label, "");
    left += width;
  }
  top_ += kLegendLine / 2;
}

void Chart::DrawTimeAxis(std::size_t column, double bottom) {
  for (const TimeAxis::Mark& mark : axis_.marks) {
    const char* anchor = mark.place == 0 ? "start" : (mark.place == 1 ? "end" : "middle");
    Write(X(column, mark.place), bottom + 16, mark.label,
          fmt::format(R"(text-anchor="{}" font-size="12")", anchor));
  }
}

std::string Chart::Svg(std::string_view title) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(role="img" font-family="system-ui, sans-serif" font-size="13" fill="{2}">)"
      "\n<title>{3}</title>\n{4}</svg>\n",
      kPlotWidth, top_, kInk, Markup(title), body_);
}

std::string HtmlTable(const std::vector<std::vector<std::string>>& rows) {
  std::string table;
  for (const auto& row : rows) {
    const char* tag = table.empty() ? "th" : "td";
    table += "<tr>";
    for (const std::string& cell : row) table += fmt::format("<{0}>{1}</{0}>", tag, Markup(cell));
    table += "</tr>\n";
  }
  return "<table>\n" + table + "</table>\n";
}

std::string HtmlPage(std::string_view title, std::string_view body, std::string_view verb) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}<p>Made by <code>tidegate {}</code>, version {}.</p>
</body>
</html>
)",
                     Markup(title), kPageStyle, body, Markup(verb), Version());
}

}  // namespace tidegate::cli
