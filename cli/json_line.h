#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tidegate/commit_log.h"
#include "tidegate/metrics.h"
#include "transfer/check.h"
#include "transfer/job.h"

namespace tidegate::cli {

// One JSON object, in ASCII and with no line end. Fields that do not apply are left out. A byte
// that is not UTF-8 becomes U+FFFD.
std::string JsonLine(std::string_view op, const transfer::Record& record, bool dry_run = false);

// The same for `check`.
std::string JsonLine(const transfer::Findings& findings);

// The same for `commit`.
std::string JsonLine(std::string_view table, const AppendResult& result);

// The same for `serve`. `variables` are those to set.
std::string JsonLine(const std::string& endpoint,
                     const std::map<std::string, std::string>& variables);

// The same for `--stats`.
std::string JsonLine(const Metrics& metrics);

// One line of a long job's log.
struct ProgressRecord {
  double elapsed = 0;
  std::optional<transfer::Progress> progress{};  // `run` has none.
  std::uint64_t served = 0;
  std::string_view holdup{};
  std::string message{};
};
std::string JsonLine(const ProgressRecord& record);

}  // namespace tidegate::cli
