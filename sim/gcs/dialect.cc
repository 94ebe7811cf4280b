#include "sim/gcs/dialect.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/gcs/handlers.h"
#include "sim/mime.h"

namespace tidegate::sim::gcs {
namespace {

bool IsObjectName(std::string_view name) {
  return !name.empty() && name.size() <= 1024 && internal::IsUtf8(name) && name != "." &&
         name != ".." && name.find_first_of("\r\n") == std::string_view::npos;
}

Answer CreateBucket(const Context& context) {
  const std::string& name = context.call.bucket;
  if (name.empty()) return context.Fail(400, "required", "A bucket needs a name.");
  const bool made = context.buckets.try_emplace(name, Bucket{.created = context.now}).second;
  return made ? BucketAnswer(name) : context.Fail(409, "", "You already own this bucket.");
}

Answer DeleteBucket(const Context& context) {
  const auto bucket = context.buckets.find(context.call.bucket);
  if (!bucket->second.objects.empty()) return context.Fail(409, "", "The bucket is not empty.");
  context.buckets.erase(bucket);
  return {204};
}

// Whether the request's path ends at a bucket, with no key after it, not even an empty one.
bool NamesBucket(const Call& call) {
  return SegmentsOf(call.request).back() == call.bucket && call.key.empty();
}

Answer Dispatch(const Context& context) {
  const Call& call = context.call;
  if (call.op == Op::kOther) return context.Fail(501);
  if (call.op == Op::kCreateBucket) return CreateBucket(context);
  if (call.op == Op::kListBuckets) return BucketsAnswer(context.buckets);
  if (call.op == Op::kDeleteBatch) return DeleteBatch(context);
  if (!context.buckets.contains(call.bucket)) return NoSuchBucket(call);
  if (call.op == Op::kHeadBucket) return BucketAnswer(call.bucket);
  if (call.op == Op::kDelete && NamesBucket(call)) return DeleteBucket(context);
  if (call.op == Op::kList) return ListObjects(context);
  if (!IsObjectName(call.key)) return context.Fail(400, "", "The object name is not valid.");
  switch (call.op) {
    case Op::kGet:
      return Download(context);
    case Op::kHead:
      return DescribeObject(context);
    case Op::kPut:
      return PutObject(context);
    case Op::kCopy:
      return RewriteObject(context);
    case Op::kDelete:
      return DeleteObject(context);
    case Op::kBeginUpload:
      return BeginUpload(context);
    case Op::kAbortUpload:
      return AbortUpload(context);
    default:
      return call.Query("upload_id") ? ContinueUpload(context) : ComposeObject(context);
  }
}

class GcsDialect : public Dialect {
 public:
  GcsDialect(Buckets& buckets, const GcsOptions& options) : buckets_(buckets), options_(options) {}

  Call Read(WireRequest request) const override { return ReadCall(std::move(request)); }

  // A session's URL is all that its requests need.
  std::optional<Answer> Authenticate(const Call& call, WallTime now) override {
    if (options_.tokens.empty() || call.Query("upload_id")) return std::nullopt;
    constexpr std::string_view kScheme = "Bearer ";
    const std::string_view field = call.Header("authorization");
    if (!field.starts_with(kScheme)) {
      return RefuseCall(call, {401, "required", "Anonymous caller does not have access."}, now);
    }
    const auto token = options_.tokens.find(field.substr(kScheme.size()));
    if (token != options_.tokens.end() && now < token->second.value_or(WallTime::max())) {
      return std::nullopt;
    }
    return RefuseCall(call, {401}, now);
  }

  Answer Serve(const Call& call, const Interference& interference, WallTime now) override {
    return Stamp(call, Dispatch({call, interference, options_, buckets_, state_, now}), now);
  }

  Answer Refuse(const Refusal& refusal, WallTime now) override {
    return RefuseCall({}, refusal, now);
  }

  Answer RefuseCall(const Call& call, const Refusal& refusal, WallTime now) override {
    return Stamp(call, ErrorAnswer(call, refusal), now);
  }

  std::size_t MiddleOfPayload(const Call& call) const override {
    const auto parts = SplitMultipart(call.request);
    if (!parts || parts->empty() || parts->back().content.empty()) {
      return Dialect::MiddleOfPayload(call);
    }
    const Bytes& payload = parts->back().content;
    return static_cast<std::size_t>(payload.data() - call.request.body.data()) + payload.size() / 2;
  }

 private:
  // As on GCS, the id of a request to a session is that of the session.
  Answer Stamp(const Call& call, Answer answer, WallTime now) {
    const std::string id = fmt::format("request-{}", ++state_.serial);
    if (!answer.headers.Find("x-guploader-uploadid")) {
      answer.headers.Set("x-guploader-uploadid",
                         codec::Escape(call.Query("upload_id").value_or(id)));
    }
    answer.headers.Set("date", codec::HttpDate(now));
    return answer;
  }

  Buckets& buckets_;
  const GcsOptions& options_;
  State state_;
};

}  // namespace

const StoredObject* Context::Find(std::string_view bucket_name, std::string_view key) const {
  const auto holder = buckets.find(bucket_name);
  if (holder == buckets.end()) return nullptr;
  const auto found = holder->second.objects.find(key);
  if (found == holder->second.objects.end()) return nullptr;
  StoredObject& object = found->second;
  if (object.generation == 0) {
    const auto micros = std::chrono::floor<std::chrono::microseconds>(now.time_since_epoch());
    state.last_generation = std::max<std::int64_t>(state.last_generation + 1, micros.count());
    object.generation = state.last_generation;
  }
  if (object.crc32c.empty()) object.crc32c = codec::ToBase64(codec::Crc32c(object.data.view()));
  return &object;
}

Answer Context::Fail(int status, std::string code, std::string message) const {
  return ErrorAnswer(call, {status, std::move(code), std::move(message)});
}

std::unique_ptr<Dialect> MakeDialect(Buckets& buckets, const GcsOptions& options) {
  return std::make_unique<GcsDialect>(buckets, options);
}

Limit OneWriteASecond() {
  return {.per_key = true,
          .changes_only = true,
          .rate = 1,
          .status = 429,
          .message = fmt::format("The object {}", kHotName)};
}

}  // namespace tidegate::sim::gcs
