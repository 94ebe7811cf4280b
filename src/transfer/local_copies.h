#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

// What a copy or a move to a disk needs besides the bytes of its files. All of it may block.

namespace tidegate::transfer {

// Makes the folders of a copy from one local folder to another with the permissions of their
// sources, before any file is in them. A folder that is there already stays as it is.
class FolderMaker {
 public:
  // If `exact`, as for a move, the umask does not apply and the owner is kept.
  explicit FolderMaker(bool exact) : exact_(exact) {}
  FolderMaker(const FolderMaker&) = delete;
  FolderMaker& operator=(const FolderMaker&) = delete;
  // Takes back the owner's right to write, from the folders whose sources lack it.
  ~FolderMaker();

  // Makes `to` and the folders of `relative` in it. Both `from` and `to` end in a slash.
  internal::Status MakeFor(const std::string& from, const std::string& to,
                           const std::string& relative);

 private:
  internal::Status Make(const std::string& from, const std::string& to);

  bool exact_;
  std::string last_;  // A listing gives the files of a folder in a row.
  std::vector<std::pair<std::string, std::uint32_t>> read_only_;
};

// Gives `to` the owner, the mode and the extended attributes of `from`, as far as the caller's
// rights and the file system allow.
void KeepAttributes(const std::string& from, const std::string& to);

// Makes files and their names outlast a power cut.
class Flusher {
 public:
  void Add(const std::string& path);
  internal::Status Flush() const;

 private:
  std::vector<std::string> files_;  // Unless there are so many that whole file systems are quicker.
  std::size_t count_ = 0;
  std::map<std::uint64_t, std::string> devices_;  // A path on each.
};

}  // namespace tidegate::transfer
