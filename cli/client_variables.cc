#include "cli/client_variables.h"

#include "base/text.h"
#include "config/scheme.h"

namespace tidegate::cli {
namespace {

// These would lead a client past the gateway, belong to other keys, or ask for what the gateway's
// own client does, as it reads them too.
constexpr std::string_view kSuperseded =
    "AWS_SESSION_TOKEN AWS_SECURITY_TOKEN AWS_TOKEN AWS_ACCESS_KEY AWS_SECRET_KEY "
    "AWS_CREDENTIAL_EXPIRATION AWS_SKIP_SIGNATURE AWS_VIRTUAL_HOSTED_STYLE_REQUEST "
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS AWS_SERVER_SIDE_ENCRYPTION AWS_SSE_KMS_KEY_ID "
    "AWS_SSE_BUCKET_KEY_ENABLED AWS_PROXY_URL AWS_USE_FIPS_ENDPOINT AWS_USE_DUALSTACK_ENDPOINT";

// A command that is itself Tidegate would prefer these to the gateway's endpoint and keys.
bool IsOwnCredentialOrEndpoint(std::string_view name) {
  constexpr std::string_view kPrefix = "TIDEGATE_";
  if (!name.starts_with(kPrefix)) return false;
  const auto key = internal::FindSetting(name.substr(kPrefix.size()));
  return key && (key->setting->group == internal::SettingGroup::kCredential ||
                 key->setting->name == "endpoint");
}

}  // namespace

ClientVariables ClientVariables::For(const std::string& endpoint, const Credentials& keys,
                                     const Variables& current) {
  const auto first_of = [&current](std::initializer_list<const char*> names,
                                   const char* otherwise) {
    for (const char* name : names) {
      if (current.contains(name) && !current.at(name).empty()) return current.at(name);
    }
    return std::string(otherwise);
  };
  const bool tls = endpoint.starts_with("https:");
  const std::string authority = endpoint.substr(endpoint.find("//") + 2);
  const std::string host = authority.substr(0, authority.rfind(':'));
  // The gateway takes any. With none, some clients would ask Amazon or a metadata service.
  const std::string region = first_of({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
  const std::string direct = first_of({"no_proxy", "NO_PROXY"}, "");
  const std::string no_proxy =
      direct == "*" ? direct
                    : fmt::format("{}{}{},localhost,.localhost", direct, direct.empty() ? "" : ",",
                                  host == "[::1]" ? "::1,[::1]" : host);

  ClientVariables change;
  change.set = {
      {"AWS_ACCESS_KEY_ID", keys.key_id},
      {"AWS_SECRET_ACCESS_KEY", keys.secret},
      {"AWS_REGION", region},
      {"AWS_DEFAULT_REGION", region},
      {"AWS_ENDPOINT_URL_S3", endpoint},  // The AWS SDKs, and so the CLI and pyarrow.
      {"AWS_ENDPOINT", endpoint},         // object_store: deltalake, Polars and Lance.
      {"S3_ENDPOINT_URL", endpoint},      // s5cmd.
      // DuckDB puts the bucket before the host's name.
      {"DUCKDB_S3_ENDPOINT",
       host == "127.0.0.1" ? "localhost" + authority.substr(host.size()) : authority},
      {"DUCKDB_S3_USE_SSL", tls ? "true" : "false"},
      {"NO_PROXY", no_proxy},
      {"no_proxy", no_proxy},
  };
  if (!tls) change.set["AWS_ALLOW_HTTP"] = "true";
  // This one leads every AWS service there, so it is set only where it might win over the others.
  if (current.contains("AWS_ENDPOINT_URL")) change.set["AWS_ENDPOINT_URL"] = endpoint;
  // PyIceberg has variables for each catalog, and none for all.
  constexpr std::string_view kCatalog = "PYICEBERG_CATALOG__";
  const auto add_catalog = [&](const std::string& start) {
    change.set[start + "__S3__ENDPOINT"] = endpoint;
    change.set[start + "__S3__REGION"] = region;
  };
  add_catalog(std::string(kCatalog) + "DEFAULT");
  for (const auto& [name, value] : current) {
    if (name.starts_with(kCatalog)) add_catalog(name.substr(0, name.find("__", kCatalog.size())));
    if (internal::IsOneOf(name, kSuperseded) || IsOwnCredentialOrEndpoint(name))
      change.unset.push_back(name);
  }
  return change;
}

void ClientVariables::HideSecretsOf(const std::string& url, const Variables& current) {
  const auto parsed = internal::ParseStoreUrl(url);
  for (const auto& [name, value] : current) {
    if (parsed && internal::IsAmong(name, parsed->scheme->secret_variables)) unset.push_back(name);
  }
}

Variables ClientVariables::AppliedTo(Variables current) const {
  for (const std::string& name : unset) current.erase(name);
  for (const auto& [name, value] : set) current[name] = value;
  return current;
}

}  // namespace tidegate::cli
