#include "providers/s3/s3_provider.h"

#include <utility>

#include "async/wait.h"
#include "auth/aws_chain.h"
#include "base/text.h"
#include "providers/ranged_get.h"
#include "providers/s3/s3_deletes.h"
#include "providers/s3/s3_headers.h"
#include "providers/s3/s3_listing.h"
#include "providers/s3/s3_payload.h"
#include "providers/s3/s3_session.h"

namespace tidegate::internal {
namespace {

// A smaller body is hashed in less time than it takes to hand it to a worker.
constexpr std::size_t kLargestHashedInline = std::size_t{32} * 1024;
constexpr std::string_view kRacedCode = "ConditionalRequestConflict";

S3Call WriteCall(std::string_view verb, std::string method, std::string key) {
  S3Call call{.verb = verb, .key = std::move(key)};
  call.request.method = std::move(method);
  call.admission.request_class = RequestClass::kWrite;
  return call;
}

S3Call PartCall(std::string_view verb, const Upload& upload, PartPlace place) {
  S3Call call = WriteCall(verb, "PUT", upload.target.key);
  call.request.query = {{"partNumber", std::to_string(place.number)}, {"uploadId", upload.id}};
  return call;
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

// A request that makes an object cannot miss one, so its 404 with no code is about the bucket.
void BlameBucket(Outcome& outcome) {
  if (outcome.verdict != Verdict::kNotFound || !outcome.error->provider_code().empty()) return;
  outcome.verdict = Verdict::kPermanent;
  outcome.error = BucketNotFound(*outcome.error);
}

class S3Provider : public Provider {
 public:
  explicit S3Provider(S3Session session)
      : session_(std::move(session)), traits_(session_.dialect().traits()) {}

  const ProviderTraits& traits() const override { return traits_; }

  Status CheckKey(std::string_view key) const override {
    const S3Dialect& dialect = session_.dialect();
    if (key.size() > dialect.longest_key) {
      return MakeError(Code::kInvalidArgument, "the key has {} bytes, and {} allows {}", key.size(),
                       dialect.name, dialect.longest_key);
    }
    if (!IsUtf8(key)) return Error(Code::kInvalidArgument, "the key is not UTF-8, as S3 requires");
    return {};
  }

  Task<Result<std::string>> CredentialSource(Cancellation cancel) override {
    return SourceOf(session_.credentials(), std::move(cancel));
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel) override {
    const auto send = [this, key, cancel](Download& download, Admission admission) {
      S3Call call{
          .verb = "get", .key = key, .admission = std::move(admission), .download = &download};
      AskForChecksum(call.request.headers);
      return StatusOf(session_.Send(std::move(call), cancel));
    };
    const auto read_info = [this](const Headers& headers) { return InfoOf(headers); };
    return GetOverHttp(*this, key, range, std::move(condition), read_info, send, cancel);
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(const S3Reply reply, SendHead(std::move(key), urgent, std::move(cancel)));
    co_return WithStatedSize(InfoOf(reply.headers), reply.headers);
  }

  Task<Result<Tags>> GetTags(std::string key, Cancellation cancel) override {
    S3Call call{.verb = "get the tags of", .key = std::move(key)};
    call.request.query.emplace_back("tagging", "");
    call.expected.root = "Tagging";
    TG_AWAIT(const auto reply, session_.Send(std::move(call), std::move(cancel)));
    Tags tags;
    if (!reply) {
      const Error& error = reply.error();
      const bool has_none =
          error.code() == Code::kUnsupported || error.provider_code().starts_with("NoSuchTagSet");
      if (has_none) co_return tags;
      co_return error;
    }
    for (const XmlElement& tag : reply->document["TagSet"].children) {
      tags.emplace(tag["Key"].text, tag["Value"].text);
    }
    co_return tags;
  }

  // Not part of Head, since with a KMS key it needs further rights.
  Task<Result<std::string>> ChecksumOf(const ObjectInfo& object, Cancellation cancel) override {
    S3Call call{.verb = "get the checksum of", .key = object.key};
    call.request.method = "HEAD";
    AskForChecksum(call.request.headers);
    TG_AWAIT(const auto reply, session_.Send(std::move(call), std::move(cancel)));
    if (!reply) {
      // The bytes of an object that has been deleted may all be here already.
      const Code code = reply.error().code();
      if (code == Code::kPermissionDenied || code == Code::kNotFound) co_return std::string();
      co_return reply.error();
    }
    ObjectInfo info = InfoOf(reply->headers);
    co_return info.revision == object.revision ? std::move(info.checksum) : std::string();
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    return ListS3(session_, std::move(options), std::move(cancel));
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                              Cancellation cancel) override {
    TG_CO_CHECK(CheckMetadataNames(target));
    S3Call call = WriteCall("put", "PUT", target.key);
    SetAttributes(call.request.headers, target);
    SetEncryption(call.request.headers);
    Publish(call, target.condition, std::move(settle));
    call.on_failure = BlameBucket;
    TG_AWAIT_CHECK(SetBody(call, std::move(data)));
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), std::move(cancel)));
    co_return PutResult{RevisionOfEtag(reply.headers.Get("etag"))};
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    S3Call call = WriteCall("copy to", "PUT", to.key);
    if (to.storage_class.empty() && session_.dialect().may_copy_storage_class) {
      to.storage_class = "STANDARD";
    }
    SetAttributes(call.request.headers, to);
    SetCopySource(call.request.headers, from);
    SetEncryption(call.request.headers);
    Publish(call, {}, {});
    call.expected.root = "CopyObjectResult";
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), std::move(cancel)));
    co_return PutResult{RevisionOfEtag(reply.document["ETag"].text)};
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    return DeleteS3(session_, std::move(target), std::move(cancel));
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    return DeleteS3Batch(session_, std::move(keys), std::move(cancel));
  }

  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    TG_CO_CHECK(CheckMetadataNames(target));
    S3Call call = WriteCall("begin the upload of", "POST", target.key);
    call.request.query.emplace_back("uploads", "");
    call.mutates = true;
    call.expected.root = "InitiateMultipartUploadResult";
    call.on_failure = BlameBucket;
    SetAttributes(call.request.headers, target);
    SetEncryption(call.request.headers);
    ForbidOverwrite(call, target.condition);
    if (StoresSha256()) call.request.headers.Set("x-amz-checksum-algorithm", "SHA256");
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), std::move(cancel)));
    const std::string& id = reply.document["UploadId"].text;
    if (id.empty()) co_return Error(Code::kFailed, "the store gave the upload no id");
    co_return id;
  }

  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Bytes data,
                                       Cancellation cancel) override {
    S3Call call = PartCall("put a part of", upload, place);
    TG_AWAIT_CHECK(SetBody(call, std::move(data)));
    PartReceipt receipt;
    receipt.checksum = call.request.headers.Get("x-amz-checksum-sha256");
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), std::move(cancel)));
    receipt.tag = reply.headers.Get("etag");
    co_return receipt;
  }

  Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                     Span span, Cancellation cancel) override {
    S3Call call = PartCall("copy a part to", upload, place);
    call.expected.root = "CopyPartResult";
    Headers& headers = call.request.headers;
    SetCopySource(headers, source.key);
    const bool store_checks = session_.dialect().checks_part_source;
    if (store_checks) headers.Set("x-amz-copy-source-if-match", EtagOfRevision(source.revision));
    // S3 refuses a range on a source of under 5 MiB.
    if (span.size() < source.size) {
      headers.Set("x-amz-copy-source-range", fmt::format("bytes={}-{}", span.begin, span.end - 1));
    }
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), cancel));
    if (!store_checks) {
      TG_AWAIT_ASSIGN(const ObjectInfo after, Head(source.key, /*urgent=*/false, cancel));
      TG_CO_CHECK(CheckCondition(Condition::Unchanged(source.revision), &after.revision));
    }
    PartReceipt receipt{.tag = reply.document["ETag"].text};
    if (StoresSha256()) receipt.checksum = reply.document["ChecksumSHA256"].text;
    co_return receipt;
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> parts,
                                         Settle settle, Cancellation cancel) override {
    std::string body =
        R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
    for (std::size_t i = 0; i < parts.size(); ++i) {
      body += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag>", i + 1,
                          EscapeXml(parts[i].tag));
      if (!parts[i].checksum.empty()) {
        body += fmt::format("<ChecksumSHA256>{}</ChecksumSHA256>", EscapeXml(parts[i].checksum));
      }
      body += "</Part>";
    }
    S3Call call = WriteCall("complete the upload of", "POST", upload.target.key);
    call.request.query.emplace_back("uploadId", upload.id);
    call.request.headers.Set("content-type", "application/xml");
    call.request.body = body + "</CompleteMultipartUpload>";
    call.expected.root = "CompleteMultipartUploadResult";
    Publish(call, upload.target.condition, std::move(settle));
    bool in_doubt = false;
    call.on_failure = [&in_doubt](Outcome& outcome) { EndIfRaced(outcome, in_doubt); };
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), std::move(cancel)));
    co_return PutResult{RevisionOfEtag(reply.document["ETag"].text)};
  }

  bool NeedsNewUpload(const Error& error) const override {
    return error.provider_code() == kRacedCode && !error.maybe_applied();
  }

  Task<Status> AbortUpload(const Upload& upload, Cancellation cancel) override {
    S3Call call{.verb = "abort the upload of", .key = upload.target.key};
    call.request.method = "DELETE";
    call.request.query.emplace_back("uploadId", upload.id);
    call.admission = {.request_class = RequestClass::kDelete, .urgent = true};
    TG_AWAIT(const Result<S3Reply> reply, session_.Send(std::move(call), std::move(cancel)));
    if (reply || reply.error().http_status() == 404) co_return Status();
    co_return reply.error();
  }

 private:
  ObjectInfo InfoOf(const Headers& headers) const {
    return ReadObjectInfo(headers, traits_.content_headers);
  }

  Task<Result<S3Reply>> SendHead(std::string key, bool urgent, Cancellation cancel) {
    S3Call call{.verb = "head", .key = std::move(key)};
    call.request.method = "HEAD";
    call.admission.urgent = urgent;
    return session_.Send(std::move(call), std::move(cancel));
  }

  // Makes `call` the one that publishes an object.
  void Publish(S3Call& call, const Condition& condition, Settle settle) const {
    call.mutates = true;
    call.settle = std::move(settle);
    call.expected.condition = condition;
    if (!ForbidOverwrite(call, condition)) SetCondition(call.request.headers, condition);
  }

  // States `condition` by the vendor's own header, if there is one for it.
  bool ForbidOverwrite(S3Call& call, const Condition& condition) const {
    const std::string_view header = session_.dialect().forbid_overwrite_header;
    if (header.empty() || condition.kind() != Condition::Kind::kAbsent) return false;
    call.request.headers.Set(header, "true");
    return true;
  }

  Status CheckMetadataNames(const WriteTarget& target) const {
    if (!session_.dialect().plain_metadata_names) return {};
    for (const auto& [name, value] : target.metadata) {
      if (name == kWriteIdKey || name.find_first_of("_.") == std::string::npos) continue;
      return MakeError(Code::kInvalidArgument,
                       "the metadata name '{}' may hold only letters, digits and '-' on {}", name,
                       session_.dialect().name);
    }
    return {};
  }

  bool StoresSha256() const { return session_.settings().checksum == ChecksumAlgorithm::kSha256; }

  Task<Status> SetBody(S3Call& call, Bytes data) {
    call.request.body = std::move(data);
    const bool large = call.request.body.size() > kLargestHashedInline;
    const auto prove = [&call, proof = ChoosePayloadProof(session_, large)] {
      AddPayloadProof(call, proof);
      return Status();
    };
    if (!large) co_return prove();
    TG_AWAIT_RETURN(RunBlocking(session_.loop(), prove));
  }

  void SetCopySource(Headers& headers, std::string_view key) const {
    headers.Set("x-amz-copy-source",
                PercentEncodePath(fmt::format("/{}/{}", session_.address().bucket(), key)));
  }

  void SetEncryption(Headers& headers) const {
    const S3Settings& settings = session_.settings();
    if (!settings.server_side_encryption.empty()) {
      headers.Set("x-amz-server-side-encryption", settings.server_side_encryption);
    }
    if (!settings.sse_kms_key_id.empty()) {
      headers.Set("x-amz-server-side-encryption-aws-kms-key-id", settings.sse_kms_key_id);
    }
  }

  S3Session session_;
  ProviderTraits traits_;
};

}  // namespace

