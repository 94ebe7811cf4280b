#include "sim/limits.h"

#include <algorithm>
#include <utility>

namespace tidegate::sim {
namespace {

// So that rounding cannot refuse a client that keeps exactly to the rate.
constexpr double kSlack = 1e-6;
constexpr std::size_t kFirstSweep = 1024;

bool CountsWindows(const Limit& limit) { return limit.window > Duration::zero(); }

}  // namespace

bool Limit::Covers(RequestClass kind, std::string_view key) const {
  return key.starts_with(prefix) &&
         (classes.empty() || std::find(classes.begin(), classes.end(), kind) != classes.end());
}

double Limit::RateAt(Duration time) const {
  RateChange latest{.rate = rate};
  for (const RateChange& change : schedule) {
    if (change.at <= time && change.at >= latest.at) latest = change;
  }
  return latest.rate;
}

double Limit::CapacityAt(Duration time) const {
  const double now = RateAt(time);
  if (now <= 0) return 0;
  return std::max(
      1.0, CountsWindows(*this) ? now * internal::ToSeconds(window) : burst.value_or(now / 10));
}

void Limiter::Add(Limit limit) {
  std::stable_sort(limit.schedule.begin(), limit.schedule.end(),
                   [](const RateChange& a, const RateChange& b) { return a.at < b.at; });
  rules_.push_back({.limit = std::move(limit), .sweep_at = kFirstSweep});
}

void Limiter::Press(Rule& rule, Duration now) {
  Limit& limit = rule.limit;
  if (!limit.top || limit.RateAt(now) >= *limit.top) return;
  const Duration gap = now - std::exchange(rule.last_refusal, now);
  if (!rule.pressed_since || gap > limit.rise_after / 4) rule.pressed_since = now;
  if (now - *rule.pressed_since < limit.rise_after) return;
  limit.schedule.push_back({now, std::min(*limit.top, 2 * limit.RateAt(now))});
  rule.pressed_since.reset();
}

void Limiter::Refill(const Limit& limit, Meter& meter, Duration now) {
  if (CountsWindows(limit)) {
    if (now / limit.window != meter.updated / limit.window) meter.spent = 0;
    meter.updated = now;
    return;
  }
  const auto refill_until = [&](Duration end) {
    const double earned = limit.RateAt(meter.updated) * internal::ToSeconds(end - meter.updated);
    // A bucket that shrinks is at worst empty: it owes nothing.
    meter.spent = std::clamp(meter.spent - earned, 0.0, limit.CapacityAt(end));
    meter.updated = end;
  };
  for (const RateChange& change : limit.schedule) {
    if (change.at > meter.updated && change.at <= now) refill_until(change.at);
  }
  refill_until(now);
}

Limiter::Meter& Limiter::MeterOf(Rule& rule, std::string_view bucket, std::string_view key,
                                 Duration now) {
  if (!rule.limit.per_key) return rule.shared;
  if (rule.by_key.size() >= rule.sweep_at) {
    for (auto& entry : rule.by_key) Refill(rule.limit, entry.second, now);
    std::erase_if(rule.by_key, [](const auto& entry) { return entry.second.spent <= 0; });
    rule.sweep_at = std::max(kFirstSweep, 2 * rule.by_key.size());
  }
  return rule.by_key[std::string(bucket).append("/").append(key)];
}

const Limit* Limiter::Take(RequestClass kind, std::string_view bucket, std::string_view key,
                           Duration now, bool changes_an_object) {
  charged_.clear();
  for (Rule& rule : rules_) {
    if (!rule.limit.Covers(kind, key) || (rule.limit.changes_only && !changes_an_object)) continue;
    Meter& meter = MeterOf(rule, bucket, key, now);
    Refill(rule.limit, meter, now);
    if (meter.spent + 1 > rule.limit.CapacityAt(now) + kSlack) {
      Press(rule, now);
      return &rule.limit;
    }
    charged_.push_back(&meter);
  }
  for (Meter* meter : charged_) meter->spent += 1;
  return nullptr;
}

}  // namespace tidegate::sim
