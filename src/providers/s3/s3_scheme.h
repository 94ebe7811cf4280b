#pragma once

#include <optional>
#include <string>

#include "config/scheme.h"

namespace tidegate::internal {

// Amazon S3 or any store at a given endpoint, and the vendors that have a URL scheme of their own.
extern const Scheme kS3Scheme;
extern const Scheme kOssScheme;
extern const Scheme kCosScheme;
extern const Scheme kTosScheme;

Result<RemotePlan> PlanS3(const RemoteRequest& request);

enum class ChecksumAlgorithm { kAuto, kMd5, kSha256, kCrc64Nvme };

// For every store that speaks S3.
struct S3Settings {
  // These come from the caller or TIDEGATE_* alone. The credential chain reads the AWS_* forms
  // itself, because they rank lower and must not be mixed with these.
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  std::string profile;
  std::string web_identity_token_file;
  std::string role_arn;
  std::string role_session_name;

  std::string region;  // `region`, else `default_region`. Empty leaves it to the profile.
  std::optional<Endpoint> sts_endpoint;
  std::optional<Endpoint> metadata_endpoint;
  std::optional<bool> use_fips;
  std::optional<bool> use_dual_stack;
  std::optional<bool> virtual_hosted_style;
  std::optional<bool> unsigned_payload;
  ChecksumAlgorithm checksum = ChecksumAlgorithm::kAuto;
  bool request_payer = false;
  std::string server_side_encryption;  // "AES256", "aws:kms" or "aws:kms:dsse".
  std::string sse_kms_key_id;

  bool has_keys() const {
    return !access_key_id.empty() || !secret_access_key.empty() || !session_token.empty();
  }
};

}  // namespace tidegate::internal
