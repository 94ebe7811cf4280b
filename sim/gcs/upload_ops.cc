// Uploads in one request, and resumable ones.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/gcs/handlers.h"
#include "sim/mime.h"

namespace tidegate::sim::gcs {
namespace {

constexpr std::size_t kUnit = std::size_t{256} * 1024;

// Checks the sums that the resource and the request's X-Goog-Hash state, then the conditions.
Answer Publish(const Context& context, const Call& opening, Resource resource, Bytes data) {
  for (std::string_view hash : internal::Split(context.call.Header("x-goog-hash"), ',')) {
    hash = internal::Trim(hash);
    if (hash.starts_with("crc32c=")) resource.crc32c = hash.substr(7);
    if (hash.starts_with("md5=")) resource.md5 = hash.substr(4);
  }
  const auto mismatch = [&](std::string_view name, std::string_view given, std::string_view real) {
    return context.Fail(400, "",
                        fmt::format(R"(Provided {0} "{1}" doesn't match calculated {0} "{2}".)",
                                    name, given, real));
  };
  StoredObject object = MakeObject(std::move(data), context.now, std::move(resource.attributes));
  object.crc32c = codec::ToBase64(codec::Crc32c(object.data.view()));
  if (!resource.crc32c.empty() && resource.crc32c != object.crc32c) {
    return mismatch("CRC32C", resource.crc32c, object.crc32c);
  }
  if (!resource.md5.empty()) {
    const std::string md5 = codec::ToBase64(codec::Md5(object.data.view()));
    if (resource.md5 != md5) return mismatch("MD5 hash", resource.md5, md5);
  }
  if (auto rejection = CheckConditions(context, opening)) return *rejection;
  context.bucket().objects[context.call.key] = std::move(object);
  return ObjectAnswer(context);
}

Session* FindSession(const Context& context) {
  const auto found = context.state.sessions.find(context.Parameter("upload_id"));
  return found == context.state.sessions.end() ? nullptr : &found->second;
}

Answer EndSession(const Context& context, Session& session, Answer last_word) {
  context.bucket().uploads.erase(std::string(context.Parameter("upload_id")));
  session = {.last_word = last_word};
  return last_word;
}

// Bytes that the session holds already are ignored, and of a chunk that is not the last, only whole
// units are kept.
Rejection Append(const Context& context, const ChunkRange& range, std::string& data) {
  const std::string_view body = context.call.request.body.view();
  const std::uint64_t first = range.first.value_or(0);
  if (body.size() != range.end - first) {
    return context.Fail(400, "", "The Content-Range header does not match the body's size.");
  }
  if (!range.first) return std::nullopt;
  if (first > data.size()) return context.Fail(503, "", "The offset exceeds the uploaded size.");
  const bool last = range.total == range.end;
  if (!last && body.size() < kUnit) {
    return context.Fail(400, "", "A chunk that is not the last needs at least 262144 bytes.");
  }
  std::string_view fresh = body.substr(std::min<std::size_t>(body.size(), data.size() - first));
  if (!last) fresh.remove_suffix(fresh.size() % kUnit);
  data += fresh.substr(0, context.options.max_bytes_kept.value_or(fresh.size()));
  return std::nullopt;
}

}  // namespace

Answer PutObject(const Context& context) {
  const Call& call = context.call;
  if (context.Parameter("uploadType") == "media") {
    return Publish(context, call, {.attributes = {std::string(call.Header("content-type"))}},
                   call.request.body);
  }
  const auto parts = SplitMultipart(call.request).value_or(std::vector<MimePart>());
  auto resource = parts.size() == 2 ? ReadResource(parts[0].content.view()) : std::nullopt;
  if (!resource) return context.Fail(400);
  std::string& type = resource->attributes.content_type;
  if (type.empty()) type = parts[1].headers.Get("content-type");
  return Publish(context, call, *std::move(resource), parts[1].content);
}

Answer BeginUpload(const Context& context) {
  const Call& call = context.call;
  if (!ReadResource(call.request.body.view())) return context.Fail(400);
  const std::string id = codec::ToHex(codec::Sha1(std::to_string(context.state.serial)));
  context.state.sessions[id] = {call};
  context.bucket().uploads[id] = {call.key, context.now};
  return {200,
          {{"location", fmt::format("http://{}/upload/storage/v1/b/{}/o?uploadType=resumable&"
                                    "name={}&upload_id={}",
                                    call.Header("host"), codec::Escape(call.bucket),
                                    codec::Escape(call.key), id)},
           {"x-guploader-uploadid", id}}};
}

Answer ContinueUpload(const Context& context) {
  Session* session = FindSession(context);
  if (session == nullptr) return context.Fail(404);
  if (session->last_word) return *session->last_word;
  if (!context.bucket().uploads.contains(context.Parameter("upload_id"))) return context.Fail(410);
  const auto range = ReadChunkRange(context.call.request);
  if (!range) return context.Fail(400, "", "Failed to parse Content-Range header.");
  if (auto rejection = Append(context, *range, session->data)) return *rejection;

  const std::size_t held = session->data.size();
  if (range->total != held) {
    Answer incomplete{308};
    if (held > 0) incomplete.headers.Set("range", fmt::format("bytes=0-{}", held - 1));
    return incomplete;
  }
  const Call& opening = session->opening;
  Resource resource = ReadResource(opening.request.body.view()).value_or(Resource());
  std::string& type = resource.attributes.content_type;
  if (type.empty()) type = opening.Header("x-upload-content-type");
  return EndSession(context, *session,
                    Publish(context, opening, std::move(resource), std::move(session->data)));
}

Answer AbortUpload(const Context& context) {
  Session* session = FindSession(context);
  if (session == nullptr) return context.Fail(404);
  return session->last_word ? *session->last_word
                            : EndSession(context, *session, context.Fail(499));
}

}  // namespace tidegate::sim::gcs
