// The frame around a verb on stores: its client, its progress and its exit status.

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "cli/job_watch.h"
#include "cli/report_file.h"
#include "cli/store_verbs.h"

namespace tidegate::cli {
namespace {

using transfer::Location;

// A progress line would run into what is typed, or into data that goes to the terminal.
bool UsesTerminal(const std::vector<Location>& locations) {
  return std::any_of(locations.begin(), locations.end(), [](const Location& location) {
    return location.text == "/dev/tty" ||
           (location.descriptor && isatty(*location.descriptor) != 0);
  });
}

ResumeOptions ResumeOptionsOf(const Arguments& arguments) {
  if (!arguments.resume) return {CacheFolder("resume"), std::make_shared<std::atomic<bool>>(true)};
  return {CacheFolder("resume"), {std::shared_ptr<void>(), &GaveUp()}};
}

ExitCode ExitCodeOf(const transfer::Progress& progress) {
  if (progress.outcome_unknown) return kExitOutcomeUnknown;
  if (progress.refused) return kExitUsage;
  return progress.failed > 0 ? kExitFailed : kExitDone;
}

std::string SubjectOf(const std::vector<Location>& locations) {
  std::string text = locations.front().text;
  if (locations.size() > 2) text += fmt::format(" and {} more", locations.size() - 2);
  return locations.size() > 1 ? text + " to " + locations.back().text : text;
}

std::string OutcomeOf(const transfer::Progress& progress, const JobWatch& watch) {
  if (Interrupted()) return "Interrupted.";
  if (watch.stopped_job()) return "Stopped at its deadline.";
  return progress.failed > 0 ? "Failed." : "Finished.";
}

}  // namespace

ExitCode RunStoreVerb(const Arguments& arguments, Console& console) {
  Reporter reporter(arguments, console);
  if (const auto path = CheckJobReportPath(arguments.report); !path) {
    if (transfer::NamesStdout(arguments.operands.back())) reporter.LeaveStdoutToData();
    reporter.OnRecord({.error = path.error()});
    return kExitUsage;
  }
  JobWatch watch(arguments, console, reporter);
  const Client client({.on_event = [&watch](const Event& event) { watch.OnEvent(event); }});
  watch.Start(client);
  transfer::Job job(watch, ResumeOptionsOf(arguments));
  auto locations = LocateAll(arguments, client, reporter);
  if (!locations) {
    // The operand is not repeated, since a malformed URL may hold a password.
    const Error& error = locations.error();
    job.Refuse(error, "");
    watch.Finish("Failed before it began.");
    return error.code() == Code::kUnsupported ? kExitUsage : ExitCodeOf(job.progress());
  }
  if (!UsesTerminal(*locations)) reporter.ShowProgress([&client] { return client.Metrics(); });
  watch.SetSubject(SubjectOf(*locations));
  RunVerb(job, arguments, *std::move(locations), client, reporter);
  const std::string outcome = OutcomeOf(job.progress(), watch);
  if (watch.stopped_job()) job.Fail(watch.DeadlineError(), "");
  watch.OnTick(job.progress());
  const bool reported = watch.Finish(outcome);
  reporter.OnEnd(job.progress(), client.Metrics());
  console.Flush();  // While the deadline still holds.
  const ExitCode code = ExitCodeOf(job.progress());
  return code == kExitDone && !reported ? kExitFailed : code;
}

}  // namespace tidegate::cli
