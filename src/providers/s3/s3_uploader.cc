#include "providers/s3/s3_uploader.h"

#include <tuple>

#include "async/wait.h"
#include "base/checksum.h"
#include "base/text.h"
#include "providers/s3/s3_headers.h"
#include "providers/s3/s3_payload.h"
#include "providers/s3/s3_reads.h"

namespace tidegate::internal {
namespace {

// A smaller body is hashed in less time than it takes to hand it to a worker.
constexpr std::size_t kLargestHashedInline = std::size_t{32} * 1024;
constexpr std::string_view kBeginVerb = "begin the upload of";
constexpr std::string_view kRacedCode = "ConditionalRequestConflict";

// What an Upload's id holds, on a line each, so that any process can go on with the upload.
struct S3UploadId {
  static S3UploadId Of(const Upload& upload) {
    const auto lines = Split(upload.id, '\n');
    return {std::string(lines[0]), std::string(lines.size() > 1 ? lines[1] : ""), lines.size() > 2};
  }

  std::string id;         // The store's.
  std::string algorithm;  // Of the checksum that it announced, as in the name of its header.
  bool confirmed;         // By the reply. A store that has no checksums ignores them.
};

// A Writer's key is not what is missing, so only a resumable upload is Code::kNotFound.
template <class T>
Task<Result<T>> NoteIfGone(const Upload& upload, Task<Result<T>> step) {
  Result<T> result = co_await step;
  if (result || !upload.resumable || result.error().code() != Code::kFailed ||
      result.error().provider_code() != "NoSuchUpload") {
    co_return result;
  }
  co_return Error(Code::kNotFound, result.error().message(), result.error().details());
}

// Of the checksums that a request states for its body, the quickest to check again.
std::string ProofOf(const RestCall& call) {
  const Headers& headers = call.request.headers;
  for (const char* algorithm : {"crc64nvme", "crc32c", "crc32", "sha256"}) {
    const auto value = headers.Find(std::string(kChecksumPrefix).append(algorithm));
    if (value) return ChecksumOfBase64(algorithm, *value);
  }
  if (const auto md5 = headers.Find("content-md5")) return ChecksumOfBase64("md5", *md5);
  return ChecksumOfHex("sha256", call.payload_hash);
}

// S3 never completes an upload whose completion has raced another write. But after an attempt that
// is in doubt, the other write may be that attempt, so then retrying and reading back go on.
void EndIfRaced(Outcome& outcome, bool& in_doubt) {
  in_doubt = in_doubt || outcome.maybe_applied;
  if (in_doubt || outcome.error->provider_code() != kRacedCode) return;
  outcome.verdict = Verdict::kConflict;
  outcome.error = Error(Code::kUnavailable,
                        fmt::format("another write to this key ran at the same moment, and the "
                                    "store dropped the upload (HTTP {} {}); write the object again",
                                    outcome.error->http_status(), kRacedCode),
                        outcome.error->details());
}

}  // namespace

Task<Result<std::string>> S3Uploader::BeginUpload(WriteTarget target, Cancellation cancel) {
  TG_CO_CHECK(CheckMetadataNames(target));
  RestCall call = WriteCall(kBeginVerb, "POST", target.key);
  call.request.query.emplace_back("uploads", "");
  call.mutates = true;
  call.expected_root = "InitiateMultipartUploadResult";
  call.on_failure = TreatAsMissingBucket;
  if (target.copy_of && session_.dialect().computes_checksums) target.copy_of->checksum.clear();
  SetAttributes(call.request.headers, target);
  SetEncryption(call.request.headers);
  ForbidOverwrite(call, target.condition);
  const std::string_view algorithm = AnnounceChecksum(call, target);
  TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), std::move(cancel)));
  std::string id(Trim(reply.document["UploadId"].text));
  if (id.empty()) co_return Error(Code::kFailed, "the store gave the upload no id");
  if (!algorithm.empty() && !session_.refuses_checksum(kBeginVerb)) {
    const bool confirmed = reply.headers.Find("x-amz-checksum-algorithm").has_value();
    id += fmt::format("\n{}{}", algorithm, confirmed || algorithm == "sha256" ? "\n" : "");
  }
  co_return id;
}

Task<Result<PartReceipt>> S3Uploader::UploadPart(const Upload& upload, PartPlace place, Body data,
                                                 Cancellation cancel) {
  RestCall call = PartCall("put a part of", upload, place);
  const S3UploadId announced = S3UploadId::Of(upload);
  TG_AWAIT_CHECK(SetBody(call, std::move(data), !announced.algorithm.empty()));
  const std::string header = std::string(kChecksumPrefix).append(announced.algorithm);
  const std::string checksum(call.request.headers.Get(header));
  std::string proof = ProofOf(call);
  TG_AWAIT_ASSIGN(const S3Reply reply,
                  NoteIfGone(upload, session_.Send(std::move(call), std::move(cancel))));
  if (!HasStrongEtag(reply.headers)) co_return NotFromAStore(reply.status);
  PartReceipt receipt{.tag = std::string(reply.headers.Get("etag")), .proof = std::move(proof)};
  if (announced.confirmed || reply.headers.Find(header)) receipt.checksum = checksum;
  co_return receipt;
}

