#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "providers/batch_delete.h"
#include "providers/rest_session.h"
#include "providers/s3/auth/sigv4.h"
#include "providers/s3/s3_address.h"
#include "providers/s3/s3_verdict.h"
#include "tidegate/options.h"

namespace tidegate::internal {

struct S3Reply {
  Headers headers;
  XmlElement document;  // Where a root was expected.
  int status = 0;
};

// Addresses, signs and judges the requests to one bucket, and keeps what replies teach it: the
// bucket's region, the store's make, and which headers it refuses.
class S3Session : public RestSession {
 public:
  // What the replies so far have had.
  struct Shown {
    bool store_header = false;
    bool etag = false;
    bool document = false;  // One of S3's.
    bool refusal = false;   // A 403 or a 404, so the server does not agree to everything.
  };

  // The optional features that the store has shown itself to lack, and its other needs.
  struct Lacks {
    bool list_v2 = false;
    bool part_copies = false;
    bool puts_without_md5 = false;
  };

  // With no `credentials`, requests go unsigned.
  S3Session(HttpClient http, S3Address address, S3Settings settings,
            std::shared_ptr<CredentialCache> credentials);

  // `call.request` needs no host or path. The reply is empty if the write was settled by reading
  // back.
  Task<Result<S3Reply>> Send(RestCall call, Cancellation cancel);
  // For a call whose `inspect` needs the reply's parsed body, which it finds in `document`.
  Task<Result<Response>> Send(RestCall call, XmlElement& document, Cancellation cancel);
  // As Provider::Presign.
  Task<Result<std::string>> Presign(std::string key, PresignOptions options, Cancellation cancel);

  const S3Address& address() const { return address_; }
  const S3Dialect& dialect() const { return address_.dialect(); }
  const S3Settings& settings() const { return settings_; }
  bool signs() const { return credentials() != nullptr; }
  bool is_minio() const { return is_minio_; }
  bool is_seaweedfs() const { return is_seaweedfs_; }
  // Whether SeaweedFS would take `key` for another, and the store is that or may yet turn out to
  // be.
  bool MayRewrite(std::string_view key) const;
  bool checks_crc() const { return (dialect().checks_crc || is_minio_) && !ignored_crc_; }
  // Whether the store has refused the optional checksum headers of calls with this verb.
  bool refuses_checksum(std::string_view verb) const { return refuses_checksum_.contains(verb); }
  const Shown& shown() const { return shown_; }
  Lacks& lacks() { return lacks_; }
  const Lacks& lacks() const { return lacks_; }
  BatchSupport& batch_support() { return batch_support_; }

 private:
  class S3Protocol;

  // For a HEAD that was refused with no cause: asks the bucket for its region, and says whether
  // that is another than `tried`.
  Task<bool> IsInAnotherRegion(std::string tried, bool urgent, Cancellation cancel);

  S3Address address_;
  S3Settings settings_;
  SigV4Signer signer_{"s3"};
  bool hyphenate_write_id_ = dialect().plain_metadata_names;
  bool is_minio_ = false;
  bool is_seaweedfs_ = false;
  bool make_is_known_ = dialect().known_to_keep_metadata;  // From the host name, or from a reply.
  bool ignored_crc_ = false;
  bool ignores_ranges_ = false;
  std::set<std::string_view> refuses_checksum_;  // By verb.
  Shown shown_;
  Lacks lacks_{.list_v2 = dialect().lists_by_marker};
  BatchSupport batch_support_ = BatchSupport::kUnknown;
  bool ever_let_in_ = false;
  bool asked_for_region_ = false;
};

Task<Status> DeleteS3(S3Session& session, DeleteTarget target, Cancellation cancel);

// Deletes in batches as large as the pacer allows. Only the keys that were throttled, or met a
// temporary error, are sent again.
Task<std::vector<Status>> DeleteS3Batch(S3Session& session, std::vector<std::string> keys,
                                        Cancellation cancel);

// One page of ListObjectsV2, or of ListObjects where the dialect has only that.
Task<Result<ListPage>> ListS3(S3Session& session, ListOptions options, Cancellation cancel);

// As in Store.
Task<Status> CreateS3Bucket(S3Session& session, Cancellation cancel);
Task<Status> DeleteS3Bucket(S3Session& session, Cancellation cancel);
Task<Result<bool>> HasS3Versions(S3Session& session, Cancellation cancel);
Task<Result<std::vector<BucketInfo>>> ListS3Buckets(S3Session& session, Cancellation cancel);

// As Uploader::ListParts. `algorithm` names the checksum that the upload announced, or is empty.
Task<Result<std::vector<PartReceipt>>> ListS3Parts(S3Session& session, std::string key,
                                                   std::string upload_id, std::string algorithm,
                                                   Cancellation cancel);
// As Uploader::ListUploads.
Task<Result<std::vector<UploadInfo>>> ListS3Uploads(S3Session& session, std::string prefix,
                                                    Cancellation cancel);

}  // namespace tidegate::internal
