#include "providers/s3/s3_session.h"

#include <utility>

#include "auth/refusal.h"
#include "base/hash.h"
#include "providers/s3/s3_headers.h"

namespace tidegate::internal {
namespace {

// Well under the 15 minutes that S3 allows, and well over the time that a reply takes.
constexpr auto kSuspiciousSkew = std::chrono::minutes(4);

void DropChecksumHeaders(Request& request, std::string_view payload_hash) {
  Headers kept;
  for (const auto& [name, value] : request.headers) {
    if (!name.starts_with(kChecksumPrefix)) kept.Set(name, value);
  }
  // The CRC may have been all that proved the body.
  if (payload_hash == kUnsignedPayload && !kept.Find("content-md5")) {
    kept.Set("content-md5", Base64(Md5(request.body.view())));
  }
  request.headers = std::move(kept);
}

}  // namespace

S3Session::S3Session(HttpClient http, S3Address address, S3Settings settings,
                     std::shared_ptr<CredentialCache> credentials)
    : http_(std::move(http)),
      address_(std::move(address)),
      settings_(std::move(settings)),
      credentials_(std::move(credentials)) {}

Task<Result<S3Reply>> S3Session::Send(S3Call call, Cancellation cancel) {
  Signed used;
  XmlElement document;
  HttpCall http;
  if (call.admission.key.empty()) call.admission.key = call.key;
  if (call.download == nullptr) call.admission.bytes = call.request.body.size();
  http.plan = {std::move(call.admission), call.mutates, std::move(call.settle)};
  if (http_.runtime().emit) {
    http.plan.label = fmt::format("{} {}{}", call.verb, address_.root(), call.key);
  }
  http.prepare = [&](Attempt attempt) { return Prepare(call, std::move(attempt), used); };
  http.judge = [&](const Response& response) { return Judge(call, response, used, document); };
  http.on_failure = std::move(call.on_failure);
  if (call.download != nullptr || call.request.method == "HEAD") {
    used.encoding.emplace(call.download, ignores_ranges_);
  }
  if (call.download != nullptr) {
    http.sink = &*used.encoding;
    http.on_failure = [&call](Outcome& outcome) { outcome.advanced = call.download->advanced(); };
  }
  TG_AWAIT_ASSIGN(Response response, http_.Send(std::move(http), std::move(cancel)));
  if (!response.ok()) co_return S3Reply();
  co_return S3Reply{std::move(response.headers), std::move(document), response.status};
}

Task<Result<Request>> S3Session::Prepare(const S3Call& call, Attempt attempt, Signed& used) {
  if (signs()) {
    TG_AWAIT_ASSIGN(used.credentials, credentials_->Get(attempt.cancel));
  }
  Request request = call.request;
  address_.Aim(request, call.key);
  if (call.adjust) call.adjust(request, attempt);
  if (call.download != nullptr) {
    const Download::Ask ask = call.download->StartAttempt(std::move(attempt));
    if (!ask.range.empty()) request.headers.Set("range", ask.range);
    if (!ask.range.empty() && !dialect().range_behavior_header.empty()) {
      request.headers.Set(dialect().range_behavior_header, "standard");
    }
    SetCondition(request.headers, ask.condition);
  }
  if (settings_.request_payer) request.headers.Set("x-amz-request-payer", "requester");
  if (hyphenate_write_id_) request.headers = HyphenateWriteId(request.headers);
  used.without_checksum =
      used.without_checksum || (call.checksum_is_optional && refuses_checksum(call.verb));
  if (used.without_checksum) DropChecksumHeaders(request, call.payload_hash);

  used.underscored = HasUnderscoredWriteId(request.headers);
  used.region = address_.region();
  used.time = clock_.Now(loop());
  if (used.credentials) {
    signer_.Sign(request, used.credentials->credentials, used.region, used.time,
                 call.payload_hash.empty() ? Hex(Sha256(request.body.view())) : call.payload_hash);
  }
  if (used.encoding) {
    used.encoding->StartAttempt(request);
    if (dialect().caches_public_objects) request.headers.Set("cache-control", "no-store");
  }
  co_return request;
}

Outcome S3Session::Judge(const S3Call& call, const Response& response, Signed& used,
                         XmlElement& document) {
  Outcome outcome = JudgeS3Reply(response, call.expected, document);
  is_minio_ = is_minio_ || NamesMinio(response);
  shown_.store_header = shown_.store_header || HasStoreHeader(response.headers);
  shown_.refusal = shown_.refusal || response.status == 403 || response.status == 404;
  if (outcome.verdict == Verdict::kOk) {
    Observe(call, response, used);
    if (auto again = used.encoding ? used.encoding->Judge(response) : std::nullopt) return *again;
  }
  if (outcome.verdict != Verdict::kOk) {
    Learn(call, response, document, used, outcome);
    outcome.error = ExplainRefusal(*outcome.error, used.credentials.get());
  } else if (call.inspect) {
    outcome = call.inspect(response, document);
  }
  return call.download != nullptr ? call.download->Judge(std::move(outcome)) : outcome;
}

// Keeps what a success shows of the store.
void S3Session::Observe(const S3Call& call, const Response& response, const Signed& used) {
  ever_let_in_ = true;
  shown_.etag = shown_.etag || HasStrongEtag(response.headers);
  shown_.document = shown_.document || !call.expected.root.empty();
  // Only now is it clear that the refusal was about the checksum.
  if (used.without_checksum) refuses_checksum_.insert(call.verb);
  if (call.checksum_is_optional && call.request.method == "PUT") {
    // A store that has checked a CRC repeats it. Old releases of MinIO do neither.
    ignored_crc_ =
        ignored_crc_ || !response.headers.Find(std::string(kChecksumPrefix).append(dialect().crc));
  }
}

// Puts right what a refusal shows to be wrong, and changes the verdict so that it is sent again.
void S3Session::Learn(const S3Call& call, const Response& response, const XmlElement& document,
                      Signed& used, Outcome& outcome) {
  const int status = response.status;
  const std::string code = outcome.error->provider_code();
  const auto date = ParseHttpDate(response.headers.Get("date"));
  const std::string_view region =
      response.headers.Find("x-amz-bucket-region").value_or(document["Region"].text);
  const bool redirect = status >= 301 && status <= 308 && status != 304;
  // A reply to HEAD has no body to name its cause.
  const bool unexplained = call.request.method == "HEAD" && code.empty() && used.credentials;

  if ((redirect || status == 400) && region != used.region && address_.MoveTo(region)) {
    outcome.verdict = Verdict::kRedirected;
  } else if (redirect) {
    outcome.error =
        Error(Code::kFailed,
              fmt::format("the store redirects elsewhere (HTTP {}); set the endpoint of "
                          "the bucket's own region{}{}",
                          status, region.empty() ? "" : ", ", region.substr(0, 63)),
              outcome.error->details());
  } else if (outcome.verdict == Verdict::kClockSkew ||
             (unexplained && status == 403 && date &&
              std::chrono::abs(*date - used.time) > kSuspiciousSkew)) {
    const auto store_time = date ? date : ParseIsoTime(document["ServerTime"].text);
    if (store_time) clock_.Set(loop(), *store_time);
    outcome.verdict = store_time ? Verdict::kClockSkew : Verdict::kPermanent;
  } else if (outcome.verdict == Verdict::kAuthExpired ||
             (unexplained && status == 400 && !used.credentials->credentials.token.empty())) {
    if (used.credentials) credentials_->Invalidate(used.credentials);
    outcome.verdict = used.credentials ? Verdict::kAuthExpired : Verdict::kPermanent;
  } else if (code == "InvalidAccessKeyId" && ever_let_in_ && used.credentials &&
             !std::exchange(used.sought_new_key, true)) {
    // A key that used to work is no typo. It may have been rotated at its source.
    credentials_->Invalidate(used.credentials);
    outcome.verdict = Verdict::kAuthExpired;
  } else if (used.underscored &&
             (code == "SignatureDoesNotMatch" || (status == 400 && code == "AccessDenied"))) {
    hyphenate_write_id_ = true;
    outcome.verdict = Verdict::kRedirected;
  } else if (call.checksum_is_optional && !used.without_checksum &&
             (MayRefuseChecksum(status, document) ||
              (call.request.method == "HEAD" && status == 400))) {
    used.without_checksum = true;
    outcome.verdict = Verdict::kRedirected;
  }
}

}  // namespace tidegate::internal
