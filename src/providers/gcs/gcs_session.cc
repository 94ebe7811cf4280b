#include "providers/gcs/gcs_session.h"

#include <utility>

#include "auth/token_service.h"
#include "base/text.h"
#include "providers/gcs/gcs_objects.h"
#include "providers/gcs/gcs_verdict.h"
#include "providers/reply_limits.h"

namespace tidegate::internal::gcs {
namespace {

Outcome NotFromGcs(const Response& response) {
  return {.verdict = Verdict::kPermanent,
          .error = Error(Code::kFailed, "the reply is not GCS's; check the endpoint",
                         {.http_status = response.status}),
          .maybe_applied = true};
}

// A download must be GCS's, and bring the bytes as they are stored.
Outcome JudgeDownload(const Response& response) {
  const Headers& headers = response.headers;
  if (!headers.Find("x-goog-generation")) return NotFromGcs(response);
  const auto stored = headers.Find("x-goog-stored-content-encoding");
  const bool sent_as_gzip = EqualsIgnoreCase(headers.Get("content-encoding"), "gzip");
  if (!stored || EqualsIgnoreCase(*stored, "gzip") == sent_as_gzip) return {};
  return {.verdict = Verdict::kPermanent,
          .error = Error(Code::kFailed,
                         "the object came in another encoding than it is stored in; a proxy may "
                         "have dropped Accept-Encoding, or packed the reply",
                         {.http_status = response.status})};
}

class Protocol : public RestProtocol {
 public:
  // The download checks each reply's generation itself, which covers the other conditions.
  void Ask(Request& request, const Download::Ask& ask) const override {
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

  void Sign(Request& request, const Credentials* credentials, WallTime /*now*/) const override {
    if (credentials == nullptr) return;
    request.headers.Set("authorization", "Bearer " + credentials->token);
  }

  Outcome Judge(const RestCall& call, const Response& response) const override {
    if (call.download != nullptr && response.ok()) return JudgeDownload(response);
    return JudgeReply(response, call.condition);
  }
};

// A key is one segment of a path: its slashes are escaped too.
std::string Segment(std::string_view key) { return '/' + PercentEncode(key); }

}  // namespace

Session::Session(HttpClient http, Endpoint endpoint, const std::string& bucket,
                 std::shared_ptr<CredentialCache> credentials)
    : RestSession(std::move(http), "gs://" + bucket + '/', std::make_shared<Protocol>(),
                  std::move(credentials)),
      endpoint_(std::move(endpoint)),
      bucket_(PercentEncode(bucket)) {}

std::string Session::ObjectPath(std::string_view key) const { return ListPath() + Segment(key); }

std::string Session::RewritePath(std::string_view from, std::string_view to) const {
  return fmt::format("{}/rewriteTo/b/{}/o{}", ObjectPath(from), bucket_, Segment(to));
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

Task<Result<JsonValue>> Session::SendForJson(RestCall call, bool (*fits)(const JsonValue&),
                                             Cancellation cancel) {
  JsonValue reply;
  call.inspect = [&reply, fits, first = std::move(call.inspect)](const Response& response,
                                                                 Outcome outcome) {
    if (first) outcome = first(response, std::move(outcome));
    if (outcome.verdict != Verdict::kOk) return outcome;
    auto parsed = ParseJson(response.body);
    if (!parsed || parsed->kind != JsonValue::Kind::kObject || !fits(*parsed)) {
      return StrangeReply(response);
    }
    reply = *std::move(parsed);
    return outcome;
  };
  TG_AWAIT_CHECK(Send(std::move(call), std::move(cancel)));
  co_return std::move(reply);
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
  return {.verdict = Verdict::kTransient,
          .error = Error(Code::kUnavailable, "the reply was cut short or malformed",
                         {.http_status = response.status}),
          .maybe_applied = true};
}

void BlameBucket(Outcome& outcome) {
  if (outcome.verdict != Verdict::kNotFound || !outcome.error) return;
  outcome.verdict = Verdict::kPermanent;
  outcome.error = BucketNotFound(*outcome.error);
}

}  // namespace tidegate::internal::gcs
