#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "providers/goosefs/cluster.h"

namespace tidegate::internal::goosefs {

// Provider::List, in byte order, on a master that only gives one whole directory at a time.
//
// A page token holds the key that the page starts at, so any store can go on from it. The entries
// that were fetched and not yet given are kept for a while under that token, since otherwise each
// page of a large directory would fetch all of it again.
class Lister {
 public:
  struct Entry {
    bool is_directory() const { return key.ends_with('/'); }

    std::string key;
    std::int64_t id = 0;
    std::uint64_t size = 0;
    WallTime modified{};
  };
  using Entries = std::vector<Entry>;  // In falling order, so that the next is the last.

  Task<Result<ListPage>> List(Cluster& cluster, ListOptions options, Cancellation cancel);

 private:
  struct Paused {
    ListOptions options;  // Of the page that would follow.
    TimePoint expires;
    Entries entries;
  };

  std::list<Paused> paused_;  // The oldest first.
};

}  // namespace tidegate::internal::goosefs
