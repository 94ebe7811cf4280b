#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/descriptor.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/client_variables.h"
#include "cli/commands.h"
#include "cli/job_watch.h"
#include "cli/json_line.h"
#include "cli/report_file.h"
#include "cli/reporter.h"

namespace tidegate::cli {
namespace {

using gateway::Gateway;

constexpr const char* kKeyIdVariable = "TIDEGATE_GATEWAY_KEY_ID";
constexpr const char* kSecretVariable = "TIDEGATE_GATEWAY_SECRET";
constexpr std::size_t kShortestSecret = 8;

// As a shell has them.
constexpr int kExitCannotRun = 126;
constexpr int kExitNoSuchCommand = 127;
// As timeout(1) has it, beside kExitAtDeadline.
constexpr int kExitKilledAtDeadline = 137;

// With the clean-up after it, this fits into the 30 s that Kubernetes allows.
constexpr auto kLongestDrain = std::chrono::seconds(25);
constexpr auto kDrainStep = std::chrono::milliseconds(100);
// For what the command has left running.
constexpr auto kDrainAfterCommand = std::chrono::seconds(2);

// A client, and the gateway in front of it.
class GatewayHost {
 public:
  GatewayHost(const Arguments& arguments, Console& console)
      : reporter_(arguments, console),
        watch_(arguments, console, reporter_),
        client_({.on_event = [this](const Event& event) { watch_.OnEvent(event); }}) {
    if (arguments.verb == Verb::kRun) reporter_.LeaveStdoutToData();
  }

  Result<Gateway*> Start(gateway::Options options) {
    options.on_warning = [this](const std::string& text) { reporter_.OnWarning(text); };
    TG_ASSIGN(gateway_, Gateway::Start(client_, std::move(options)));
    watch_.Start(client_);
    return gateway_.get();
  }

  JobWatch& watch() { return watch_; }

  void Stop() {
    gateway_.reset();
    reporter_.OnEnd({}, client_.Metrics());
  }

  ExitCode Fail(const Error& error) {
    watch_.OnRecord({.error = error});
    watch_.Finish("Failed before it began.");
    return error.code() == Code::kFailed ? kExitFailed : kExitUsage;
  }

 private:
  Reporter reporter_;
  JobWatch watch_;
  Client client_;
  std::unique_ptr<Gateway> gateway_;
};

// Nothing if neither variable is set.
Result<std::optional<Credentials>> GivenKeys(const gateway::Options& options) {
  // A secret from a file often ends in a line end.
  const Credentials keys{std::string(internal::Trim(Variable(kKeyIdVariable))),
                         std::string(internal::Trim(Variable(kSecretVariable)))};
  const bool given = !keys.key_id.empty() || !keys.secret.empty();
  const bool local = internal::IsLoopback(options.address) || options.address == "::1";
  if (!local && (!given || options.tls_certificate.empty())) {
    return internal::InvalidArgument(
        "other machines can reach --address {}, so it needs --tls-cert and --tls-key, and keys in "
        "{} and {}",
        options.address, kKeyIdVariable, kSecretVariable);
  }
  if (!given) return std::nullopt;
  if (!internal::IsName(keys.key_id, "-_.") || keys.secret.size() < kShortestSecret) {
    return internal::InvalidArgument(
        "{} needs letters, digits, '-', '_' or '.', and {} at least {} characters", kKeyIdVariable,
        kSecretVariable, kShortestSecret);
  }
  return keys;
}

ClientVariables ChangeOfOwnVariables(const gateway::Options& options, const std::string& endpoint) {
  Variables own = OwnVariables();
  if (options.settings.contains("region")) own["AWS_REGION"] = options.settings.at("region");
  ClientVariables change = ClientVariables::For(endpoint, options.keys, own);
  for (const gateway::MappedBucket& bucket : options.buckets) change.HideSecretsOf(bucket.url, own);
  return change;
}

// As `run` would change them. An empty one is to be unset.
void PrintForSupervisor(const gateway::Options& options, const std::string& endpoint,
                        Console& console) {
  ClientVariables change = ChangeOfOwnVariables(options, endpoint);
  for (const std::string& name : change.unset) change.set[name] = "";
  console.Print(JsonLine(endpoint, change.set));
}

void PrintVariables(const Arguments& arguments, const std::string& endpoint,
                    const Credentials& keys, bool keys_were_given, Console& console) {
  // The reader's shell may have either, and the gateway cannot know.
  Variables assumed = {{"AWS_SESSION_TOKEN", ""}, {"AWS_ENDPOINT_URL", ""}};
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (internal::IsName(Variable(name), "-")) assumed[name] = Variable(name);
  }
  const Settings& settings = arguments.gateway.settings;
  if (settings.contains("region") && internal::IsName(settings.at("region"), "-"))
    assumed["AWS_REGION"] = settings.at("region");
  ClientVariables change = ClientVariables::For(endpoint, keys, assumed);
  const std::string direct = change.set["NO_PROXY"];
  if (keys_were_given) change.set.erase("AWS_SECRET_ACCESS_KEY");
  for (const char* name : {"AWS_ENDPOINT_URL", "NO_PROXY", "no_proxy"}) change.set.erase(name);
  if (arguments.output.json) return console.Print(JsonLine(endpoint, change.set));
  console.Print("unset AWS_ENDPOINT_URL AWS_SESSION_TOKEN");
  for (const auto& [name, value] : change.set)
    console.Print(fmt::format("export {}={}", name, value));
  console.Print(fmt::format(R"(export no_proxy="${{no_proxy:-${{NO_PROXY:-}}}},{}")", direct));
  console.Print(R"(export NO_PROXY="$no_proxy")");
  if (keys_were_given)
    console.Print(fmt::format("export AWS_SECRET_ACCESS_KEY=\"${}\"", kSecretVariable));
}

std::string Advice(const std::string& endpoint) {
  return fmt::format(
      "Serving S3 at {0} until SIGTERM or Ctrl-C. With the variables above, these use it:\n"
      "  boto3, the AWS CLI, s5cmd, deltalake, Polars, Lance, DuckDB and pyarrow's URLs.\n"
      "Give any other client that endpoint, those keys and path-style addresses. For Spark:\n"
      "  --conf spark.hadoop.fs.s3a.endpoint={0} --conf "
      "spark.hadoop.fs.s3a.path.style.access=true\n"
      "Health: {0}/healthz. Metrics: {0}/metrics.",
      endpoint);
}

// Tells when a server should end.
class StopRequests {
 public:
  // Under nohup, a hang-up is no such request.
  StopRequests() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hang_up {};
    sigaction(SIGHUP, nullptr, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    signals_ = internal::Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  }

