#include "sim/s3/vendors.h"

namespace tidegate::sim::s3 {
namespace {

constexpr std::size_t kVendorMetadataBytes = 8192;

Limit PerKey(RequestClass kind, double rate) {
  return {.classes = {kind}, .per_key = true, .rate = rate, .burst = rate};
}

}  // namespace

void BeOss(ModelOptions& options) {
  S3Options& s3 = options.s3;
  s3.min_part_size = std::uint64_t{100} * 1024;
  s3.max_key_bytes = 1023;
  s3.max_metadata_bytes = kVendorMetadataBytes;
  s3.quirks.refuses_conditions = true;
  s3.quirks.ignores_if_match_on_delete = true;
  s3.quirks.refuses_underscored_metadata = true;
  s3.quirks.omits_failed_keys = true;
  s3.vendor = {
      .server = "AliyunOSS",
      .request_id_header = "x-oss-request-id",
      .encoded_error_header = "x-oss-err",
      .errors = {{"SlowDown", {503, "TotalQpsLimitExceeded", "Max total qps limit is exceeded"}},
                 {"TooManyRequests", {429, "QpsLimitExceeded", "Please reduce your request rate."}},
                 {"ExpiredToken", {403, "SecurityTokenExpired", "The security token has expired."}},
                 {"InvalidToken", {403, "InvalidSecurityToken", "The security token is invalid."}},
                 {"KeyTooLongError", {400, "InvalidObjectName", "The object name is too long."}}},
      .path_style_code = "SecondLevelDomainForbidden",
      .forbid_overwrite_header = "x-oss-forbid-overwrite",
      .range_behavior_header = "x-oss-range-behavior"};
  options.limits = {{.rate = 10000}};
}

void BeCos(ModelOptions& options) {
  S3Options& s3 = options.s3;
  s3.min_part_size = internal::kMiB;
  s3.max_key_bytes = 850;
  s3.quirks.ignores_if_none_match = true;
  s3.quirks.ignores_if_match = true;
  s3.quirks.ignores_if_match_on_delete = true;
  s3.quirks.refuses_underscored_metadata = true;
  s3.quirks.lists_by_marker_only = true;
  s3.vendor = {.server = "tencent-cos",
               .request_id_header = "x-cos-request-id",
               .domain_start = "cos.",
               .path_style_code = "PathStyleDomainForbidden",
               .forbid_overwrite_header = "x-cos-forbid-overwrite"};
  // Those of a region outside mainland China.
  options.limits = {{.classes = {RequestClass::kRead}, .rate = 3000},
                    {.classes = {RequestClass::kWrite, RequestClass::kDelete}, .rate = 3000},
                    {.classes = {RequestClass::kList}, .rate = 1000},
                    PerKey(RequestClass::kWrite, 50),
                    PerKey(RequestClass::kRead, 1000)};
}

void BeTos(ModelOptions& options) {
  const Refusal throttle{429, "ExceedAccountQPSLimit", "Account QPS limit exceeded."};
  options.s3.quirks.misses_empty_listing = true;
  options.s3.vendor = {.server = "TosServer",
                       .request_id_header = "x-tos-request-id",
                       .errors = {{"SlowDown", throttle}, {"TooManyRequests", throttle}},
                       .domain_start = "tos-s3-",
                       .path_style_code = "InvalidPathAccess"};
  options.limits = {{.rate = 10000},
                    {.classes = {RequestClass::kList}, .rate = 1000},
                    PerKey(RequestClass::kWrite, 50),
                    PerKey(RequestClass::kRead, 1000)};
}

void BeR2(ModelOptions& options) {
  S3Options& s3 = options.s3;
  s3.equal_parts = true;
  s3.max_batch_keys = 700;
  s3.max_metadata_bytes = kVendorMetadataBytes;
  s3.storage_classes = {"STANDARD_IA"};
  s3.quirks.refuses_conditions_on_part_source = true;
  s3.quirks.refuses_tags = true;
  s3.vendor = {.server = "cloudflare",
               .request_id_header = "cf-ray",
               .errors = {{"SlowDown", {429, "TooManyRequests", "Rate limit exceeded."}}}};
  Limit one_name = PerKey(RequestClass::kWrite, 1);
  one_name.changes_only = true;
  one_name.status = 429;
  one_name.code = "ServiceUnavailable";
  one_name.message = "Reduce your concurrent request rate for the same object.";
  options.limits = {one_name};
}

void BeMinio(ModelOptions& options) {
  options.s3.storage_classes = {"REDUCED_REDUNDANCY"};
  options.s3.quirks.ignores_if_match_on_missing_key = true;
  options.s3.quirks.ignores_if_match_on_delete = true;
  options.s3.quirks.refuses_copied_parts_with_checksums = true;
  options.s3.vendor = {
      .server = "MinIO",
      .error_code_header = "x-minio-error-code",
      .retry_after = 60,
      .errors = {{"SlowDown", {503, "SlowDownWrite", "Please reduce your request rate"}}}};
}

}  // namespace tidegate::sim::s3
