#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tidegate/bytes.h"
#include "tidegate/future.h"
#include "tidegate/object.h"
#include "tidegate/options.h"
#include "tidegate/stream.h"

namespace tidegate {

enum class Feature {
  kPutIfAbsent,     // Condition::Absent() on a write.
  kPutIfUnchanged,  // Condition::Unchanged() on a write.
  kMetadata,        // The content type and metadata are kept.
};

// The objects under one URL. Thread-safe and cheap to copy; it keeps its Client open.
// A key is literal and relative to the URL: "a" in "s3://bucket/dir" is the object "dir/a".
// No verb blocks: call Wait() on its future for that.
class Store {
 public:
  // The URL that was opened, in its normal form.
  const std::string& url() const;

  // A missing object gives Code::kNotFound. The bytes all belong to one revision.
  Future<GetResult> Get(std::string key, GetOptions options = {}) const;

  // The bytes of each range, in the order asked, all of one revision.
  Future<std::vector<Bytes>> GetRanges(std::string key, std::vector<Range> ranges,
                                       GetRangesOptions options = {}) const;

  Future<ObjectInfo> Head(std::string key, HeadOptions options = {}) const;

  // Writes the whole object or nothing. A conditional write whose reply is lost is settled by
  // reading back; where that cannot tell, the error is `maybe_applied`.
  Future<PutResult> Put(std::string key, Bytes data, PutOptions options = {}) const;

  // Copies an object, with its content type and metadata, inside the store.
  Future<PutResult> Copy(std::string from, std::string to, CopyOptions options = {}) const;

  // Deleting a missing object succeeds.
  Future<void> Delete(std::string key, DeleteOptions options = {}) const;

  // One result for each key, in the order given, also after a timeout or a cancellation.
  Future<std::vector<DeleteResult>> DeleteMany(std::vector<std::string> keys,
                                               CallOptions options = {}) const;

  // One page of a listing, in the store's order, which is byte order on most stores.
  Future<ListPage> List(ListOptions options = {}) const;

  // Pins the object's current revision and fetches the start of `options.range`. An empty range
  // fetches no bytes, which suits a reader that is used for ReadAt alone.
  Future<Reader> OpenReader(std::string key, GetOptions options = {}) const;

  // Checks the key and the options; nothing is sent yet.
  Result<Writer> OpenWriter(std::string key, WriterOptions options = {}) const;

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
