#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tidegate/object.h"

namespace tidegate {

// A limit on a whole call, with its queueing and retries. Unset: the store's `timeout` setting.
using Timeout = std::optional<std::chrono::nanoseconds>;

// On whose behalf a call is made, for a program that serves several; see Store::ForCaller.
struct Caller {
  std::uint64_t id = 0;  // Any number. Calls that name no caller have 0.
  // The caller gave up on this call before, while it waited. It goes before the caller's others.
  bool repeats = false;
};

// Each call copies its options, so they need not outlive it.
struct CallOptions {
  Timeout timeout{};
};

struct GetOptions {
  Range range{};
  Condition condition{};
  Timeout timeout{};
  // S3 states no checksum in its reply to a range, so a range that turns out to be the whole object
  // may cost a request for that. With this, Get and Reader::Read leave it unchecked instead.
  bool skip_checksum_request = false;
};

struct GetRangesOptions {
  Condition condition{};
  std::uint64_t merge_gap = 1 << 20;  // Ranges at most this far apart share a request.
  Timeout timeout{};
};

struct HeadOptions {
  Timeout timeout{};
};

// For a local file that is written. It has its permissions before it has any content.
struct FileOptions {
  std::uint32_t permissions = 0666;
  // If false, they work as in open(2): the umask applies, and a file that is replaced keeps its
  // own.
  bool exact = false;
  std::optional<std::chrono::system_clock::time_point> modified{};  // Unset: the time of writing.
};

// A write that gives what its store cannot keep fails with Code::kUnsupported; see StoreTraits.
struct PutOptions {
  Condition condition{};
  std::string content_type{};
  Metadata metadata{};
  Timeout timeout{};
  ContentHeaders content_headers{};
  Tags tags{};
  std::string storage_class{};  // As in ObjectInfo.
  std::optional<FileOptions> file_options{};
  // One of S3's canned ACLs, such as "public-read". GCS takes those and its own, such as
  // "projectPrivate". Empty: the bucket's default.
  std::string acl{};
};

// As PutOptions.
struct WriterOptions {
  Condition condition{};  // Checked when the object is published, by Finish.
  std::string content_type{};
  Metadata metadata{};
  std::optional<std::uint64_t> expected_size{};  // A hint, so that the parts fit the part limit.
  Timeout timeout{};                             // For each Write, and for Finish.
  ContentHeaders content_headers{};
  Tags tags{};
  std::string storage_class{};
  std::optional<FileOptions> file_options{};
  std::string acl{};
};

// Lets a copy between a local file and a store go on from where an earlier one stopped, even in a
// process that was killed. It applies where Store::ResumesFrom holds. The source must be unchanged,
// and so must the write's options; otherwise what is left is removed, and the copy starts afresh.
struct ResumeOptions {
  std::string folder{};  // Local, for a small file about each unfinished copy. Empty: no resuming.
  // A copy that is cancelled, or fails in a way that may pass, leaves its upload or its temporary
  // file for the next one, unless this is true by then.
  std::shared_ptr<const std::atomic<bool>> give_up{};
};

struct PutFromOptions {
  // Its timeout limits the time in which no piece moves, and not the whole call.
  PutOptions write{};
  // If given, the bytes are added to it as they move. Any thread may read it.
  std::shared_ptr<std::atomic<std::uint64_t>> progress{};
  ResumeOptions resume{};
};

struct CopyOptions {
  Condition condition{};  // On the destination.
  Timeout timeout{};
  std::string storage_class{};  // Of the copy. Empty: the store's default, whatever the source's.
  std::string acl{};            // As in PutOptions. The source's never goes along.
  // Each of these that is not empty takes the place of the source's. Of the content headers, those
  // that are not named stay.
  std::string content_type{};
  Metadata metadata{};
  ContentHeaders content_headers{};
};

// As CopyOptions.
struct CopyFromOptions {
  Condition condition{};
  Timeout timeout{};
  std::string storage_class{};
  // Where the bytes would have to pass through the client, fail with Code::kUnsupported instead.
  bool server_side_only = false;
  std::string acl{};
  std::string content_type{};
  Metadata metadata{};
  ContentHeaders content_headers{};
};

struct PresignOptions {
  enum class Method { kGet, kPut };

  Method method = Method::kGet;
  // From a second to 7 days. The URL ends sooner if the credentials that signed it do.
  std::chrono::seconds expires_in = std::chrono::hours(1);
  Timeout timeout{};
};

struct DeleteOptions {
  Timeout timeout{};
  // Condition::Unchanged(): an object at another revision stays, with Code::kPreconditionFailed.
  Condition condition{};
  // With a condition, these keep an object of another size or a later time in the same way. They
  // show a rewrite that leaves the revision as it was. No store enforces them, so they are checked
  // by a look just before the delete, which is also the one that BestEffort() needs.
  std::optional<std::uint64_t> if_size{};
  std::optional<std::chrono::system_clock::time_point> if_unmodified_since{};
};

struct ListOptions {
  std::string prefix{};       // Only keys that start with this text.
  std::string delimiter{};    // "/" lists one level; empty lists all.
  std::string start_after{};  // Only keys that sort after this one.
  std::string page{};         // The previous page's `next_page`, with the other options unchanged.
  std::size_t page_size = 1000;  // At most this many entries; the store may give fewer.
  Timeout timeout{};
};

}  // namespace tidegate
