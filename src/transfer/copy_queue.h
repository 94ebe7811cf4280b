#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>

#include "base/range.h"
#include "transfer/file_copy.h"
#include "transfer/job.h"

namespace tidegate::transfer {

struct CopyLimits {
  // The limits that suit the settings of the two sides.
  static CopyLimits For(const Location& from, const Location& to);

  // Small files under way. More than the library sends at once, so that its pacer has a queue.
  std::size_t small_files = 512;
  std::size_t large_files = 4;
  std::uint64_t largest_small_file = 8 * internal::kMiB;
  // Bytes held for the files under way. A large file counts as two of the largest small ones.
  std::uint64_t bytes = 128 * internal::kMiB;
  // Large files that stream need no bytes. More than `large_files` of them start while those under
  // way are too few to fill a fast, far link.
  std::size_t streamed_files = 32;
  std::uint64_t streamed_bytes = internal::kGiB;
  // Files that wait for their turn. Listing this far ahead gives most jobs their total early.
  std::size_t waiting = 50'000;
};

// Runs copies side by side within CopyLimits. A file's memory is reserved from before its read
// until after its write, so a slow destination holds back the source and cannot deadlock with it.
// Small and large files wait in separate lines. It knows nothing of where the files come from or
// of what happens to them afterwards.
class CopyQueue {
 public:
  using OnEnd = std::function<void(const FileCopy&, const Result<Copied>&)>;

  // `on_end` is called for each file that was started. After the job has stopped, none starts.
  CopyQueue(Job& job, CopyLimits limits, OnEnd on_end);

  void Add(FileCopy file);
  // Whether the caller should hold back further files until one has ended.
  bool full() const { return small_.waiting.size() + large_.waiting.size() >= limits_.waiting; }

  std::size_t small_under_way() const { return small_.under_way; }
  std::size_t large_under_way() const { return large_.under_way; }
  std::uint64_t bytes_reserved() const { return reserved_; }

 private:
  struct Line {
    std::deque<FileCopy> waiting;
    std::size_t under_way = 0;
  };

  bool IsLarge(const FileCopy& file) const;
  std::uint64_t Cost(const FileCopy& file) const;
  bool HasPlace(const FileCopy& large) const;
  bool Fits(const FileCopy& file) const;
  void Admit();
  Task<Status> CopyNext(Line& line);

  Job& job_;
  CopyLimits limits_;
  OnEnd on_end_;
  Line small_;
  Line large_;
  // Large files that only wait for their commit. They make room, so that the next ones can join it.
  std::size_t spooled_ = 0;
  std::uint64_t reserved_ = 0;
  std::uint64_t streaming_ = 0;  // The sizes of the files under way that stream.
};

// Runs the reads that decide whether to copy or delete a file, in order and in bounded memory.
class CheckQueue {
 public:
  explicit CheckQueue(Job& job) : job_(job) {}

  // Spawns `check`, which holds at most `bytes`, once there is room. After the job has stopped,
  // none starts.
  void Add(std::uint64_t bytes, Task<Status> check);
  // Whether the caller should hold back further checks.
  bool full() const;

 private:
  struct Waiting {
    std::uint64_t cost;
    Task<Status> check;
  };

  void Admit();
  Task<Status> Run(Waiting next);

  Job& job_;
  std::deque<Waiting> waiting_;
  std::uint64_t reserved_ = 0;
};

}  // namespace tidegate::transfer
