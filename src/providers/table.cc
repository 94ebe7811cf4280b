// The one list of the providers. Each row is defined in its provider's folder.

#include <algorithm>
#include <array>

#include "providers/azure/azure_scheme.h"
#include "providers/gcs/gcs_scheme.h"
#include "providers/goosefs/goosefs_scheme.h"
#include "providers/huggingface/hub_scheme.h"
#include "providers/s3/s3_scheme.h"

namespace tidegate::internal {
namespace {

// In the order in which messages and the command's help list them.
constexpr std::array kSchemes = {
    &kS3Scheme,  &kGcsScheme, &kAzureScheme,   &kOssScheme,  &kCosScheme,
    &kTosScheme, &kHubScheme, &kGooseFsScheme, &kFileScheme, &kMemoryScheme,
};

}  // namespace

std::span<const Scheme* const> Schemes() { return kSchemes; }

std::span<const UrlSecrets> ProviderUrlSecrets() {
  static const auto kSecrets = [] {
    std::array<UrlSecrets, kSchemes.size()> secrets;
    std::ranges::transform(kSchemes, secrets.begin(), &Scheme::secrets);
    return secrets;
  }();
  return kSecrets;
}

}  // namespace tidegate::internal
