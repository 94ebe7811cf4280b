#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "providers/file/file_info.h"
#include "providers/file/posix.h"
#include "providers/provider.h"

namespace tidegate::internal {

// A new file, written under a temporary name beside its destination and then renamed, so that the
// destination always holds a whole file. Every method blocks. Write, Scan and CopyFrom may run
// side by side.
class StagedFile {
 public:
  // `id` is a Loop::RandomId.
  StagedFile(std::string destination, WriteTarget target, std::string id);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { Discard(); }

  // Makes the temporary file, and the folders that it needs.
  Status Create();
  // In its place: opens the temporary file that Leave, or a kill, has left for a file of `size`.
  Status TakeUp(std::uint64_t size);
  // Closes the temporary file, and lets it stay.
  void Leave();
  // Lets the file hold no descriptor between the calls that follow, where its file system allows.
  void CloseBetweenSteps();
  Status Write(std::uint64_t offset, std::string_view data, const StopFlag& stop) const;
  // Gives `span`, all of which has been written, to `take` in order.
  Status Scan(Span span, const std::function<void(std::string_view)>& take) const;
  Status CopyFrom(const SourceFile& source, Span span, std::uint64_t offset,
                  const StopFlag& stop) const;
  // Checks the target's condition and renames the file, as one step.
  Result<PutResult> Publish(const StopFlag& stop);
  // Unless the file was published, removes it and the folders that were made for it.
  void Discard();

 private:
  bool conditional() const { return target_.condition.kind() != Condition::Kind::kNone; }
  bool exact_mode() const { return target_.file_options && target_.file_options->exact; }
  mode_t permissions() const;
  Status FindDestination();
  Status MakeFolder(const std::string& folder);
  Status OpenTemporary();
  Status SetProperties();
  Result<Descriptor> Reopen() const;
  Result<PutResult> Seal();
  Status Rename(const StopFlag& stop) const;
  Status RenameIfAbsent() const;
  Status RenameUnderLock(const StopFlag& stop) const;

  std::string destination_;  // After Create, never a symbolic link.
  WriteTarget target_;
  std::string id_;
  std::optional<FileStatus> old_;                // The file at the destination, as Create found it.
  std::string temporary_;                        // Empty unless the temporary file exists.
  std::size_t old_folders_ = std::string::npos;  // Longer folder paths were made for this file.
  Descriptor file_;
  // Both are set by CloseBetweenSteps. A mapping keeps the lock that marks the file as in use.
  std::shared_ptr<void> mapping_;
  FileStatus when_closed_{};
};

}  // namespace tidegate::internal