Task<Result<PartReceipt>> S3Uploader::CopyPart(const Upload& upload, PartPlace place,
                                               ObjectInfo source, Span span, Cancellation cancel) {
  RestCall call = PartCall("copy a part to", upload, place);
  call.expected_root = "CopyPartResult";
  Headers& headers = call.request.headers;
  SetCopySource(headers, source.key, upload.target);
  call.copied_bytes = span.size();
  const std::optional<bool> store_checks = session_.dialect().checks_part_source;
  if (store_checks.value_or(true)) {
    headers.Set("x-amz-copy-source-if-match", EtagOfRevision(source.revision));
  }
  // S3 refuses a range on a source of under 5 MiB.
  if (span.size() < source.size) {
    headers.Set("x-amz-copy-source-range", fmt::format("bytes={}-{}", span.begin, span.end - 1));
  }
  TG_AWAIT(const Result<S3Reply> reply, session_.Send(std::move(call), cancel));
  if (reply || IsRefusedRequest(reply.error())) session_.lacks().part_copies = !reply;
  if (!reply) co_return reply.error();
  if (!store_checks.value_or(session_.is_minio())) {
    TG_AWAIT_ASSIGN(const ObjectInfo after,
                    SourceProvider(upload.target).Head(source.key, /*urgent=*/false, cancel));
    TG_CO_CHECK(CheckCondition(Condition::Unchanged(source.revision), &after.revision));
  }
  PartReceipt receipt{.tag = reply->document["ETag"].text};
  if (S3UploadId::Of(upload).algorithm == "sha256") {
    receipt.checksum = reply->document["ChecksumSHA256"].text;
  }
  co_return receipt;
}

Task<Result<PutResult>> S3Uploader::CompleteUpload(const Upload& upload,
                                                   std::vector<PartReceipt> parts, Settle settle,
                                                   Cancellation cancel) {
  std::string body = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
  const std::string algorithm = Upper(S3UploadId::Of(upload).algorithm);
  for (const PartReceipt& part : parts) {
    body += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag>", part.number,
                        EscapeXml(part.tag));
    if (!part.checksum.empty()) {
      body += fmt::format("<Checksum{0}>{1}</Checksum{0}>", algorithm, EscapeXml(part.checksum));
    }
    body += "</Part>";
  }
  RestCall call = WriteCall("complete the upload of", "POST", upload.target.key);
  call.request.query.emplace_back("uploadId", S3UploadId::Of(upload).id);
  call.request.headers.Set("content-type", "application/xml");
  call.request.body = body + "</CompleteMultipartUpload>";
  call.expected_root = "CompleteMultipartUploadResult";
  Publish(call, upload.target, settle);
  bool in_doubt = false;
  call.on_failure = [&in_doubt](Outcome& outcome) { EndIfRaced(outcome, in_doubt); };
  TG_AWAIT_ASSIGN(const S3Reply reply, NoteIfGone(upload, session_.Send(std::move(call), cancel)));
  PutResult result{RevisionOfEtag(reply.document["ETag"].text)};
  // Ceph states none. The read-back takes a revision only from this write's object.
  if (result.revision.empty() && reply.status != 0 && settle.read) {
    TG_AWAIT(std::ignore, settle.read(std::move(cancel)));
  }
  co_return result;
}

Task<Result<std::vector<PartReceipt>>> S3Uploader::ListParts(const Upload& upload,
                                                             Cancellation cancel) {
  const S3UploadId named = S3UploadId::Of(upload);
  return NoteIfGone(upload, ListS3Parts(session_, upload.target.key, named.id, named.algorithm,
                                        std::move(cancel)));
}

Task<Result<std::vector<UploadInfo>>> S3Uploader::ListUploads(std::string prefix,
                                                              Cancellation cancel) {
  return ListS3Uploads(session_, std::move(prefix), std::move(cancel));
}

std::string S3Uploader::UploadSettings() const {
  const S3Settings& settings = session_.settings();
  return fmt::format("{} {} {}", settings.server_side_encryption, settings.sse_kms_key_id,
                     static_cast<int>(settings.checksum));
}

bool S3Uploader::NeedsNewUpload(const Error& error) const {
  return error.provider_code() == kRacedCode && !error.maybe_applied();
}

