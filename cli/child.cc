#include "cli/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <system_error>
#include <tuple>

#include "base/descriptor.h"
#include "cli/process.h"

namespace tidegate::cli {
namespace {

constexpr int kExitOfSignal = 128;

sigset_t HeldSignals() {
  sigset_t held;
  sigemptyset(&held);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD}) {
    sigaddset(&held, signal);
  }
  return held;
}

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A terminal signals the whole process group, but for a hang-up, which the session's leader gets.
bool HasReached(pid_t child, const siginfo_t& signal) {
  const bool to_leader = signal.si_signo == SIGHUP && getsid(0) == getpid();
  const bool of_terminal = signal.si_code == SI_KERNEL && signal.si_signo != SIGALRM && !to_leader;
  return of_terminal ? getpgid(child) == getpgrp() : signal.si_pid == child;
}

// Says whether a held signal came. It may give up before `limit`.
bool AwaitSignal(siginfo_t& signal, std::optional<std::chrono::steady_clock::time_point> limit) {
  const sigset_t held = HeldSignals();
  if (!limit) return sigwaitinfo(&held, &signal) > 0;
  const std::chrono::nanoseconds left = *limit - std::chrono::steady_clock::now();
  const std::int64_t nanos = std::max<std::int64_t>(0, left.count());
  const timespec wait{.tv_sec = nanos / std::nano::den, .tv_nsec = nanos % std::nano::den};
  return sigtimedwait(&held, &signal, &wait) > 0;
}

}  // namespace

Variables OwnVariables() {
  Variables variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != text.npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

Result<pid_t> StartChild(std::vector<std::string> command, const Variables& variables,
                         bool silenced, bool own_group) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> words = Pointers(command);
  const std::vector<char*> environment = Pointers(entries);
  const auto failure = [&command](int number) {
    return internal::MakeError(number == ENOENT ? Code::kNotFound : Code::kFailed,
                               "cannot run {}: {}", command.front(),
                               std::generic_category().message(number));
  };
  // It closes at the exec, or else brings the reason.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return failure(errno);
  const internal::Descriptor reader(ends[0]);
  internal::Descriptor writer(ends[1]);
  const pid_t child = fork();
  int number = errno;
  if (child < 0) return failure(number);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (own_group) setpgid(0, 0);
    const int nothing = silenced ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int stream = 0; silenced && stream <= STDERR_FILENO; ++stream) dup2(nothing, stream);
    RestoreProcess();
    execvpe(words.front(), words.data(), environment.data());
    number = errno;
    std::ignore = write(writer.get(), &number, sizeof number);
    _exit(kExitFailed);
  }
  writer = internal::Descriptor();
  if (read(reader.get(), &number, sizeof number) <= 0) return child;
  waitpid(child, nullptr, 0);
  return failure(number);
}

bool HasTerminal() { return internal::Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC)).valid(); }

void HoldSignals() {
  const sigset_t held = HeldSignals();
  sigprocmask(SIG_BLOCK, &held, nullptr);
}

int Supervise(pid_t child, Supervision supervision) {
  auto& due = supervision.deadline;
  const pid_t target = due && getpgid(child) == child ? -child : child;
  int at_deadline = SIGTERM;
  while (true) {
    siginfo_t signal{};
    if (!AwaitSignal(signal, due)) {
      if (!due || std::chrono::steady_clock::now() < *due) continue;
      kill(target, at_deadline);
      due = std::chrono::steady_clock::now() + kKillAfter;
      if (at_deadline == SIGKILL) due.reset();
      if (supervision.on_stop) supervision.on_stop(at_deadline, /*overdue=*/true);
      at_deadline = SIGKILL;
      continue;
    }
    if (signal.si_signo != SIGCHLD && !HasReached(child, signal)) kill(target, signal.si_signo);
    const bool stops =
        signal.si_signo == SIGINT || signal.si_signo == SIGTERM || signal.si_signo == SIGHUP;
    if (stops && supervision.on_stop) supervision.on_stop(signal.si_signo, /*overdue=*/false);
    // As a container's first process, this inherits orphans too.
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return status;
    }
  }
}

int ExitLike(int status) {
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  prctl(PR_SET_DUMPABLE, 0);  // Its core would hold the store's credentials.
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  return kExitOfSignal + signal;
}

}  // namespace tidegate::cli
