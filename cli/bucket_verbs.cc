#include "cli/bucket_verbs.h"

#include <algorithm>

#include "base/time.h"
#include "cli/small_verb.h"
#include "config/scheme.h"
#include "transfer/verbs.h"

namespace tidegate::cli {
namespace {

// No request names it.
constexpr std::string_view kAnyBucket = "any-bucket";

internal::Status CheckNamesBucket(const SmallVerb& run) {
  const transfer::Location& place = run.location;
  if (place.is_local()) {
    return internal::InvalidArgument(
        "{} is a local path; write tidegate {} s3://BUCKET or the like", place.text,
        run.arguments.op);
  }
  if (place.key.empty()) return {};
  return internal::InvalidArgument("{} is inside a bucket; {} takes the bucket alone", place.text,
                                   run.arguments.op);
}

// Whether a listing shows anything.
Result<bool> HoldsObjects(const SmallVerb& run) {
  ListOptions options{.page_size = 1};
  while (true) {
    TG_ASSIGN(const ListPage page, run.job.Wait(run.store().List(options)));
    if (!page.objects.empty() || page.next_page.empty()) return !page.objects.empty();
    options.page = page.next_page;
  }
}

// Where the parts of an upload are hidden objects, they keep a bucket from being removed.
internal::Status AbortHiddenUploads(const SmallVerb& run) {
  if (run.location.root->traits.lists_all_uploads) return {};
  const auto uploads = run.job.Wait(run.store().ListUploads());
  if (!uploads && uploads.error().code() != Code::kUnsupported) return uploads.error();
  for (const UploadInfo& upload : uploads.value_or({})) {
    TG_ASSIGN(const MultipartUpload handle, run.store().ResumeUpload(upload.key, upload.id));
    TG_CHECK(run.job.Wait(handle.Abort()));
  }
  return {};
}

}  // namespace

bool TakeServiceUrl(std::vector<std::string>& operands) {
  if (operands.empty()) operands.emplace_back("s3://");
  if (operands.size() != 1 || !operands[0].ends_with("://")) return false;
  const std::string whole = operands[0] + std::string(kAnyBucket);
  const auto url = internal::ParseStoreUrl(whole);
  if (!url || !url->scheme->remote() || url->bucket != kAnyBucket || !url->path.empty())
    return false;
  operands[0] = whole;
  return true;
}

internal::Status ListBuckets(const SmallVerb& run) {
  const std::string scheme = run.location.base.substr(0, run.location.base.find(':')) + "://";
  auto buckets = run.job.Wait(run.store().ListBuckets());
  if (!buckets) {
    run.job.Refuse(buckets.error(), scheme);
    return {};
  }
  std::ranges::sort(*buckets, {}, &BucketInfo::name);
  for (const BucketInfo& bucket : *buckets) {
    if (!run.arguments.transfer.filter.Takes(bucket.name)) continue;
    const std::string url = scheme + bucket.name + '/';
    JsonFields fields = {{"url", url}};
    std::string time;
    if (bucket.created != internal::WallTime()) {
      time = internal::FormatIsoTime(bucket.created);
      fields.emplace_back("created", time);
    }
    run.Print(fmt::format("{:20} {:>13}  {}", time, "bucket", url), fields);
  }
  return {};
}

internal::Status MakeBucket(const SmallVerb& run) {
  TG_CHECK(CheckNamesBucket(run));
  TG_CHECK(run.job.Wait(run.store().CreateBucket()));
  run.PrintAction("make_bucket", "made the bucket", "", run.location.text);
  return {};
}

internal::Status RemoveBucket(const SmallVerb& run) {
  TG_CHECK(CheckNamesBucket(run));
  const bool dry_run = run.arguments.transfer.dry_run;
  // This also keeps --force from emptying a store whose buckets cannot be removed.
  if (!run.location.root->traits.manages_buckets) {
    return internal::MakeError(Code::kUnsupported, "{}: this store has no buckets to remove",
                               run.location.text);
  }
  const Result<bool> full = HoldsObjects(run);
  // Those who may not list leave it to the store to refuse a bucket that is not empty.
  if (!full && (run.arguments.force || dry_run || full.error().code() != Code::kPermissionDenied)) {
    return full.error();
  }
  if (full.value_or(false)) {
    if (!run.arguments.force) {
      return internal::MakeError(
          Code::kFailed, "{} is not empty; --force removes all that is in it", run.location.text);
    }
    transfer::Remove(run.job, run.location, {.recursive = true, .dry_run = dry_run});
    if (run.job.progress().failed > 0 || run.job.stopped()) return {};
  }
  if (!dry_run && run.arguments.force) TG_CHECK(AbortHiddenUploads(run));
  if (!dry_run) TG_CHECK(run.job.Wait(run.store().DeleteBucket()));
  run.PrintAction("remove_bucket", "removed the bucket", "would remove the bucket",
                  run.location.text);
  return {};
}

}  // namespace tidegate::cli
