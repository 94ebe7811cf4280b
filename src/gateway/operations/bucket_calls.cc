#include "gateway/operations/operations.h"

namespace tidegate::gateway {
namespace {

// Any region's signature is taken, so the answer is the one that needs no word.
constexpr const char* kRegion = "us-east-1";

Task<Status> CheckExists(const Call& call) {
  TG_AWAIT_CHECK(call.Await(call.store().List({.delimiter = "/", .page_size = 1})));
  co_return Status();
}

}  // namespace

Task<Result<Reply>> ListBuckets(Call& call) {
  Buckets& buckets = call.service.buckets;
  std::vector<BucketInfo> found;
  if (buckets.are_mapped()) {
    for (const auto& [name, bucket] : buckets.opened()) found.push_back({name});
  } else {
    TG_CO_ASSIGN(const Bucket* any, buckets.Find(kStandInBucket));
    TG_AWAIT_ASSIGN(found, call.Await(any->store.ListBuckets()));
  }
  std::string list;
  for (const BucketInfo& bucket : found) {
    list += Element("Bucket", Text("Name", bucket.name) + Time("CreationDate", bucket.created));
  }
  co_return Document("ListAllMyBucketsResult", Owner() + Element("Buckets", list));
}

Task<Result<Reply>> CreateBucket(Call& call) {
  TG_CO_ASSIGN(const std::string region, ParseBucketRegion(call.document));
  // For a mapped one, as S3 answers the owner of a bucket that exists.
  if (call.bucket->is_mapped) {
    TG_AWAIT_CHECK(CheckExists(call));
  } else {
    TG_CO_ASSIGN(const Store store, call.service.buckets.OpenS3(call.request.bucket, region));
    TG_AWAIT_CHECK(call.Await(store.CreateBucket()));
  }
  co_return Reply{.headers = {{"location", '/' + call.request.bucket}}};
}

Task<Result<Reply>> DeleteBucket(Call& call) {
  if (call.bucket->is_mapped) co_return NotOffered("deleting a bucket that is mapped to a URL");
  TG_AWAIT_CHECK(call.Await(call.store().DeleteBucket()));
  co_return Reply{204};
}

Task<Result<Reply>> HeadBucket(Call& call) {
  TG_AWAIT_CHECK(CheckExists(call));
  co_return Reply{.headers = {{"x-amz-bucket-region", kRegion}}};
}

Task<Result<Reply>> GetBucketLocation(Call& call) {
  TG_AWAIT_CHECK(CheckExists(call));
  co_return Document("LocationConstraint", "");
}

}  // namespace tidegate::gateway
