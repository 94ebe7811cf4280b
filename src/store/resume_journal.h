#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "async/descriptor_budget.h"
#include "base/descriptor.h"
#include "store/context.h"

namespace tidegate::internal {

// The local record of how far one large transfer has come, so that a later process can take it up.
//
// It is a text file that is named by a hash of the destination, and only grows. Its first line has
// the format's version, a hash of the source's revision and of the write's properties, and the
// fields that name the unfinished upload or file. Each further line describes bytes that have
// arrived, with their checksum. Nothing is synced to disk: a record that is lost costs its bytes
// again, and one whose bytes are lost fails its checksum.
class ResumeJournal {
 public:
  using Fields = std::vector<std::string>;

  // Null if another process has it. Also, with a warning, if it cannot be made.
  static Task<std::unique_ptr<ResumeJournal>> Open(const ResumeOptions& options,
                                                   const StoreContext& store,
                                                   const WriteTarget& target,
                                                   const StoreContext& source,
                                                   const ObjectInfo& object);

  // What an earlier transfer to this destination has left. Empty if nothing.
  const Fields& unfinished() const { return unfinished_; }
  // Its records, if it was this very transfer. Otherwise none.
  const std::vector<Fields>& records() const { return records_; }

  // Forgets all that, for a transfer that starts afresh.
  Task<void> Restart(Fields unfinished);
  // Ends once the record is in the file. A failure only means that less can be resumed.
  Task<void> Add(std::vector<Fields> records);

  // Whether the user wants nothing resumed.
  bool gives_up() const { return give_up_ && *give_up_; }
  // Whether what has arrived is worth keeping after `error`. If so, the user is told.
  bool KeepsAfter(const Error& error) const;
  void ReportResumed(std::uint64_t bytes) const;
  // When the transfer is over, one way or the other.
  Task<void> Remove();

 private:
  ResumeJournal(Runtime& runtime, const ResumeOptions& options)
      : runtime_(runtime), give_up_(options.give_up), writing_(runtime.loop) {}

  Result<bool> Load();
  Task<void> Write(std::string text, bool afresh);

  Runtime& runtime_;
  std::shared_ptr<const std::atomic<bool>> give_up_;
  std::string path_;
  std::string url_;  // Of the destination.
  std::string fingerprint_;
  std::uint64_t size_ = 0;
  KeptDescriptor counted_;
  Descriptor file_;  // Locked.
  Mutex writing_;
  Fields unfinished_;
  std::vector<Fields> records_;
  bool has_records_ = false;
};

}  // namespace tidegate::internal
