#include <algorithm>
#include <tuple>

#include "gateway/operations/operations.h"

namespace tidegate::gateway {
namespace {

constexpr std::uint64_t kMostListed = 1000;

// What both listings say of an upload.
std::string Particulars(const OpenUpload& upload) {
  const std::string& storage_class = upload.properties.storage_class;
  std::string text = Text("UploadId", upload.id) + Owner("Initiator") + Owner() +
                     Text("StorageClass", storage_class.empty() ? "STANDARD" : storage_class);
  if (upload.algorithm.empty()) return text;
  return text + Text("ChecksumAlgorithm", internal::Upper(upload.algorithm)) +
         Text("ChecksumType", upload.checksum_type);
}

}  // namespace

Task<Result<Reply>> ListParts(Call& call) {
  TG_CO_ASSIGN(const auto upload, call.service.uploads.Find(
                                      std::string(call.request.Parameter("uploadId").value_or("")),
                                      call.request.bucket, call.request.key));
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
                                Time("LastModified", part.time) + Text("ETag", part.etag()) +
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
