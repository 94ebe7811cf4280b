#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tidegate::internal {

using Duration = std::chrono::nanoseconds;
// For every wait and deadline. It comes from Loop::Now(), and never jumps.
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// For signatures and for dates that others state. It comes from Loop::WallNow(), and may jump.
using WallTime = std::chrono::system_clock::time_point;

// Longer waits are cut to this, so that adding one to a time point cannot overflow.
inline constexpr Duration kLongestWait = std::chrono::hours(24 * 365 * 10);

inline double ToSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}
// Rounded up, and kept within zero and kLongestWait.
Duration FromSeconds(double seconds);

// For people: "250 ms", "1.5 s".
std::string FormatDuration(Duration duration);

// "Tue, 03 Mar 2026 10:00:00 GMT".
std::optional<WallTime> ParseHttpDate(std::string_view text);
std::string FormatHttpDate(WallTime time);
// "2026-03-03T10:00:00Z", with an optional fraction, and `Z`, "UTC", an offset or no zone (UTC).
std::optional<WallTime> ParseIsoTime(std::string_view text);
// "2026-03-03T10:00:00Z".
std::string FormatIsoTime(WallTime time);

}  // namespace tidegate::internal
