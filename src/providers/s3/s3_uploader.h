#pragma once

#include <string>
#include <utility>
#include <vector>

#include "providers/provider.h"
#include "providers/s3/s3_session.h"

namespace tidegate::internal {

// The half of S3's provider that uploads in parts, and what all of its writes share.
class S3Uploader : public Provider {
 public:
  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override;
  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override;
  Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                     Span span, Cancellation cancel) override;
  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> parts,
                                         Settle settle, Cancellation cancel) override;
  Task<Result<std::vector<PartReceipt>>> ListParts(const Upload& upload,
                                                   Cancellation cancel) override;
  Task<Result<std::vector<UploadInfo>>> ListUploads(std::string prefix,
                                                    Cancellation cancel) override;
  std::string UploadSettings() const override;
  bool NeedsNewUpload(const Error& error) const override;
  Task<Status> AbortUpload(const Upload& upload, Cancellation cancel) override;

 protected:
  explicit S3Uploader(S3Session session) : session_(std::move(session)) {}

  static RestCall WriteCall(std::string_view verb, std::string method, std::string key);
  // A request that makes an object cannot miss one, so its 404 with no code is about the bucket.
  static void TreatAsMissingBucket(Outcome& outcome);
  // Makes `call` the one that publishes an object.
  void Publish(RestCall& call, const WriteTarget& target, Settle settle) const;
  // States `condition` by the vendor's own header, if there is one for it.
  bool ForbidOverwrite(RestCall& call, const Condition& condition) const;
  Status CheckMetadataNames(const WriteTarget& target) const;
  Task<Status> SetBody(RestCall& call, Body data, bool keeps_crc);
  void SetCopySource(Headers& headers, std::string_view key, const WriteTarget& to) const;
  void SetEncryption(Headers& headers) const;

  S3Session session_;

 private:
  static RestCall PartCall(std::string_view verb, const Upload& upload, PartPlace place);
  // Asks the store to keep a checksum of the whole upload, and gives its algorithm, or nothing.
  std::string_view AnnounceChecksum(RestCall& call, const WriteTarget& target) const;
};

}  // namespace tidegate::internal
