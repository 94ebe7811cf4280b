#include "providers/s3/s3_session.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "providers/s3/s3_encoding.h"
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
    kept.Set("content-md5", Base64(request.body.Hash(Hasher::Algorithm::kMd5)));
  }
  request.headers = std::move(kept);
}

bool IsUpload(const Request& request) {
  return request.method == "PUT" && !request.headers.Find("x-amz-copy-source");
}

// SeaweedFS answers the GET of a folder's name with an empty object, though not the HEAD.
bool IsSeaweedFolder(std::string_view key, const Headers& headers) {
  return !key.ends_with('/') && headers.Get("content-length") == "0" &&
         (headers.Get("etag") == R"("")" || headers.Get("content-type") == "httpd/unix-directory");
}

}  // namespace

// Serves one call, and holds what its attempts have taught for that call alone.
class S3Session::S3Protocol final : public Protocol {
 public:
  S3Protocol(S3Session& session, XmlElement& document)
      : session_(session), document_(document), encoding_(session.ignores_ranges_) {}

  void Ask(Request& request, const Download::Ask& ask) override {
    const std::string_view behavior = session_.dialect().range_behavior_header;
    if (!ask.range.empty()) request.headers.Set("range", ask.range);
    if (!ask.range.empty() && !behavior.empty()) request.headers.Set(behavior, "standard");
    SetCondition(request.headers, ask.condition);
  }

  void Sign(Exchange& exchange) override {
    const RestCall& call = exchange.call;
    Request& request = exchange.request;
    if (call.above_bucket) {
      session_.address_.AimAtService(request);
    } else {
      session_.address_.Aim(request, call.key);
    }
    if (session_.settings_.request_payer) request.headers.Set("x-amz-request-payer", "requester");
    if (session_.hyphenate_write_id_) request.headers = HyphenateWriteId(request.headers);
    if (call.checksum_is_optional && session_.refuses_checksum(call.verb)) without_checksum_ = true;
    if (without_checksum_) DropChecksumHeaders(request, call.payload_hash);
    if (session_.lacks_.puts_without_md5 && IsUpload(request) &&
        !request.headers.Find("content-md5")) {
      request.headers.Set("content-md5", Base64(request.body.Hash(Hasher::Algorithm::kMd5)));
    }

    exchange.region = session_.address_.region();
    if (exchange.found) {
      session_.signer_.Sign(
          request, exchange.found->credentials, exchange.region, exchange.time,
          call.payload_hash.empty() ? Hex(Sha256(request.body.view())) : call.payload_hash);
    }
    if (!ReadsObject(call)) return;
    encoding_.Ask(request);
    if (session_.dialect().caches_public_objects) request.headers.Set("cache-control", "no-store");
  }

  Outcome Judge(const Exchange& exchange, const Response& response) override {
    const RestCall& call = exchange.call;
    Outcome outcome = JudgeS3Reply(response, {call.expected_root, call.condition}, document_);
    Shown& shown = session_.shown_;
    session_.is_minio_ = session_.is_minio_ || NamesMinio(response);
    shown.store_header = shown.store_header || HasStoreHeader(response.headers);
    shown.refusal = shown.refusal || response.status == 403 || response.status == 404;
    if (response.headers.Get("server").starts_with("SeaweedFS")) session_.is_seaweedfs_ = true;
    if (response.ok() || shown.refusal) session_.make_is_known_ = true;
    if (session_.is_seaweedfs_ && response.ok() && call.download != nullptr &&
        IsSeaweedFolder(call.key, response.headers)) {
      return {.verdict = Verdict::kNotFound, .error = Error(Code::kNotFound, "no such object")};
    }
    if (outcome.verdict != Verdict::kOk) {
      Learn(exchange, response, outcome);
      return outcome;
    }
    Observe(call, response);
    return ReadsObject(call) ? encoding_.Judge(exchange.request, response) : outcome;
  }

 private:
  static bool ReadsObject(const RestCall& call) {
    return call.download != nullptr || call.request.method == "HEAD";
  }

