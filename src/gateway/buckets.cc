#include "gateway/buckets.h"

#include <algorithm>
#include <filesystem>

#include "base/url.h"

namespace tidegate::gateway {
namespace {

// The client keeps what it has learned of each.
constexpr std::size_t kMostBuckets = 10000;

bool IsBucketName(std::string_view name) { return internal::IsName(name, ".-_"); }

// Servers and proxies may resolve these, and Azure takes a backslash for a slash.
bool HasDotSegment(std::string key) {
  std::ranges::replace(key, '\\', '/');
  const auto segments = internal::Split(key, '/');
  return std::ranges::count(segments, "..") + std::ranges::count(segments, ".") > 0;
}

// The disk's store follows links, and writes through one that leads to nothing.
bool IsLinkedOut(const std::string& folder, std::string_view key) {
  namespace fs = std::filesystem;
  std::error_code code;
  const std::string root = (fs::weakly_canonical(folder, code) / "").string();
  fs::path path = fs::weakly_canonical(root + std::string(key), code);
  if (code) return false;  // The store meets the same error, and words it.
  if (!(path / "").string().starts_with(root)) return true;
  while (path.has_relative_path() && !fs::exists(fs::symlink_status(path, code)))
    path = path.parent_path();
  return fs::is_symlink(path, code);
}

// The gateway holds bodies and replies itself, so the store gets half of the memory.
Bucket BucketOf(const Store& store, bool is_mapped) {
  return {store.WithBufferLimit(store.traits().max_buffer_bytes / 2), store.traits(), is_mapped};
}

Result<Bucket> OpenMapped(const Client& client, const MappedBucket& mapped) {
  TG_ASSIGN(const Store store, client.Open(mapped.url, mapped.settings));
  Bucket bucket = BucketOf(store, /*is_mapped=*/true);
  if (bucket.traits.on_local_disk && bucket.HasFileForFolder(""))
    return internal::InvalidArgument("{} is not a folder", store.url());
  return bucket;
}

}  // namespace

bool Bucket::HasFileForFolder(std::string_view key) const {
  std::error_code code;
  (void)std::filesystem::status(store.identity().prefix + std::string(key), code);
  return code == std::errc::not_a_directory;
}

Status Bucket::CheckInside(std::string_view key) const {
  if (!is_mapped) return {};
  if (HasDotSegment(std::string(key))) {
    return internal::InvalidArgument("a key in this bucket may not have . or .. between slashes");
  }
  if (traits.on_local_disk && IsLinkedOut(store.identity().prefix, key)) {
    return Error(Code::kPermissionDenied,
                 "the key leads out of the bucket's folder, through a link");
  }
  return {};
}

Result<Buckets> Buckets::Open(Client client, const Options& options) {
  Buckets buckets(std::move(client), options);
  for (const MappedBucket& mapped : options.buckets) {
    if (!IsBucketName(mapped.name)) {
      return internal::InvalidArgument(
          "a bucket's name has only letters, digits, '.', '-' and '_', as in lake=gs://prod/lake");
    }
    const Result<Bucket> bucket = OpenMapped(buckets.client_, mapped);
    if (!bucket) return internal::WithContext("the bucket " + mapped.name, bucket.error());
    if (!buckets.opened_.emplace(mapped.name, *bucket).second) {
      return internal::InvalidArgument("the bucket {} is given twice", mapped.name);
    }
  }
  if (!buckets.mapped_) TG_CHECK(buckets.Find(kStandInBucket));
  return buckets;
}

Result<Store> Buckets::OpenS3(const std::string& name, const std::string& region) const {
  if (!IsBucketName(name))
    return S3Error(400, "InvalidBucketName", "the bucket's name is not valid");
  Settings settings = settings_;
  if (!region.empty()) settings["region"] = region;
  return client_.Open("s3://" + name, settings);
}

Result<const Bucket*> Buckets::Find(const std::string& name) {
  if (const auto found = opened_.find(name); found != opened_.end()) return &found->second;
  if (mapped_) {
    return MakeError(Code::kBucketNotFound,
                     "the gateway serves no bucket {}; only those given by --bucket are served",
                     name);
  }
  if (opened_.size() == kMostBuckets) {
    return S3Error(400, "TooManyBuckets",
                   fmt::format("one gateway serves {} buckets", kMostBuckets));
  }
  TG_ASSIGN(const Store store, OpenS3(name, ""));
  return &opened_.emplace(name, BucketOf(store, /*is_mapped=*/false)).first->second;
}

}  // namespace tidegate::gateway
