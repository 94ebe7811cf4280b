#include "providers/azure/azure_scheme.h"

#include <array>

namespace tidegate::internal {
namespace {

// The containers that Azure makes itself. Any other `$` is likely a variable that was not expanded.
constexpr std::string_view kSystemContainers = "$web $root $logs $blobchangefeed";

// With no `@`, the account is left to the settings, as in fsspec's form of these URLs.
Result<StoreUrl> ParseAzureUrl(const Scheme& scheme, std::string_view rest) {
  std::string_view path = rest;
  const std::string_view authority = TakeSegment(path);
  const std::size_t at = authority.find('@');
  const std::string_view container = authority.substr(0, at);
  const bool system = IsAmong(container, kSystemContainers);
  if (at == std::string_view::npos) {
    if (!system) return ParseBucketUrl(scheme, rest);
    return StoreUrl{&scheme, std::string(container), std::string(path)};
  }
  const auto host = ParseHost(authority.substr(at + 1));
  if ((!system && !IsName(container, ".-_")) || !host ||
      host->find('.') == std::string_view::npos) {
    return BadUrl("write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH");
  }
  return StoreUrl{&scheme, std::string(container), std::string(path), *host};
}

std::string FormatAzureUrl(const StoreUrl& url) {
  if (url.host.empty()) return FormatBucketUrl(url);
  return fmt::format("abfss://{}@{}/{}", url.bucket, url.host, url.path);
}

constexpr auto kAzureSettings = std::to_array<Setting>({
    kBearerTokenSetting,
    {"account_name", SettingGroup::kCredential, ParseWord, Into<&AzureSettings::account_name>},
    {"account_key", SettingGroup::kCredential, ParseWord, Into<&AzureSettings::account_key>,
     "access_key master_key"},
    {"sas_token", SettingGroup::kCredential, ParseWord, Into<&AzureSettings::sas_token>, "sas_key"},
    {"connection_string", SettingGroup::kCredential, ParseLine,
     Into<&AzureSettings::connection_string>},
    {"client_id", SettingGroup::kCredential, ParseWord, Into<&AzureSettings::client_id>},
    {"client_secret", SettingGroup::kCredential, ParseLine, Into<&AzureSettings::client_secret>},
    {"tenant_id", SettingGroup::kCredential, ParseWord, Into<&AzureSettings::tenant_id>,
     "authority_id"},
    {"federated_token_file", SettingGroup::kCredential, ParseLine,
     Into<&AzureSettings::federated_token_file>},
    {"use_azure_cli", SettingGroup::kCredential, ParseFlag, Into<&AzureSettings::use_azure_cli>},
    {"authority_host", SettingGroup::kRemote, ParseAddress, Into<&AzureSettings::authority_host>},
    {"msi_endpoint", SettingGroup::kRemote, ParseAddress, Into<&AzureSettings::msi_endpoint>},
    {"use_emulator", SettingGroup::kRemote, ParseFlag, Into<&AzureSettings::use_emulator>},
    {"use_fabric_endpoint", SettingGroup::kRemote, ParseFlag,
     Into<&AzureSettings::use_fabric_endpoint>},
});
constexpr auto kAzureExclusiveSettings = std::to_array<std::string_view>(
    {"bearer_token account_key sas_token connection_string client_secret federated_token_file "
     "use_azure_cli"});

}  // namespace

constexpr Scheme kAzureScheme = {
    .names = "az abfss",
    .aliases = "abfs wasb wasbs",
    .provider = "az",
    .help = "  az://CONTAINER/KEY      Azure; also abfss://CONTAINER@HOST/KEY\n",
    .parse_url = ParseAzureUrl,
    .format_url = FormatAzureUrl,
    .secrets = {"accountkey sharedaccesssignature",
                "az:// abfs:// abfss:// wasb:// wasbs:// .core. "
                "?sv= &sv= ;sv= ?se= &se= ?sp= &sp= ?sr= &sr=",
                "az abfs abfss wasb wasbs"},
    .signed_url_error =
        "a URL cannot hold a SAS; write az://CONTAINER/KEY, and give what follows the '?' as the "
        "setting sas_token, or in AZURE_STORAGE_SAS_TOKEN",
    .signed_url_mark = "sig=",
    .prefixes = "azure_storage_ azure_",
    .secret_variables =
        "azure_storage_account_key azure_storage_access_key azure_storage_key "
        "azure_storage_sas_token azure_storage_sas_key azure_storage_token "
        "azure_storage_client_secret azure_client_secret azure_storage_connection_string",
    .settings = kAzureSettings,
    .exclusive_settings = kAzureExclusiveSettings,
    .unsupported_settings = "identity_endpoint msi_resource_id object_id container_name",
    .plan = PlanAzure,
};

}  // namespace tidegate::internal
