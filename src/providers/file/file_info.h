#pragma once

#include <sys/stat.h>

#include <span>
#include <string>
#include <utility>

#include "base/range.h"
#include "base/status.h"
#include "base/time.h"
#include "providers/file/posix.h"
#include "tidegate/object.h"

// How a file stands for an object: its revision, content type and metadata.

namespace tidegate::internal {

using FileStatus = struct stat;

// A revision is made of the inode number, the size and the modification time. Inode numbers are
// reused at once and the kernel's file clock ticks slowly, so each file that is written gets a
// time of its own, to the nanosecond. Where a time is coarse all the same, the revision also holds
// the inode's generation.
//
// Both give the key-less info of the file that `status` describes.
ObjectInfo DescribeFile(const FileStatus& status, int fd);
ObjectInfo DescribeFile(const FileStatus& status, const std::string& path);

// Gives the file that time of its own, and gives its status. `old` is the file that it will
// replace, or null.
Result<FileStatus> StampFile(int fd, const FileStatus* old);

// Gives the file the time that its writer chose instead.
Result<FileStatus> DateFile(int fd, WallTime modified);

// Whether the file system of `path`, which need not exist yet, has extended attributes.
bool HasAttributes(std::string path);

// Without extended attributes, a content type or metadata is Code::kUnsupported.
Status WriteAttributes(int fd, const std::string& content_type, const Metadata& metadata);

// The error for a FIFO, a socket or a device.
Error NotRegularFile();

// One revision of a regular file, open for reading. Every method blocks.
class SourceFile {
 public:
  // A folder is Code::kNotFound, as a missing file is.
  static Result<SourceFile> Open(const std::string& path, const Condition& condition = {});

  // Without the key.
  const ObjectInfo& info() const { return info_; }

  // The bytes lie within the file. Both fail if another program has changed the file in place.
  Result<Bytes> Read(Span span, const StopFlag& stop) const;
  Status Read(std::uint64_t offset, std::span<char> into, const StopFlag& stop) const;
  // Fails unless the file's status last changed at `changed`. Unlike the revision, that shows a
  // write whose time was set back, but a rename or a new link fails it too.
  Status CheckUntouchedSince(WallTime changed) const;

 private:
  SourceFile(Descriptor file, ObjectInfo info) : file_(std::move(file)), info_(std::move(info)) {}

  Descriptor file_;
  ObjectInfo info_;
};

}  // namespace tidegate::internal
