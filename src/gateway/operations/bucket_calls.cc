#include <algorithm>

#include "gateway/operations/operations.h"

namespace tidegate::gateway {
namespace {

// Any region's signature is taken, so the answer is the one that needs no word.
constexpr const char* kRegion = "us-east-1";
constexpr std::uint64_t kMostBucketsListed = 10000;

}  // namespace

Task<Status> CheckBucketExists(const Call& call) {
  TG_AWAIT_CHECK(call.Await(call.store().List({.delimiter = "/", .page_size = 1})));
  co_return Status();
}

Task<Result<Reply>> ListBuckets(Call& call) {
  TG_CO_ASSIGN(const std::uint64_t most, NumberIn(call.request, "max-buckets", kMostBucketsListed));
  if (most < 1 || most > kMostBucketsListed) {
    co_return internal::InvalidArgument("max-buckets must be from 1 to {}", kMostBucketsListed);
  }
  TG_CO_ASSIGN(const std::string prefix, TextIn(call.request, "prefix"));
  // A token is the last name of the page before.
  TG_CO_ASSIGN(const std::string after, TextIn(call.request, "continuation-token"));
  Buckets& buckets = call.service.buckets;
  std::vector<BucketInfo> found;
  if (buckets.are_mapped()) {
    for (const auto& [name, bucket] : buckets.opened()) found.push_back({name});
  } else {
    TG_CO_ASSIGN(const Bucket* any, buckets.Find(kStandInBucket));
    TG_AWAIT_ASSIGN(found, call.Await(any->store.ListBuckets()));
  }
  std::erase_if(found, [&](const BucketInfo& bucket) {
    return bucket.name <= after || !bucket.name.starts_with(prefix);
  });
  std::ranges::sort(found, {}, &BucketInfo::name);
  std::string text = Owner() + (prefix.empty() ? "" : Text("Prefix", prefix));
  if (found.size() > most) {
    found.resize(most);
    text += Text("ContinuationToken", found.back().name);
  }
  std::string list;
  for (const BucketInfo& bucket : found) {
    list += Element("Bucket", Text("Name", bucket.name) + Time("CreationDate", bucket.created));
  }
  co_return Document("ListAllMyBucketsResult", text + Element("Buckets", list));
}

Task<Result<Reply>> CreateBucket(Call& call) {
  TG_CO_ASSIGN(const std::string region, ParseBucketRegion(call.document));
  // In us-east-1, and only there, S3 lets the owner of a bucket create it again.
  if (call.bucket->is_mapped) {
    TG_AWAIT_CHECK(CheckBucketExists(call));
  } else {
    TG_CO_ASSIGN(const Store store, call.service.buckets.OpenS3(call.request.bucket, region));
    TG_AWAIT(const Status created, call.Await(store.CreateBucket()));
    if (!created &&
        (!region.empty() || created.error().provider_code() != "BucketAlreadyOwnedByYou")) {
      co_return created.error();
    }
  }
  co_return Reply{.headers = {{"location", '/' + call.request.bucket}}};
}

Task<Result<Reply>> DeleteBucket(Call& call) {
  if (call.bucket->is_mapped) co_return NotOffered("deleting a bucket that is mapped to a URL");
  TG_AWAIT_CHECK(call.Await(call.store().DeleteBucket()));
  OpenUploads& uploads = call.service.uploads;
  for (const auto& [id, upload] : OpenUploads::Map(uploads.all())) {
    if (upload->bucket_name == call.request.bucket) uploads.Close(*upload);
  }
  co_return Reply{204};
}

Task<Result<Reply>> HeadBucket(Call& call) {
  TG_AWAIT_CHECK(CheckBucketExists(call));
  co_return Reply{.headers = {{"x-amz-bucket-region", kRegion}}};
}

Task<Result<Reply>> GetBucketLocation(Call& call) {
  TG_AWAIT_CHECK(CheckBucketExists(call));
  co_return Document("LocationConstraint", "");
}

}  // namespace tidegate::gateway
