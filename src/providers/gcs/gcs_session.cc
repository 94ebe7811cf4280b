#include "providers/gcs/gcs_session.h"

#include <utility>

#include "auth/token_service.h"
#include "base/text.h"
#include "providers/gcs/gcs_objects.h"

namespace tidegate::internal::gcs {
namespace {

Outcome NotFromGcs(const Response& response) {
  return FailedAttempt(Verdict::kPermanent, "the reply is not GCS's; check the endpoint",
                       response.status, /*maybe_applied=*/true);
}

// A download must be GCS's, and bring the bytes as they are stored.
Outcome JudgeDownload(const Response& response) {
  const Headers& headers = response.headers;
  if (!headers.Find("x-goog-generation")) return NotFromGcs(response);
  const auto stored = headers.Find("x-goog-stored-content-encoding");
  const bool sent_as_gzip = EqualsIgnoreCase(headers.Get("content-encoding"), "gzip");
  if (!stored || EqualsIgnoreCase(*stored, "gzip") == sent_as_gzip) return {};
  return FailedAttempt(Verdict::kPermanent,
                       "the object came in another encoding than it is stored in; a proxy may "
                       "have dropped Accept-Encoding, or packed the reply",
                       response.status);
}

// Serves one call. With `fits`, a success must be a JSON object that fits, and is kept.
class GcsProtocol final : public Protocol {
 public:
  explicit GcsProtocol(bool (*fits)(const JsonValue&) = nullptr) : fits_(fits) {}

  JsonValue TakeReply() { return std::move(reply_); }

  // The download checks each reply's generation itself, which covers the other conditions.
  void Ask(Request& request, const Download::Ask& ask) override {
    // Otherwise GCS unpacks an object that is stored as gzip, and ignores the range.
    request.headers.Set("accept-encoding", "gzip");
    if (!ask.range.empty()) request.headers.Set("range", ask.range);
    const std::string& revision = ask.condition.revision();
    if (ask.condition.kind() == Condition::Kind::kUnchanged && IsGeneration(revision)) {
      request.headers.Set("x-goog-if-generation-match", revision);
      // This gives each generation a URL of its own, which no cache can answer with an older one.
      // `generation` would too, but a versioned bucket then serves an object that was replaced.
      request.query.emplace_back("ifGenerationMatch", revision);
    }
  }

  Outcome Judge(const Exchange& exchange, const Response& response) override {
    if (exchange.call.download != nullptr && response.ok()) return JudgeDownload(response);
    Outcome outcome = JudgeReply(response, exchange.call.condition);
    if (fits_ == nullptr || outcome.verdict != Verdict::kOk) return outcome;
    auto parsed = ParseJson(response.body);
    if (!parsed || parsed->kind != JsonValue::Kind::kObject || !fits_(*parsed)) {
      return StrangeReply(response);
    }
    reply_ = *std::move(parsed);
    return outcome;
  }

 private:
  bool (*fits_)(const JsonValue&);
  JsonValue reply_;
};

// A key is one segment of a path: its slashes are escaped too.
std::string Segment(std::string_view key) { return '/' + PercentEncode(key); }

}  // namespace

Session::Session(HttpClient http, Endpoint endpoint, const std::string& bucket,
                 std::shared_ptr<CredentialCache> credentials)
    : RestSession(std::move(http), "gs://" + bucket + '/', std::move(credentials)),
      endpoint_(std::move(endpoint)),
      bucket_(PercentEncode(bucket)) {}

std::string Session::ObjectPath(std::string_view key) const { return ListPath() + Segment(key); }

std::string Session::RewritePath(std::string_view from, const WriteTarget& to) const {
  return fmt::format("/storage/v1/b/{}/o{}/rewriteTo/b/{}/o{}",
                     to.foreign ? PercentEncode(to.foreign->bucket) : bucket_, Segment(from),
                     bucket_, Segment(to.key));
}

std::string Session::DownloadPath(std::string_view key) const {
  return '/' + bucket_ + Segment(key);
}

RestCall Session::Call(std::string_view verb, RequestClass request_class, std::string key,
                       std::string method, std::string_view path) const {
  RestCall call{.verb = verb, .key = std::move(key), .request = RequestTo(endpoint_, path)};
  call.request.method = std::move(method);
  // Otherwise GCS may answer for a public object from its cache, for an hour after a change.
  if (call.request.method == "GET") call.request.headers.Set("cache-control", "no-store");
  call.admission.request_class = request_class;
  return call;
}

Task<Result<Response>> Session::Send(RestCall call, Cancellation cancel) {
  GcsProtocol protocol;
  TG_AWAIT_RETURN(RestSession::Send(std::move(call), protocol, std::move(cancel)));
}

Task<Result<JsonValue>> Session::SendForJson(RestCall call, bool (*fits)(const JsonValue&),
                                             Cancellation cancel) {
  GcsProtocol protocol(fits);
  TG_AWAIT_CHECK(RestSession::Send(std::move(call), protocol, std::move(cancel)));
  co_return protocol.TakeReply();
}

Task<Result<ObjectInfo>> Session::Head(std::string key, bool urgent, Cancellation cancel) {
  RestCall call = Call("head", RequestClass::kRead, key, "GET", ObjectPath(key));
  call.admission.urgent = urgent;
  TG_AWAIT_ASSIGN(const JsonValue resource,
                  SendForJson(std::move(call), IsObjectResource, std::move(cancel)));
  co_return ReadResource(resource).value_or(ObjectInfo());
}

Task<Result<PutResult>> Session::Publish(RestCall call, Settle settle, Cancellation cancel) {
  call.mutates = true;
  call.settle = std::move(settle);
  TG_AWAIT_ASSIGN(const JsonValue resource,
                  SendForJson(std::move(call), IsObjectResource, std::move(cancel)));
  co_return PutResult{resource["generation"].text};
}

bool IsObjectResource(const JsonValue& reply) { return ReadResource(reply).has_value(); }

bool HasRequestId(const Response& response) {
  return response.headers.Find("x-guploader-uploadid").has_value();
}

Outcome StrangeReply(const Response& response) {
  if (auto refused = JudgeReplyLimits(response)) return *std::move(refused);
  const std::string_view body = Trim(response.body);
  const bool cut_short = (body.empty() && HasRequestId(response)) || body.starts_with("--") ||
                         (body.starts_with('{') && !ParseJson(body));
  if (!cut_short) return NotFromGcs(response);
  return FailedAttempt(Verdict::kTransient, "the reply was cut short or malformed", response.status,
                       /*maybe_applied=*/true);
}

void TreatAsMissingBucket(Outcome& outcome) {
  if (outcome.verdict != Verdict::kNotFound || !outcome.error) return;
  outcome.verdict = Verdict::kPermanent;
  outcome.error = BucketNotFound(*outcome.error);
}

}  // namespace tidegate::internal::gcs
