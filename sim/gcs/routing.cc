// Which operation a request is.

#include <utility>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/gcs/handlers.h"
#include "sim/mime.h"

namespace tidegate::sim::gcs {
namespace {

using Segments = std::vector<std::string>;

std::vector<internal::NameValue> QueryOf(std::string_view target) {
  std::vector<internal::NameValue> query;
  const std::size_t mark = target.find('?');
  if (mark == std::string_view::npos) return query;
  for (const std::string_view field : internal::Split(target.substr(mark + 1), '&')) {
    const std::string_view name = field.substr(0, field.find('='));
    const std::string_view value = field.substr(std::min(field.size(), name.size() + 1));
    query.emplace_back(name, codec::Unescape(value).value_or(""));
  }
  return query;
}

void RouteUpload(Call& call) {
  const std::string& method = call.request.method;
  call.key = call.Query("name").value_or("");
  if (call.Query("upload_id")) {
    const auto range = ReadChunkRange(call.request);
    const bool ends = range && range->total && (!range->first || range->end == range->total);
    call.op = ends ? Op::kCompleteUpload : Op::kUploadPart;
    if (method == "DELETE") call.op = Op::kAbortUpload;
    return;
  }
  if (method != "POST") return;
  call.op = call.Query("uploadType") == "resumable" ? Op::kBeginUpload : Op::kPut;
  if (!call.key.empty() || call.Query("uploadType") == "media") return;
  const auto parts = SplitMultipart(call.request);
  const Bytes& json = parts && !parts->empty() ? parts->front().content : call.request.body;
  call.key = ReadResource(json.view()).value_or(Resource()).name;
}

// The model takes batches of deletes from one bucket.
void RouteBatch(Call& call) {
  Segments keys;
  for (BatchedRequest& part : SplitBatch(call.request).value_or(std::vector<BatchedRequest>())) {
    if (part.request.method != "DELETE") return;
    Call inner = ReadCall(std::move(part.request));
    if (inner.op != Op::kDelete || (!keys.empty() && inner.bucket != call.bucket)) return;
    call.bucket = std::move(inner.bucket);
    keys.push_back(std::move(inner.key));
  }
  if (!keys.empty()) call.op = Op::kDeleteBatch;
  call.keys = std::move(keys);
}

// `path` is what follows /storage/v1/b.
void RouteJson(Call& call, const Segments& path, bool upload) {
  const std::string& method = call.request.method;
  if (path.empty()) {
    if (method == "GET") call.op = Op::kListBuckets;
    if (method != "POST") return;
    call.op = Op::kCreateBucket;
    call.bucket = ReadResource(call.request.body.view()).value_or(Resource()).name;
    return;
  }
  call.bucket = path[0];
  if (path.size() == 1 && method == "GET") call.op = Op::kHeadBucket;
  if (path.size() == 1 && method == "DELETE") call.op = Op::kDelete;
  if (path.size() < 2 || path[1] != "o") return;
  if (path.size() == 2 && upload) {
    RouteUpload(call);
  } else if (path.size() == 2 && method == "GET") {
    call.op = Op::kList;
    call.key = call.Query("prefix").value_or("");
    call.page_token = call.Query("pageToken").value_or("");
  } else if (path.size() == 3) {
    call.key = path[2];
    if (method == "GET") call.op = call.Query("alt") == "media" ? Op::kGet : Op::kHead;
    if (method == "DELETE") call.op = Op::kDelete;
  } else if (path.size() == 4 && path[3] == "compose" && method == "POST") {
    call.op = Op::kCompleteUpload;
    call.key = path[2];
  } else if (path.size() == 8 && path[3] == "rewriteTo" && method == "POST") {
    call.op = Op::kCopy;
    call.bucket = path[5];
    call.key = path[7];
  }
}

}  // namespace

Segments SegmentsOf(const WireRequest& request) {
  const std::string_view target = request.target;
  Segments segments;
  for (const auto raw : internal::Split(target.substr(0, target.find('?')), '/')) {
    std::string kept;  // A plus is itself in a path.
    for (const char c : raw) kept += c == '+' ? "%2B" : std::string(1, c);
    segments.push_back(codec::Unescape(kept).value_or(""));
  }
  segments.erase(segments.begin());
  return segments;
}

bool SpeaksXml(const WireRequest& request) {
  const std::string_view target = request.target;
  return !target.starts_with("/storage/v1/") && !target.starts_with("/upload/storage/v1/") &&
         !target.starts_with("/download/storage/v1/") && !target.starts_with("/batch/storage/v1");
}

Call ReadCall(WireRequest request) {
  Call call{.request = std::move(request)};
  call.query = QueryOf(call.request.target);
  const Segments path = SegmentsOf(call.request);
  if (SpeaksXml(call.request)) {
    if (path.size() < 2 || call.request.method != "GET") return call;
    call.op = Op::kGet;
    call.bucket = path[0];
    for (std::size_t i = 1; i < path.size(); ++i) call.key += (i == 1 ? "" : "/") + path[i];
  } else if (path[0] == "batch") {
    RouteBatch(call);
  } else {
    const auto resource = path.begin() + (path[0] == "storage" ? 2 : 3);
    if (*resource == "b") RouteJson(call, {resource + 1, path.end()}, path[0] == "upload");
  }
  return call;
}

std::optional<ChunkRange> ReadChunkRange(const WireRequest& request) {
  constexpr std::string_view kUnit = "bytes ";
  const std::string_view field = request.headers.Get("content-range");
  if (field.empty()) {
    const auto size = internal::ParseUnsigned(request.headers.Get("content-length")).value_or(0);
    return ChunkRange{0, size, size};
  }
  const auto halves = internal::Split(field.substr(std::min(field.size(), kUnit.size())), '/');
  if (!field.starts_with(kUnit) || halves.size() != 2) return std::nullopt;
  ChunkRange range{.total = internal::ParseUnsigned(halves[1])};
  if (!range.total && halves[1] != "*") return std::nullopt;
  if (halves[0] == "*") return range;
  const auto ends = internal::Split(halves[0], '-');
  const auto last = internal::ParseUnsigned(ends.back());
  range.first = internal::ParseUnsigned(ends.front());
  if (ends.size() != 2 || !range.first || !last || *last < *range.first) return std::nullopt;
  range.end = *last + 1;
  if (range.total && range.end > *range.total) return std::nullopt;
  return range;
}

}  // namespace tidegate::sim::gcs
