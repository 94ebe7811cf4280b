#include "cli/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

namespace tidegate::cli {
namespace {

constexpr suseconds_t kGraceMicroseconds = 950'000;

std::atomic<bool> interrupted = false;
std::atomic<bool> gave_up = false;
// As the process was started.
std::map<int, struct sigaction> first_actions;
sigset_t first_mask;
rlimit first_file_limit{};

void OnInterrupt(int signal) {
  if (signal == SIGINT) gave_up = true;
  if (interrupted.exchange(true)) return;
  const itimerval grace{.it_interval = {}, .it_value = {0, kGraceMicroseconds}};
  setitimer(ITIMER_REAL, &grace, nullptr);
}

void OnGraceOver(int /*signal*/) {
  constexpr std::string_view kMessage =
      "tidegate: interrupted; the clean-up took too long, so an unfinished upload may remain\n";
  pollfd entry{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (poll(&entry, 1, 0) > 0) std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kExitInterrupted);
}

void Handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, &first_actions[signal]);
}

bool IsIgnored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// A socket or file must not take the number of a closed standard stream. The stand-in is open the
// wrong way round, so that using it still fails.
void ReserveStandardDescriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0)
      open("/dev/null", O_CLOEXEC | (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY));
  }
}

void RaiseOpenFileLimit() {
  getrlimit(RLIMIT_NOFILE, &first_file_limit);
  const rlimit limit{first_file_limit.rlim_max, first_file_limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void PrepareProcess() {
  ReserveStandardDescriptors();
  RaiseOpenFileLimit();
  Handle(SIGALRM, OnGraceOver);
  Handle(SIGINT, OnInterrupt);
  Handle(SIGTERM, OnInterrupt);
  if (!IsIgnored(SIGHUP)) Handle(SIGHUP, OnInterrupt);  // nohup has the last word.
  // These two become errors of the write that caused them.
  Handle(SIGPIPE, SIG_IGN);
  Handle(SIGXFSZ, SIG_IGN);
  Handle(SIGCHLD, SIG_DFL);  // If it were ignored, a child's status would be lost.
  sigprocmask(SIG_BLOCK, nullptr, &first_mask);
}

void RestoreProcess() {
  for (const auto& [signal, action] : first_actions) sigaction(signal, &action, nullptr);
  sigprocmask(SIG_SETMASK, &first_mask, nullptr);
  setrlimit(RLIMIT_NOFILE, &first_file_limit);
}

const std::atomic<bool>& GaveUp() { return gave_up; }

bool Interrupted() { return interrupted; }

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// As the XDG Base Directory Specification has it.
std::string CacheFolder(const std::string& name) {
  const std::string cache = Variable("XDG_CACHE_HOME");
  if (cache.starts_with('/')) return cache + "/tidegate/" + name;
  const std::string home = Variable("HOME");
  return home.starts_with('/') ? home + "/.cache/tidegate/" + name : "";
}

}  // namespace tidegate::cli
