#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/metrics.h"

// Figures and tables for people.

namespace tidegate::cli {

// "6,001".
std::string FormatCount(std::uint64_t count);
// "1 file", "6,001 files".
std::string FormatCount(std::uint64_t count, std::string_view noun);
// "512 B", "1.5 KiB", "200 MiB".
std::string FormatSize(double bytes);
// "0.5", "1,200".
std::string FormatRate(double per_second);
// "42 s", "3 min 05 s", "2 h 10 min".
std::string FormatTimeLeft(double seconds);
// Likewise, but rounded to the nearest second, or "0.4 s".
std::string FormatElapsed(double seconds);
// "0.4 ms", "250 ms", "1.5 s".
std::string FormatSeconds(double seconds);

// Why a request is sent again: "HTTP 503 SlowDown", or else the error's message.
std::string FormatRetryCause(const Event& event);

// "a limit", "stray errors", and so on. Empty for ThrottleCause::kNone.
std::string_view FormatCause(ThrottleCause cause);

// Cuts UTF-8 text, ending it with "...", so that it takes at most `width` columns.
std::string FitToWidth(std::string_view text, std::size_t width);

// The first column is set to the left, the others to the right. There is no last line end.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows);

}  // namespace tidegate::cli
