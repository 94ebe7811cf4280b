#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "async/cleanup.h"
#include "providers/goosefs/cluster.h"

namespace tidegate::internal::goosefs {

// A completed scratch file, and the key that it is to have.
struct Publication {
  std::string scratch;
  std::int64_t id = 0;
  std::uint64_t size = 0;
  std::string key;
  Condition condition;      // kUnchanged is checked by a look, not atomically.
  bool goes_first = false;  // As in Settle.
};

// Renames the file into place, or else disposes of it.
//
// A rename never replaces, which makes Condition::Absent() atomic. An overwrite takes two: the old
// file is renamed aside, and the new one into its place. Between them the key is missing, so the
// second waits for no token, and both go on for a while if the call is cancelled. If the second
// fails, the old file is renamed back. If that fails too, both files stay, and the error names
// them.
Task<Status> Publish(std::shared_ptr<Cluster> cluster, Publication file, Cancellation cancel);

// Removes a scratch file in the background.
std::shared_ptr<Cleanup> Discard(const std::shared_ptr<Cluster>& cluster, const std::string& key);

}  // namespace tidegate::internal::goosefs
