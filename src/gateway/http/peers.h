#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "async/task_group.h"
#include "gateway/common.h"

namespace tidegate::gateway {

// The far end of a connection.
struct Peer {
  std::string address;      // Its bytes, without the port.
  std::uint32_t ports = 0;  // Its own, and then the gateway's.
  bool sought = false;
  // Zero if it is not known. While it is sought, a negative number that is shared by peers
  // who came at about the same time. That keeps a newcomer apart from an older crowd, however long
  // a search takes.
  int process = 0;
};

std::shared_ptr<Peer> PeerOf(int socket);

// Finds which process of this machine is behind a connection. On loopback all callers have one
// address, so this is what tells them apart. It reads /proc, for many peers at once, and spends a
// small share of the time on that at most.
class ProcessFinder {
 public:
  ProcessFinder(Loop& loop, internal::TaskGroup& tasks, Cancellation closing)
      : loop_(loop), tasks_(tasks), closing_(std::move(closing)) {}

  // Starts to look for `peer->process`, unless that has been done.
  void Seek(const std::shared_ptr<Peer>& peer);

 private:
  Task<void> Run();

  Loop& loop_;
  internal::TaskGroup& tasks_;
  Cancellation closing_;
  std::vector<std::weak_ptr<Peer>> wanted_;
  int cohort_ = 0;  // The stand-in for Peer::process, until `cohort_ends_`.
  TimePoint cohort_ends_{};
  bool running_ = false;
};

}  // namespace tidegate::gateway
