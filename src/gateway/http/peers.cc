#include "gateway/http/peers.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

namespace tidegate::gateway {
namespace {

constexpr int kRestPerScan = 10;
constexpr Duration kLeastRest = std::chrono::milliseconds(250);
constexpr Duration kCohortSpan = std::chrono::milliseconds(250);

using Processes = std::map<std::uint32_t, int>;  // By Peer::ports.

// An entry that vanishes or may not be read is no error.
template <class Visit>
void ForEachEntry(const std::filesystem::path& folder, Visit visit) {
  std::error_code code;
  for (std::filesystem::directory_iterator next(folder, code), end; next != end;
       next.increment(code)) {
    visit(next->path());
  }
}

// The tables of proc(5) give a connection's socket, and a process's descriptors link to that.
Processes FillIn(Processes processes) {
  std::map<std::string, std::uint32_t> sockets;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row; std::getline(table, row);) {
      unsigned local = 0;
      unsigned remote = 0;
      unsigned long inode = 0;
      const int read =
          std::sscanf(row.c_str(), "%*s %*[^:]:%x %*[^:]:%x %*s %*s %*s %*s %*s %*s %lu", &local,
                      &remote, &inode);
      const std::uint32_t ports = (local << 16U) | remote;
      if (read == 3 && inode != 0 && processes.contains(ports)) {
        sockets[fmt::format("socket:[{}]", inode)] = ports;
      }
    }
  }
  ForEachEntry("/proc", [&](const std::filesystem::path& process) {
    const auto id = internal::ParseUnsigned(process.filename().string());
    if (!id || sockets.empty() || std::cmp_equal(*id, getpid())) return;
    ForEachEntry(process / "fd", [&](const std::filesystem::path& link) {
      std::error_code code;
      const auto found = sockets.extract(std::filesystem::read_symlink(link, code).string());
      if (found) processes[found.mapped()] = static_cast<int>(*id);
    });
  });
  return processes;
}

}  // namespace

std::shared_ptr<Peer> PeerOf(int socket) {
  // The port is at the same place in both families.
  sockaddr_in6 far{};
  sockaddr_in6 near{};
  socklen_t size = sizeof far;
  getpeername(socket, reinterpret_cast<sockaddr*>(&far), &size);
  std::string address(reinterpret_cast<const char*>(&far), size);
  address.erase(0, offsetof(sockaddr_in6, sin6_flowinfo));
  getsockname(socket, reinterpret_cast<sockaddr*>(&near), &size);
  const std::uint32_t own = ntohs(far.sin6_port);
  return std::make_shared<Peer>(Peer{std::move(address), (own << 16U) | ntohs(near.sin6_port)});
}

void ProcessFinder::Seek(const std::shared_ptr<Peer>& peer) {
  if (std::exchange(peer->sought, true)) return;
  if (loop_.Now() >= cohort_ends_) {
    --cohort_;
    cohort_ends_ = loop_.Now() + kCohortSpan;
  }
  peer->process = cohort_;
  wanted_.emplace_back(peer);
  if (!std::exchange(running_, true)) tasks_.Spawn(Run());
}

Task<void> ProcessFinder::Run() {
  while (!wanted_.empty() && !closing_.cancelled()) {
    std::vector<std::shared_ptr<Peer>> peers;
    Processes processes;
    for (const auto& wanted : std::exchange(wanted_, {})) {
      if (const auto peer = wanted.lock()) processes[peers.emplace_back(peer)->ports] = 0;
    }
    const TimePoint start = loop_.Now();
    TG_AWAIT(processes, internal::RunBlocking(loop_, [&processes] { return FillIn(processes); }));
    for (const auto& peer : peers) peer->process = processes[peer->ports];
    const Duration rest = std::max(kLeastRest, kRestPerScan * (loop_.Now() - start));
    TG_AWAIT_VOID(internal::Sleep(loop_, rest, closing_));
  }
  running_ = false;
}

}  // namespace tidegate::gateway
