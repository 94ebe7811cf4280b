#include "cli/gateway_flags.h"

#include <string_view>

namespace tidegate::cli {
namespace {

internal::Status TakeLast(std::string_view flag, const GatewayFlags::Words& given,
                          std::string& into) {
  for (const std::string& text : given) {
    if (text.empty()) return NeedsValue(flag);
    into = text;
  }
  return {};
}

}  // namespace

std::vector<ValueFlag> GatewayFlags::Of(Verb verb, Words& ports) {
  const ValueFlag bucket{"--bucket", "NAME=URL",
                         "Serve this store, and no unnamed one; may be repeated", &buckets_};
  if (verb == Verb::kRun) return {bucket};
  if (verb != Verb::kServe) return {};
  return {bucket,
          {"--port", "N", "By default, a free one", &ports},
          {"--address", "IP", "In place of 127.0.0.1; needs keys and TLS", &addresses_},
          {"--tls-cert", "FILE", "The certificate and its chain, in PEM", &certificates_},
          {"--tls-key", "FILE", "The certificate's key, in PEM", &tls_keys_}};
}

internal::Status GatewayFlags::Take(const SettingsBuilder& settings, Arguments& arguments) const {
  gateway::Options& options = arguments.gateway;
  TG_CHECK(TakeLast("--address", addresses_, options.address));
  TG_CHECK(TakeLast("--tls-cert", certificates_, options.tls_certificate));
  TG_CHECK(TakeLast("--tls-key", tls_keys_, options.tls_key));
  options.port = arguments.port;
  options.settings = settings.BuildFor("s3://bucket");
  for (const std::string& text : buckets_) {
    const std::size_t equals = text.find('=');
    // The text is not repeated, since a URL may hold a secret.
    if (equals == std::string::npos || equals + 1 == text.size()) {
      return internal::InvalidArgument(
          "--bucket takes NAME=URL, such as --bucket lake=gs://prod/lake");
    }
    const std::string url = text.substr(equals + 1);
    options.buckets.push_back({text.substr(0, equals), url, settings.BuildFor(url)});
  }
  if (options.tls_certificate.empty() != options.tls_key.empty()) {
    return internal::InvalidArgument("--tls-cert and --tls-key go together");
  }
  return {};
}

}  // namespace tidegate::cli
