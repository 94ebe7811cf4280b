#include "base/time.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace tidegate::internal {
namespace {

namespace chrono = std::chrono;

// The number in `text` at [at, at + digits), or -1.
int NumberAt(std::string_view text, std::size_t at, std::size_t digits) {
  if (at + digits > text.size()) return -1;
  const auto value = ParseUnsigned(text.substr(at, digits));
  return value ? static_cast<int>(*value) : -1;
}

// `clock` starts with "hh:mm:ss". Years past the range of WallTime count as its far end.
std::optional<WallTime> Combine(int year, int month, int day, std::string_view clock) {
  const int hour = NumberAt(clock, 0, 2);
  const int minute = NumberAt(clock, 3, 2);
  const int second = NumberAt(clock, 6, 2);
  if (std::min({year, month, day, hour, minute, second}) < 0) return std::nullopt;
  const auto date = chrono::year(year) / month / day;
  if (!date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  constexpr chrono::sys_days kFirst = chrono::year(1970) / 1 / 1;
  constexpr chrono::sys_days kLast = chrono::year(2200) / 1 / 1;
  return std::clamp(chrono::sys_days(date), kFirst, kLast) + chrono::hours(hour) +
         chrono::minutes(minute) + chrono::seconds(second);
}

std::optional<chrono::minutes> ParseZone(std::string_view zone) {
  if (zone.empty() || zone == "Z" || zone == "z" || zone == "UTC") return chrono::minutes(0);
  if ((zone[0] != '+' && zone[0] != '-') || zone.size() < 5 || zone.size() > 6) return std::nullopt;
  const int hours = NumberAt(zone, 1, 2);
  const int minutes = NumberAt(zone, zone.size() - 2, 2);
  if (hours < 0 || minutes < 0) return std::nullopt;
  return chrono::minutes((zone[0] == '-' ? -1 : 1) * (hours * 60 + minutes));
}

}  // namespace

Duration FromSeconds(double seconds) {
  if (!(seconds > 0)) return Duration::zero();
  if (seconds >= ToSeconds(kLongestWait)) return kLongestWait;
  return Duration(static_cast<Duration::rep>(std::ceil(seconds * 1e9)));
}

std::string FormatDuration(Duration duration) {
  const double seconds = ToSeconds(duration);
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  return seconds < 100 ? fmt::format("{:.3g} s", seconds) : fmt::format("{:.0f} s", seconds);
}

std::optional<WallTime> ParseHttpDate(std::string_view text) {
  constexpr std::array<std::string_view, 12> kMonths = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                        "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  const auto words = Split(Trim(text), ' ');
  if (words.size() != 6 || words[1].size() > 2) return std::nullopt;
  const auto month = std::find(kMonths.begin(), kMonths.end(), words[2]) - kMonths.begin() + 1;
  return Combine(NumberAt(words[3], 0, 4), static_cast<int>(month),
                 NumberAt(words[1], 0, words[1].size()), words[4]);
}

std::optional<WallTime> ParseIsoTime(std::string_view text) {
  text = Trim(text);
  if (text.size() < 19) return std::nullopt;
  auto time =
      Combine(NumberAt(text, 0, 4), NumberAt(text, 5, 2), NumberAt(text, 8, 2), text.substr(11));
  if (!time) return std::nullopt;
  text.remove_prefix(19);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    for (Duration unit = chrono::milliseconds(100); NumberAt(text, 0, 1) >= 0; unit /= 10) {
      *time += chrono::duration_cast<WallTime::duration>(unit * NumberAt(text, 0, 1));
      text.remove_prefix(1);
    }
  }
  const auto offset = ParseZone(text);
  if (!offset) return std::nullopt;
  return *time - *offset;
}

std::string FormatHttpDate(WallTime time) {
  return fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT",
                     fmt::gmtime(chrono::system_clock::to_time_t(time)));
}

std::string FormatIsoTime(WallTime time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(chrono::floor<chrono::seconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace tidegate::internal
