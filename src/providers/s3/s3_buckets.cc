#include <utility>

#include "providers/s3/s3_session.h"

namespace tidegate::internal {

Task<Status> CreateS3Bucket(S3Session& session, Cancellation cancel) {
  RestCall call{.verb = "create", .admission = {.request_class = RequestClass::kWrite}};
  call.request.method = "PUT";
  call.mutates = true;
  // Amazon needs the region in the body too, but refuses us-east-1 there.
  const std::string& region = session.address().region();
  if (&session.dialect() == &AmazonDialect() && region != "us-east-1") {
    call.request.body = fmt::format(
        "<CreateBucketConfiguration><LocationConstraint>{}</LocationConstraint>"
        "</CreateBucketConfiguration>",
        region);
  }
  TG_AWAIT(const auto reply, session.Send(std::move(call), std::move(cancel)));
  // After an attempt in doubt, that may have made it.
  if (reply || (reply.error().maybe_applied() &&
                reply.error().provider_code() == "BucketAlreadyOwnedByYou")) {
    co_return Status();
  }
  co_return reply.error();
}

Task<Status> DeleteS3Bucket(S3Session& session, Cancellation cancel) {
  RestCall call{.verb = "delete", .admission = {.request_class = RequestClass::kDelete}};
  call.request.method = "DELETE";
  call.mutates = true;
  TG_AWAIT(const auto reply, session.Send(std::move(call), std::move(cancel)));
  if (reply || (reply.error().maybe_applied() && reply.error().code() == Code::kBucketNotFound)) {
    co_return Status();
  }
  co_return reply.error();
}

Task<Result<bool>> HasS3Versions(S3Session& session, Cancellation cancel) {
  RestCall call{.verb = "get the versioning of", .expected_root = "VersioningConfiguration"};
  call.request.query.emplace_back("versioning", "");
  TG_AWAIT_ASSIGN(const S3Reply reply, session.Send(std::move(call), std::move(cancel)));
  co_return !reply.document["Status"].text.empty();
}

Task<Result<std::vector<BucketInfo>>> ListS3Buckets(S3Session& session, Cancellation cancel) {
  RestCall call{.verb = "list the buckets beside",
                .admission = {.request_class = RequestClass::kList},
                .above_bucket = true,
                .expected_root = "ListAllMyBucketsResult"};
  TG_AWAIT_ASSIGN(const S3Reply reply, session.Send(std::move(call), std::move(cancel)));
  std::vector<BucketInfo> buckets;
  for (const XmlElement& bucket : reply.document["Buckets"].children) {
    buckets.push_back(
        {bucket["Name"].text, ParseIsoTime(bucket["CreationDate"].text).value_or(WallTime())});
  }
  co_return buckets;
}

}  // namespace tidegate::internal
