#include "tests/profiles.h"

#include <stdexcept>
#include <utility>

#include "sim/dialects.h"

namespace tidegate::test {
namespace {

using Expiry = std::optional<internal::WallTime>;

Credentials IssueS3Token(sim::ModelOptions& model, int number, Expiry expires) {
  const std::string suffix = std::to_string(number);
  Credentials issued{"key" + suffix, "secret" + suffix, "token" + suffix};
  model.s3.keys.push_back({issued.key_id, issued.secret, issued.token, expires});
  return issued;
}

// A store that speaks S3, with the dialect of the same name.
Profile S3Like(const std::string& name, std::string url) {
  Profile profile{.name = name,
                  .model = sim::OptionsOfDialect(name),
                  .url = std::move(url),
                  .settings = {{"endpoint", "http://model.test"}, {"region", "us-east-1"}},
                  .keys = {{"access_key_id", "test-key"}, {"secret_access_key", "test-secret"}},
                  .issue_token = IssueS3Token,
                  .can = {.tags = true, .storage_class = "REDUCED_REDUNDANCY"},
                  .throttles = {{503, "SlowDown"}}};
  profile.can.delete_if_unchanged = !profile.model.s3.quirks.ignores_if_match_on_delete;
  profile.model.s3.keys.push_back({"test-key", "test-secret"});
  return profile;
}

Profile S3() {
  Profile profile = S3Like("s3", "s3://bucket");
  profile.settings = {{"endpoint", "http://localhost:9000"}};
  profile.throttles.push_back({400, "ThrottlingException"});
  return profile;
}

// One that is known by its endpoint.
Profile VendorProfile(const std::string& name, std::string url, const std::string& endpoint,
                      std::vector<sim::Refusal> throttles) {
  Profile profile = S3Like(name, std::move(url));
  profile.settings = {{"endpoint", endpoint}};
  profile.part_size = profile.model.s3.min_part_size;
  profile.throttles = std::move(throttles);
  return profile;
}

// OSS and COS treat conditions alike, so the user vouches for one and not for the other.
Profile OssProfile() {
  Profile profile = VendorProfile("oss", "oss://bucket", "s3.oss-cn-hangzhou.aliyuncs.com",
                                  {{503, "TotalQpsLimitExceeded"}, {429, "QpsLimitExceeded"}});
  profile.settings["conditional_put"] = "trust";
  profile.can.put_if_unchanged = false;
  profile.can.plain_metadata_names = true;
  return profile;
}

Profile CosProfile() {
  Profile profile = VendorProfile("cos", "cos://bucket", "cos.ap-guangzhou.myqcloud.com",
                                  {{503, "SlowDown"}, {503, "KmsFreqControl"}, {514}});
  profile.can.put_if_absent = profile.can.put_if_unchanged = false;
  profile.can.plain_metadata_names = true;
  return profile;
}

Profile R2Profile() {
  Profile profile = VendorProfile("r2", "s3://bucket", "account.r2.cloudflarestorage.com",
                                  {{429, "TooManyRequests"}});
  profile.can = {.storage_class = "STANDARD_IA"};
  return profile;
}

Profile MinioProfile() {
  Profile profile = S3Like("minio", "s3://bucket");
  profile.throttles = {{503, "SlowDownWrite"}, {429, "TooManyRequests"}};
  return profile;
}

// Its URL names the standby too.
Profile GooseFsProfile() {
  return {.name = "goosefs",
          .model = sim::OptionsOfDialect("goosefs"),
          .url = "goosefs://master:9200,master:9201/bucket",
          .settings = {{"block_size", "48KiB"}, {"chunk_size", "16KiB"}},
          .keys = {{"auth_username", "tester"}},
          .part_size = 65536,
          .can = {.put_if_unchanged = false,
                  .delete_if_unchanged = false,
                  .metadata = false,
                  .keys_are_paths = true,
                  .directories = true,
                  .refused_keys = {"back\\slash"}},
          .throttles = {{429}}};
}

Credentials IssueHubToken(sim::ModelOptions& model, int number, Expiry expires) {
  model.hub.tokens.push_back({"hf_issued" + std::to_string(number), expires});
  return {.token = model.hub.tokens.back().token};
}

// With no windows and no cap on commits, which the suites would use up.
Profile HuggingFace() {
  Profile profile{
      .name = "hf",
      .model = sim::OptionsOfDialect("hf"),
      .url = "hf://owner/repo",
      .settings = {{"endpoint", "http://model.test"}},
      .keys = {{"hf_token", "hf_test"}},
      .issue_token = IssueHubToken,
      .part_size = 65536,
      .can = {.metadata = false, .keys_are_paths = true, .dated = false, .lists_checksums = true},
      .throttles = {{429}},
      .close = sim::Op::kPut};
  profile.can.resumes_uploads = false;
  profile.model.hub = {.tokens = {{"hf_test"}}, .lfs_from = 60'000, .chunk_size = 50'000};
  return profile;
}

Credentials IssueGcsToken(sim::ModelOptions& model, int number, Expiry expires) {
  const std::string token = "token" + std::to_string(number);
  model.gcs.tokens[token] = expires;
  return {.token = token};
}

Profile GcsProfile() {
  Profile profile{.name = "gcs",
                  .model = sim::OptionsOfDialect("gcs"),
                  .url = "gs://bucket",
                  .settings = {{"endpoint", "http://model.test"}},
                  .keys = {{"bearer_token", "test-token"}},
                  .issue_token = IssueGcsToken,
                  .part_size = internal::kMiB / 4,
                  .can = {.refused_keys = {"line\nfeed", "cr\rlf"},
                          .storage_class = "NEARLINE",
                          .lists_checksums = true},
                  .throttles = {{429}, {503}}};
  profile.model.gcs.tokens["test-token"] = std::nullopt;
  return profile;
}

Credentials IssueAzureToken(sim::ModelOptions& model, int number, Expiry expires) {
  Credentials issued{.token = "token" + std::to_string(number)};
  model.azure.tokens[issued.token] = expires;
  return issued;
}

Profile AzureProfile(const std::string& name, std::string url) {
  Profile profile{.name = name,
                  .model = sim::OptionsOfDialect(name),
                  .url = std::move(url),
                  .issue_token = IssueAzureToken,
                  .part_size = 65536,
                  .throttles = {{503, "ServerBusy"}, {500, "OperationTimedOut"}}};
  profile.model.azure.open = false;
  profile.settings = {{"endpoint", "http://model.test"},
                      {"account_name", profile.model.azure.account},
                      {"msi_endpoint", "http://model.test"}};
  profile.keys = {{"account_key", profile.model.azure.key}};
  profile.can.refused_keys = {"tab\there",   "line\nfeed", "cr\rlf", "bell\x07\x1b",
                              "back\\slash", "..dots..",   "x/./y",  "x/z/../y"};
  profile.can.tags = true;
  profile.can.storage_class = "Cool";
  profile.can.lists_uploads = false;
  profile.can.lists_checksums = true;
  return profile;
}

Profile AdlsProfile() {
  Profile profile = AzureProfile("adls", "abfss://bucket@devstoreaccount1.dfs.core.windows.net");
  profile.can.keys_are_paths = true;
  profile.can.directories = profile.can.lists_slash_first = true;
  profile.can.tags = false;
  return profile;
}

}  // namespace

const std::vector<Profile>& Profiles() {
  static const auto& profiles = *new std::vector<Profile>{
      S3(),
      OssProfile(),
      CosProfile(),
      VendorProfile("tos", "tos://bucket", "tos-s3-cn-beijing.volces.com",
                    {{429, "ExceedAccountQPSLimit"}, {429, "ExceedBucketRateLimit"}}),
      R2Profile(),
      MinioProfile(),
      GooseFsProfile(),
      HuggingFace(),
      GcsProfile(),
      AzureProfile("azure", "az://bucket"),
      AdlsProfile(),
  };
  return profiles;
}

const Profile& ProfileNamed(std::string_view name) {
  for (const Profile& profile : Profiles()) {
    if (profile.name == name) return profile;
  }
  throw std::invalid_argument("there is no profile named " + std::string(name));
}

}  // namespace tidegate::test
