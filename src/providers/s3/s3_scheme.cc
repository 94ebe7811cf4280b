#include "providers/s3/s3_scheme.h"

#include <array>

#include "base/text.h"
#include "config/settings_sources.h"

namespace tidegate::internal {
namespace {

// The choices are in the order of ChecksumAlgorithm.
ParsedValue ParseChecksum(std::string_view text) {
  return ParseChoice(text, {"auto", "md5", "sha256", "crc64nvme"});
}
ParsedValue ParseEncryption(std::string_view text) {
  return ParseChoice(text, {"AES256", "aws:kms", "aws:kms:dsse"});
}
ParsedValue ParsePayer(std::string_view text) {
  return ParseFlag(EqualsIgnoreCase(text, "requester") ? "true" : text);
}

constexpr auto kS3Settings = std::to_array<Setting>({
    {"access_key_id", SettingGroup::kCredential, ParseWord, Into<&S3Settings::access_key_id>,
     "secret_id"},
    {"secret_access_key", SettingGroup::kCredential, ParseLine,
     Into<&S3Settings::secret_access_key>, "secret_key access_key_secret"},
    {"session_token", SettingGroup::kCredential, OrEmpty<ParseWord>,
     Into<&S3Settings::session_token>, "security_token *token"},
    {"profile", SettingGroup::kCredential, ParseLine, Into<&S3Settings::profile>},
    {"web_identity_token_file", SettingGroup::kCredential, ParseLine,
     Into<&S3Settings::web_identity_token_file>},
    {"role_arn", SettingGroup::kCredential, ParseWord, Into<&S3Settings::role_arn>},
    {"role_session_name", SettingGroup::kCredential, ParseWord,
     Into<&S3Settings::role_session_name>},
    {"default_region", SettingGroup::kRemote, ParseRegion, Into<&S3Settings::region>},
    {"region", SettingGroup::kRemote, ParseRegion, Into<&S3Settings::region>},
    // It is assigned after `endpoint`, and so wins where one source gives both.
    {"endpoint_url_s3", SettingGroup::kRemote, ParseAddress,
     [](SettingTarget to, const SettingValue& value) { AssignValue(to.store.endpoint, value); }},
    {"endpoint_url_sts", SettingGroup::kRemote, ParseAddress, Into<&S3Settings::sts_endpoint>},
    {"metadata_endpoint", SettingGroup::kRemote, ParseAddress,
     Into<&S3Settings::metadata_endpoint>},
    {"use_fips_endpoint", SettingGroup::kRemote, ParseFlag, Into<&S3Settings::use_fips>},
    {"use_dualstack_endpoint", SettingGroup::kRemote, ParseFlag, Into<&S3Settings::use_dual_stack>},
    {"virtual_hosted_style_request", SettingGroup::kRemote, ParseFlag,
     Into<&S3Settings::virtual_hosted_style>},
    {"unsigned_payload", SettingGroup::kRemote, ParseFlag, Into<&S3Settings::unsigned_payload>, "",
     "", /*weakens_security=*/true},
    {"checksum_algorithm", SettingGroup::kRemote, ParseChecksum, Into<&S3Settings::checksum>},
    {"request_payer", SettingGroup::kRemote, ParsePayer, Into<&S3Settings::request_payer>},
    {"server_side_encryption", SettingGroup::kRemote, ParseEncryption,
     Into<&S3Settings::server_side_encryption>},
    {"sse_kms_key_id", SettingGroup::kRemote, ParseWord, Into<&S3Settings::sse_kms_key_id>},
});
constexpr auto kS3ExclusiveSettings = std::to_array<std::string_view>(
    {"region default_region", "endpoint endpoint_url_s3",
     "access_key_id secret_access_key session_token profile web_identity_token_file"});

std::string AwsVariables(std::string_view setting, std::string usual,
                         const Environment& environment) {
  const bool ignored = IsYes(environment.Get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS").value_or(""));
  if (setting == "endpoint" && !ignored) return "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL " + usual;
  if (setting.starts_with("endpoint_url_") && ignored) return "";
  if (setting == "metadata_endpoint") return "AWS_EC2_METADATA_SERVICE_ENDPOINT " + usual;
  if (setting == "proxy_excludes") return "AWS_PROXY_EXCLUDES " + usual;
  return usual;
}

Status CheckS3Settings(const SettingSources& sources, const Environment& /*environment*/,
                       StoreSettings& settings) {
  const auto& s3 = settings.own<S3Settings>();
  const SettingEntry* id = sources.Find("access_key_id");
  const SettingEntry* secret = sources.Find("secret_access_key");
  if (id != nullptr && secret == nullptr) return id->Invalid("give secret_access_key with it");
  if (id == nullptr && secret != nullptr) return secret->Invalid("give access_key_id with it");
  if (id == nullptr && !s3.session_token.empty()) {
    return sources.Find("session_token")
        ->Invalid("give access_key_id and secret_access_key with it");
  }
  const SettingEntry* key = sources.Find("sse_kms_key_id");
  if (key != nullptr && !s3.server_side_encryption.starts_with("aws:kms")) {
    return key->Invalid("it needs server_side_encryption=aws:kms or aws:kms:dsse");
  }
  if (sources.Find("endpoint_url_s3") != nullptr) {
    TG_CHECK(sources.CheckTls("endpoint_url_s3", settings.endpoint, settings.connection));
  }
  return sources.CheckTls("endpoint_url_sts", s3.sts_endpoint, settings.connection);
}

// What holds for s3:// alone. A vendor's least part is checked against its dialect.
Status CheckAwsSettings(const SettingSources& sources, const Environment& environment,
                        StoreSettings& settings) {
  constexpr std::uint64_t kLeastPart = 5 * kMiB;
  if (settings.part_size < kLeastPart || settings.part_size > 5 * kGiB) {
    return sources.Find("part_size")->Invalid("S3 takes parts from 5MiB to 5GiB");
  }
  if (settings.max_buffer_bytes < kLeastPart) {
    return sources.Find("max_buffer_bytes")
        ->Invalid("it must hold one part, which on S3 is at least 5MiB");
  }
  if (environment.Get("AWS_SSE_CUSTOMER_KEY_BASE64")) {
    return InvalidArgument(
        "AWS_SSE_CUSTOMER_KEY_BASE64 is set, but customer-provided encryption keys are "
        "not supported; in its place, set server_side_encryption=aws:kms");
  }
  // A deltalake writer that holds this lock puts its version with no condition, and so over ours.
  const std::string lock = Lower(Trim(environment.Get("AWS_S3_LOCKING_PROVIDER").value_or("")));
  if (!lock.empty() && lock != "none") {
    settings.commit_refusal =
        Error(Code::kUnsupported,
              "AWS_S3_LOCKING_PROVIDER is set, but Tidegate takes no DynamoDB lock, so a writer "
              "that does could overwrite its commit; move all of the table's writers to "
              "conditional writes, and then unset it");
  }
  return CheckS3Settings(sources, environment, settings);
}

Status RefuseArn(std::string_view text) {
  if (!EqualsIgnoreCase(text.substr(0, 7), "arn:aws")) return {};
  return BadUrl(
      "an ARN is not supported as the name of a bucket; write s3://BUCKET/KEY, with an access "
      "point's alias as the bucket");
}

Result<StoreUrl> ParseS3Url(const Scheme& scheme, std::string_view rest) {
  TG_CHECK(RefuseArn(rest));
  return ParseBucketUrl(scheme, rest);
}

// Adds what all stores that speak S3 have in common.
constexpr Scheme SpeakingS3(Scheme scheme) {
  scheme.provider = "s3";
  scheme.settings = kS3Settings;
  scheme.exclusive_settings = kS3ExclusiveSettings;
  scheme.unsupported_settings =
      "sse_customer_key_base64 sse_bucket_key_enabled imdsv1_fallback s3_express "
      "container_credentials_relative_uri container_credentials_full_uri "
      "container_authorization_token_file copy_if_not_exists disable_bulk_delete "
      "s3_allow_unsafe_rename s3_locking_provider";
  scheme.plan = PlanS3;
  return scheme;
}

}  // namespace

constexpr Scheme kS3Scheme = SpeakingS3({
    .names = "s3",
    .aliases = "s3a",
    .help = "  s3://BUCKET/KEY         Amazon S3, or with --endpoint-url MinIO, R2 and such\n",
    .parse_url = ParseS3Url,
    .check_path = RefuseArn,
    .secrets = {"x-amz-signature x-amz-security-token", "expires= accesskeyid="},
    .prefixes = "aws_",
    .variables = AwsVariables,
    .check_settings = CheckAwsSettings,
});
constexpr Scheme kOssScheme = SpeakingS3({
    .names = "oss",
    .help = "  oss:// cos:// tos://    Alibaba, Tencent and Volcengine, with BUCKET/KEY\n",
    .secrets = {"x-oss-signature x-oss-security-token security-token"},
    .prefixes = "oss_",
    .secret_variables =
        "oss_access_key_secret oss_secret_access_key oss_session_token oss_security_token "
        "alibaba_cloud_access_key_secret alibaba_cloud_security_token",
    .check_settings = CheckS3Settings,
});
constexpr Scheme kCosScheme = SpeakingS3({
    .names = "cos",
    .secrets = {"q-signature x-cos-security-token"},
    .prefixes = "cos_",
    .secret_variables =
        "cos_secret_key cos_session_token cos_security_token tencentcloud_secret_key "
        "tencentcloud_token tencentcloud_session_token tencentcloud_security_token",
    .check_settings = CheckS3Settings,
});
constexpr Scheme kTosScheme = SpeakingS3({
    .names = "tos",
    .secrets = {"x-tos-signature x-tos-security-token"},
    .prefixes = "tos_",
    .secret_variables = "tos_secret_key tos_secret_access_key tos_security_token tos_session_token "
                        "volcengine_secret_access_key volcengine_session_token",
    .check_settings = CheckS3Settings,
});

}  // namespace tidegate::internal
