#include "providers/gcs/gcs_scheme.h"

#include <array>

namespace tidegate::internal {
namespace {

// It may have several lines. Whoever uses it checks the rest.
ParsedValue ParseKeyDocument(std::string_view text) {
  if (text.starts_with('{')) return SettingValue{.text = std::string(text)};
  return InvalidArgument("expected the JSON text of a key; for a file's path, use service_account");
}

constexpr auto kGcsSettings = std::to_array<Setting>({
    kBearerTokenSetting,
    {"service_account", SettingGroup::kCredential, ParseLine,
     Into<&GcsSettings::service_account_path>, "service_account_path"},
    {"service_account_key", SettingGroup::kCredential, ParseKeyDocument,
     Into<&GcsSettings::service_account_key>},
    {"application_credentials", SettingGroup::kCredential, ParseLine,
     Into<&GcsSettings::application_credentials>},
    {"project_id", SettingGroup::kCredential, ParseWord, Into<&GcsSettings::project_id>},
});
constexpr auto kGcsExclusiveSettings = std::to_array<std::string_view>(
    {"bearer_token service_account service_account_key application_credentials"});

}  // namespace

constexpr Scheme kGcsScheme = {
    .names = "gs",
    .aliases = "gcs",
    .provider = "gs",
    .help = "  gs://BUCKET/KEY         Google Cloud Storage\n",
    .secrets = {"x-goog-signature", "accessid="},
    .prefixes = "google_",
    .secret_variables = "google_service_account_key",
    .settings = kGcsSettings,
    .exclusive_settings = kGcsExclusiveSettings,
    .plan = PlanGcs,
};

}  // namespace tidegate::internal
