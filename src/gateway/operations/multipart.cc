#include <algorithm>

#include "base/hash.h"
#include "gateway/operations/completion.h"
#include "gateway/operations/operations.h"
#include "gateway/s3/conditions.h"
#include "gateway/s3/properties.h"

namespace tidegate::gateway {
namespace {

using UploadRef = std::shared_ptr<OpenUpload>;

constexpr std::uint64_t kLargestHashedInline = 32 << 10;

std::string UploadIdIn(const Call& call) {
  return std::string(call.request.Parameter("uploadId").value_or(""));
}

Result<UploadRef> FindUpload(const Call& call) {
  return call.service.uploads.Find(UploadIdIn(call), call.request.bucket, call.request.key);
}

Task<Result<NamedLocks::Held>> LockOpen(const Call& call, UploadRef upload) {
  TG_AWAIT_ASSIGN(auto held, call.service.uploads.locks().Lock(upload->id, call.cancel()));
  if (upload->closed) co_return NoSuchUpload();
  co_return held;
}

// The store's upload, with its calls made for this caller.
Result<MultipartUpload> InStore(const Call& call, const MultipartUpload& upload) {
  return call.store().ResumeUpload(upload.key(), upload.id());
}

Error InUploadTerms(const Error& error) {
  // Azure has dropped the parts, so a repeat of the completion cannot help.
  if (error.provider_code() == "InvalidBlockList" && !error.maybe_applied()) {
    return S3Error(400, "InvalidPart", error.message());
  }
  return error.code() == Code::kNotFound ? NoSuchUpload() : error;
}

Result<int> PartNumberIn(const Call& call) {
  TG_ASSIGN(const std::uint64_t number, NumberIn(call.request, "partNumber", 0));
  if (number < 1 || number > kMostParts) {
    return internal::InvalidArgument("partNumber must be from 1 to {}", kMostParts);
  }
  return static_cast<int>(number);
}

// Some clients hold a part's ETag against its MD5.
Part DescribePart(const Bytes& bytes, Checksum checksum, const std::string& announced) {
  std::optional<internal::Digester> digester;
  if (checksum.algorithm.empty()) digester = internal::Digester::Of(announced);
  if (digester) {
    digester->Add(bytes.view());
    checksum = {announced, internal::Base64(digester->Finish())};
  }
  return {
      .size = bytes.size(), .md5 = internal::Md5(bytes.view()), .checksum = std::move(checksum)};
}

// Gives the part's ETag and checksum.
Task<Result<Part>> AddPart(const Call& call, UploadRef upload, int number, Bytes bytes) {
  Service& service = call.service;
  TG_AWAIT(Part part,
           internal::RunBlockingIf(bytes.size() > kLargestHashedInline, *service.loop, [&] {
             return DescribePart(bytes, call.payload.checksum(), upload->algorithm);
           }));
  part.time = service.loop->WallNow();
  Part described{part.size, part.md5, part.checksum, part.time};
  // Or the store might keep one of two parts with this number, and the gateway the other.
  TG_AWAIT_ASSIGN(const auto sending, service.uploads.locks().Lock(
                                          fmt::format("{}/{}", upload->id, number), call.cancel()));
  TG_AWAIT_ASSIGN(auto held, LockOpen(call, upload));
  if (bytes.empty() || (number == 1 && bytes.size() < kLeastPart)) {
    part.lease = service.held_parts.TryTake(bytes.size());
  }
  const bool store_takes_parts = call.bucket->traits.max_parts > 0;
  if (!part.lease && !store_takes_parts) {
    const Source once = [&bytes] {
      return internal::Ready<Result<Bytes>>(std::exchange(bytes, {}));
    };
    TG_AWAIT_ASSIGN(const Body spooled, SpoolAll(call, once));
    bytes = spooled.bytes;
  }
  if (part.lease || !store_takes_parts) {
    part.held = std::move(bytes);
    upload->parts[number] = std::move(part);
    co_return described;
  }
  if (!upload->in_store) {
    // Not cancelled by a hang-up, which would lose the id that an abort needs.
    TG_AWAIT_ASSIGN(upload->in_store,
                    internal::AwaitFuture(service.loop,
                                          call.store().BeginUpload(upload->key, upload->properties),
                                          service.closing.token()));
  }
  TG_CO_ASSIGN(const MultipartUpload in_store, InStore(call, *upload->in_store));
  // No completion may name a part while the store may be replacing it.
  auto earlier = upload->parts.extract(number);
  held.reset();
  TG_AWAIT(auto receipt, call.Await(in_store.PutPart(number, std::move(bytes))));
  if (upload->closed) {
    upload->in_store = in_store;
    service.uploads.Close(*upload);  // Again, as the part may have arrived after the abort.
    co_return NoSuchUpload();
  }
  if (!receipt && !receipt.error().maybe_applied() && receipt.error().http_status() != 0) {
    upload->parts.insert(std::move(earlier));
  }
  if (!receipt) co_return InUploadTerms(receipt.error());
  part.receipt = *std::move(receipt);
  upload->parts[number] = std::move(part);
  co_return described;
}

Task<Result<Body>> FetchCopiedPart(const Call& call) {
  TG_AWAIT_ASSIGN(const Original original, FindOriginal(call));
  const std::uint64_t size = original.info.size;
  Range range{0, size};
  if (const auto header = call.request.headers.Find("x-amz-copy-source-range")) {
    range = ParseRange(*header).value_or(Range());
    if (!range.length)
      co_return internal::InvalidArgument("x-amz-copy-source-range must be bytes=FIRST-LAST");
    if (internal::Clip(range, size).size() != range.length) {
      co_return S3Error(400, "InvalidRange", "the range passes the end of the source");
    }
  }
  const std::uint64_t length = range.length.value_or(0);
  if (length > kLargestBody) co_return S3Error(400, "EntityTooLarge", "a part has 5 GiB at most");
  Quota& quota = call.service.large_bodies;
  const bool fits = length <= quota.capacity();
  TG_AWAIT_ASSIGN(Quota::Lease lease,
                  quota.Take(fits ? length : quota.capacity() / 2, call.cancel()));
  const std::string& key = original.info.key;
  if (fits) {
    TG_AWAIT_ASSIGN(GetResult got, call.Await(original.store.Get(key, original.Pinned(range))));
    co_return Body{std::move(got.bytes), std::move(lease)};
  }
  TG_AWAIT_ASSIGN(const Reader reader,
                  call.Await(original.store.OpenReader(key, original.Pinned(range))));
  TG_AWAIT_ASSIGN(Body body, SpoolAll(call, [&] { return call.Await(reader.Read()); }));
  body.lease = std::move(lease);
  co_return body;
}

// For a store that has no uploads in parts.
Task<Result<PutResult>> WriteSpooledParts(const Call& call, WriterOptions options,
                                          std::vector<const Part*> parts) {
  std::vector<Bytes> pieces;
  for (const Part* part : parts) {
    if (!part->lease) pieces.push_back(part->held);
  }
  std::size_t next = 0;
  std::shared_ptr<PageOutTimer> page_out;
  const Source source = [&] {
    const Bytes piece = next < pieces.size() ? pieces[next++] : Bytes();
    if (!piece.empty()) page_out = KeepPagedOut(*call.service.loop, piece);
    return internal::Ready<Result<Bytes>>(piece);
  };
  TG_AWAIT_RETURN(WriteInPieces(call, std::move(options), source, /*digest=*/""));
}

Task<Result<PutResult>> PublishParts(const Call& call, UploadRef upload,
                                     std::vector<const Part*> parts) {
  std::string digests;
  std::vector<UploadedPart> receipts;
  for (const Part* part : parts) {
    digests += part->md5;
    if (part->receipt) receipts.push_back(*part->receipt);
  }
  const Bytes held = parts.front()->held;
  const bool spooled = receipts.empty() && !parts.front()->lease;
  TG_AWAIT_ASSIGN(const Condition condition, ConditionOf(call));
  if (spooled) {
    TG_AWAIT_RETURN(
        WriteSpooledParts(call, WriteOptions<WriterOptions>(upload->properties, condition), parts));
  }
  const std::string digest = internal::Sha256(digests);
  if (receipts.empty()) {
    const auto options = WriteOptions<PutOptions>(upload->properties, condition);
    TG_AWAIT_RETURN(Publish(call, condition, digest, [&] {
      return call.Await(call.store().Put(upload->key, held, options));
    }));
  }
  TG_CO_ASSIGN(const MultipartUpload in_store, InStore(call, *upload->in_store));
  TG_AWAIT(auto result, Publish(call, condition, digest, [&] {
             return call.Await(in_store.Complete(receipts, {condition}));
           }));
  if (!result) co_return InUploadTerms(result.error());
  upload->in_store.reset();
  co_return result;
}

}  // namespace

Task<Result<Reply>> CreateMultipartUpload(Call& call) {
  const S3Request& request = call.request;
  OpenUpload upload{.bucket_name = request.bucket,
                    .key = request.key,
                    .algorithm = internal::Lower(request.headers.Get("x-amz-checksum-algorithm")),
                    .checksum_type = internal::Upper(request.headers.Get("x-amz-checksum-type"))};
  if (!upload.algorithm.empty() && !IsChecksumAlgorithm(upload.algorithm)) {
    co_return NotOffered("the checksum " + upload.algorithm);
  }
  TG_CO_ASSIGN(upload.checksum_type, ChecksumTypeFor(upload.algorithm, upload.checksum_type));
  TG_CO_ASSIGN(upload.properties, PropertiesIn(request.headers, call.bucket->traits));
  // This checks the key and the properties, and sends nothing.
  TG_CO_CHECK(
      call.store().OpenWriter(request.key, WriteOptions<WriterOptions>(upload.properties, {})));
  TG_CO_ASSIGN(const UploadRef added, call.service.uploads.Add(std::move(upload)));
  Reply reply = Document(
      "InitiateMultipartUploadResult",
      Text("Bucket", request.bucket) + Text("Key", request.key) + Text("UploadId", added->id));
  if (!added->algorithm.empty()) {
    reply.headers = {{"x-amz-checksum-algorithm", internal::Upper(added->algorithm)},
                     {"x-amz-checksum-type", added->checksum_type}};
  }
  co_return reply;
}

Task<Result<Reply>> UploadPart(Call& call) {
  TG_CO_ASSIGN(const int number, PartNumberIn(call));
  TG_CO_ASSIGN(const UploadRef upload, FindUpload(call));
  Intake intake(call);
  TG_AWAIT_ASSIGN(const Body body, intake.ReadAll());
  TG_AWAIT_ASSIGN(const Part part, AddPart(call, upload, number, body.bytes));
  Reply reply{.headers = {{"etag", part.etag()}}};
  part.checksum.AddTo(reply.headers);
  co_return reply;
}

Task<Result<Reply>> UploadPartCopy(Call& call) {
  TG_CO_ASSIGN(const int number, PartNumberIn(call));
  TG_CO_ASSIGN(const UploadRef upload, FindUpload(call));
  const KeepAlive alive(call);
  TG_AWAIT_ASSIGN(const Body body, FetchCopiedPart(call));
  TG_AWAIT_ASSIGN(const Part part, AddPart(call, upload, number, body.bytes));
  co_return Document("CopyPartResult", Time("LastModified", part.time) + Text("ETag", part.etag()) +
                                           part.checksum.element());
}

Task<Result<Reply>> CompleteMultipartUpload(Call& call) {
  OpenUploads& uploads = call.service.uploads;
  TG_CO_ASSIGN(const std::vector<ChosenPart> chosen, ParseCompletion(call.document));
  std::string identity = call.name();
  for (const ChosenPart& part : chosen) identity += fmt::format("\n{} {}", part.number, part.etag);
  identity = internal::Sha256(identity);

  const KeepAlive alive(call);
  const std::string id = UploadIdIn(call);
  TG_AWAIT_ASSIGN(const auto held, uploads.locks().Lock(id, call.cancel()));
  const CompletedUpload* const earlier = uploads.completed().Find(id);
  if (earlier != nullptr && earlier->identity == identity) co_return earlier->reply;
  TG_CO_ASSIGN(const UploadRef upload, FindUpload(call));
  TG_CO_ASSIGN(const auto parts, PartsChosen(*upload, chosen));
  TG_CO_CHECK(CheckWhole(call.request.headers, parts));
  const Checksum whole{upload->algorithm, JoinChecksums(parts, upload->algorithm,
                                                        upload->checksum_type == "FULL_OBJECT")};
  TG_AWAIT_ASSIGN(const PutResult result, PublishParts(call, upload, parts));

  Reply reply = Document(
      "CompleteMultipartUploadResult",
      Text("Location", internal::PercentEncodePath('/' + call.name())) +
          Text("Bucket", call.request.bucket) + Text("Key", upload->key) +
          Text("ETag", EtagOf(result.revision)) +
          (whole.value.empty() ? ""
                               : whole.element() + Text("ChecksumType", upload->checksum_type)));
  uploads.completed().Set(id, {std::move(identity), reply});
  uploads.Close(*upload);
  co_return reply;
}

Task<Result<Reply>> AbortMultipartUpload(Call& call) {
  TG_CO_ASSIGN(const UploadRef upload, FindUpload(call));
  TG_AWAIT_ASSIGN(const auto held, LockOpen(call, upload));
  if (upload->in_store) {
    TG_AWAIT(const Status aborted, call.Await(upload->in_store->Abort()));
    // Azure drops the parts by itself.
    if (!aborted && aborted.error().code() != Code::kUnsupported) co_return aborted.error();
    upload->in_store.reset();
  }
  call.service.uploads.Close(*upload);
  co_return Reply{204};
}

}  // namespace tidegate::gateway
