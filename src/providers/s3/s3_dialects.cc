#include "providers/s3/s3_dialects.h"

#include <array>
#include <limits>

#include "providers/s3/aws_hosts.h"

namespace tidegate::internal {
namespace {

constexpr S3Dialect kUnknownStore = {.may_copy_storage_class = true};

constexpr S3Dialect kAmazon = {
    .has_published_limits = true,
    .if_absent = {Enforced::kAlways},
    .if_unchanged = {Enforced::kAlways},
    .checks_part_source = true,
    .delete_if_unchanged = Enforced::kAlways,
    .computes_checksums = true,
    .checks_crc = true,
    .known_to_keep_metadata = true,
    .equal_parts = false,
    .max_copy_size = 5 * kGiB,
};

constexpr ConditionSupport kUnlessVersioned = {
    .put = Enforced::kIfTrusted,
    .caveat =
        "this store ignores that condition in a bucket that has ever had versioning (if yours has "
        "not, set conditional_put=trust)"};
constexpr ConditionSupport kNoSuchCondition = {.put = Enforced::kNever,
                                               .caveat = "this store has no such condition"};

constexpr auto kOssHosts = std::to_array<HostForm>({
    {"s3.oss-*.aliyuncs.com"},
    {"oss-*.aliyuncs.com"},
});
constexpr auto kOssKeys = std::to_array<KeyVariables>({
    {"OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET OSS_SECRET_ACCESS_KEY",
     "OSS_SESSION_TOKEN OSS_SECURITY_TOKEN"},
    {"ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET",
     "ALIBABA_CLOUD_SECURITY_TOKEN"},
});
constexpr S3Dialect kOss = {
    .name = "OSS",
    .scheme = &kOssScheme,
    .hosts = kOssHosts,
    .example_region = "cn-hangzhou",
    .region_prefix = "oss-",
    .virtual_hosted = true,
    .key_variables = kOssKeys,
    .if_absent = kUnlessVersioned,
    .if_unchanged = kNoSuchCondition,
    .forbid_overwrite_header = "x-oss-forbid-overwrite",
    .computes_checksums = true,
    .crc = "",
    .known_to_keep_metadata = true,
    .plain_metadata_names = true,
    .range_behavior_header = "x-oss-range-behavior",
    .longest_key = 1023,
    .equal_parts = false,
    .min_part_size = std::uint64_t{100} * 1024,
};

constexpr auto kCosHosts = std::to_array<HostForm>({
    {"cos.*.myqcloud.com"},
    {"cos.*.tencentcos.cn"},
    {"cos-internal.*.tencentcos.cn"},
});
constexpr auto kCosKeys = std::to_array<KeyVariables>({
    {"COS_SECRET_ID", "COS_SECRET_KEY", "COS_SESSION_TOKEN COS_SECURITY_TOKEN"},
    {"TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY",
     "TENCENTCLOUD_TOKEN TENCENTCLOUD_SESSION_TOKEN TENCENTCLOUD_SECURITY_TOKEN"},
});
constexpr S3Dialect kCos = {
    .name = "COS",
    .scheme = &kCosScheme,
    .hosts = kCosHosts,
    .example_region = "ap-guangzhou",
    .virtual_hosted = true,
    .key_variables = kCosKeys,
    .if_absent = kUnlessVersioned,
    .if_unchanged = kNoSuchCondition,
    .forbid_overwrite_header = "x-cos-forbid-overwrite",
    .computes_checksums = true,
    .crc = "",
    .known_to_keep_metadata = true,
    .plain_metadata_names = true,
    .lists_by_marker = true,
    .longest_key = 850,
    .equal_parts = false,
    .min_part_size = kMiB,
};

constexpr auto kTosHosts = std::to_array<HostForm>({
    {"tos-s3-*.volces.com"},
    {"tos-s3-*.ivolces.com"},
    {"tos-s3-*.bytepluses.com"},
    {"tos-*.volces.com", "tos-s3-*.volces.com"},
    {"tos-*.ivolces.com", "tos-s3-*.ivolces.com"},
    {"tos-*.bytepluses.com", "tos-s3-*.bytepluses.com"},
});
constexpr auto kTosKeys = std::to_array<KeyVariables>({
    {"TOS_ACCESS_KEY TOS_ACCESS_KEY_ID", "TOS_SECRET_KEY TOS_SECRET_ACCESS_KEY",
     "TOS_SECURITY_TOKEN TOS_SESSION_TOKEN"},
    {"VOLCENGINE_ACCESS_KEY_ID", "VOLCENGINE_SECRET_ACCESS_KEY", "VOLCENGINE_SESSION_TOKEN"},
});
// Its own API has both conditions. Whether its S3 endpoint has them is left to the probe.
constexpr S3Dialect kTos = {
    .name = "TOS",
    .scheme = &kTosScheme,
    .hosts = kTosHosts,
    .example_region = "cn-beijing",
    .virtual_hosted = true,
    .key_variables = kTosKeys,
    .computes_checksums = true,
    .crc = "",
    .known_to_keep_metadata = true,
    .misses_empty_listing = true,
    .equal_parts = false,
};

constexpr auto kR2Hosts = std::to_array<HostForm>({
    {"*.r2.cloudflarestorage.com"},
    {"*.eu.r2.cloudflarestorage.com"},
    {"*.fedramp.r2.cloudflarestorage.com"},
});
constexpr S3Dialect kR2 = {
    .name = "R2",
    .hosts = kR2Hosts,
    .fixed_region = "auto",
    .if_absent = {Enforced::kAlways},
    .if_unchanged = {Enforced::kAlways},
    .checks_part_source = false,
    .crc = "crc64nvme",  // The only one that it keeps of a whole object in parts.
    .known_to_keep_metadata = true,
    .content_headers = std::span(kContentHeaderNames).first<5>(),  // It has no website redirects.
    .takes_tags = false,
    .max_delete_batch = 700,  // Larger ones are reported to fail.
};

constexpr auto kGoogleHosts = std::to_array<HostForm>({
    {"storage.googleapis.com"},
    {"storage.*.rep.googleapis.com"},
    {"storage-*.p.googleapis.com"},
    {"*-storage.googleapis.com"},
});
constexpr ConditionSupport kIgnoredByGoogle = {
    .put = Enforced::kNever,
    .caveat = "Google Cloud Storage ignores S3's conditions (open the bucket with gs://)"};
constexpr S3Dialect kGoogle = {
    .name = "Google Cloud Storage",
    .hosts = kGoogleHosts,
    .fixed_region = "auto",
    .has_published_limits = true,
    .if_absent = kIgnoredByGoogle,
    .if_unchanged = kIgnoredByGoogle,
    .computes_checksums = true,
    .crc = "",
    .content_headers = kCommonContentHeaderNames,
    .takes_tags = false,
    .caches_public_objects = true,
    .max_copy_size = std::numeric_limits<std::uint64_t>::max(),  // It cannot copy parts.
};

// MinIO has no row: it has no host name of its own, and its releases differ in their conditions.
constexpr std::array kDialects = {&kOss, &kCos, &kTos, &kR2, &kGoogle};

// What stands in the place of the pattern's `*`, which takes no dot.
std::optional<std::string_view> MatchHostForm(std::string_view pattern, std::string_view host) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return pattern == host ? std::optional(std::string_view()) : std::nullopt;
  }
  const std::string_view end = pattern.substr(star + 1);
  if (host.size() < pattern.size() || !host.starts_with(pattern.substr(0, star)) ||
      !host.ends_with(end)) {
    return std::nullopt;
  }
  const std::string_view middle = host.substr(star, host.size() - star - end.size());
  if (middle.find('.') != std::string_view::npos) return std::nullopt;
  return middle;
}

}  // namespace

