#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tidegate/bytes.h"
#include "tidegate/future.h"
#include "tidegate/object.h"
#include "tidegate/options.h"
#include "tidegate/stream.h"
#include "tidegate/upload.h"

namespace tidegate {

enum class Feature {
  kPutIfAbsent,        // Condition::Absent() on a write.
  kPutIfUnchanged,     // Condition::Unchanged() on a write.
  kMetadata,           // The content type and metadata are kept.
  kDeleteIfUnchanged,  // Condition::Unchanged() on a delete.
};

// Where a store's objects are, however its URL and settings spell that. Stores with equal
// identities hold the same objects. Unequal ones still may, since a server can have two names.
struct StoreIdentity {
  // "file", "memory", "s3" for all that speak its protocol, "gs", "az" or "hf".
  std::string provider{};
  std::string endpoint{};  // Empty for "file" and "memory".
  std::string bucket{};    // For "hf", "REPOSITORY@REVISION". Empty for "file".
  // What goes before a key: empty, or ending in a slash. For "file", an absolute path, in which
  // links are not resolved.
  std::string prefix{};

  friend bool operator==(const StoreIdentity&, const StoreIdentity&) = default;
};

// What is known of a store without asking it. An unknown S3 endpoint may keep less than this says.
struct StoreTraits {
  // What a write may give besides the bytes.
  bool takes_metadata = false;                 // And a content type.
  std::vector<std::string> content_headers{};  // Their names.
  bool takes_tags = false;
  bool takes_storage_class = false;

  bool lists_in_order = false;  // Every listing comes in byte order.
  // It can hold the empty object, with a slash at the end of its key, that marks a folder.
  bool holds_folder_markers = false;
  // Writes and deletes that are under way together share a commit, and commits are scarce.
  bool groups_writes = false;
  // A directory can outlive its last object, and is then removed by deleting its name.
  bool keeps_empty_directories = false;
  std::string own_key{};       // Of an object that the store makes itself and needs, in the bucket.
  bool on_local_disk = false;  // Then the identity's prefix and a key make a path.
  bool persistent = true;      // Its objects outlive the client.

  // A revision is an ETag: often the MD5 of the bytes, but it may be random or made from a time.
  bool revisions_are_etags = false;
  // A revision is made from the bytes, so it comes back when they do.
  bool revisions_recur = false;

  // For a MultipartUpload. The last part may be smaller than the others and than the least size.
  int max_parts = 0;  // Zero if the store has no such uploads.
  std::uint64_t min_part_size = 0;
  bool equal_parts = false;

  // The settings of these names, as they hold for this store.
  int max_concurrency = 0;  // If it is not set, the most that it can grow to.
  std::uint64_t max_buffer_bytes = 0;
  std::uint64_t part_size = 0;
  std::chrono::nanoseconds client_retry_timeout{};

  bool takes_acl = false;  // Whether a write may give one.
  // Whether ListUploads also shows what Writers, Puts and other programs have left unfinished.
  bool lists_all_uploads = false;
  bool manages_buckets = false;  // It can make, remove and list them.
};

// The objects under one URL. Thread-safe and cheap to copy; it keeps its Client open.
// A key is literal and relative to the URL: "a" in "s3://bucket/dir" is the object "dir/a".
// No verb blocks: call Wait() on its future for that. A call owns its arguments, and goes on if its
// future or this handle is dropped. Every failure, even a bad argument, comes as the result.
class Store {
 public:
  // The URL that was opened, in its normal form. Both references last as long as this handle.
  const std::string& url() const;
  const StoreIdentity& identity() const;
  StoreTraits traits() const;

  // The same store with a `max_buffer_bytes` of its own, raised to `part_size` if it is less. For a
  // program that shares out the setting among its tasks. It blocks for a moment, and sends nothing.
  Store WithBufferLimit(std::uint64_t bytes) const;

  // The same store, whose calls are made for `caller`, as are those of the readers, writers and
  // uploads that it opens. Where requests have to wait, callers take turns, so that one with many
  // requests does not hold up one with few. It is cheap, and does not block.
  Store ForCaller(Caller caller) const;

  // A missing object gives Code::kNotFound. The bytes all belong to one revision.
  Future<GetResult> Get(std::string key, GetOptions options = {}) const;

  // The bytes of each range, in the order asked, all of one revision. A missing object gives
  // Code::kNotFound.
  Future<std::vector<Bytes>> GetRanges(std::string key, std::vector<Range> ranges,
                                       GetRangesOptions options = {}) const;

  // All that is known of an object but its bytes and tags. A missing one gives Code::kNotFound.
  Future<ObjectInfo> Head(std::string key, HeadOptions options = {}) const;

  // Empty, with no request, on a store that has no tags. ObjectInfo::has_tags says whether to ask.
  // On any other store, a missing object gives Code::kNotFound.
  Future<Tags> GetTags(std::string key, CallOptions options = {}) const;

  // Writes the whole object or nothing. A conditional write whose reply is lost is settled by
  // reading back; where that cannot tell, the error is `maybe_applied`.
  Future<PutResult> Put(std::string key, Bytes data, PutOptions options = {}) const;

