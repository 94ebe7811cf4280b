#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/scenario/figures.h"

// The runs of one scenario under several modes of pacing, and the forms in which they are shown.

namespace tidegate::cli {

struct ModeFindings : sim::Findings {
  std::string pacing;
  std::optional<double> share_of_off;  // Where there is no limit, or the store is random.
};

struct Comparison {
  std::string name;  // As the user gave it.
  std::string text;
  bool random = false;  // The text was drawn from the seed.
  sim::Scenario scenario;
  std::uint64_t seed = 1;
  Settings settings;                // From the command line, without `pacing`.
  std::vector<ModeFindings> modes;  // At least one.
};

// The scenario's title, or else its name. Both are printable.
std::string TitleOf(const Comparison& comparison);
// "120 s of virtual time, seed 1", and the settings.
std::string ConditionsOf(const Comparison& comparison);

// A heading, then a row for each figure that applies, with a column for each mode.
std::vector<std::vector<std::string>> FigureRows(const Comparison& comparison);

// One JSON object, in ASCII and with no line end.
std::string JsonLine(const Comparison& comparison, const ModeFindings& mode);

// An SVG document with a transparent background, for light and dark pages alike.
std::string PlotSvg(const Comparison& comparison);
// An HTML page that refers to nothing outside itself.
std::string ReportPage(const Comparison& comparison);

}  // namespace tidegate::cli
