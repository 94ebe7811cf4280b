#include "providers/huggingface/hub_scheme.h"

#include <array>

#include "base/text.h"
#include "config/settings_sources.h"

namespace tidegate::internal {
namespace {

Result<StoreUrl> ParseHubUrl(const Scheme& scheme, std::string_view rest) {
  const Error wrong = BadUrl("write hf://[datasets/]OWNER/REPO[@REVISION]/PATH");
  std::string_view owner = TakeSegment(rest);
  if (owner == "spaces" || owner == "buckets") {
    return MakeError(Code::kUnsupported, "hf://{}/ is not supported, only models and datasets",
                     owner);
  }
  const bool dataset = owner == "datasets";
  if (dataset || owner == "models") owner = TakeSegment(rest);
  const std::string_view named = TakeSegment(rest);
  const std::string_view repo = named.substr(0, named.find('@'));
  if (!IsName(owner, ".-_") || !IsName(repo, ".-_")) return wrong;
  // No owner has these names, and the normal form of such a URL would name another repository.
  if (owner == "models" || owner == "datasets" || owner == "spaces" || owner == "buckets") {
    return wrong;
  }
  StoreUrl url{&scheme, fmt::format("{}{}/{}", dataset ? "datasets/" : "", owner, repo)};
  if (repo != named) {
    url.revision = PercentDecode(named.substr(repo.size() + 1));
    // The Hub's own references are written with their slashes as they are.
    if (url.revision == "refs" && (rest.starts_with("pr/") || rest.starts_with("convert/"))) {
      for (int i = 0; i < 2; ++i) url.revision.append("/").append(TakeSegment(rest));
    }
    if (url.revision.empty() || url.revision.ends_with('/')) return wrong;
  }
  url.path = rest;
  return url;
}

// The Hub counts requests in windows of five minutes, and a request must outlast one.
Status CompleteHubSettings(const SettingSources& sources, const Environment& /*environment*/,
                           StoreSettings& settings) {
  if (sources.Find("client_retry_timeout") == nullptr) {
    settings.retry.timeout = std::chrono::seconds(360);
  }
  return {};
}

constexpr auto kHubSettings = std::to_array<Setting>({
    kBearerTokenSetting,
    {"revision", SettingGroup::kRemote, ParseLine, Into<&HubSettings::revision>},
});

}  // namespace

constexpr Scheme kHubScheme = {
    .names = "hf",
    .provider = "hf",
    .help = "  hf://OWNER/REPO/PATH    Hugging Face; also hf://datasets/OWNER/REPO/PATH\n",
    .parse_url = ParseHubUrl,
    .prefixes = "hf_",
    .secret_variables = "hf_token hugging_face_hub_token",
    .settings = kHubSettings,
    .check_settings = CompleteHubSettings,
    .plan = PlanHuggingFace,
};

}  // namespace tidegate::internal
