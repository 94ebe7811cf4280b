#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "providers/remote.h"
#include "providers/s3/auth/aws_plan.h"
#include "providers/s3/s3_headers.h"
#include "providers/s3/s3_reads.h"
#include "providers/s3/s3_scheme.h"
#include "providers/s3/s3_uploader.h"

namespace tidegate::internal {
namespace {

// Whether the ETag that answers a put of `data` may be one that a web server gives its empty reply.
bool MayTagTheReply(std::string_view revision, const Bytes& data) {
  return !HasS3Form(revision) || (revision == kMd5OfNothing && !data.empty());
}

// Empty for requests that go unsigned.
Task<Result<std::string>> KeyIdOf(const S3Session& session, Cancellation cancel) {
  if (!session.signs()) co_return std::string();
  TG_AWAIT_ASSIGN(const auto found, session.credentials()->Get(std::move(cancel)));
  co_return found->credentials.key_id;
}

class S3Provider final : public S3Uploader {
 public:
  explicit S3Provider(S3Session session)
      : S3Uploader(std::move(session)), traits_(session_.dialect().traits()) {}

  const ProviderTraits& traits() const override { return traits_; }

  Status CheckKey(std::string_view key) const override {
    const S3Dialect& dialect = session_.dialect();
    if (key.size() > dialect.longest_key) {
      return InvalidArgument("the key has {} bytes, and {} allows {}", key.size(), dialect.name,
                             dialect.longest_key);
    }
    if (!IsUtf8(key)) return InvalidArgument("the key is not UTF-8, as S3 requires");
    return {};
  }

  Task<Result<std::string>> CredentialSource(Cancellation cancel) override {
    return SourceOf(session_.credentials(), std::move(cancel));
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* sink) override {
    return GetS3(*this, session_, std::move(key), range, std::move(condition), std::move(cancel),
                 sink);
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) override {
    return HeadS3(session_, std::move(key), urgent, std::move(cancel));
  }

  Task<Result<Tags>> GetTags(std::string key, Cancellation cancel) override {
    return GetS3Tags(session_, std::move(key), std::move(cancel));
  }

  Task<Result<std::string>> ChecksumOf(const ObjectInfo& object, Cancellation cancel) override {
    return ChecksumOfS3(session_, object, std::move(cancel));
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    return ListS3(session_, std::move(options), std::move(cancel));
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                              Cancellation cancel) override {
    TG_CO_CHECK(CheckMetadataNames(target));
    RestCall call = WriteCall("put", "PUT", target.key);
    SetAttributes(call.request.headers, target);
    SetEncryption(call.request.headers);
    Publish(call, target, std::move(settle));
    call.on_failure = TreatAsMissingBucket;
    TG_AWAIT_CHECK(SetBody(call, data, /*keeps_crc=*/true));
    TG_AWAIT_ASSIGN(const S3Reply reply, session_.Send(std::move(call), cancel));
    if (reply.status != 0 && !HasStrongEtag(reply.headers)) {
      TG_AWAIT_RETURN(ConfirmPut(std::move(target.key), std::move(data), reply.status, cancel));
    }
    PutResult result{RevisionOfEtag(reply.headers.Get("etag"))};
    if (reply.status != 0 && MayTagTheReply(result.revision, data)) {
      TG_AWAIT(const Status is_store, ConfirmIsStore(session_, std::move(target.key), cancel));
      if (!is_store) co_return WithDoubt(is_store.error(), true);
    }
    co_return result;
  }

