#pragma once

#include "gateway/intake.h"

// S3's operations, by their own names.

namespace tidegate::gateway {

using Handler = Task<Result<Reply>>(Call& call);

Handler ListBuckets, CreateBucket, DeleteBucket, HeadBucket, GetBucketLocation;
Handler ListObjects, ListObjectsV2, ListObjectVersions;
Handler GetObject, HeadObject, GetObjectTagging;
Handler PutObject, CopyObject, DeleteObject, DeleteObjects;
Handler CreateMultipartUpload, UploadPart, UploadPartCopy, CompleteMultipartUpload,
    AbortMultipartUpload, ListParts, ListMultipartUploads;

struct Operation {
  enum Target { kService, kBucket, kObject };

  std::string_view name;
  Handler* handler;
  std::string_view method;
  Target target;
  std::string_view selector{};  // The query parameter that asks for it, if it has one.
  // What it takes besides what all do, with blanks between. A star ends a prefix.
  std::string_view parameters{};
  std::string_view headers{};
  bool copies = false;      // It is asked for by x-amz-copy-source.
  bool reads_body = false;  // Otherwise it gets the body as Call::document.
};

// Code::kUnsupported for an operation that is not offered, and for a parameter or a header that
// the operation would not honour.
Result<const Operation*> OperationOf(const S3Request& request);

// Asks the store, and gives Code::kBucketNotFound if it has no such bucket.
Task<Status> CheckBucketExists(const Call& call);

// Makes the call's object from `source`. After a failure, no part of it stays in the store.
// `digest` is for Publish; if it is empty, it is worked out from the bytes.
Task<Result<PutResult>> WriteInPieces(const Call& call, WriterOptions options, Source source,
                                      std::string digest);

// The object that a copy reads, at the revision of which its conditions hold.
struct Original {
  Store store;
  ObjectInfo info;
  bool is_target;  // Of the copy too.

  GetOptions Pinned(Range range = {}) const;
};
Task<Result<Original>> FindOriginal(const Call& call);

}  // namespace tidegate::gateway
