#include <array>
#include <chrono>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "cli/commands.h"
#include "cli/demo_rescue.h"
#include "cli/format.h"
#include "cli/progress_line.h"
#include "sim/model_server.h"
#include "transfer/verbs.h"

namespace tidegate::cli {
namespace {

using Clock = std::chrono::steady_clock;
using transfer::Location;
using transfer::Use;

constexpr std::uint64_t kFiles = 1000;
constexpr std::size_t kFileSize = 1024;
constexpr int kWritesPerSecond = 250;
constexpr std::chrono::milliseconds kLatency(20);
// Keeps the three runs under 30 s, however unlucky a run's backoff is.
constexpr std::chrono::seconds kLongestRun(13);

struct Trial {
  std::string name;
  Settings settings;
};

std::string KeyOf(std::uint64_t file) { return fmt::format("file-{:04}", file); }

std::string ContentOf(std::uint64_t file) {
  std::string content = KeyOf(file);
  content.resize(kFileSize, static_cast<char>('a' + file % 26));
  return content;
}

// Failures are not shown: losing files is what the first run is there for.
class Watcher : public transfer::Observer {
 public:
  Watcher(Console& console, bool show_progress, std::string label, Client client)
      : console_(console),
        show_progress_(show_progress),
        label_(std::move(label) + ": "),
        client_(std::move(client)) {}

  void OnRecord(const transfer::Record& record) override {
    if (record.error && transfer::IsFatalToJob(*record.error)) trouble_ = *record.error;
  }

  void OnTick(const transfer::Progress& progress) override {
    if (!show_progress_) return;
    const std::size_t width = Console::StatusWidth();
    if (width <= label_.size()) return console_.SetStatus("");
    console_.SetStatus(label_ +
                       line_.Render(seconds(), progress, client_.Metrics(), width - label_.size()));
  }

  bool ShouldStop() override { return Interrupted() || Clock::now() - start_ > kLongestRun; }

  double seconds() const { return internal::ToSeconds(Clock::now() - start_); }
  // A failure that has nothing to do with the limit.
  const internal::Status& trouble() const { return trouble_; }

 private:
  Console& console_;
  const bool show_progress_;
  const std::string label_;
  const Client client_;
  const Clock::time_point start_ = Clock::now();
  ProgressLine line_;
  internal::Status trouble_;
};

Result<Location> MakeFiles(transfer::Locator& locator) {
  TG_ASSIGN(Location folder, locator.Locate("memory://files/", {}, Use::kRead));
  std::vector<Future<PutResult>> writes;
  for (std::uint64_t i = 0; i < kFiles; ++i) {
    writes.push_back(folder.root->store.Put(KeyOf(i), ContentOf(i)));
  }
  for (const auto& write : writes) TG_CHECK(write.Wait());
  return folder;
}

// Each run has a new client and a new store, so that none learns from another.
Result<DemoOutcome> RunTrial(const Trial& trial, Console& console, bool show_progress) {
  sim::Model model;
  model.AddLimit({.classes = {sim::RequestClass::kWrite}, .rate = kWritesPerSecond});
  const std::string bucket = model.options().buckets.front();
  TG_ASSIGN(const auto server, sim::ModelServer::Start(model, {.latency = {kLatency, kLatency}}));
  Settings settings = trial.settings;
  settings.insert(
      {{"endpoint", server->endpoint()}, {"region", "us-east-1"}, {"skip_signature", "true"}});

  const Client client;
  transfer::Locator locator(client);
  TG_ASSIGN(const Location from, MakeFiles(locator));
  TG_ASSIGN(const Location to, locator.Locate("s3://" + bucket, settings, Use::kWrite));
  Watcher watcher(console, show_progress, trial.name, client);
  transfer::Job job(watcher);
  transfer::Copy(job, {from}, to, {.recursive = true});
  DemoOutcome outcome{.seconds = watcher.seconds(), .cut_short = job.stopped()};
  console.SetStatus("");
  TG_CHECK(watcher.trouble());

  server->Stop();
  outcome.sent = static_cast<std::uint64_t>(model.counts().requests);
  outcome.refused = static_cast<std::uint64_t>(model.counts().throttled);
  for (std::uint64_t i = 0; i < kFiles; ++i) {
    if (model.Read(bucket, KeyOf(i)) != ContentOf(i)) ++outcome.lost;
  }
  return outcome;
}

template <class... Cells>
std::string Row(const Cells&... cells) {
  return fmt::format("  {:<15}{:>10}{:>17}{:>10}{}", cells...);
}

std::string RowOf(std::string_view name, const DemoOutcome& outcome) {
  return Row(name, FormatCount(outcome.lost),
             FormatCount(outcome.refused) + " of " + FormatCount(outcome.sent),
             fmt::format("{:.1f} s", outcome.seconds), outcome.cut_short ? " (stopped)" : "");
}

ExitCode ShowRescue(Console& console) {
  console.Flush();
  const std::optional<OtherClient> client = FindOtherClient();
  if (!client) {
    console.Print(
        "\nWith pyarrow, boto3, s5cmd or the AWS CLI installed, this also shows `tidegate run`.");
    return kExitDone;
  }
  console.Print(fmt::format(
      "\nNow {}, unmodified, uploads {} files to a store that takes {} writes a second.\n",
      client->name, kRescueFiles, kRescueWritesPerSecond));
  for (const bool through_gateway : {false, true}) {
    console.Flush();
    const Result<DemoOutcome> outcome = RunOtherClient(*client, through_gateway);
    if (Interrupted()) return kExitInterrupted;
    if (!outcome) {
      console.Say(outcome.error().message());
      return kExitFailed;
    }
    console.Print(RowOf(through_gateway ? "tidegate run" : "by itself", *outcome));
  }
  return kExitDone;
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
void ForgetUsersSetUp() {
  // These find another client, if one is installed.
  const std::string path = Variable("PATH");
  const std::string home = Variable("HOME");
  clearenv();
  setenv("PATH", path.c_str(), 1);
  setenv("HOME", home.c_str(), 1);
  setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
  setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

ExitCode RunDemo(Console& console) {
  const std::array<Trial, 3> trials = {{
      {"no retries", {{"pacing", "off"}, {"client_max_retries", "0"}}},
      {"retries alone", {{"pacing", "off"}}},
      {"pacing", {}},
  }};
  const bool show_progress = Console::CanShowStatus();
  ForgetUsersSetUp();
  console.Print(
      fmt::format("Copying {} files, three times, over HTTP to a built-in store that takes\n"
                  "{} writes a second and answers the rest with 503 SlowDown.\n",
                  FormatCount(kFiles), kWritesPerSecond));
  console.Print(Row("", "files lost", "requests wasted", "time", ""));
  for (const Trial& trial : trials) {
    console.Flush();
    const Result<DemoOutcome> outcome = RunTrial(trial, console, show_progress);
    if (Interrupted()) return kExitInterrupted;
    if (!outcome) {
      console.Say(outcome.error().message());
      return kExitFailed;
    }
    console.Print(RowOf(trial.name, *outcome));
  }
  console.Print(
      fmt::format("\nLost: not in the store afterwards. Wasted: refused, as counted by the store.\n"
                  "At this limit, all the files take about {} s at best. Pacing is the default.",
                  kFiles / kWritesPerSecond));
  return ShowRescue(console);
}

}  // namespace tidegate::cli
