#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/gateway.h"
#include "tidegate/client.h"
#include "transfer/options.h"

namespace tidegate::cli {

enum class Verb {
  kPrint,
  kCopy,
  kSync,
  kMove,
  kList,
  kCat,
  kStat,
  kRemove,
  kDiskUsage,
  kPresign,
  kMakeBucket,
  kRemoveBucket,
  kListBuckets,
  kUploads,
  kCommit,
  kCheck,
  kSimulate,
  kServeModel,
  kDemo,
  kRun,
  kServe
};

// Whether the verb has a source and a destination.
inline bool Copies(Verb verb) {
  return verb == Verb::kCopy || verb == Verb::kSync || verb == Verb::kMove;
}

struct OutputFlags {
  bool json = false;
  bool stats = false;
  bool quiet = false;
  bool verbose = false;
};

struct Arguments {
  Verb verb = Verb::kPrint;
  std::string op;    // The verb as it is typed.
  std::string text;  // For kPrint: the help or the version.
  std::vector<std::string> operands;
  transfer::Options transfer;
  std::vector<Settings> settings;  // For each operand.
  OutputFlags output;

  bool resume = true;
  // For cp, sync, mv, rm and run.
  std::optional<std::chrono::nanoseconds> deadline;  // From the start of the job.
  std::chrono::nanoseconds progress_interval = std::chrono::seconds(30);  // With no terminal.

  bool human_sizes = false;  // For du.
  PresignOptions presign;
  bool force = false;  // For rb.
  // For uploads.
  bool abort = false;
  std::optional<std::chrono::nanoseconds> older_than;

  AppendOptions append;

  std::uint64_t first_seed = 1;
  std::uint64_t last_seed = 1;
  bool show = false;
  std::string report;  // A path that ends in .html, .htm or .svg, or none.

  // Without its keys. The command of `run` is in `operands`.
  gateway::Options gateway;
  // For `serve`: it ends when its stdin does, so that it cannot outlive the program that started
  // it.
  bool supervised = false;
  std::uint16_t port = 0;

  std::string dialect = "s3";
  bool one_write_per_second = false;
  std::vector<std::string> limits;
  std::vector<std::string> faults;
};

// The error of a flag that came with no value.
Error NeedsValue(std::string_view flag);

// `words` is the command line without the program's name. After an error, which never repeats a
// setting's value, `arguments` holds `op` and `output` as far as they were understood.
Result<void> ParseArguments(const std::vector<std::string>& words, Arguments& arguments);

}  // namespace tidegate::cli
