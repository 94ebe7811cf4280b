#pragma once

#include <atomic>
#include <string>

namespace tidegate::cli {

enum ExitCode {
  kExitDone = 0,
  kExitFailed = 1,
  kExitUsage = 2,
  kExitConflict = 3,
  kExitOutcomeUnknown = 4,
  kExitInterrupted = 130,
};

// Sets up the signals, the standard descriptors and the open-file limit. Call it first.
void PrepareProcess();

// Undoes PrepareProcess, between a fork and an exec.
void RestoreProcess();

// Whether SIGINT, SIGTERM or SIGHUP has come. The process then has just under a second to clean up
// and exit; after that it is ended with kExitInterrupted.
bool Interrupted();

// Set by SIGINT alone: a person has stopped the job, and does not want it resumed.
const std::atomic<bool>& GaveUp();

// Of the environment. Empty if it is not set.
std::string Variable(const char* name);

// The command's folder `name` in the user's cache. Empty if there is no home.
std::string CacheFolder(const std::string& name);

}  // namespace tidegate::cli
