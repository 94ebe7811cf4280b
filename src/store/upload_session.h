#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/context.h"

namespace tidegate::internal {

// Gives the id of a new upload. Warns if the store may hold one whose id never came.
Task<Result<std::string>> BeginUpload(StoreRef store, Uploader& uploader, WriteTarget target,
                                      Cancellation cancel);

// One upload in parts, from its beginning to a completion that is settled, or an abort. It is all
// that a MultipartUpload is. Writers, large puts and copies drive one through a PartQueue.
class UploadSession {
 public:
  // With no `upload.id`, a new one that is yet to Begin. Otherwise one that has begun, whose target
  // has the write token that it began with.
  UploadSession(StoreRef store, Upload upload);

  const Upload& upload() const { return upload_; }

  Task<Status> Begin(Cancellation cancel);
  Task<Result<PartReceipt>> PutPart(PartPlace place, Body data, Cancellation cancel);
  Task<Result<PartReceipt>> CopyPart(PartPlace place, ObjectInfo source, Span span,
                                     Cancellation cancel);
  Task<Result<std::vector<PartReceipt>>> ListParts(Cancellation cancel);
  // `parts` are by rising number. Unless the upload is resumable, `condition` is its target's.
  Task<Result<PutResult>> Complete(std::vector<PartReceipt> parts, Condition condition,
                                   Cancellation cancel);
  Task<Status> Abort(Cancellation cancel);

 private:
  StoreRef store_;
  std::shared_ptr<Uploader> uploader_;
  Upload upload_;
};

// The requests of the store's resumable uploads.
std::shared_ptr<Uploader> ResumableUploader(const StoreRef& store);

// MultipartUpload::id(): all that another process needs besides the key.
std::string EncodeUploadId(const StoreContext& store, const Upload& upload);
// Checks the user's `key` and `id`. Thread-safe.
Result<Upload> DecodeUploadId(const StoreContext& store, std::string key, std::string_view id);

}  // namespace tidegate::internal
