#include "base/time.h"
#include "gateway/operations/operations.h"
#include "gateway/s3/conditions.h"
#include "gateway/s3/properties.h"

namespace tidegate::gateway {
namespace {

// A Reader with no share of the client's budget holds two pieces, and this at most.
constexpr std::uint64_t kHeldByAReader = kMiB;

// A reply's head, and the bytes that go with it.
struct Answer {
  int status = 200;
  Headers headers;
  internal::Span span;
};

Error NoSuchKey() { return {Code::kNotFound, "no such object"}; }

bool RangeStillHolds(const Headers& headers, const ObjectInfo& object) {
  const auto validator = headers.Find("if-range");
  return !validator || RevisionOf(*validator) == object.revision ||
         (object.modified != WallTime() && *validator == internal::FormatHttpDate(object.modified));
}

// The store does not say where an object's parts end, so here each has one part.
Status SelectPart(const S3Request& request, Answer& answer) {
  TG_ASSIGN(const std::uint64_t number, NumberIn(request, "partNumber", 1));
  if (request.headers.Find("range")) {
    return S3Error(400, "InvalidRequest", "give a Range or a partNumber, and not both");
  }
  const std::string_view etag = Unquoted(answer.headers.Get("etag"));
  const bool counted = etag.find('-') != std::string_view::npos;
  if (number != 1) return S3Error(400, "InvalidPart", "the object has only part 1");
  if (counted) answer.headers.Set("x-amz-mp-parts-count", "1");
  return {};
}

// The store says only whether there are tags, so their count costs a request. S3 too leaves it out
// for a caller that may not read the tags.
Task<Status> CountTags(const Call& call, const ObjectInfo& object, Answer& answer) {
  if (!object.has_tags || answer.status == 304) co_return Status();
  TG_AWAIT(const auto tags, call.Await(call.store().GetTags(call.request.key)));
  if (tags) answer.headers.Set("x-amz-tagging-count", std::to_string(tags->size()));
  co_return call.cancel().Check();
}

Result<Answer> AnswerFor(const S3Request& request, const ObjectInfo& object,
                         const std::optional<Range>& range) {
  constexpr std::string_view kOverride = "response-";
  Answer answer{.headers = HeadersOf(object),
                .span = internal::Clip(range.value_or(Range()), object.size)};
  if (const Status holds = CheckPreconditions(request.headers, object); !holds) {
    if (holds.error().code() != Code::kNotModified) return holds.error();
    return Answer{304, answer.headers, {}};
  }
  for (const auto& [name, value] : request.query) {
    if (name.starts_with(kOverride)) answer.headers.Set(name.substr(kOverride.size()), value);
  }
  const bool by_part = request.Parameter("partNumber").has_value();
  if (by_part) TG_CHECK(SelectPart(request, answer));
  // S3 gives all of an empty object for its last bytes.
  if (range ? range->from_end && range->offset > 0 && object.size == 0
            : !by_part || object.size == 0) {
    return answer;
  }
  if (answer.span.size() == 0)
    return S3Error(416, "InvalidRange", "The requested range is not satisfiable");
  answer.status = 206;
  answer.headers.Set("content-range", fmt::format("bytes {}-{}/{}", answer.span.begin,
                                                  answer.span.end - 1, object.size));
  return answer;
}

// The head waits for the first bytes, so that a small object's failure still gets its status. If a
// slow caller has to let go of its memory, the rest is fetched anew once it has read on.
Task<Status> SendObject(Call& call, std::optional<Reader> reader, Answer answer) {
  Connection& connection = call.connection;
  const ObjectInfo object = reader->info();
  internal::Span rest = answer.span;
  if (rest.size() == 0) connection.BeginReply(answer.status, answer.headers, 0);
  while (rest.size() > 0) {
    if (!reader) {
      TG_AWAIT_CHECK(connection.AwaitRoom());
      TG_AWAIT_ASSIGN(
          reader, call.Await(call.store().OpenReader(
                      call.request.key, {.range = rest.range(), .skip_checksum_request = true})));
      const ObjectInfo& now = reader->info();
      if (now.revision != object.revision || now.size != object.size ||
          now.modified != object.modified) {
        co_return Error(Code::kPreconditionFailed,
                        "the object was replaced while it was being read");
      }
    }
    TG_AWAIT_ASSIGN(const Bytes piece, call.Await(reader->Read()));
    if (piece.empty()) co_return Error(Code::kFailed, "the object ended before its stated size");
    if (!connection.replying()) connection.BeginReply(answer.status, answer.headers, rest.size());
    const std::uint64_t ahead =
        std::min({rest.size() - piece.size(), 2 * piece.size(), kHeldByAReader});
    TG_AWAIT_ASSIGN(const std::size_t sent,
                    call.service.unread.Send(connection, piece.view(), ahead));
    rest.begin += sent;
    if (sent < piece.size()) reader.reset();
  }
  co_return Status();
}

}  // namespace

// The conditions are held against the very revision that is sent.
Task<Result<Reply>> GetObject(Call& call) {
  const S3Request& request = call.request;
  if (call.bucket->IsImpliedFolder(request.key)) co_return NoSuchKey();
  const Turns::Reading reading(call.service.referee.turns(), call.name());
  std::optional<Range> range = ParseRange(request.headers.Get("range"));
  TG_AWAIT_ASSIGN(Reader reader, call.Await(call.store().OpenReader(
                                     request.key, {.range = range.value_or(Range()),
                                                   .skip_checksum_request = range.has_value()})));
  if (range && !RangeStillHolds(request.headers, reader.info())) {
    range.reset();
    TG_AWAIT_ASSIGN(reader, call.Await(call.store().OpenReader(request.key)));
  }
  TG_CO_ASSIGN(Answer answer, AnswerFor(request, reader.info(), range));
  TG_AWAIT_CHECK(CountTags(call, reader.info(), answer));
  TG_AWAIT_CHECK(SendObject(call, std::move(reader), std::move(answer)));
  co_return Reply{0};
}

Task<Result<Reply>> HeadObject(Call& call) {
  const S3Request& request = call.request;
  if (call.bucket->IsImpliedFolder(request.key)) co_return NoSuchKey();
  const Turns::Reading reading(call.service.referee.turns(), call.name());
  TG_AWAIT_ASSIGN(const ObjectInfo object, call.Await(call.store().Head(request.key)));
  std::optional<Range> range = ParseRange(request.headers.Get("range"));
  if (!RangeStillHolds(request.headers, object)) range.reset();
  TG_CO_ASSIGN(Answer answer, AnswerFor(request, object, range));
  TG_AWAIT_CHECK(CountTags(call, object, answer));
  call.connection.BeginReply(answer.status, answer.headers, answer.span.size());
  co_return Reply{0};
}

Task<Result<Reply>> GetObjectTagging(Call& call) {
  const Store store = call.store();
  // Without tags, the store would not notice that the object is missing.
  if (!call.bucket->traits.takes_tags) TG_AWAIT_CHECK(call.Await(store.Head(call.request.key)));
  TG_AWAIT_ASSIGN(const Tags tags, call.Await(store.GetTags(call.request.key)));
  std::string set;
  for (const auto& [name, value] : tags)
    set += Element("Tag", Text("Key", name) + Text("Value", value));
  co_return Document("Tagging", Element("TagSet", set));
}

}  // namespace tidegate::gateway
