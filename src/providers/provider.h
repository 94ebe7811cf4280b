#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "async/cancellation.h"
#include "async/task.h"
#include "base/range.h"
#include "http/message.h"
#include "retry/request_loop.h"
#include "tidegate/object.h"
#include "tidegate/options.h"
#include "tidegate/upload.h"

namespace tidegate::internal {

class CredentialCache;
class Provider;

// The metadata key of the token by which a write in doubt is recognised.
inline constexpr std::string_view kWriteIdKey = "tidegate_write_id";

// Every name that ContentHeaders may hold. GCS and Azure keep the first four.
inline constexpr auto kContentHeaderNames = std::to_array<std::string_view>(
    {"cache-control", "content-disposition", "content-encoding", "content-language", "expires",
     "x-amz-website-redirect-location"});
inline constexpr auto kCommonContentHeaderNames = std::span(kContentHeaderNames).first<4>();

// Whether a store enforces a condition on a write or a delete.
enum class Enforced {
  kAlways,
  kIfProbed,   // A probe finds out, unless the user vouches with conditional_put=trust.
  kIfTrusted,  // No probe can prove it, so the user has to vouch.
  kNever,      // Whatever the user says.
};

// For one kind of condition, by the request that publishes the object.
struct ConditionSupport {
  Enforced put = Enforced::kAlways;
  Enforced completion = put;
  std::string_view caveat{};  // For kIfTrusted and kNever: the reason, as a clause of an error.
};

// How a store holds an upload that takes parts in any order and outlives its process.
enum class Resumable {
  kNever,
  kNatively,   // Its own uploads do, and keep the target's properties from their beginning.
  kAsBlocks,   // Its own uploads do, have a Loop::RandomId, and take the properties at their end.
  kAsObjects,  // store/ keeps each part as an object, and joins them with Provider::Compose.
};

struct ProviderTraits {
  int max_resumable_parts() const {
    constexpr std::uint64_t kMostPartObjects = 10000;
    if (resumable == Resumable::kNever) return 0;
    return static_cast<int>(resumable == Resumable::kAsObjects ? kMostPartObjects : max_parts);
  }

  ConditionSupport if_absent{};
  ConditionSupport if_unchanged{};
  Enforced delete_if_unchanged = Enforced::kAlways;
  // Whether a write can fail and still have landed, so that it needs a token and a read-back.
  bool writes_in_doubt = false;
  bool keeps_metadata = true;
  bool probe_metadata = false;  // Whether `keeps_metadata` is only a hope.
  // Whether each part must wait for the one before it.
  bool parts_in_order = false;
  // More parts of one upload under way than this would only hold memory.
  std::size_t most_parts_at_once = std::numeric_limits<std::size_t>::max();
  // Whether a part costs no request, so that bytes are better sent as they come than gathered.
  bool parts_are_free = false;
  // Whether UploadPart takes a Body that is in a file.
  bool streams_parts = false;
  // Whether another process that has an upload's id and receipts can go on with it.
  bool uploads_outlive_process = false;
  // Whether all parts but the last must be of one size.
  bool equal_parts = false;
  // Whether a conditional copy is made with CopyWhole, and not with CopyPart.
  bool copies_whole = false;
  // Whether Copy takes a target that Restates. Otherwise store/ copies that as a conditional one.
  bool restates_copies = false;
  std::uint64_t min_part_size = 1;
  std::uint64_t max_part_size = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_parts = std::numeric_limits<int>::max();
  std::uint64_t max_copy_size = std::numeric_limits<std::uint64_t>::max();  // For one Copy.
  std::size_t max_delete_batch = 1000;

  // As in StoreTraits. store/ refuses a write that gives anything else.
  std::span<const std::string_view> content_headers{};
  bool takes_tags = false;
  bool takes_storage_class = false;
  bool takes_acl = false;
  bool manages_buckets = false;
  bool on_local_disk = false;  // Then it takes FileOptions.
  bool lists_in_order = true;
  bool holds_folder_markers = true;
  bool groups_writes = false;
  bool keeps_empty_directories = false;
  std::string_view own_key{};
  bool persistent = true;
  bool revisions_are_etags = false;
  bool revisions_recur = false;

