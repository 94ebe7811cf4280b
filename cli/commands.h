#pragma once

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/process.h"

// Each runs its verb, and reports its own failures.

namespace tidegate::cli {

// cp, sync, mv, ls, cat, stat, rm and check.
ExitCode RunStoreVerb(const Arguments& arguments, Console& console);

// Gives kExitDone only if the actions are in the log.
ExitCode Commit(const Arguments& arguments, Console& console);

ExitCode Simulate(const Arguments& arguments, Console& console);

ExitCode ServeModel(const Arguments& arguments, Console& console);

// Gives the command's exit status. If a signal has ended the command, it ends this process too.
int RunThroughGateway(const Arguments& arguments, Console& console);

ExitCode ServeGateway(const Arguments& arguments, Console& console);

// It replaces the process's environment, so no other thread may be running.
ExitCode RunDemo(Console& console);

}  // namespace tidegate::cli