  // Keeps what a success shows of the store.
  void Observe(const RestCall& call, const Response& response) {
    Shown& shown = session_.shown_;
    session_.ever_let_in_ = true;
    shown.etag = shown.etag || HasStrongEtag(response.headers);
    shown.document = shown.document || !call.expected_root.empty();
    // Only now is it clear that the refusal was about the checksum.
    if (without_checksum_) session_.refuses_checksum_.insert(call.verb);
    // A store that has checked a CRC repeats it. Old releases of MinIO do neither.
    if (call.checksum_is_optional && call.request.method == "PUT" &&
        !response.headers.Find(std::string(kChecksumPrefix).append(session_.dialect().crc))) {
      session_.ignored_crc_ = true;
    }
  }

  // Puts right what a refusal shows to be wrong, and changes the verdict so that it is sent again.
  void Learn(const Exchange& exchange, const Response& response, Outcome& outcome) {
    const int status = response.status;
    const std::string code = outcome.error->provider_code();
    const auto date = ParseHttpDate(response.headers.Get("date"));
    const std::string_view region =
        response.headers.Find("x-amz-bucket-region").value_or(document_["Region"].text);
    const bool redirect = status >= 301 && status <= 308 && status != 304;
    const bool head = exchange.request.method == "HEAD";
    // A reply to HEAD has no body to name its cause.
    const bool unexplained = head && code.empty() && exchange.found;

    if ((redirect || status == 400) && region != exchange.region &&
        session_.address_.MoveTo(region)) {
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
                std::chrono::abs(*date - exchange.time) > kSuspiciousSkew)) {
      outcome.verdict = Verdict::kClockSkew;
      outcome.store_time = ParseIsoTime(document_["ServerTime"].text);
    } else if (status == 400 && IsUpload(exchange.request) && DemandsMd5(document_) &&
               !exchange.request.headers.Find("content-md5")) {
      session_.lacks_.puts_without_md5 = true;
      outcome.verdict = Verdict::kRedirected;
    } else if (exchange.call.checksum_is_optional && !without_checksum_ &&
               (MayRefuseChecksum(status, document_) ||
                // A read has no other optional argument. InvalidRequest states its cause.
                (ReadsObject(exchange.call) && IsRefusedRequest(*outcome.error) &&
                 (head || code != "InvalidRequest")))) {
      without_checksum_ = true;
      outcome.verdict = Verdict::kRedirected;
    } else if (outcome.verdict == Verdict::kAuthExpired ||
               (unexplained && status == 400 && !exchange.credentials()->token.empty()) ||
               // A key that used to work is no typo. It may have been rotated at its source.
               (code == "InvalidAccessKeyId" && session_.ever_let_in_ && exchange.found &&
                !std::exchange(sought_new_key_, true))) {
      outcome.verdict = Verdict::kAuthExpired;
      without_checksum_ = false;  // It was not the cause.
    } else if (HasUnderscoredWriteId(exchange.request.headers) &&
               (code == "SignatureDoesNotMatch" || (status == 400 && code == "AccessDenied"))) {
      session_.hyphenate_write_id_ = true;
      outcome.verdict = Verdict::kRedirected;
    } else if (code == "InvalidArgument" && document_["Message"].text.empty() &&
               exchange.request.headers.Find("x-amz-storage-class").value_or("STANDARD") !=
                   "STANDARD") {
      // That is all that Ceph says.
      outcome.error = CausedBy(
          Code::kUnsupported, "the store may have no such storage class (HTTP 400 InvalidArgument)",
          *outcome.error);
    }
  }

  S3Session& session_;
  XmlElement& document_;
  EncodingNegotiation encoding_;
  bool sought_new_key_ = false;
  bool without_checksum_ = false;
};

S3Session::S3Session(HttpClient http, S3Address address, S3Settings settings,
                     std::shared_ptr<CredentialCache> credentials)
    : RestSession(std::move(http), address.root(), std::move(credentials)),
      address_(std::move(address)),
      settings_(std::move(settings)) {}

bool S3Session::MayRewrite(std::string_view key) const {
  if (key.empty() || (make_is_known_ && !is_seaweedfs_)) return false;
  if (key.ends_with('/')) key.remove_suffix(1);
  return std::ranges::any_of(Split(key, '/'), [](std::string_view segment) {
    return segment.empty() || segment == "." || segment == ".." ||
           segment.find('\\') != std::string_view::npos;
  });
}

