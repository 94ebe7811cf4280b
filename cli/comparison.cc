#include "cli/comparison.h"

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/format.h"

namespace tidegate::cli {
namespace {

using Figure = std::optional<double>;

std::string AsPercent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.1 ? 2 : 1);
}
std::string AsIndex(double index) { return fmt::format("{:.3f}", index); }
std::string AsCount(double count) { return FormatCount(static_cast<std::uint64_t>(count)); }
std::string AsSeconds(double seconds) {
  return std::isinf(seconds) ? "never" : fmt::format("{:.{}f} s", seconds, seconds < 1 ? 2 : 1);
}

// Infinity becomes null.
void SetFigure(nlohmann::ordered_json& object, const char* name, Figure figure) {
  if (figure) object[name] = std::round(*figure * 1e6) / 1e6;
}

}  // namespace

std::string TitleOf(const Comparison& comparison) {
  const std::string& title = comparison.scenario.title;
  return title.empty() ? internal::Printable(comparison.name) : title;
}

std::string ConditionsOf(const Comparison& comparison) {
  std::string text =
      fmt::format("{:.0f} s of virtual time, seed {}",
                  internal::ToSeconds(comparison.scenario.duration), comparison.seed);
  for (const auto& [name, value] : comparison.settings) text += fmt::format(", {}={}", name, value);
  return internal::Printable(text);
}

std::vector<std::vector<std::string>> FigureRows(const Comparison& comparison) {
  std::vector<std::vector<std::string>> rows = {{"pacing"}};
  for (const ModeFindings& mode : comparison.modes) rows.front().push_back(mode.pacing);
  const auto add = [&](const std::string& label, std::string (*format)(double),
                       const std::function<Figure(const ModeFindings&)>& pick) {
    std::vector<std::string> row = {label};
    bool applies = false;
    for (const ModeFindings& mode : comparison.modes) {
      const Figure figure = pick(mode);
      applies = applies || figure;
      row.push_back(figure ? format(*figure) : "-");
    }
    if (applies) rows.push_back(std::move(row));
  };
  const auto of_run = [](auto member) {
    return [member](const ModeFindings& mode) -> Figure { return mode.figures.*member; };
  };
  using sim::Figures;
  add("calls a second", FormatRate, of_run(&Figures::per_second));
  add("delivered, of the limit", AsPercent, of_run(&Figures::delivered_share));
  add("delivered, of off", AsPercent, &ModeFindings::share_of_off);
  add("throttled, of all requests", AsPercent, of_run(&Figures::throttled_share));
  add("paced clients: of an even share", AsPercent, of_run(&Figures::paced_share_of_even));
  add("paced clients: throttled", AsPercent, of_run(&Figures::paced_throttled_share));
  if (!comparison.scenario.faults.empty()) add("faults met", AsCount, of_run(&Figures::faulted));
  add("fairness", AsIndex, of_run(&Figures::fairness));
  add("failed calls", AsCount, of_run(&Figures::failed));
  add("slowest call", AsSeconds, of_run(&Figures::slowest_call_seconds));
  add("back to 90% of the limit in", AsSeconds, of_run(&Figures::recovery_seconds));
  add("at 90% of the top in", AsSeconds, of_run(&Figures::seconds_to_top));
  add("last job done in", AsSeconds, of_run(&Figures::job_seconds));

  using sim::WorkFigures;
  const std::vector<WorkFigures>& work = comparison.modes.front().figures.work;
  for (std::size_t i = 0; i < work.size(); ++i) {
    const auto of_work = [i](auto member) {
      return
          [i, member](const ModeFindings& mode) -> Figure { return mode.figures.work[i].*member; };
    };
    const std::string& name = work[i].name;
    if (work.size() > 1)
      add(name + ": calls a second", FormatRate, of_work(&WorkFigures::per_second));
    add(name + ": of its rate alone", AsPercent, of_work(&WorkFigures::share_of_alone));
    add(name + ": half its share in", AsSeconds, of_work(&WorkFigures::seconds_to_half_share));
    add(name + ": kept after the pause", AsPercent, of_work(&WorkFigures::share_after_pause));
  }
  return rows;
}

std::string JsonLine(const Comparison& comparison, const ModeFindings& mode) {
  const sim::Figures& figures = mode.figures;
  nlohmann::ordered_json object;
  object["op"] = "simulate";
  object["scenario"] = comparison.name;
  object["seed"] = comparison.seed;
  object["pacing"] = mode.pacing;
  object["requests"] = figures.requests;
  object["throttled"] = figures.throttled;
  object["faulted"] = figures.faulted;
  object["succeeded"] = figures.succeeded;
  object["failed"] = figures.failed;
  SetFigure(object, "per_second", figures.per_second);
  SetFigure(object, "delivered_share", figures.delivered_share);
  SetFigure(object, "share_of_off", mode.share_of_off);
  SetFigure(object, "throttled_share", figures.throttled_share);
  SetFigure(object, "fairness", figures.fairness);
  SetFigure(object, "slowest_call_seconds", figures.slowest_call_seconds);
  SetFigure(object, "recovery_seconds", figures.recovery_seconds);
  SetFigure(object, "seconds_to_top", figures.seconds_to_top);
  SetFigure(object, "job_seconds", figures.job_seconds);
  SetFigure(object, "paced_per_second", figures.paced_per_second);
  SetFigure(object, "paced_share_of_even", figures.paced_share_of_even);
  SetFigure(object, "paced_throttled_share", figures.paced_throttled_share);
  for (const sim::WorkFigures& work : figures.work) {
    auto& entry = object["work"][work.name];
    SetFigure(entry, "per_second", work.per_second);
    SetFigure(entry, "share_of_alone", work.share_of_alone);
    SetFigure(entry, "seconds_to_half_share", work.seconds_to_half_share);
    SetFigure(entry, "share_after_pause", work.share_after_pause);
  }
  return object.dump(-1, ' ', /*ensure_ascii=*/true,
                     nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace tidegate::cli
