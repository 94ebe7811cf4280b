#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "transfer/job.h"
#include "transfer/location.h"
#include "transfer/options.h"

namespace tidegate::transfer {

// What shows whether an object is still the one that was seen.
struct Version {
  static Version Of(const ObjectInfo& info) {
    return {info.size, info.modified, info.revision, info.file};
  }

  std::uint64_t size = 0;
  std::chrono::system_clock::time_point modified{};
  std::string revision{};
  std::optional<FileInfo> file{};
};

enum class Verb { kCopy, kSync, kMove };

// One object to copy. What it points to outlives it.
struct FileCopy {
  std::string source_url() const { return from->Url(from_key); }
  std::string url() const { return to->Url(to_key); }
  // As in Root::id.
  std::string source_id() const { return from->root->id + from_key; }
  std::string id() const { return to->root->id + to_key; }
  std::optional<std::uint64_t> size() const {
    return seen ? std::optional(seen->size) : std::nullopt;
  }
  // Whether the store is to be asked to make the copy by itself.
  bool inside_store() const;

  const Location* from = nullptr;
  std::string from_key{};
  const Location* to = nullptr;
  std::string to_key{};
  std::optional<Version> seen{};  // The source, when it was found. Unset for a stream.
  std::string storage_class{};    // Likewise.
  bool settled = false;  // For sync: any change after `seen` gives the source another version.
  // These are set by the Sender.
  const Options* options = nullptr;
  Verb verb = Verb::kCopy;
  Condition condition{};
  bool relayed = false;  // The store has declined to copy it between buckets.
};

struct Copied {
  std::uint64_t size = 0;
  std::string revision{};
  // What was read, if the bytes came through here.
  std::optional<Version> source{};
  std::optional<std::chrono::system_clock::time_point> dated{};  // The time given to a local file.
  std::vector<std::string> lost{};  // What the source has and the copy lacks, such as "tags".
};

// The ways to copy one object. Each keeps the job's `bytes_done` up to date, and leaves the
// destination whole or as it was, unless that is a stream.

// The bytes stay in the store. Between two roots, Code::kUnsupported if the store declines.
Task<Result<Copied>> CopyInsideStore(Job& job, const FileCopy& file);
// One Get and one Put.
Task<Result<Copied>> CopyWhole(Job& job, const FileCopy& file);
// A large download or upload, which holds next to no memory. Only if CanStream.
Task<Result<Copied>> CopyStreamed(Job& job, const FileCopy& file);
bool CanStream(const FileCopy& file);
// Any size, and streams too, in bounded memory. `on_spooled` is called if the destination has taken
// all the bytes into its spool, so that the copy holds no more memory while it waits for its end.
Task<Result<Copied>> CopyInPieces(Job& job, const FileCopy& file, std::function<void()> on_spooled);

}  // namespace tidegate::transfer
