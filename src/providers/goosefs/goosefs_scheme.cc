#include "providers/goosefs/goosefs_scheme.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "config/settings_sources.h"

namespace tidegate::internal {
namespace {

constexpr std::uint64_t kDefaultMasterPort = 9200;
constexpr std::uint64_t kKiB = 1024;

// Gives the form of GooseFsSettings::master_addr.
ParsedValue ParseMasters(std::string_view list) {
  const Error wrong = BadUrl("expected HOST:PORT, or several with commas between them");
  std::set<std::string> masters;
  for (std::string_view master : Split(list, ',')) {
    master = Trim(master);
    const std::string_view name = WithoutPort(master);
    const std::string_view rest = master.substr(name.size());
    const auto host = ParseHost(name);
    const std::uint64_t port = rest.empty()          ? kDefaultMasterPort
                               : rest.front() == ':' ? ParseUnsigned(rest.substr(1)).value_or(0)
                                                     : 0;
    if (!host || port == 0 || port > 65535) return wrong;
    masters.insert(fmt::format("{}:{}", *host, port));
  }
  return SettingValue{.text = fmt::to_string(fmt::join(masters, ","))};
}

Result<StoreUrl> ParseGooseFsUrl(const Scheme& scheme, std::string_view rest) {
  const std::string_view masters = TakeSegment(rest);
  if (!masters.empty() && (masters.find(' ') != std::string_view::npos || !ParseMasters(masters))) {
    return BadUrl(
        "the master is not a host and a port from 1 to 65535; write goosefs://MASTER:PORT/PATH");
  }
  return StoreUrl{&scheme, "", std::string(rest), Lower(masters)};
}

ParsedValue ParseRoot(std::string_view text) {
  TG_CHECK(OrEmpty<ParseLine>(text));
  if (text.starts_with('/')) text.remove_prefix(1);
  if (text.empty()) return SettingValue();
  if (text.ends_with('/')) text.remove_suffix(1);
  TG_CHECK(goosefs::CheckPath(text));
  return SettingValue{.text = std::string(text) + '/'};
}

template <std::uint64_t kMostMiB>
ParsedValue ParseSizeUpTo(std::string_view text) {
  TG_ASSIGN(SettingValue size, ParseSize(text));
  if (*size.number >= kKiB && *size.number <= kMostMiB * kMiB) return size;
  return InvalidArgument("expected a size from 1KiB to {}MiB", kMostMiB);
}

ParsedValue ParseWriteType(std::string_view text) {
  return ParseChoice(text,
                     {"must_cache", "try_cache", "cache_through", "through", "async_through"});
}

ParsedValue ParseAuthType(std::string_view text) { return ParseChoice(text, {"simple", "nosasl"}); }

constexpr Setting Generic(Setting setting) {
  setting.generic_name = true;
  return setting;
}

constexpr auto kGooseFsSettings = std::to_array<Setting>({
    {"master_addr", SettingGroup::kRemote, ParseMasters, Into<&GooseFsSettings::master_addr>},
    Generic({"root", SettingGroup::kRemote, ParseRoot, Into<&GooseFsSettings::root>}),
    Generic({"block_size", SettingGroup::kRemote, ParseSizeUpTo<4096>,
             Into<&GooseFsSettings::block_size>}),
    Generic({"chunk_size", SettingGroup::kRemote, ParseSizeUpTo<32>,
             Into<&GooseFsSettings::chunk_size>}),
    {"write_type", SettingGroup::kRemote, ParseWriteType, Into<&GooseFsSettings::write_type>},
    Generic({"auth_type", SettingGroup::kRemote, ParseAuthType, Into<&GooseFsSettings::auth_type>}),
    {"auth_username", SettingGroup::kRemote, ParseLine, Into<&GooseFsSettings::auth_username>},
});

Status CheckGooseFsSettings(const SettingSources& sources, const Environment& /*environment*/,
                            StoreSettings& settings) {
  if (const SettingEntry* endpoint = sources.Find("endpoint")) {
    return endpoint->Invalid(
        "goosefs:// talks to the master in its URL, and takes no endpoint. For an S3 proxy, write "
        "s3://FOLDER/KEY; for the other store of a copy, write aws_endpoint or the like");
  }
  if (!settings.connection.http_proxy.empty()) {
    return sources.Find("proxy_url")->Invalid("GooseFS cannot be reached through a proxy");
  }
  if (!settings.connection.allow_http) {
    return sources.Find("allow_http")->Invalid("GooseFS has no TLS");
  }
  auto& own = settings.own<GooseFsSettings>();
  const SettingEntry* masters = sources.Find("master_addr");
  own.master_addr_is_explicit = masters != nullptr && masters->rank == SettingRank::kExplicit;
  if (settings.skip_signature) own.auth_type = GooseFsSettings::AuthType::kNoSasl;
  return {};
}

}  // namespace

constexpr Scheme kGooseFsScheme = {
    .names = "goosefs",
    .provider = "goosefs",
    .help = "  goosefs://MASTER/PATH   Tencent GooseFS; the port is 9200 unless it is given\n",
    .parse_url = ParseGooseFsUrl,
    .prefixes = "goosefs_",
    .settings = kGooseFsSettings,
    .check_settings = CheckGooseFsSettings,
    .plan = PlanGooseFs,
};

namespace goosefs {

Result<std::vector<std::string>> MastersOf(const StoreUrl& url, const GooseFsSettings& settings) {
  const auto split = [](std::string_view list) {
    const auto masters = Split(list, ',');
    return std::vector<std::string>(masters.begin(), masters.end());
  };
  if (url.host.empty() && settings.master_addr.empty()) {
    return InvalidArgument(
        "no master is named; write goosefs://MASTER:PORT/PATH, or set master_addr");
  }
  std::vector<std::string> set = split(settings.master_addr);
  if (url.host.empty() || settings.master_addr_is_explicit) return set;
  TG_ASSIGN(const SettingValue value, ParseMasters(url.host));
  std::vector<std::string> named = split(value.text);
  // A variable may add the other masters of the URL's cluster, but must not lead to another one.
  return std::ranges::includes(set, named) ? set : named;
}

Status CheckPath(std::string_view path) {
  if (path.size() > kLongestPath) {
    return InvalidArgument("the path has {} bytes, over the limit of {}", path.size(),
                           kLongestPath);
  }
  // A server turns a backslash into a slash, so such a key would name another file.
  if (!IsUtf8(path) || path.find_first_of(std::string_view("\\\0", 2)) != std::string_view::npos) {
    return InvalidArgument("a path in GooseFS is UTF-8, with no NUL or backslash");
  }
  for (const std::string_view part : Split(path, '/')) {
    if (part.empty() || part == "." || part == "..") {
      return InvalidArgument("a path in GooseFS has no part that is empty, '.' or '..'");
    }
  }
  return {};
}

}  // namespace goosefs
}  // namespace tidegate::internal
