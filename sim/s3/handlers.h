#pragma once

#include <string_view>

#include "sim/s3/context.h"

// The parts of the S3 dialect, by the file that defines them.

namespace tidegate::sim::s3 {

// routing.cc
Call ReadCall(WireRequest request, const Buckets& buckets, const S3Options& options);

// access.cc: the addressing, the bucket's region, then the signature. `context.bucket` may be null.
Rejection CheckAccess(const Context& context);
// Whether the key that signed the call may use `bucket`.
Rejection CheckBucketAccess(const Context& context, std::string_view bucket);

// payload.cc
struct Payload {
  StoredObject object;  // With no attributes but its checksums.
  Headers checksums;    // The x-amz-checksum-* fields that it was checked against.
};
// Undoes aws-chunked framing, and checks every digest that came with the body.
Rejection ReadPayload(const Context& context, Payload& payload);
// The raw digest. Nothing if S3 has no algorithm of that name, which is in lower case.
std::optional<std::string> Digest(std::string_view algorithm, std::string_view data);

// attributes.cc
Rejection ReadAttributes(const Context& context, Attributes& attributes);
// Those of a copy, by its directives.
Rejection ReadCopiedAttributes(const Context& context, const Attributes& source,
                               Attributes& attributes);
Headers DescribeObject(const StoredObject& object);
void StateChecksums(const StoredObject& object, Headers& headers);
Answer GetTags(const Context& context);

// object_ops.cc
Answer GetObject(const Context& context);
Answer PutObject(const Context& context);
Answer CopyObject(const Context& context);
Answer DeleteObject(const Context& context);
Answer DeleteBatch(const Context& context);
// Whether an If-Match or If-None-Match field names `etag`, with or without its quotes.
bool NamesEtag(std::string_view field, std::string_view etag);
// The vendor's own header against overwriting.
Rejection CheckOverwrite(const Context& context);
// That, If-Match and If-None-Match on the call's key, as far as the quirks let them count.
Rejection CheckWriteConditions(const Context& context);
// The object that x-amz-copy-source names, if it meets the conditions on it.
Rejection FindCopySource(const Context& context, const StoredObject*& source);

// upload_ops.cc
Answer BeginUpload(const Context& context);
Answer UploadPart(const Context& context);
Answer CopyPart(const Context& context);
Answer CompleteUpload(const Context& context);
Answer ListParts(const Context& context);
Answer AbortUpload(const Context& context);

// list_ops.cc
Answer ListObjects(const Context& context);
Answer ListUploads(const Context& context);

// bucket_ops.cc
Answer CreateBucket(const Context& context);
Answer HeadBucket(const Context& context);
Answer ListBuckets(const Context& context);
Answer BucketLocation(const Context& context);

}  // namespace tidegate::sim::s3
