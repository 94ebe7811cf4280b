#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/url.h"
#include "http/message.h"
#include "providers/batch_delete.h"
#include "providers/provider.h"
#include "providers/rest_session.h"
#include "tidegate/object.h"

namespace tidegate::internal::gcs {

// The addresses of one bucket, and the sending of its requests.
class Session : public RestSession {
 public:
  Session(HttpClient http, Endpoint endpoint, const std::string& bucket,
          std::shared_ptr<CredentialCache> credentials);

  // Each gives a path below the endpoint's.
  std::string BucketPath() const { return "/storage/v1/b/" + bucket_; }
  std::string ListPath() const { return BucketPath() + "/o"; }
  std::string UploadPath() const { return "/upload" + ListPath(); }
  std::string ObjectPath(std::string_view key) const;
  std::string RewritePath(std::string_view from, const WriteTarget& to) const;
  // In the XML API, as only its downloads carry the object's metadata.
  std::string DownloadPath(std::string_view key) const;

  RestCall Call(std::string_view verb, RequestClass request_class, std::string key,
                std::string method, std::string_view path) const;

  // The response is empty if the write was settled by reading back.
  Task<Result<Response>> Send(RestCall call, Cancellation cancel);
  // Sends a call whose success is a JSON object that `fits`. Gives null if the write was settled by
  // reading back.
  Task<Result<JsonValue>> SendForJson(RestCall call, bool (*fits)(const JsonValue&),
                                      Cancellation cancel);
  // As Provider::Head.
  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel);
  // Sends a call that makes an object.
  Task<Result<PutResult>> Publish(RestCall call, Settle settle, Cancellation cancel);

  const Endpoint& endpoint() const { return endpoint_; }
  const std::string& encoded_bucket() const { return bucket_; }

 private:
  Endpoint endpoint_;
  std::string bucket_;  // Percent-encoded.
};

bool IsObjectResource(const JsonValue& reply);
// Every reply of GCS has one. An emulator's may not.
bool HasRequestId(const Response& response);

// The outcome of a success that is not what GCS would send.
Outcome StrangeReply(const Response& response);

// For RestCall::on_failure of a request that needs no object to be there.
void TreatAsMissingBucket(Outcome& outcome);

// Stands for the reason "invalid" where that is about a checksum.
inline constexpr std::string_view kBadChecksum = "BadDigest";

// What a reply of the JSON or the XML API means. `condition` is the one that the request stated.
Outcome JudgeReply(const Response& response, const Condition& condition = {});

// As in Store. `project` may be empty, which is refused.
Task<Status> CreateGcsBucket(Session& session, std::string project, Cancellation cancel);
Task<Status> DeleteGcsBucket(Session& session, Cancellation cancel);
Task<Result<std::vector<BucketInfo>>> ListGcsBuckets(Session& session, std::string project,
                                                     Cancellation cancel);

inline constexpr std::size_t kLargestBatch = 100;

Task<Status> DeleteOne(Session& session, DeleteTarget target, Cancellation cancel);
Task<std::vector<Status>> DeleteInBatches(Session& session, std::vector<std::string> keys,
                                          BatchSupport& support, Cancellation cancel);

}  // namespace tidegate::internal::gcs
