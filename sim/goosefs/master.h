#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "sim/goosefs/options.h"
#include "sim/goosefs/tree.h"
#include "sim/goosefs/wire.h"
#include "sim/goosefs/workers.h"

namespace tidegate::sim::goosefs {

// The leading master's calls. All masters share this state, as real ones share a journal.
class Master {
 public:
  Master(Tree& tree, Workers& workers, const GooseFsOptions& options)
      : tree_(tree), workers_(workers), options_(options) {}

  // Gives the framed reply, or throws a Rejection.
  std::string Serve(Rpc rpc, const Fields& request, std::string_view user, WallTime now);
  std::string ListWorkers() const;

 private:
  std::string Apply(Rpc rpc, const Fields& request, std::string_view user, WallTime now);
  std::string List(const std::string& path);
  void Create(const std::string& path, Inode inode, bool make_parents);
  void Complete(const std::string& path, const Fields& request, WallTime now);
  void Rename(const std::string& from, const std::string& to);
  void Remove(const std::string& path, const Fields& options);
  void Persist(const std::string& path);

  Inode& Existing(const std::string& path);
  void CheckVacant(const std::string& path, bool make_parents);
  Message Describe(const std::string& path);
  Message Locate(int worker) const;

  Tree& tree_;
  Workers& workers_;
  const GooseFsOptions& options_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> replies_;  // By operation id.
};

}  // namespace tidegate::sim::goosefs