Result<RemotePlan> PlanS3(const RemoteRequest& request) {
  StoreSettings& settings = request.settings;
  // Not so where the style comes from an AWS profile: AWS's clients always add the bucket.
  const bool may_hold_bucket = settings.s3.virtual_hosted_style.value_or(false);
  const Scheme scheme = request.url.scheme;
  TG_ASSIGN(const auto keys,
            scheme == Scheme::kS3
                ? PlanAwsCredentials(settings, request.environment, request.has_callback)
                : PlanVendorKeys(settings, request.environment, DialectOf(scheme).key_variables,
                                 request.has_callback));
  TG_ASSIGN(const S3Address address, S3Address::Make(request.url, settings, may_hold_bucket));
  if (const S3Dialect& dialect = address.dialect(); settings.part_size < dialect.min_part_size) {
    return MakeError(Code::kInvalidArgument,
                     "{} takes parts from {}KiB; raise part_size, or max_buffer_bytes if it is set",
                     dialect.name, dialect.min_part_size / 1024);
  }
  const auto make = [keys, address](const RemoteParts& parts) -> std::shared_ptr<Provider> {
    auto credentials = parts.settings.skip_signature
                           ? nullptr
                           : MakeAwsCredentials(parts.runtime, parts.network, parts.settings, keys,
                                                parts.callback, parts.url);
    return std::make_shared<S3Provider>(
        S3Session(parts.http, address, parts.settings.s3, std::move(credentials)));
  };
  return RemotePlan{address.endpoint_name(), request.url.bucket, make};
}

}  // namespace tidegate::internal
