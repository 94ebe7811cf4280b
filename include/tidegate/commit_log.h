#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tidegate/bytes.h"
#include "tidegate/future.h"
#include "tidegate/options.h"

namespace tidegate {

// Is shown a commit of another writer, and gives the reason why ours cannot follow it, if there is
// one. It runs on a thread of the client that does no I/O, and holds up this log's other appends.
// It may block and use the client. A deadline or Cancel does not wait for it, so it must own what
// it uses.
using ConflictCheck =
    std::function<std::optional<std::string>(std::int64_t version, std::string_view actions)>;

struct AppendOptions {
  // The version that the actions were made from; -1 for a table that did not exist. Every later
  // commit is checked for conflicts. Unset: the head at the time of the call, or -1 if the actions
  // hold both `protocol` and `metaData`.
  std::optional<std::int64_t> read_version{};
  // Names this append, so that repeating the call commits it at most once. It needs `read_version`.
  // To resume after Code::kOutcomeUnknown, give the error's commit_id() and read_version().
  std::string id{};
  ConflictCheck check{};  // Besides Delta's own rules.
  Timeout timeout{};      // Unset: the `commit_timeout` setting.
};

struct AppendResult {
  std::int64_t version = 0;  // It may hold other appends of this client too.
  // Nothing was written, since `version` has this id, or this `txn` or a later one.
  bool already_committed = false;
};

// The `_delta_log` of one Delta table. docs/commits.md says what stays with the caller.
// Thread-safe and cheap to copy; it keeps its Client open.
class CommitLog {
 public:
  // The newest version, or -1 if there is no table.
  Future<std::int64_t> Latest(CallOptions options = {}) const;

  // The actions of one version, or Code::kNotFound.
  Future<Bytes> Read(std::int64_t version, CallOptions options = {}) const;

  // Commits `actions`, one JSON object a line, exactly once. After Code::kOutcomeUnknown they are
  // in the log once or not at all; after any other error they are not in it.
  Future<AppendResult> Append(std::string actions, AppendOptions options = {}) const;

 private:
  friend struct internal::Access;
  struct State;
  explicit CommitLog(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace tidegate