  Resumable resumable = Resumable::kAsObjects;
  std::size_t max_composed = std::numeric_limits<std::size_t>::max();  // Sources of one Compose.
};

// The object from which an upload's parts are copied.
struct PartSource {
  std::uint64_t size = 0;
  std::string checksum{};  // May be empty.
};

// The source of a copy that was named through another open store, for which CopiesFrom holds.
struct ForeignSource {
  std::string bucket;
  std::shared_ptr<Provider> provider;  // For each request of ours that reads the source.
  ObjectInfo object;                   // As `provider` has shown it. Only that revision is copied.
};

// The object that a write will make.
struct WriteTarget {
  std::string key;
  Condition condition{};  // kNone, kAbsent or kUnchanged.
  std::string content_type{};
  Metadata metadata{};  // Names in lower case.
  ContentHeaders content_headers{};
  Tags tags{};
  std::string storage_class{};
  std::optional<FileOptions> file_options{};
  std::string acl{};
  std::optional<PartSource> copy_of{};  // Set for an upload whose parts are copied.
  bool unquoted_etag = false;           // A probe has shown that If-Match works only in that form.
  std::shared_ptr<const ForeignSource> foreign{};  // Set for a copy from such a source.
};

// Whether the target of a copy gives a content type, metadata or content headers of its own.
bool Restates(const WriteTarget& target);
// Gives the target of a copy those of them that it does not give itself.
void Inherit(WriteTarget& target, const ObjectInfo& source);

struct DeleteTarget {
  std::string key;
  Condition condition{};       // kNone or kUnchanged.
  Settle settle{};             // Goes to the request loop, as a write's does.
  bool unquoted_etag = false;  // As in WriteTarget.
};

struct Upload {
  WriteTarget target{};
  std::string id{};
  // Its parts have no offsets, may come from several processes, and may skip numbers.
  bool resumable = false;
};

// How far an upload has come, on a store that takes parts in order.
struct UploadProgress {
  std::uint64_t sent = 0;    // The bytes that the store holds.
  std::string unsent{};      // A remainder that it takes only with what follows.
  std::uint32_t crc32c = 0;  // Of both.
};

struct PartPlace {
  int number = 1;             // From 1.
  std::uint64_t offset = 0;   // Of the part's first byte in the new object.
  UploadProgress progress{};  // With `parts_in_order`: from the receipt of the part before.
};

struct PartReceipt {
  std::string tag{};
  std::string checksum{};
  UploadProgress progress{};
  // ListParts fills these in, and store/ does for a new part.
  int number = 1;
  std::uint64_t size = 0;
  // With `uploads_outlive_process`: a checksum of the bytes as they were sent, as in ObjectInfo.
  std::string proof{};
};

// The requests of uploads in parts, on the terms of Provider.
class Uploader {
 public:
  virtual ~Uploader() = default;

  // Gives the upload's id. The target's condition is checked by CompleteUpload. An error is
  // `maybe_applied` if it may have left an upload that lasts until somebody aborts it.
  virtual Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) = 0;
  // Parts may be sent side by side and in any order, unless the traits say otherwise.
  virtual Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                               Cancellation cancel) = 0;
  // Publishes the parts, of which there is at least one, in order. Otherwise as Provider::Put.
  virtual Task<Result<PutResult>> CompleteUpload(const Upload& upload,
                                                 std::vector<PartReceipt> parts, Settle settle,
                                                 Cancellation cancel) = 0;
  // Called after a failed completion too. Succeeds if the upload is already gone. Unless that is
  // resumable, no part is under way.
  virtual Task<Status> AbortUpload(const Upload& upload, Cancellation cancel) = 0;

  // These two are for resumable uploads, and give any order. Both default to Code::kUnsupported.
  virtual Task<Result<std::vector<PartReceipt>>> ListParts(const Upload& upload,
                                                           Cancellation cancel);
  // With whole keys, and ids as users give them. It may list more than start with `prefix`.
  virtual Task<Result<std::vector<UploadInfo>>> ListUploads(std::string prefix,
                                                            Cancellation cancel);
};