  // Writes the bytes of `object`, as Head or Get of `source` gave it, to `to` through this client.
  // Otherwise as Put: it takes none of the object's properties. If that revision is gone, the error
  // is Code::kPreconditionFailed or Code::kNotFound. Code::kUnsupported if `source` belongs to
  // another Client. This is the fastest way to download or upload a large file.
  Future<PutResult> PutFrom(const Store& source, ObjectInfo object, std::string to,
                            PutFromOptions options = {}) const;

  // Whether PutFrom streams an object of `size` bytes straight into or out of a local file. Its
  // ranges or parts then need no buffers, so as many go at once as the link carries. It does not
  // block, and sends nothing.
  bool StreamsFrom(const Store& source, std::uint64_t size) const;
  // Whether PutFrom can resume a copy of that size: one of 64 MiB or more, into a local file from
  // any remote store, or from one to S3, a store that speaks it, GCS or Azure.
  bool ResumesFrom(const Store& source, std::uint64_t size) const;

  // Copies an object, with its content type, content headers, metadata and tags, inside the store.
  // It replaces `to` whole or not at all. A missing `from` gives Code::kNotFound.
  Future<PutResult> Copy(std::string from, std::string to, CopyOptions options = {}) const;

  // As Copy, from any store of the same Client. Between buckets of one endpoint of S3, GCS or
  // Azure, the store copies the revision that `source` shows, if this store's credentials may read
  // it too. Otherwise the bytes pass through the client. Code::kUnsupported if `source` belongs to
  // another Client, or if this store cannot keep all that the object has.
  Future<CopyResult> CopyFrom(const Store& source, std::string from, std::string to,
                              CopyFromOptions options = {}) const;

  // Deleting a missing object succeeds, whatever the condition.
  Future<void> Delete(std::string key, DeleteOptions options = {}) const;

  // One result for each key, in the order given, also after a timeout or a cancellation.
  Future<std::vector<DeleteResult>> DeleteMany(std::vector<std::string> keys,
                                               CallOptions options = {}) const;

  // One page of a listing, in the store's order, which is byte order on most stores. A prefix that
  // no key has gives an empty page, and no error.
  Future<ListPage> List(ListOptions options = {}) const;

  // Pins the object's current revision, and ends when the first bytes of `options.range` have come.
  // An empty range fetches no bytes, which suits a reader that is used for ReadAt alone. A missing
  // object gives Code::kNotFound.
  Future<Reader> OpenReader(std::string key, GetOptions options = {}) const;

  // Checks the key and the options; nothing is sent yet.
  Result<Writer> OpenWriter(std::string key, WriterOptions options = {}) const;

  // Opens a new upload in the store. An object of that key stays as it is until the completion.
  // This and the next two give Code::kUnsupported on the Hugging Face Hub.
  Future<MultipartUpload> BeginUpload(std::string key, UploadOptions options = {}) const;

  // Another handle of the upload of `key` that has this `id`, whichever process began it. It sends
  // nothing, so an upload that is gone shows only in the handle's calls.
  Result<MultipartUpload> ResumeUpload(std::string key, std::string id) const;

  // The unfinished uploads whose keys start with `prefix`, by key and then by age. On S3 that
  // includes those of Writers and of other programs. On GCS and a disk it reads the whole listing
  // of the prefix. Code::kUnsupported on Azure.
  Future<std::vector<UploadInfo>> ListUploads(std::string prefix = "",
                                              CallOptions options = {}) const;

  // A URL with which anybody can read or write this one object, with no credentials, until it
  // expires. The object need not exist. On AWS it may cost a request, to find the bucket's region.
  // A PUT to Azure needs the header `x-ms-blob-type: BlockBlob`. Code::kUnsupported unless the
  // store has S3's keys, an Azure account key, or the key of a Google service account.
  Future<std::string> Presign(std::string key, PresignOptions options = {}) const;

  // These four concern whole buckets, whatever the prefix in the URL. They work on stores that
  // speak S3 and, but for HasVersions, on GCS and Azure. Others give Code::kUnsupported. To make or
  // list buckets, GCS needs a project: the setting `project_id`, or else that of its key.

  // Makes the URL's bucket, in the store's region. For one that exists, the store's own answer
  // stands, which may be a success or an error with the provider code "BucketAlreadyOwnedByYou".
  Future<void> CreateBucket(CallOptions options = {}) const;
  // Removes the URL's bucket, which must be empty. A missing one gives Code::kBucketNotFound.
  // Azure would remove a full one, so it is listed first; a blob written in between is lost.
  Future<void> DeleteBucket(CallOptions options = {}) const;
  // Whether the URL's bucket may hold older versions of objects, as versioning is or has been on.
  // No other verb shows or removes those.
  Future<bool> HasVersions(CallOptions options = {}) const;
  // The buckets that the credentials own at this endpoint. The URL's bucket need not exist.
  Future<std::vector<BucketInfo>> ListBuckets(CallOptions options = {}) const;

  // Whether the store really does this. An unknown endpoint is probed with a scratch object.
  Future<bool> Supports(Feature feature, CallOptions options = {}) const;

  // Looks for credentials as a request would, and says where they were found, such as "the
  // environment". The wording may change, and holds no secret. Empty if the store uses none.
  Future<std::string> CredentialSource(CallOptions options = {}) const;

 private:
  friend struct internal::Access;
  struct State;
  explicit Store(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace tidegate
