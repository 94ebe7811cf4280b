#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

// The command that `run` runs.

namespace tidegate::cli {

using Variables = std::map<std::string, std::string>;

Variables OwnVariables();

// Starts `command`, found on the PATH, with the streams, signals and limits that this process was
// started with. It gets SIGTERM if the calling thread ends first. With `silenced`, its streams are
// /dev/null. With `own_group`, Supervise signals all that it starts too. Code::kNotFound if there
// is no such program.
Result<pid_t> StartChild(std::vector<std::string> command, const Variables& variables,
                         bool silenced = false, bool own_group = false);

// Whether this process has a terminal, which a child in a group of its own could not read.
bool HasTerminal();

// Holds back the signals that Supervise passes on. Call it before StartChild.
void HoldSignals();

// How long a child has between the SIGTERM of a deadline and SIGKILL.
inline constexpr std::chrono::seconds kKillAfter(5);

struct Supervision {
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  // Is told of each signal that asks the child to end. `overdue` if the deadline has sent it.
  std::function<void(int signal, bool overdue)> on_stop{};
};

// Passes signals on to `child` until it has ended, and gives its status as waitpid does.
int Supervise(pid_t child, Supervision supervision = {});

// The exit status for a child's. If a signal has ended the child, it ends this process instead.
int ExitLike(int status);

}  // namespace tidegate::cli