// Takes the bytes of a Get as they arrive: in order, each once, and all of one revision. They have
// not been checked against the object's checksum. For the loop's thread.
class ReadSink {
 public:
  virtual ~ReadSink() = default;

  // Once, before the first bytes.
  virtual void OnStart(const ObjectInfo& info) = 0;
  // May throw std::bad_alloc.
  virtual void OnData(std::string_view data) = 0;
  // While this is true no more bytes come, and none of the request's time limits run.
  virtual bool full() const = 0;
  // Ends when it is no longer full, or with the reason of `cancel`.
  virtual Task<Status> WaitForRoom(Cancellation cancel) = 0;
};

// Bytes, and where in their object they lie.
struct PlacedBytes {
  std::uint64_t offset = 0;
  Bytes bytes;
};

// What a provider whose objects are local files offers besides, so that transfers can stream from
// and into them. On the terms of Provider.
class FileAccess {
 public:
  virtual ~FileAccess() = default;

  // That revision of a file.
  virtual Task<Result<std::shared_ptr<const OpenFile>>> Open(std::string key, std::string revision,
                                                             Cancellation cancel) = 0;
  // Adds bytes to an upload, in any order, in place of parts.
  virtual Task<Status> WriteAt(const Upload& upload, std::vector<PlacedBytes> pieces,
                               Cancellation cancel) = 0;
  // Opens the upload that an earlier process has left, for a file of `size` bytes. It fails if that
  // is gone or in use.
  virtual Task<Status> TakeUp(const Upload& upload, std::uint64_t size, Cancellation cancel) = 0;
  // Gives `span` of what has been written to `take`, in order and on a worker thread.
  virtual Task<Status> ScanWritten(const Upload& upload, Span span,
                                   std::function<void(std::string_view)> take,
                                   Cancellation cancel) = 0;
};

// The requests of one bucket or folder, each as the store offers it. Paging checks, splitting into
// parts, probing and settling are done above, in store/. A remote provider sends each request
// through the RequestLoop. Keys are whole, not empty, and have passed CheckKey. Error messages give
// the cause alone, since the caller adds the verb and the URL. For the loop's thread; the provider,
// and an Upload that is passed by reference, outlive the task.
class Provider : public Uploader {
 public:
  // These two are thread-safe.
  virtual const ProviderTraits& traits() const = 0;
  // Refuses a key that this store cannot hold, with Code::kInvalidArgument.
  virtual Status CheckKey(std::string_view key) const = 0;

  // Null unless the traits say `on_local_disk`.
  virtual FileAccess* files() { return nullptr; }

  // Looks for credentials as a request would, and says where they were found, with no secret. Empty
  // if requests go without any. A remote provider gives SourceOf(its cache).
  virtual Task<Result<std::string>> CredentialSource(Cancellation cancel);

