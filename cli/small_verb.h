#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/process.h"
#include "transfer/job.h"
#include "transfer/location.h"

// The frame around the verbs that copy nothing and print their own results: du, presign, mb, rb,
// uploads, and ls of buckets.

namespace tidegate::cli {

// The members of a JSON object, in order.
using JsonFields =
    std::vector<std::pair<std::string, std::variant<std::string, std::uint64_t, bool>>>;

// A verb's work on one operand.
struct SmallVerb {
  // Prints `line`, made safe for a terminal, or with --json the verb's name and `fields`.
  void Print(const std::string& line, const JsonFields& fields) const;
  // The same for an `action` on `url`, unless --quiet hides it. `done` and `planned` start the line
  // of a real run and of a dry one.
  void PrintAction(const char* action, const char* done, const char* planned,
                   const std::string& url, JsonFields more = {}) const;

  const Store& store() const { return location.root->store; }

  const Arguments& arguments;
  Console& console;
  transfer::Job& job;
  const transfer::Location& location;
};

// Runs `verb` on each operand. Its error is reported, and so are the failures of its job.
ExitCode RunSmallVerb(const Arguments& arguments, Console& console,
                      internal::Status (*verb)(const SmallVerb&));

internal::Status DiskUsage(const SmallVerb& run);
internal::Status Presign(const SmallVerb& run);
internal::Status Uploads(const SmallVerb& run);

}  // namespace tidegate::cli
