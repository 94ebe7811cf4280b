#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Drawing figures over time as SVG, and the HTML page around them.

namespace tidegate::cli {

// Each has a contrast of at least 3.7 to 1 against both white and near-black.
inline constexpr const char* kInk = "#737d88";
inline constexpr const char* kBlue = "#2f81f7";
inline constexpr const char* kRed = "#e5534b";
inline constexpr const char* kAmber = "#b07800";
inline constexpr const char* kGreen = "#2a9147";
inline constexpr const char* kPurple = "#986ee2";

inline constexpr double kTallPanel = 150;
inline constexpr double kShortPanel = 84;

// For an element's content, in HTML and in XML.
std::string Markup(std::string_view text);

// The least of 1, 2, 5, 10, 20, ... that is at least `least`.
double RoundStep(double least);

// One quantity, with a panel in each column and one scale for them all.
struct PlotRow {
  std::string label;
  const char* colour = kBlue;
  double height = kShortPanel;
  std::vector<std::vector<double>> rates{};   // By column, then by point. NaN leaves a gap.
  std::vector<std::vector<double>> limits{};  // Likewise, if a dashed line is to be drawn.
  // One that is out of all reach then runs along the top, so that it does not flatten the rest.
  bool cuts_limits = true;
};

// Its places run from 0 at the left of a panel to 1 at the right.
struct TimeAxis {
  struct Mark {
    double place = 0;
    std::string label;
  };

  std::vector<double> ends;  // Of each point's span. At least one.
  std::vector<Mark> marks;
};

// An image that is drawn from the top down.
class Chart {
 public:
  // What a span of time is marked with in a band.
  struct Stripe {
    std::string_view label;
    const char* colour = kInk;
  };

  // The first row begins at `top`.
  Chart(std::size_t columns, TimeAxis axis, double top);

  double Left(std::size_t column) const;
  void Write(double x, double y, std::string_view text, std::string_view attributes);
  void AddRow(const PlotRow& row);
  // A stripe for each point of the first column, and a legend.
  void AddBand(std::string_view label, const std::vector<Stripe>& stripes);

  // With a transparent background, for light and dark pages alike.
  std::string Svg(std::string_view title) const;

 private:
  double X(std::size_t column, double place) const { return Left(column) + panel_width_ * place; }
  std::string Steps(std::size_t column, const std::vector<double>& rates, double bottom,
                    double scale) const;
  void DrawTimeAxis(std::size_t column, double bottom);

  const TimeAxis axis_;
  const double panel_width_;
  double top_;
  std::string body_;
};

// The first row is the heading.
std::string HtmlTable(const std::vector<std::vector<std::string>>& rows);

// A page that refers to nothing outside itself. `body` is markup; `verb` is the one that made it.
std::string HtmlPage(std::string_view title, std::string_view body, std::string_view verb);

}  // namespace tidegate::cli