ProviderTraits S3Dialect::traits() const {
  return {.if_absent = if_absent,
          .if_unchanged = if_unchanged,
          .delete_if_unchanged = delete_if_unchanged,
          .writes_in_doubt = true,
          .probe_metadata = !known_to_keep_metadata,
          .streams_parts = true,
          .uploads_outlive_process = true,
          .equal_parts = equal_parts,
          .restates_copies = true,
          .min_part_size = min_part_size,
          .max_part_size = 5 * kGiB,
          .max_parts = 10000,
          .max_copy_size = max_copy_size,
          .max_delete_batch = max_delete_batch,
          .content_headers = content_headers,
          .takes_tags = takes_tags,
          .takes_storage_class = true,
          .takes_acl = true,
          .manages_buckets = true,
          // Directory buckets do not.
          .lists_in_order = false,
          .revisions_are_etags = true,
          .revisions_recur = true,
          .resumable = Resumable::kNatively};
}

std::optional<KnownHost> RecogniseHost(std::string_view host) {
  if (const auto region = aws::RegionOfS3Host(host)) {
    return KnownHost{&kAmazon, std::string(host), std::string(*region)};
  }
  for (const S3Dialect* dialect : kDialects) {
    for (const HostForm& form : dialect->hosts) {
      auto middle = MatchHostForm(form.pattern, host);
      if (!middle) continue;
      std::string speaks_s3 =
          form.replacement.empty() ? std::string(host) : FillHostForm(form.replacement, *middle);
      constexpr std::string_view kInternal = "-internal";
      if (middle->ends_with(kInternal)) middle->remove_suffix(kInternal.size());
      return KnownHost{dialect, std::move(speaks_s3),
                       std::string(dialect->fixed_region.empty() ? *middle : "")};
    }
  }
  return std::nullopt;
}

const S3Dialect& AmazonDialect() { return kAmazon; }

const S3Dialect& DialectOf(const Scheme* scheme) {
  for (const S3Dialect* dialect : kDialects) {
    if (scheme != &kS3Scheme && dialect->scheme == scheme) return *dialect;
  }
  return kUnknownStore;
}

std::string FillHostForm(std::string_view pattern, std::string_view text) {
  return std::string(pattern).replace(pattern.find('*'), 1, text);
}

}  // namespace tidegate::internal