  void Await(bool or_end_of_stdin) {
    std::array<pollfd, 2> sources = {
        {{signals_.get(), POLLIN, 0}, {or_end_of_stdin ? STDIN_FILENO : -1, POLLIN, 0}}};
    while (poll(sources.data(), sources.size(), -1) < 0) {
    }
    Take();
  }

  // Says whether a signal had come.
  bool Take() {
    signalfd_siginfo signal{};
    return read(signals_.get(), &signal, sizeof signal) > 0;
  }

 private:
  internal::Descriptor signals_;
};

std::string OutcomeOfCommand(int status) {
  return WIFSIGNALED(status)
             ? fmt::format("The command was ended by signal {}.", WTERMSIG(status))
             : fmt::format("The command exited with status {}.", WEXITSTATUS(status));
}

// Gives the command's status, as waitpid does.
int RunAndReport(const Arguments& arguments, Console& console) {
  const auto exited = [](int code) { return W_EXITCODE(code, 0); };
  if (const auto path = CheckJobReportPath(arguments.report); !path) {
    Reporter reporter(arguments, console);
    reporter.LeaveStdoutToData();
    reporter.OnRecord({.error = path.error()});
    return exited(kExitUsage);
  }
  GatewayHost host(arguments, console);
  JobWatch& watch = host.watch();
  // The command's arguments may hold secrets.
  watch.SetSubject(arguments.operands.front());
  gateway::Options options = arguments.gateway;
  options.keys = gateway::RandomKeys();
  const Result<Gateway*> gateway = host.Start(options);
  if (!gateway) return exited(host.Fail(gateway.error()));

  const ClientVariables change = ChangeOfOwnVariables(options, (*gateway)->endpoint());
  HoldSignals();
  const Result<pid_t> child =
      StartChild(arguments.operands, change.AppliedTo(OwnVariables()), /*silenced=*/false,
                 /*own_group=*/arguments.deadline && !HasTerminal());
  if (!child) {
    host.Fail(child.error());
    return exited(child.error().code() == Code::kNotFound ? kExitNoSuchCommand : kExitCannotRun);
  }
  std::optional<int> overdue_status;
  const auto on_stop = [&](int signal, bool overdue) {
    // Whoever has asked may not wait for the command.
    if (!overdue) return watch.WriteInterimReport("Interrupted.");
    overdue_status = signal == SIGKILL ? kExitKilledAtDeadline : kExitAtDeadline;
    // On another thread, since a full stderr must not keep SIGKILL from following.
    watch.ReportSoon(Error(
        Code::kTimeout, fmt::format("{}; the command was sent {}", watch.DeadlineError().message(),
                                    signal == SIGKILL ? "SIGKILL" : "SIGTERM")));
  };
  const int status = Supervise(*child, {watch.deadline(), on_stop});
  const bool reported =
      watch.Finish((overdue_status ? "Stopped at its deadline. " : "") + OutcomeOfCommand(status));
  (*gateway)->Drain(kDrainAfterCommand);
  host.Stop();
  if (overdue_status) return exited(*overdue_status);
  return status == 0 && !reported ? exited(kExitFailed) : status;
}

}  // namespace

int RunThroughGateway(const Arguments& arguments, Console& console) {
  return ExitLike(RunAndReport(arguments, console));
}

ExitCode ServeGateway(const Arguments& arguments, Console& console) {
  StopRequests stop;
  GatewayHost host(arguments, console);
  gateway::Options options = arguments.gateway;
  const auto given = arguments.supervised ? std::optional<Credentials>() : GivenKeys(options);
  if (!given) return host.Fail(given.error());
  options.keys = given->value_or(gateway::RandomKeys());
  options.serves_metrics = true;
  const Result<Gateway*> gateway = host.Start(options);
  if (!gateway) return host.Fail(gateway.error());

  if (arguments.supervised) {
    PrintForSupervisor(options, (*gateway)->endpoint(), console);
  } else {
    PrintVariables(arguments, (*gateway)->endpoint(), options.keys, given->has_value(), console);
  }
  console.Flush();
  if (!*given && console.stdout_ended()) return kExitFailed;  // Nobody has its keys.
  if (!arguments.output.quiet && !arguments.output.json)
    console.Log(Advice((*gateway)->endpoint()));
  stop.Await(arguments.supervised);
  bool drained = false;
  for (auto left = kLongestDrain / kDrainStep; left > 0 && !drained && !stop.Take(); --left) {
    drained = (*gateway)->Drain(kDrainStep);
  }
  host.Stop();
  if (!drained) console.Say("stopped before all requests had been answered");
  return drained ? kExitDone : kExitFailed;
}

}  // namespace tidegate::cli