Task<Result<Response>> S3Session::Send(RestCall call, XmlElement& document, Cancellation cancel) {
  if (MayRewrite(call.key) && !make_is_known_) {
    RestCall look{.verb = "check the server of", .key = call.key};
    look.request.method = "HEAD";
    S3Protocol looking(*this, document);
    TG_AWAIT(const auto seen, RestSession::Send(std::move(look), looking, cancel));
    if (!seen && seen.error().http_status() / 100 != 4) co_return seen.error();
  }
  if (MayRewrite(call.key) && is_seaweedfs_) {
    co_return InvalidArgument(
        "SeaweedFS would take the key for another, as it has a backslash, or an empty, "
        "'.' or '..' segment");
  }
  S3Protocol protocol(*this, document);
  TG_AWAIT_RETURN(RestSession::Send(std::move(call), protocol, std::move(cancel)));
}

// Any reply to a listing names the region, in a header or in its error, and the protocol moves
// there.
Task<bool> S3Session::IsInAnotherRegion(std::string tried, bool urgent, Cancellation cancel) {
  if (address_.region() == tried && !asked_for_region_) {
    RestCall call{.verb = "find the region of",
                  .admission = {.request_class = RequestClass::kList},
                  .expected_root = "ListBucketResult"};
    call.admission.urgent = urgent;
    call.request.query.emplace_back("max-keys", "0");
    XmlElement document;
    TG_AWAIT(const auto reply, Send(std::move(call), document, std::move(cancel)));
    asked_for_region_ = reply || reply.error().http_status() / 100 == 4;
  }
  co_return address_.region() != tried;
}

Task<Result<std::string>> S3Session::Presign(std::string key, PresignOptions options,
                                             Cancellation cancel) {
  std::shared_ptr<const FoundCredentials> found;
  if (signs()) {
    TG_AWAIT_ASSIGN(found, credentials()->Get(cancel));
  }
  if (!found || found->credentials.secret.empty()) {
    co_return Error(Code::kUnsupported, "requests go unsigned, so there are no keys to sign with");
  }
  // On AWS the region in the settings is only where to start, and a URL cannot follow a redirect.
  const bool guessed = settings_.region.empty() && dialect().hosts.empty();
  if (!ever_let_in_ && (guessed || &dialect() == &AmazonDialect())) {
    TG_AWAIT_VOID(IsInAnotherRegion(address_.region(), /*urgent=*/false, cancel));
    TG_CO_CHECK(cancel.Check());
    if (!asked_for_region_ && settings_.region.empty()) {
      co_return Error(Code::kUnavailable,
                      "the store did not tell the bucket's region; give the setting region");
    }
  }
  Request request{.method = options.method == PresignOptions::Method::kPut ? "PUT" : "GET"};
  address_.Aim(request, key);
  if (settings_.request_payer) request.query.emplace_back("x-amz-request-payer", "requester");
  signer_.SignQuery(request, found->credentials, address_.region(), SigningTime(),
                    options.expires_in);
  co_return request.Origin() + request.Target();
}

Task<Result<S3Reply>> S3Session::Send(RestCall call, Cancellation cancel) {
  // AWS refuses a HEAD that is signed for the wrong region with a bare 400 (boto/botocore#1413).
  std::optional<RestCall> again;
  if (call.request.method == "HEAD" && !ever_let_in_) again = call;
  const std::string region = again ? address_.region() : "";
  XmlElement document;
  TG_AWAIT(Result<Response> response, Send(std::move(call), document, cancel));
  const int refusal = response ? 0 : response.error().http_status();
  if (again && (refusal == 400 || refusal == 301)) {
    TG_AWAIT(const bool moved, IsInAnotherRegion(region, again->admission.urgent, cancel));
    if (moved) {
      TG_AWAIT(response, Send(*std::move(again), document, std::move(cancel)));
    }
  }
  TG_CO_CHECK(response);
  if (!response->ok()) co_return S3Reply();
  co_return S3Reply{std::move(response->headers), std::move(document), response->status};
}

}  // namespace tidegate::internal
