#include "cli/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace tidegate::cli {
namespace {

// Any character outside ASCII is taken for a wide one, which errs on the safe side.
std::size_t ColumnsOf(char c) {
  const auto byte = static_cast<unsigned char>(c);
  if (byte < 0x80) return 1;
  return byte >= 0xC0 ? 2 : 0;
}

// The longest start of `text` that fits.
std::string_view Start(std::string_view text, std::size_t width) {
  std::size_t columns = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    columns += ColumnsOf(text[i]);
    if (columns > width) return text.substr(0, i);
  }
  return text;
}

}  // namespace

std::string FormatCount(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string FormatCount(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", FormatCount(count), noun, count == 1 ? "" : "s");
}

std::string FormatSize(double bytes) {
  constexpr std::array<std::string_view, 6> kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 99.95 ? 1 : 0, kUnits.at(unit));
}

std::string FormatRate(double per_second) {
  if (per_second < 9.95 || per_second > 1e15) return fmt::format("{:.2g}", per_second);
  return FormatCount(static_cast<std::uint64_t>(std::llround(per_second)));
}

std::string FormatTimeLeft(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e9)));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string FormatElapsed(double seconds) {
  return seconds < 0.95 ? fmt::format("{:.1f} s", seconds) : FormatTimeLeft(std::round(seconds));
}

std::string FormatSeconds(double seconds) {
  return seconds < 0.9995 ? FormatRate(1000 * seconds) + " ms" : FormatRate(seconds) + " s";
}

std::string FormatRetryCause(const Event& event) {
  if (!event.error) return event.message;
  if (event.error->http_status() == 0) return event.error->message();
  const std::string reply = fmt::format("HTTP {} {}", event.error->http_status(),
                                        internal::Printable(event.error->provider_code()));
  return std::string(internal::Trim(reply));
}

std::string_view FormatCause(ThrottleCause cause) {
  switch (cause) {
    case ThrottleCause::kLimit:
      return "a limit";
    case ThrottleCause::kStrayErrors:
      return "stray errors";
    case ThrottleCause::kNeighbour:
      return "a neighbour that does not pace";
    default:
      return "";
  }
}

std::string FitToWidth(std::string_view text, std::size_t width) {
  constexpr std::string_view kMark = "...";
  const std::string_view start = Start(text, width);
  if (start.size() == text.size() || width < kMark.size()) return std::string(start);
  return std::string(Start(text, width - kMark.size())).append(kMark);
}

std::string FormatTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    if (!text.empty()) text += '\n';
    text += fmt::format("{:<{}}", row.front(), widths.front());
    for (std::size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
  }
  return text;
}

}  // namespace tidegate::cli
