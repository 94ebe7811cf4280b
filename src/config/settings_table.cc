#include "config/settings_table.h"

#include <array>
#include <limits>

#include "base/text.h"

namespace tidegate::internal {
namespace {

using Value = SettingValue;
using Text = std::string_view;
using Group = SettingGroup;

constexpr double kLeastRate = 0.001;
constexpr double kMostRate = 1e9;

template <ParsedValue (*kParse)(Text)>
ParsedValue OrNone(Text text) {
  return EqualsIgnoreCase(text, "none") ? Value{} : kParse(text);
}

ParsedValue ParseRetries(Text text) { return ParseCount(text, 0, 1'000'000); }
ParsedValue ParseConcurrency(Text text) { return ParseCount(text, 1, 100'000); }
ParsedValue ParseThreads(Text text) { return ParseCount(text, 1, 256); }
ParsedValue ParseGrowth(Text text) { return ParseNumber(text, 1, 1000); }
ParsedValue ParseCut(Text text) { return ParseNumber(text, 0.001, 0.999); }
ParsedValue ParseShare(Text text) { return ParseNumber(text, 0, 1); }
ParsedValue ParseBurst(Text text) { return ParseNumber(text, 0, kMostRate); }
ParsedValue ParseRate(Text text) { return ParseNumber(text, kLeastRate, kMostRate); }

ParsedValue ParseMaxRate(Text text) {
  const bool none = EqualsIgnoreCase(text, "none") || ParseNumber(text, 0, 0).has_value();
  return none ? Value{.number = std::numeric_limits<double>::infinity()} : ParseRate(text);
}

// Choices are in the order of their enumerators.
ParsedValue ParsePacing(Text text) { return ParseChoice(text, {"aimd", "classic", "off"}); }
ParsedValue ParseConditionalPut(Text text) {
  return ParseChoice(EqualsIgnoreCase(text, "etag") ? "trust" : text,
                     {"auto", "trust", "disabled"});
}

void SetProxies(SettingTarget to, const Value& value) {
  to.store.connection.http_proxy = value.text;
  to.store.connection.https_proxy = value.text;
}

#define TG_INTO(field) [](SettingTarget to, const Value& value) { AssignValue(to.field, value); }

constexpr auto kCommonSettings = std::to_array<Setting>({
    {"client_max_retries", Group::kGeneral, ParseRetries, TG_INTO(store.retry.max_retries)},
    {"client_retry_timeout", Group::kGeneral, ParseSeconds, TG_INTO(store.retry.timeout)},
    {"client_retry_initial_backoff_ms", Group::kGeneral, ParseBackoff,
     TG_INTO(store.retry.initial_backoff)},
    {"client_retry_max_backoff_ms", Group::kGeneral, ParseBackoff,
     TG_INTO(store.retry.max_backoff)},
    {"client_retry_backoff_factor", Group::kGeneral, ParseGrowth,
     TG_INTO(store.retry.backoff_factor)},
    {"hedge_reads", Group::kGeneral, ParseFlag, TG_INTO(store.retry.hedge_reads)},
    {"aimd_max_retries", Group::kGeneral, OrNone<ParseRetries>,
     TG_INTO(store.retry.max_throttle_retries)},
    {"aimd_min_backoff_ms", Group::kGeneral, ParseBackoff,
     TG_INTO(store.retry.min_throttle_backoff)},
    {"aimd_max_backoff_ms", Group::kGeneral, ParseBackoff,
     TG_INTO(store.retry.max_throttle_backoff)},
    {"timeout", Group::kShared, OrNone<ParseSeconds>, TG_INTO(store.timeout)},
    {"commit_timeout", Group::kGeneral, ParseSeconds, TG_INTO(store.commit_timeout)},

    {"pacing", Group::kGeneral, ParsePacing, TG_INTO(store.pace.pacing)},
    {"aimd_initial_rate", Group::kRate, ParseRate, TG_INTO(rate.initial_rate)},
    {"aimd_min_rate", Group::kRate, ParseRate, TG_INTO(rate.min_rate)},
    {"aimd_max_rate", Group::kRate, ParseMaxRate, TG_INTO(rate.max_rate)},
    {"aimd_decrease_factor", Group::kClassicRate, ParseCut, TG_INTO(rate.decrease_factor)},
    {"aimd_additive_increment", Group::kClassicRate, ParseRate, TG_INTO(rate.additive_increment)},
    {"aimd_burst_capacity", Group::kClassicRate, ParseBurst, TG_INTO(rate.burst_capacity)},
    {"aimd_window_ms", Group::kClassicRate, ParseMilliseconds, TG_INTO(rate.window)},
    {"aimd_throttle_threshold", Group::kClassicRate, ParseShare, TG_INTO(rate.throttle_threshold)},

    {"max_concurrency", Group::kGeneral, ParseConcurrency, TG_INTO(store.pace.max_concurrency)},
    {"max_bytes_per_second", Group::kGeneral, OrNone<ParseSize>,
     TG_INTO(store.pace.max_bytes_per_second)},
    {"max_buffer_bytes", Group::kGeneral, ParseSize, TG_INTO(store.max_buffer_bytes)},
    {"part_size", Group::kGeneral, ParseSize, TG_INTO(store.part_size)},
    {"io_threads", Group::kGeneral, ParseThreads, TG_INTO(store.io_threads)},
    {"conditional_put", Group::kShared, ParseConditionalPut, TG_INTO(store.conditional_put)},

    {"connect_timeout", Group::kRemote, ParseSeconds, TG_INTO(store.connection.connect_timeout)},
    {"stall_timeout", Group::kRemote, ParseSeconds, TG_INTO(store.connection.stall_timeout)},
    {"allow_http", Group::kRemote, ParseFlag, TG_INTO(store.connection.allow_http), "", "",
     /*weakens_security=*/true},
    {"allow_invalid_certificates", Group::kRemote, ParseFlag,
     TG_INTO(store.connection.allow_invalid_certificates), "", "", /*weakens_security=*/true},
    {"ca_bundle", Group::kRemote, ParseCertificateFile, TG_INTO(store.connection.ca_bundle)},
    {"proxy_url", Group::kRemote, OrEmpty<ParseProxy>, SetProxies},
    {"proxy_excludes", Group::kRemote, OrEmpty<ParseLine>, TG_INTO(store.connection.proxy_excludes),
     "", "no_proxy NO_PROXY"},
    {"proxy_ca_certificate", Group::kRemote, ParseCertificate,
     TG_INTO(store.connection.proxy_ca_certificate)},
    {"user_agent", Group::kRemote, ParseLine, TG_INTO(store.connection.user_agent)},
    {"endpoint", Group::kRemote, ParseAddress, TG_INTO(store.endpoint), "endpoint_url base_url"},
    {"skip_signature", Group::kRemote, ParseFlag, TG_INTO(store.skip_signature)},
});

#undef TG_INTO

}  // namespace

std::span<const Setting> CommonSettings() { return kCommonSettings; }

}  // namespace tidegate::internal
