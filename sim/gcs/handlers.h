#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "sim/dialect.h"
#include "sim/gcs/options.h"

namespace tidegate::sim::gcs {

// A resumable upload. While it is open, its bucket has an OpenUpload of the same id.
struct Session {
  Call opening;  // With the name, the conditions and the resource.
  std::string data;
  std::optional<Answer> last_word;  // Once it has ended, the answer to every request.
};

// What the store holds besides its buckets.
struct State {
  std::map<std::string, Session, std::less<>> sessions;
  std::map<std::string, std::pair<StoredObject, WallTime>> cache;  // By URL, each with its end.
  std::int64_t last_generation = 0;
  std::uint64_t serial = 0;
};

struct Context {
  const Call& call;
  const Interference& interference;
  const GcsOptions& options;
  Buckets& buckets;
  State& state;
  WallTime now;

  bool Has(Effect effect) const {
    return interference.fault != nullptr && interference.fault->effect == effect;
  }
  std::string_view Parameter(std::string_view name) const { return call.Query(name).value_or(""); }
  // The call's, which exists.
  Bucket& bucket() const { return buckets.find(call.bucket)->second; }
  // Null if there is none. An object gets its generation when it is first seen.
  const StoredObject* Find(std::string_view bucket_name, std::string_view key) const;
  Answer Fail(int status, std::string code = "", std::string message = "") const;
};

using Rejection = std::optional<Answer>;

// routing.cc
Call ReadCall(WireRequest request);
std::vector<std::string> SegmentsOf(const WireRequest& request);  // Of its path, decoded.
bool SpeaksXml(const WireRequest& request);

// documents.cc
inline constexpr std::string_view kHotName =
    "exceeded the rate limit for object mutation operations (create, update, and delete). Please "
    "reduce your request rate. See https://cloud.google.com/storage/docs/gcs429.";
Answer ErrorAnswer(const Call& call, Refusal refusal);
Answer NoSuchBucket(const Call& call);
Answer NoSuchObject(const Call& call, std::string_view key);
Answer ObjectAnswer(const Context& context);  // The resource of the call's object, which exists.
Answer RewriteAnswer(const Context& context, std::uint64_t done, std::uint64_t size);
Answer ListAnswer(const Context& context, const Page& page, std::string_view next_token);
Answer BucketAnswer(std::string_view name);
Answer BucketsAnswer(const Buckets& buckets);

// What a client says of a new object.
struct Resource {
  std::string name;
  Attributes attributes;
  std::string crc32c;  // In base 64, as is the next.
  std::string md5;
};
// Nothing if `json` is malformed, or names a storage class that GCS lacks. An empty text says
// nothing.
std::optional<Resource> ReadResource(std::string_view json);

struct Composition {
  std::vector<std::pair<std::string, std::string>> sources;  // Names, and generations if given.
  Resource destination;
};
std::optional<Composition> ReadComposition(std::string_view json);

// object_ops.cc
// Checks the generation conditions in the query of `stated`, for the call's own object.
Rejection CheckConditions(const Context& context, const Call& stated);
Answer Download(const Context& context);
Answer DescribeObject(const Context& context);
Answer RewriteObject(const Context& context);
Answer ComposeObject(const Context& context);
Answer DeleteObject(const Context& context);
Answer DeleteBatch(const Context& context);
Answer ListObjects(const Context& context);

// upload_ops.cc
Answer PutObject(const Context& context);
Answer BeginUpload(const Context& context);
Answer ContinueUpload(const Context& context);  // A chunk, a question or the end.
Answer AbortUpload(const Context& context);

// The Content-Range of a request to a session. Each number is unset where the field has a star.
struct ChunkRange {
  std::optional<std::uint64_t> first;
  std::uint64_t end = 0;
  std::optional<std::uint64_t> total;
};
std::optional<ChunkRange> ReadChunkRange(const WireRequest& request);

}  // namespace tidegate::sim::gcs