Task<Status> S3Uploader::AbortUpload(const Upload& upload, Cancellation cancel) {
  RestCall call{.verb = "abort the upload of", .key = upload.target.key};
  call.request.method = "DELETE";
  call.request.query.emplace_back("uploadId", S3UploadId::Of(upload).id);
  call.admission = {.request_class = RequestClass::kDelete, .urgent = true};
  TG_AWAIT(const Result<S3Reply> reply, session_.Send(std::move(call), std::move(cancel)));
  if (reply || reply.error().http_status() == 404) co_return Status();
  co_return reply.error();
}

RestCall S3Uploader::WriteCall(std::string_view verb, std::string method, std::string key) {
  RestCall call{.verb = verb, .key = std::move(key)};
  call.request.method = std::move(method);
  call.admission.request_class = RequestClass::kWrite;
  return call;
}

void S3Uploader::TreatAsMissingBucket(Outcome& outcome) {
  if (outcome.verdict != Verdict::kNotFound || !outcome.error->provider_code().empty()) return;
  outcome.verdict = Verdict::kPermanent;
  outcome.error = BucketNotFound(*outcome.error);
}

void S3Uploader::Publish(RestCall& call, const WriteTarget& target, Settle settle) const {
  const Condition& condition = target.condition;
  call.mutates = true;
  call.settle = std::move(settle);
  call.condition = condition;
  if (!ForbidOverwrite(call, condition)) {
    SetCondition(call.request.headers, condition, target.unquoted_etag);
  }
}

bool S3Uploader::ForbidOverwrite(RestCall& call, const Condition& condition) const {
  const std::string_view header = session_.dialect().forbid_overwrite_header;
  if (header.empty() || condition.kind() != Condition::Kind::kAbsent) return false;
  call.request.headers.Set(header, "true");
  return true;
}

Status S3Uploader::CheckMetadataNames(const WriteTarget& target) const {
  if (target.metadata.contains(std::string(kChecksumKey))) {
    return InvalidArgument("the metadata name '{}' is reserved", kChecksumKey);
  }
  if (!session_.dialect().plain_metadata_names) return {};
  for (const auto& [name, value] : target.metadata) {
    if (name == kWriteIdKey || name.find_first_of("_.") == std::string::npos) continue;
    return InvalidArgument("the metadata name '{}' may hold only letters, digits and '-' on {}",
                           name, session_.dialect().name);
  }
  return {};
}

Task<Status> S3Uploader::SetBody(RestCall& call, Body data, bool keeps_crc) {
  call.request.body = std::move(data);
  const bool large = call.request.body.size() > kLargestHashedInline;
  const auto prove = [&call, proof = ChoosePayloadProof(session_, large, keeps_crc)] {
    AddPayloadProof(call, proof);
    return call.request.body.status();
  };
  if (!large) co_return prove();
  TG_AWAIT_RETURN(RunBlocking(session_.loop(), prove));
}

void S3Uploader::SetCopySource(Headers& headers, std::string_view key,
                               const WriteTarget& to) const {
  const std::string& bucket = to.foreign ? to.foreign->bucket : session_.address().bucket();
  headers.Set("x-amz-copy-source", PercentEncodePath(fmt::format("/{}/{}", bucket, key)));
}

void S3Uploader::SetEncryption(Headers& headers) const {
  const S3Settings& settings = session_.settings();
  if (!settings.server_side_encryption.empty()) {
    headers.Set("x-amz-server-side-encryption", settings.server_side_encryption);
  }
  if (!settings.sse_kms_key_id.empty()) {
    headers.Set("x-amz-server-side-encryption-aws-kms-key-id", settings.sse_kms_key_id);
  }
}

RestCall S3Uploader::PartCall(std::string_view verb, const Upload& upload, PartPlace place) {
  RestCall call = WriteCall(verb, "PUT", upload.target.key);
  call.request.query = {{"partNumber", std::to_string(place.number)},
                        {"uploadId", S3UploadId::Of(upload).id}};
  return call;
}

std::string_view S3Uploader::AnnounceChecksum(RestCall& call, const WriteTarget& target) const {
  const S3Dialect& dialect = session_.dialect();
  const ChecksumAlgorithm setting = session_.settings().checksum;
  Headers& headers = call.request.headers;
  // MinIO would refuse the copied parts, as they come with no checksum.
  if (setting == ChecksumAlgorithm::kSha256 && (!target.copy_of || dialect.checks_crc)) {
    headers.Set("x-amz-checksum-algorithm", "SHA256");
    return "sha256";
  }
  const bool automatic = setting == ChecksumAlgorithm::kAuto;
  std::string_view crc = automatic ? dialect.crc : "";
  if (setting == ChecksumAlgorithm::kCrc64Nvme) crc = "crc64nvme";
  if (target.copy_of || crc.empty()) return "";
  headers.Set("x-amz-checksum-algorithm", Upper(crc));
  headers.Set("x-amz-checksum-type", "FULL_OBJECT");
  call.checksum_is_optional = automatic;
  return crc;
}

}  // namespace tidegate::internal