  // The bytes of Clip(range, size), with the info of the same revision. `condition` is kNone,
  // kUnchanged or kChanged. A missing object is Code::kNotFound whatever the condition. The
  // provider may start `sink`, which then gets all the bytes in place of the result.
  virtual Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                                      Cancellation cancel, ReadSink* sink = nullptr) = 0;
  // `urgent` marks a read-back, which must not queue behind the write that waits for it.
  virtual Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) = 0;
  // Needed with `takes_tags`.
  virtual Task<Result<Tags>> GetTags(std::string key, Cancellation cancel);
  // For a store whose replies to ranges state no checksum: that of the whole `object`, or empty.
  virtual Task<Result<std::string>> ChecksumOf(const ObjectInfo& object, Cancellation cancel);
  // `options.timeout` is already part of `cancel`, and `options.page_size` is at least 1.
  virtual Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) = 0;

  // kUnchanged on a missing object is Code::kPreconditionFailed. If `settle`, which may be empty,
  // finds that the write has landed, the result is a success with no revision.
  virtual Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                                      Cancellation cancel) = 0;
  // Whether Copy, CopyWhole and CopyPart can take a ForeignSource of `source`: its bucket's name
  // must mean the same bucket in a request of this provider. `source` is of the same class and
  // endpoint. The store may still refuse. By default, only for this very provider.
  virtual Task<Result<bool>> CopiesFrom(Provider& source, Cancellation cancel);
  // The provider that reads the source of a copy to `to`, and the info of that source.
  Provider& SourceProvider(const WriteTarget& to) {
    return to.foreign ? *to.foreign->provider : *this;
  }
  Task<Result<ObjectInfo>> HeadSource(std::string from, const WriteTarget& to, Cancellation cancel);
  // Overwrites `to`, which gives only a key, a storage class, an ACL and `foreign`, unless the
  // traits say `restates_copies`. All else is the source's. An error of Code::kUnsupported with the
  // status 400 and no provider code asks for a copy in parts.
  virtual Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) = 0;
  // Needed with `copies_whole`. Makes `target` from `source`, which must still be at its revision.
  // Otherwise as Put.
  virtual Task<Result<PutResult>> CopyWhole(ObjectInfo source, WriteTarget target, Settle settle,
                                            Cancellation cancel);

  // Deleting a missing object succeeds, though with a condition it may be
  // Code::kPreconditionFailed. A store that refuses the condition itself gives Code::kUnsupported.
  virtual Task<Status> Delete(DeleteTarget target, Cancellation cancel) = 0;
  // At most max_delete_batch distinct keys. Gives one status for each, in order.
  virtual Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                                Cancellation cancel) = 0;

  // Needed unless `copies_whole`. Fills a part with `span` of `source`, which must still be at its
  // revision.
  virtual Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place,
                                             ObjectInfo source, Span span, Cancellation cancel);
  // Whether `error`, of a completion, means that only a new upload of the same parts can succeed.
  virtual bool NeedsNewUpload(const Error& /*error*/) const { return false; }
  // These three are for an upload that is resumed. This one stands in for UploadPart where the
  // store already has the part.
  virtual Task<Status> SkipPart(const Upload& upload, PartPlace place, Body data,
                                Cancellation cancel);
  // Lets go of an upload, and leaves it for another process. No part is under way.
  virtual void LeaveUpload(const Upload& /*upload*/) {}
  // The settings that an upload takes at its beginning, such as its encryption, in any form.
  virtual std::string UploadSettings() const { return ""; }
  // For Resumable::kAsObjects. Makes `target` from the bytes of `sources`, each of which must still
  // be at its revision. Otherwise as Put. By default it copies them as the parts of an upload.
  virtual Task<Result<PutResult>> Compose(std::vector<ObjectInfo> sources, WriteTarget target,
                                          Settle settle, Cancellation cancel);

  // As in Store. They default to Code::kUnsupported.
  virtual Task<Status> CreateBucket(Cancellation cancel);
  virtual Task<Status> DeleteBucket(Cancellation cancel);
  virtual Task<Result<bool>> HasVersions(Cancellation cancel);
  virtual Task<Result<std::vector<BucketInfo>>> ListBuckets(Cancellation cancel);
  // `options.expires_in` has been checked.
  virtual Task<Result<std::string>> Presign(std::string key, PresignOptions options,
                                            Cancellation cancel);
};

// For Provider::CredentialSource. `credentials` may be null, or give empty ones.
Task<Result<std::string>> SourceOf(std::shared_ptr<CredentialCache> credentials,
                                   Cancellation cancel);

// The reason why an object in an archive class cannot be read or copied.
inline constexpr std::string_view kArchived =
    "the object is archived, and cannot be read or copied until a restore of it has finished";

// The error of a `condition` that did not hold.
Error ConditionFailed(const Condition& condition);

// Rewords the 404 of a request that needs no object to be there.
Error BucketNotFound(const Error& not_found);

// Checks `condition` against the object's revision, which is null if there is no object.
Status CheckCondition(const Condition& condition, const std::string* revision);

}  // namespace tidegate::internal
