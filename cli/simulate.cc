#include <atomic>
#include <filesystem>
#include <future>
#include <system_error>
#include <utility>

#include "auth/text_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/comparison.h"
#include "cli/format.h"
#include "cli/json_line.h"
#include "cli/report_file.h"
#include "config/settings_table.h"
#include "sim/scenario/random_store.h"

namespace tidegate::cli {
namespace {

// A file wins over a built-in scenario of the same name, since it may be an edited copy.
bool IsFile(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(name, ignored);
}

bool IsRandom(const std::string& name) {
  return (name == "random" || name == "random-neighbours") && !IsFile(name);
}

Result<std::string> ScenarioText(const std::string& name, std::uint64_t seed) {
  if (IsRandom(name)) return sim::RandomStoreText(seed, {.neighbours = name != "random"});
  const auto shipped = sim::ShippedText(name);
  if (shipped && !IsFile(name)) return std::string(*shipped);
  auto text = internal::ReadTextFile(name);
  if (text || text.error().code() != Code::kNotFound) return text;
  std::string names;
  for (const auto& one : sim::ShippedScenarios()) names.append(one.name).append(", ");
  names += "random, random-neighbours";
  return internal::MakeError(Code::kNotFound, "'{}' is neither a file nor one of the scenarios {}",
                             name, names);
}

// All but the findings.
Result<Comparison> PlanComparison(const Arguments& arguments, std::uint64_t seed) {
  const std::string& operand = arguments.operands.front();
  Comparison comparison{.name = operand, .random = IsRandom(operand), .seed = seed};
  TG_ASSIGN(comparison.text, ScenarioText(operand, seed));
  TG_ASSIGN(comparison.scenario, sim::ParseScenario(comparison.name, comparison.text));
  TG_CHECK(sim::CheckClientSettings(arguments.settings.front()));
  std::vector<std::string> modes = {"aimd", "classic", "off"};
  for (const auto& [name, value] : arguments.settings.front()) {
    TG_ASSIGN(const internal::SettingKey key, internal::FindSetting(name));
    if (key.setting->name == "pacing") {
      modes = {internal::Lower(internal::Trim(value))};
    } else {
      comparison.settings[name] = value;
    }
  }
  // A random store has no better yardstick.
  if (comparison.random && modes.back() != "off") modes.emplace_back("off");
  for (std::string& mode : modes) comparison.modes.push_back({.pacing = std::move(mode)});
  return comparison;
}

// The modes share nothing, so all but the first get a thread of their own.
internal::Status RunModes(Comparison& comparison,
                          const std::function<void(std::int64_t)>& on_percent) {
  const std::int64_t ticks = sim::TicksToStudy(comparison.scenario) * std::ssize(comparison.modes);
  std::atomic<std::int64_t> done = 0;
  const auto keep_going = [&] {
    const std::int64_t before = done++;
    if (100 * before / ticks != 100 * (before + 1) / ticks) on_percent(100 * (before + 1) / ticks);
    return !Interrupted();
  };
  std::vector<std::future<Result<sim::Findings>>> runs;
  for (const ModeFindings& mode : comparison.modes) {
    sim::RunOptions options{comparison.seed, comparison.settings, keep_going};
    options.settings["pacing"] = mode.pacing;
    runs.push_back(std::async(runs.empty() ? std::launch::deferred : std::launch::async, sim::Study,
                              std::cref(comparison.scenario), std::move(options)));
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    TG_ASSIGN(static_cast<sim::Findings&>(comparison.modes[i]), runs[i].get());
  }
  if (comparison.modes.size() > 1 && (comparison.scenario.limits.empty() || comparison.random)) {
    const sim::Figures& off = comparison.modes.back().figures;
    for (ModeFindings& mode : comparison.modes) {
      mode.share_of_off = sim::CompareWithOff(comparison.scenario, mode.figures, off);
    }
  }
  return {};
}

void PrintComparison(const Comparison& comparison, const OutputFlags& output, Console& console) {
  if (!output.json) {
    console.Print(fmt::format("{}\n{}\n\n{}", TitleOf(comparison), ConditionsOf(comparison),
                              FormatTable(FigureRows(comparison))));
  }
  for (const ModeFindings& mode : comparison.modes) {
    if (output.json) console.Print(JsonLine(comparison, mode));
    if (!mode.trace.first_failure || output.quiet) continue;
    console.Say(internal::Printable(fmt::format("the first call that failed under {}: {}",
                                                mode.pacing, mode.trace.first_failure->message())));
  }
}

ExitCode SimulateSeed(const Arguments& arguments, std::uint64_t seed, Console& console) {
  const auto fail = [&](const Error& error, ExitCode code) {
    if (arguments.output.json) console.Print(JsonLine(arguments.op, {.error = error}));
    console.Say(internal::Printable(error.message()));
    return code;
  };
  auto comparison = PlanComparison(arguments, seed);
  if (!comparison) return fail(comparison.error(), kExitUsage);
  if (arguments.show) {
    std::string& text = comparison->text;
    if (text.ends_with('\n')) text.pop_back();
    console.Print(text);
    return kExitDone;
  }
  if (const auto path = CheckReportPath(arguments.report); !path)
    return fail(path.error(), kExitUsage);

  const bool shows_progress = !arguments.output.quiet && Console::CanShowStatus();
  const auto ran = RunModes(*comparison, [&](std::int64_t percent) {
    if (!shows_progress) return;
    console.SetStatus(FitToWidth(fmt::format("simulating: {}%", percent), Console::StatusWidth()));
  });
  console.SetStatus("");
  if (Interrupted()) return kExitInterrupted;
  if (!ran) return fail(ran.error(), kExitUsage);

  PrintComparison(*comparison, arguments.output, console);
  if (arguments.report.empty()) return kExitDone;
  const auto written =
      WriteReport(arguments.report,
                  NamesImage(arguments.report) ? PlotSvg(*comparison) : ReportPage(*comparison));
  return written ? kExitDone : fail(written.error(), kExitFailed);
}

}  // namespace

ExitCode Simulate(const Arguments& arguments, Console& console) {
  for (std::uint64_t seed = arguments.first_seed;; ++seed) {
    const ExitCode code = SimulateSeed(arguments, seed, console);
    if (code != kExitDone || seed == arguments.last_seed) return code;
    if (!arguments.output.json) console.Print("");
  }
}

}  // namespace tidegate::cli
