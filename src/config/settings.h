#pragma once

#include <any>
#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/range.h"
#include "base/status.h"
#include "base/time.h"
#include "base/url.h"

// The typed form of a store's settings. docs/settings.md gives each one's meaning; the initial
// values here are the defaults. ResolveSettings lets no value through that could misbehave later.

namespace tidegate::internal {

struct Scheme;

enum class RequestClass { kRead, kWrite, kDelete, kList };
inline constexpr std::array<std::string_view, 4> kRequestClassNames = {"read", "write", "delete",
                                                                       "list"};

struct RetrySettings {
  int max_retries = 10;
  std::optional<int> max_throttle_retries;  // aimd_max_retries
  Duration timeout = std::chrono::seconds(180);
  Duration initial_backoff = std::chrono::milliseconds(100);
  Duration max_backoff = std::chrono::seconds(15);
  double backoff_factor = 2.0;
  bool hedge_reads = true;
  Duration min_throttle_backoff = initial_backoff;  // aimd_min_backoff_ms
  Duration max_throttle_backoff = max_backoff;      // aimd_max_backoff_ms
};

// For one class of requests. Rates are per second, and above zero; min <= initial <= max holds for
// those that are set. An unset one is left to the controller.
struct RateSettings {
  std::optional<double> initial_rate;
  std::optional<double> min_rate;
  std::optional<double> max_rate;  // Infinity where the user gave 0.
  // These two shape the slow start of Pacing::kAimd, and are no settings.
  int first_window = 2;     // Requests in flight.
  bool ramps_fast = false;  // On a far store.
  // The rest apply to Pacing::kClassic alone.
  double decrease_factor = 0.5;
  double additive_increment = 300;
  double burst_capacity = 100;
  Duration window = std::chrono::seconds(1);
  double throttle_threshold = 0;

  bool operator==(const RateSettings&) const = default;
};

// Sets the three rates where they are unset. A default yields to a rate that contradicts it.
RateSettings WithClassicDefaults(RateSettings rate);

enum class Pacing { kAimd, kClassic, kOff };

inline constexpr int kFirstConcurrency = 256;
inline constexpr int kMostConcurrency = 1024;

struct PaceSettings {
  Pacing pacing = Pacing::kAimd;
  std::array<RateSettings, kRequestClassNames.size()> rates;  // By RequestClass.
  std::optional<int> max_concurrency;  // Unset: it follows the link, within the bounds above.
  std::optional<double> max_bytes_per_second;

  bool operator==(const PaceSettings&) const = default;
};

struct ConnectionSettings {
  Duration connect_timeout = std::chrono::seconds(5);
  Duration stall_timeout = std::chrono::seconds(30);
  bool allow_http = true;  // False only where the user said so.
  bool allow_invalid_certificates = false;
  std::string ca_bundle;  // A PEM file that replaces the system's roots.
  // The file of SSL_CERT_FILE, which replaces them where there is no `ca_bundle`. If it is
  // unusable, only the requests that need it fail.
  Result<std::string> default_roots = std::string();
  // The proxy for each scheme, from `proxy_url` or the usual variables. May hold a password.
  std::string http_proxy;
  std::string https_proxy;
  std::string proxy_excludes;        // As in NO_PROXY.
  std::string proxy_ca_certificate;  // PEM text, trusted besides the other roots.
  std::string user_agent = "tidegate/" TIDEGATE_VERSION;
};

enum class ConditionalPut { kAuto, kTrust, kDisabled };

struct StoreSettings {
  RetrySettings retry;
  PaceSettings pace;
  ConnectionSettings connection;
  std::optional<Endpoint> endpoint;
  bool skip_signature = false;
  std::string bearer_token;
  std::optional<Duration> timeout;
  Duration commit_timeout = std::chrono::seconds(180);
  ConditionalPut conditional_put = ConditionalPut::kAuto;
  std::uint64_t part_size = 8 * kMiB;
  std::uint64_t max_buffer_bytes = 128 * kMiB;
  std::optional<int> io_threads;  // Threads that hash and touch the disk.

  std::vector<std::string> warnings;    // About settings that are valid but have no effect.
  std::optional<Error> commit_refusal;  // Why a commit log must not write to this store.

  // The provider's own settings, in a struct that its folder defines. A store has one such struct.
  template <class Own>
  Own& own() {
    if (!provider_settings.has_value()) provider_settings = Own();
    return std::any_cast<Own&>(provider_settings);
  }
  template <class Own>
  const Own& own() const {
    static const Own& defaults = *new Own();
    return provider_settings.has_value() ? std::any_cast<const Own&>(provider_settings) : defaults;
  }
  std::any provider_settings;
};

// Combines `given`, the environment and the defaults, for a store of `scheme`.
Result<StoreSettings> ResolveSettings(const Scheme& scheme,
                                      const std::map<std::string, std::string>& given,
                                      const Environment& environment);

}  // namespace tidegate::internal
