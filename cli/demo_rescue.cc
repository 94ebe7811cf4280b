#include "cli/demo_rescue.h"

#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/time.h"
#include "cli/client_variables.h"
#include "cli/process.h"
#include "gateway/gateway.h"
#include "sim/model_server.h"

namespace tidegate::cli {
namespace {

constexpr std::chrono::seconds kLongestOtherRun(12);
constexpr std::chrono::milliseconds kChildPoll(20);

constexpr const char* kWithPyarrow = R"(
import concurrent.futures, os, sys, pyarrow.fs
store, bucket = pyarrow.fs.FileSystem.from_uri(sys.argv[2])
def upload(name):
    with store.open_output_stream(bucket + "/" + name) as out:
        out.write(open(sys.argv[1] + name, "rb").read())
with concurrent.futures.ThreadPoolExecutor(32) as pool:
    for name in os.listdir(sys.argv[1]):
        pool.submit(upload, name)
)";

constexpr const char* kWithBoto3 = R"(
import concurrent.futures, os, sys, boto3
client, bucket = boto3.client("s3"), sys.argv[2].split("/")[2]
with concurrent.futures.ThreadPoolExecutor(64) as pool:
    for name in os.listdir(sys.argv[1]):
        pool.submit(client.put_object, Bucket=bucket, Key=name, Body=open(sys.argv[1] + name, "rb").read())
)";

// The status as waitpid gives it, or nothing if the command had to be ended.
Result<std::optional<int>> RunBriefly(const std::vector<std::string>& command,
                                      const Variables& variables) {
  TG_ASSIGN(const pid_t child, StartChild(command, variables, /*silenced=*/true));
  int status = 0;
  for (auto left = kLongestOtherRun / kChildPoll; left > 0 && !Interrupted(); --left) {
    if (waitpid(child, &status, WNOHANG) == child) return status;
    std::this_thread::sleep_for(kChildPoll);
  }
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  return std::nullopt;
}

std::string NameOfFile(int file) { return fmt::format("file-{:03}", file); }

// Gives the folder, with a slash at its end. Each file holds its own name.
Result<std::shared_ptr<const std::string>> MakeFolderOfFiles() {
  std::string path = std::filesystem::temp_directory_path() / "tidegate-demo-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    return Error(Code::kFailed, "cannot make the folder " + path);
  for (int file = 0; file < kRescueFiles; ++file)
    std::ofstream(path + '/' + NameOfFile(file)) << NameOfFile(file);
  return std::shared_ptr<const std::string>(new std::string(path + '/'),
                                            [](const std::string* folder) {
                                              std::error_code ignored;
                                              std::filesystem::remove_all(*folder, ignored);
                                              delete folder;
                                            });
}

}  // namespace

std::optional<OtherClient> FindOtherClient() {
  const std::vector<OtherClient> known = {
      {"pyarrow",
       {"python3", "-c", "from pyarrow.fs import S3FileSystem"},
       {"python3", "-c", kWithPyarrow}},
      {"boto3", {"python3", "-c", "import boto3"}, {"python3", "-c", kWithBoto3}},
      {"s5cmd", {"s5cmd", "version"}, {"s5cmd", "cp"}},
      {"the AWS CLI", {"aws", "--version"}, {"aws", "s3", "cp", "--recursive"}},
  };
  for (const OtherClient& client : known) {
    if (RunBriefly(client.probe, OwnVariables()).value_or(std::nullopt) == 0) return client;
  }
  return std::nullopt;
}

Result<DemoOutcome> RunOtherClient(const OtherClient& client, bool through_gateway) {
  sim::Model model;
  model.AddLimit({.classes = {sim::RequestClass::kWrite}, .rate = kRescueWritesPerSecond});
  const std::string bucket = model.options().buckets.front();
  TG_ASSIGN(const auto server, sim::ModelServer::Start(model, {}));
  const Credentials keys = gateway::RandomKeys();
  std::unique_ptr<gateway::Gateway> gateway;
  if (through_gateway) {
    const Settings settings = {
        {"endpoint", server->endpoint()}, {"region", "us-east-1"}, {"skip_signature", "true"}};
    TG_ASSIGN(gateway, gateway::Gateway::Start(Client(), {.settings = settings, .keys = keys}));
  }
  TG_ASSIGN(const auto folder, MakeFolderOfFiles());
  std::vector<std::string> command = client.upload;
  command.insert(command.end(), {*folder, fmt::format("s3://{}/", bucket)});
  const std::string endpoint = gateway ? gateway->endpoint() : server->endpoint();
  Variables own = OwnVariables();
  own["AWS_ENDPOINT_URL"] = endpoint;  // For a release that knows no other.

  const auto start = std::chrono::steady_clock::now();
  TG_ASSIGN(const auto status,
            RunBriefly(command, ClientVariables::For(endpoint, keys, own).AppliedTo(own)));
  DemoOutcome outcome{.seconds = internal::ToSeconds(std::chrono::steady_clock::now() - start),
                      .cut_short = !status};
  gateway.reset();
  server->Stop();
  outcome.sent = static_cast<std::uint64_t>(model.counts().requests);
  outcome.refused = static_cast<std::uint64_t>(model.counts().throttled);
  for (int file = 0; file < kRescueFiles; ++file) {
    if (model.Read(bucket, NameOfFile(file)) != NameOfFile(file)) ++outcome.lost;
  }
  return outcome;
}

}  // namespace tidegate::cli
