// The frame around a verb on stores: its client, its progress and its exit status.

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "cli/commands.h"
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

}  // namespace

ExitCode RunStoreVerb(const Arguments& arguments, Console& console) {
  Reporter reporter(arguments, console);
  const Client client({.on_event = [&reporter](const Event& event) { reporter.OnEvent(event); }});
  transfer::Job job(reporter, ResumeOptionsOf(arguments));
  auto locations = LocateAll(arguments, client, reporter);
  if (!locations) {
    // The operand is not repeated, since a malformed URL may hold a password.
    const Error& error = locations.error();
    job.Refuse(error, "");
    return error.code() == Code::kUnsupported ? kExitUsage : ExitCodeOf(job.progress());
  }
  if (!UsesTerminal(*locations)) reporter.ShowProgress([&client] { return client.Metrics(); });
  RunVerb(job, arguments, *std::move(locations), client, reporter);
  reporter.OnEnd(job.progress(), client.Metrics());
  return ExitCodeOf(job.progress());
}

}  // namespace tidegate::cli