  // A bucket's name is unique on AWS. Elsewhere each tenant may have its own, as on Ceph and Storj,
  // and only an equal access key shows that the tenant is the same.
  Task<Result<bool>> CopiesFrom(Provider& source, Cancellation cancel) override {
    if (IsAmazon()) co_return true;
    TG_AWAIT_ASSIGN(const std::string ours, KeyIdOf(session_, cancel));
    TG_AWAIT_ASSIGN(const std::string theirs, KeyIdOf(SessionOf(source), cancel));
    co_return ours == theirs;
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    RestCall call = WriteCall("copy to", "PUT", to.key);
    if (to.storage_class.empty() && session_.dialect().may_copy_storage_class) {
      to.storage_class = "STANDARD";
    }
    TG_AWAIT(auto source, HeadSource(from, to, cancel));
    if (source) {
      if (NeedsCopyInParts(*source, SessionOf(SourceProvider(to)).is_minio())) {
        co_return Error(Code::kUnsupported, "the object needs a copy in parts",
                        {.http_status = 400});
      }
      call.copied_bytes = source->size;
      RestateProperties(*source, to, call.request.headers);
    } else if (const int status = source.error().http_status();
               Restates(to) || (status != 403 && status != 404)) {
      // After those two, the copy will be refused as well, with a body that says why.
      co_return source.error();
    }
    if (to.foreign) TG_AWAIT_CHECK(PinForeignSource(to, call.request.headers, cancel));
    SetAttributes(call.request.headers, to);
    SetCopySource(call.request.headers, from, to);
    SetEncryption(call.request.headers);
    Publish(call, to, {});
    call.expected_root = "CopyObjectResult";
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

  Task<Status> CreateBucket(Cancellation cancel) override {
    return CreateS3Bucket(session_, std::move(cancel));
  }

  Task<Status> DeleteBucket(Cancellation cancel) override {
    return DeleteS3Bucket(session_, std::move(cancel));
  }

  Task<Result<bool>> HasVersions(Cancellation cancel) override {
    return HasS3Versions(session_, std::move(cancel));
  }

  Task<Result<std::vector<BucketInfo>>> ListBuckets(Cancellation cancel) override {
    return ListS3Buckets(session_, std::move(cancel));
  }

  Task<Result<std::string>> Presign(std::string key, PresignOptions options,
                                    Cancellation cancel) override {
    Headers encryption;
    if (options.method == PresignOptions::Method::kPut) SetEncryption(encryption);
    if (encryption.begin() != encryption.end()) {
      co_return Error(Code::kUnsupported,
                      "a presigned PUT cannot carry the encryption settings; leave them out, and "
                      "the bucket's default applies");
    }
    TG_AWAIT_RETURN(session_.Presign(std::move(key), options, std::move(cancel)));
  }

 private:
  // For a put whose reply had no ETag: that may be the store's habit, or no store has answered.
  Task<Result<PutResult>> ConfirmPut(std::string key, Bytes data, int status, Cancellation cancel) {
    TG_AWAIT(const auto info, Head(std::move(key), /*urgent=*/true, std::move(cancel)));
    if (!info && info.error().code() != Code::kNotFound) co_return WithDoubt(info.error(), true);
    const bool stored =
        info && info->size == data.size() &&
        (!HasS3Form(info->revision) || EqualsIgnoreCase(info->revision, Hex(Md5(data.view()))));
    if (stored) co_return PutResult{info->revision};
    co_return WithDoubt(NotFromAStore(status), true);
  }

  bool IsAmazon() const { return &session_.dialect() == &AmazonDialect(); }
  static const S3Session& SessionOf(const Provider& other) {
    return static_cast<const S3Provider&>(other).session_;
  }

  // The store reads the source with our credentials, which on AWS may be other than the source's.
  // It must copy only what those have seen: that revision, and no tags that are hidden from them.
  Task<Status> PinForeignSource(WriteTarget& to, Headers& headers, Cancellation cancel) {
    const ObjectInfo& source = to.foreign->object;
    headers.Set("x-amz-copy-source-if-match", EtagOfRevision(source.revision));
    if (!IsAmazon()) co_return Status();
    headers.Set("x-amz-tagging-directive", "REPLACE");
    if (source.has_tags) {
      TG_AWAIT_ASSIGN(to.tags, SourceProvider(to).GetTags(source.key, std::move(cancel)));
    }
    co_return Status();
  }

  // A copy drops the source's website redirect, and on MinIO its `Expires`.
  static bool HasRareHeaders(const ObjectInfo& source) {
    const auto rare = std::span(kContentHeaderNames).subspan(kCommonContentHeaderNames.size());
    return std::ranges::any_of(rare, [&source](std::string_view name) {
      return source.content_headers.contains(std::string(name));
    });
  }

  bool NeedsCopyInParts(const ObjectInfo& source, bool on_minio) const {
    if (source.size > traits_.max_copy_size && !session_.lacks().part_copies) return true;
    // A HEAD of MinIO's has a checksum only if the metadata carries it. A plain copy would void
    // that one, and a copy with restated headers would lose any.
    return on_minio && (HasRareHeaders(source) || !source.checksum.empty());
  }

  // S3 takes a copy's properties all from its source or all from the request. So where some are
  // given, or are rare, the rest go into `to`, and `headers` has the store use that.
  static void RestateProperties(const ObjectInfo& source, WriteTarget& to, Headers& headers) {
    if (!Restates(to) && !HasRareHeaders(source)) return;
    Inherit(to, source);
    headers.Set("x-amz-metadata-directive", "REPLACE");
    headers.Set("x-amz-copy-source-if-match", EtagOfRevision(source.revision));
  }

  ProviderTraits traits_;
};

}  // namespace

Result<RemotePlan> PlanS3(const RemoteRequest& request) {
  StoreSettings& settings = request.settings;
  // Not so where the style comes from an AWS profile: AWS's clients always add the bucket.
  const bool may_hold_bucket = settings.own<S3Settings>().virtual_hosted_style.value_or(false);
  const Scheme* scheme = request.url.scheme;
  TG_ASSIGN(const auto keys,
            scheme == &kS3Scheme
                ? PlanAwsCredentials(settings, request.environment, request.has_callback)
                : PlanVendorKeys(settings, request.environment, DialectOf(scheme).key_variables,
                                 request.has_callback));
  TG_ASSIGN(const S3Address address, S3Address::Make(request.url, settings, may_hold_bucket));
  if (const S3Dialect& dialect = address.dialect(); settings.part_size < dialect.min_part_size) {
    return InvalidArgument(
        "{} takes parts from {}KiB; raise part_size, or max_buffer_bytes if it is set",
        dialect.name, dialect.min_part_size / 1024);
  }
  const auto make = [keys, address](const RemoteParts& parts) -> std::shared_ptr<Provider> {
    auto credentials = parts.settings.skip_signature
                           ? nullptr
                           : MakeAwsCredentials(parts.runtime, parts.network, parts.settings, keys,
                                                parts.callback, parts.url);
    return std::make_shared<S3Provider>(
        S3Session(parts.http, address, parts.settings.own<S3Settings>(), std::move(credentials)));
  };
  return RemotePlan{.endpoint = address.endpoint_name(),
                    .bucket = request.url.bucket,
                    .make = make,
                    .has_published_limits = address.dialect().has_published_limits};
}

}  // namespace tidegate::internal
