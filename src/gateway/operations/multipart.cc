#include <algorithm>
#include <tuple>

#include "base/hash.h"
#include "gateway/operations/operations.h"
#include "gateway/s3/conditions.h"
#include "gateway/s3/properties.h"

namespace tidegate::gateway {
namespace {

using UploadRef = std::shared_ptr<OpenUpload>;

// Of any part but the last. So a first part that is smaller is the whole object.
constexpr std::uint64_t kLeastPart = 5 * kMiB;
constexpr std::uint64_t kMostListed = 1000;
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

// What both listings say of an upload.
std::string Particulars(const OpenUpload& upload) {
  const std::string& storage_class = upload.properties.storage_class;
  std::string text = Text("UploadId", upload.id) + Owner("Initiator") + Owner() +
                     Text("StorageClass", storage_class.empty() ? "STANDARD" : storage_class);
  if (upload.algorithm.empty()) return text;
  return text + Text("ChecksumAlgorithm", internal::Upper(upload.algorithm)) +
         Text("ChecksumType", upload.checksum_type);
}

std::string EtagOfPart(const Part& part) { return EtagOf(internal::Hex(part.md5)); }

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
  if (part.lease) {
    part.held = std::move(bytes);
    upload->parts[number] = std::move(part);
    co_return described;
  }
  if (!upload->in_store) {
    // Not cancelled by a hang-up, which would lose the id that an abort needs.
    TG_AWAIT_ASSIGN(
        upload->in_store,
        internal::AwaitFuture(service.loop,
                              call.store().BeginUpload(upload->key, upload->properties), {}));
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

Result<std::vector<const Part*>> PartsChosen(const OpenUpload& upload,
                                             const std::vector<ChosenPart>& chosen) {
  std::vector<const Part*> parts;
  for (const ChosenPart& named : chosen) {
    const auto found = upload.parts.find(named.number);
    if (found == upload.parts.end() || named.etag != internal::Hex(found->second.md5) ||
        (!named.checksum.algorithm.empty() &&
         named.checksum.element() != found->second.checksum.element())) {
      return S3Error(400, "InvalidPart",
                     fmt::format("there is no part {} with that ETag and checksum", named.number));
    }
    parts.push_back(&found->second);
  }
  if (std::any_of(parts.begin(), parts.end() - 1,
                  [](const Part* part) { return part->size < kLeastPart; })) {
    return S3Error(400, "EntityTooSmall", "each part but the last needs 5 MiB");
  }
  return parts;
}

// Only CRCs can be joined into that of the whole object, and S3 joins CRC64NVME in no other way.
Result<std::string> ChecksumTypeFor(std::string_view algorithm, std::string_view asked) {
  const std::string usual = algorithm == "crc64nvme" ? "FULL_OBJECT" : "COMPOSITE";
  if (asked.empty() || asked == usual) return usual;
  if (asked == "FULL_OBJECT" && algorithm.starts_with("crc")) return std::string(asked);
  return S3Error(400, "InvalidRequest", "x-amz-checksum-type does not suit the algorithm");
}

// That of the whole object, or else that of the parts' checksums, with their count. Empty if a
// part has none of this algorithm.
std::string JoinChecksums(const std::vector<const Part*>& parts, const std::string& algorithm,
                          bool of_whole) {
  std::optional<internal::Digester> digester = internal::Digester::Of(algorithm);
  if (!digester) return "";
  for (const Part* part : parts) {
    const std::string digest = internal::DecodeBase64(part->checksum.value).value_or("");
    if (part->checksum.algorithm != algorithm) return "";
    if (!of_whole) digester->Add(digest);
    if (of_whole && !digester->AddByDigest(digest, part->size)) return "";
  }
  return internal::Base64(digester->Finish()) + (of_whole ? "" : fmt::format("-{}", parts.size()));
}

// Holds the parts to the size and the checksum that a completion states of the object.
Status CheckWhole(const Headers& headers, const std::vector<const Part*>& parts) {
  std::uint64_t size = 0;
  for (const Part* part : parts) size += part->size;
  const auto stated_size = headers.Find("x-amz-mp-object-size");
  if (stated_size && internal::ParseUnsigned(*stated_size) != size) {
    return S3Error(400, "InvalidRequest", "x-amz-mp-object-size is not the size of the parts");
  }
  TG_ASSIGN(const Checksum stated, ChecksumIn(headers));
  if (stated.algorithm.empty()) return {};
  const std::string of_parts = JoinChecksums(parts, stated.algorithm, /*of_whole=*/false);
  if (of_parts.empty()) {
    return S3Error(400, "InvalidRequest",
                   fmt::format("the upload did not announce {}", stated.header()));
  }
  if (stated.value == of_parts || stated.value == of_parts.substr(0, of_parts.find('-')) ||
      (!stated.value.empty() &&
       stated.value == JoinChecksums(parts, stated.algorithm, /*of_whole=*/true))) {
    return {};
  }
  return S3Error(400, "BadDigest", fmt::format("the parts do not match {}", stated.header()));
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
  TG_AWAIT_ASSIGN(const Condition condition, ConditionOf(call));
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
  Reply reply{.headers = {{"etag", EtagOfPart(part)}}};
  part.checksum.AddTo(reply.headers);
  co_return reply;
}

Task<Result<Reply>> UploadPartCopy(Call& call) {
  TG_CO_ASSIGN(const int number, PartNumberIn(call));
  TG_CO_ASSIGN(const UploadRef upload, FindUpload(call));
  const KeepAlive alive(call);
  TG_AWAIT_ASSIGN(const Body body, FetchCopiedPart(call));
  TG_AWAIT_ASSIGN(const Part part, AddPart(call, upload, number, body.bytes));
  co_return Document(
      "CopyPartResult",
      Time("LastModified", part.time) + Text("ETag", EtagOfPart(part)) + part.checksum.element());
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

Task<Result<Reply>> ListParts(Call& call) {
  TG_CO_ASSIGN(const UploadRef upload, FindUpload(call));
  TG_CO_ASSIGN(const std::uint64_t most, NumberIn(call.request, "max-parts", kMostListed));
  TG_CO_ASSIGN(const std::uint64_t marker, NumberIn(call.request, "part-number-marker", 0));
  std::string text = Text("Bucket", call.request.bucket) + Text("Key", upload->key) +
                     Particulars(*upload) + Text("PartNumberMarker", std::to_string(marker)) +
                     Text("MaxParts", std::to_string(most));
  auto next =
      upload->parts.upper_bound(static_cast<int>(std::min<std::uint64_t>(marker, kMostParts)));
  std::uint64_t last = marker;
  for (std::uint64_t left = std::min(most, kMostListed); left > 0 && next != upload->parts.end();
       --left) {
    const auto& [number, part] = *next++;
    last = static_cast<std::uint64_t>(number);
    text += Element("Part", Text("PartNumber", std::to_string(number)) +
                                Time("LastModified", part.time) + Text("ETag", EtagOfPart(part)) +
                                Text("Size", std::to_string(part.size)) + part.checksum.element());
  }
  co_return Document("ListPartsResult",
                     text + Text("NextPartNumberMarker", std::to_string(last)) +
                         Text("IsTruncated", next != upload->parts.end() ? "true" : "false"));
}

Task<Result<Reply>> ListMultipartUploads(Call& call) {
  const S3Request& request = call.request;
  TG_CO_ASSIGN(const NameEncoder encoder, NameEncoder::For(request));
  TG_CO_ASSIGN(const std::uint64_t most, NumberIn(request, "max-uploads", kMostListed));
  TG_CO_ASSIGN(const std::string prefix, TextIn(request, "prefix"));
  TG_CO_ASSIGN(const std::string key_marker, TextIn(request, "key-marker"));
  TG_CO_ASSIGN(const std::string id_marker, TextIn(request, "upload-id-marker"));
  TG_AWAIT_CHECK(CheckBucketExists(call));
  std::vector<const OpenUpload*> found;
  for (const auto& [id, upload] : call.service.uploads.all()) {
    const bool follows =
        upload->key == key_marker ? !id_marker.empty() && id > id_marker : upload->key > key_marker;
    if (follows && upload->bucket_name == request.bucket && upload->key.starts_with(prefix)) {
      found.push_back(upload.get());
    }
  }
  std::ranges::sort(found, {}, [](const OpenUpload* one) { return std::tie(one->key, one->id); });
  const bool truncated = found.size() > std::min(most, kMostListed);
  if (truncated) found.resize(std::min(most, kMostListed));
  std::string text = Text("Bucket", request.bucket) + encoder.Name("Prefix", prefix) +
                     encoder.Name("KeyMarker", key_marker) + Text("UploadIdMarker", id_marker) +
                     Text("MaxUploads", std::to_string(most)) + encoder.Statement() +
                     Text("IsTruncated", truncated ? "true" : "false");
  if (truncated && !found.empty()) {
    text += encoder.Name("NextKeyMarker", found.back()->key) +
            Text("NextUploadIdMarker", found.back()->id);
  }
  for (const OpenUpload* upload : found) {
    text += Element("Upload", encoder.Name("Key", upload->key) + Particulars(*upload) +
                                  Time("Initiated", upload->started));
  }
  co_return Document("ListMultipartUploadsResult", text);
}

}  // namespace tidegate::gateway
