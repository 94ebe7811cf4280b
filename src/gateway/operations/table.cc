#include <algorithm>
#include <array>

#include "gateway/operations/operations.h"

namespace tidegate::gateway {
namespace {

using enum Operation::Target;

// They concern the signature or the body, or ask for something that a reply may leave out.
constexpr std::string_view kAlwaysTaken =
    "x-amz-date x-amz-content-sha256 x-amz-security-token x-amz-decoded-content-length "
    "x-amz-trailer x-amz-sdk-checksum-algorithm x-amz-checksum-algorithm x-amz-checksum-type "
    "x-amz-checksum-mode x-amz-api-version x-amz-user-agent x-amz-te x-amz-request-payer "
    "x-amz-optional-object-attributes";

constexpr std::string_view kReadParameters =
    "partNumber response-cache-control response-content-disposition response-content-encoding "
    "response-content-language response-content-type response-expires";
constexpr std::string_view kOfReads =
    "range if-range if-match if-none-match if-modified-since if-unmodified-since";

#define TG_PROPERTIES \
  "x-amz-meta-* x-amz-tagging x-amz-storage-class x-amz-website-redirect-location"
#define TG_SOURCE                                                                 \
  "x-amz-copy-source x-amz-copy-source-if-match x-amz-copy-source-if-none-match " \
  "x-amz-copy-source-if-modified-since x-amz-copy-source-if-unmodified-since"
// It is not passed on, so the store still refuses to delete what is locked.
#define TG_BYPASS "x-amz-bypass-governance-retention"

// The first that fits is taken.
constexpr auto kOperations = std::to_array<Operation>({
    {"GetObjectTagging", GetObjectTagging, "GET", kObject, "tagging"},
    {"ListParts", ListParts, "GET", kObject, "uploadId", "max-parts part-number-marker"},
    {"GetObject", GetObject, "GET", kObject, "", kReadParameters, kOfReads},
    {"HeadObject", HeadObject, "HEAD", kObject, "", kReadParameters, kOfReads},
    {"UploadPartCopy", UploadPartCopy, "PUT", kObject, "uploadId", "partNumber",
     TG_SOURCE " x-amz-copy-source-range", /*copies=*/true},
    {"UploadPart", UploadPart, "PUT", kObject, "uploadId", "partNumber", "", false,
     /*reads_body=*/true},
    {"CopyObject", CopyObject, "PUT", kObject, "", "",
     TG_SOURCE " " TG_PROPERTIES
               " if-match if-none-match x-amz-metadata-directive x-amz-tagging-directive",
     /*copies=*/true},
    {"PutObject", PutObject, "PUT", kObject, "", "", TG_PROPERTIES " if-match if-none-match", false,
     /*reads_body=*/true},
    {"CreateMultipartUpload", CreateMultipartUpload, "POST", kObject, "uploads", "", TG_PROPERTIES},
    {"CompleteMultipartUpload", CompleteMultipartUpload, "POST", kObject, "uploadId", "",
     "if-match if-none-match x-amz-mp-object-size"},
    {"AbortMultipartUpload", AbortMultipartUpload, "DELETE", kObject, "uploadId"},
    {"DeleteObject", DeleteObject, "DELETE", kObject, "", "", "if-match " TG_BYPASS},

    {"ListObjectsV2", ListObjectsV2, "GET", kBucket, "list-type",
     "prefix delimiter max-keys encoding-type start-after continuation-token fetch-owner"},
    {"ListMultipartUploads", ListMultipartUploads, "GET", kBucket, "uploads",
     "prefix max-uploads encoding-type key-marker upload-id-marker"},
    {"ListObjectVersions", ListObjectVersions, "GET", kBucket, "versions",
     "prefix delimiter max-keys encoding-type key-marker version-id-marker"},
    {"GetBucketLocation", GetBucketLocation, "GET", kBucket, "location"},
    {"ListObjects", ListObjects, "GET", kBucket, "",
     "prefix delimiter max-keys encoding-type marker"},
    {"HeadBucket", HeadBucket, "HEAD", kBucket},
    {"DeleteObjects", DeleteObjects, "POST", kBucket, "delete", "", TG_BYPASS},
    {"CreateBucket", CreateBucket, "PUT", kBucket},
    {"DeleteBucket", DeleteBucket, "DELETE", kBucket},
    {"ListBuckets", ListBuckets, "GET", kService, "", "prefix max-buckets continuation-token"},
});

#undef TG_PROPERTIES
#undef TG_SOURCE
#undef TG_BYPASS

bool Lists(std::string_view words, std::string_view name) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (word.ends_with('*') ? name.starts_with(word.substr(0, word.size() - 1)) : name == word) {
      return true;
    }
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return false;
}

bool TakesParameter(const Operation& operation, const NameValue& parameter) {
  const auto& [name, value] = parameter;
  return name == operation.selector || name == "x-id" || Lists(operation.parameters, name) ||
         IsHeaderOrSignature(name) || (name == "versionId" && value == "null") ||
         (name == "delimiter" && value.empty());
}

// Other headers of HTTP's do not change what a request does, or are stored with the object.
bool TakesHeader(const Operation& operation, const NameValue& header) {
  constexpr std::string_view kChecksum = "x-amz-checksum-";
  const auto& [name, value] = header;
  if (!name.starts_with("x-amz-") && !name.starts_with("if-") && !name.ends_with("range"))
    return true;
  // Both leave an object as a bucket with no ACLs has it anyway.
  if (name == "x-amz-acl")
    return Lists("private bucket-owner-full-control", value) || value.empty();
  if (name == "x-amz-bucket-object-lock-enabled") return internal::IsAmong(value, "false");
  return Lists(kAlwaysTaken, name) || Lists(operation.headers, name) ||
         (name.starts_with(kChecksum) && IsChecksumAlgorithm(name.substr(kChecksum.size())));
}

}  // namespace

Result<const Operation*> OperationOf(const S3Request& request) {
  const auto target = request.bucket.empty() ? kService : request.key.empty() ? kBucket : kObject;
  const auto* const operation = std::ranges::find_if(kOperations, [&](const Operation& one) {
    return one.method == request.method && one.target == target &&
           (one.selector.empty() || request.Parameter(one.selector)) &&
           (!one.copies || request.headers.Find("x-amz-copy-source"));
  });
  if (operation == kOperations.end())
    return NotOffered(fmt::format("this {} request", request.method));
  for (const NameValue& parameter : request.query) {
    if (TakesParameter(*operation, parameter)) continue;
    return NotOffered(fmt::format("{} with ?{}", request.method, parameter.first));
  }
  for (const NameValue& header : request.headers) {
    if (TakesHeader(*operation, header)) continue;
    return NotOffered(fmt::format("this {} on {}", header.first, operation->name));
  }
  // Or a body that was sent without its length would be stored as an empty one.
  if (operation->reads_body && !request.headers.Find("content-length") &&
      !internal::IsAmong(request.headers.Get("transfer-encoding"), "chunked")) {
    return S3Error(411, "MissingContentLength", "the request needs a Content-Length");
  }
  return operation;
}

}  // namespace tidegate::gateway
