#include "config/settings_sources.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tidegate::internal {
namespace {

// The variables that start with `start` name a setting once `strip` is taken off.
struct VariableFamily {
  std::string_view start;
  std::string_view strip;
  SettingRank rank;
};

constexpr std::array<VariableFamily, 3> kFamilies = {{
    {"TIDEGATE_", "TIDEGATE_", SettingRank::kOwnVariable},
    {"OBJECT_STORE_CLIENT_", "OBJECT_STORE_", SettingRank::kOtherVariable},
    {"LANCE_AIMD_", "LANCE_", SettingRank::kOtherVariable},
}};

std::string VariablesOf(const Setting& setting, const Scheme& scheme,
                        const Environment& environment) {
  std::string names(setting.variables);
  for (const std::string_view prefix : Split(scheme.prefixes, ' ')) {
    if (!prefix.empty()) names += fmt::format(" {}{}", Upper(prefix), Upper(setting.name));
  }
  return scheme.variables != nullptr ? scheme.variables(setting.name, names, environment) : names;
}

}  // namespace

std::string SettingEntry::origin() const {
  return (rank == SettingRank::kExplicit ? "setting " : "variable ") + name;
}

Error SettingEntry::Invalid(std::string_view problem) const {
  return InvalidArgument("{}: {}", origin(), problem);
}

ParsedValue SettingEntry::Parse(ParsedValue (*parse)(std::string_view)) const {
  ParsedValue value = parse(Trim(text));
  if (!value) return WithContext(origin(), value.error());
  return value;
}

Result<SettingSources> SettingSources::Collect(const Scheme& scheme,
                                               const std::map<std::string, std::string>& given,
                                               const Environment& environment) {
  SettingSources sources;
  for (const auto& [name, text] : given) {
    TG_CHECK(sources.AddExplicit(scheme, name, text));
  }
  TG_CHECK(sources.AddPrefixedVariables(scheme, environment));
  if (scheme.remote()) sources.AddRemoteVariables(scheme, environment);
  for (const std::string_view names : scheme.exclusive_settings) sources.KeepBestRank(names);
  return sources;
}

const SettingEntry* SettingSources::Find(std::string_view name,
                                         std::optional<std::size_t> request_class) const {
  const Setting setting{.name = name};
  for (const Layer& entries : layers_) {
    auto found = entries.find({&setting, request_class});
    if (found == entries.end()) found = entries.find({&setting});
    if (found != entries.end()) return &found->second;
  }
  return nullptr;
}

Status SettingSources::CheckTls(std::string_view name, const std::optional<Endpoint>& address,
                                const ConnectionSettings& connection) const {
  if (connection.allow_http || !address || address->tls) return {};
  return InvalidArgument("{} is an http:// address, which {} forbids", Find(name)->origin(),
                         Find("allow_http")->origin());
}

Status SettingSources::Add(SettingKey key, SettingEntry entry) {
  Layer& entries = layer(entry.rank);
  const auto rival = entries.find(key);
  if (rival == entries.end()) {
    entries.emplace(key, std::move(entry));
    return {};
  }
  TG_ASSIGN(const SettingValue first, rival->second.Parse(key.setting->parse));
  TG_ASSIGN(const SettingValue second, entry.Parse(key.setting->parse));
  if (first == second) return {};
  return InvalidArgument("{} and {} mean the same but have different values; give only one",
                         rival->second.origin(), entry.origin());
}

Status SettingSources::AddExplicit(const Scheme& scheme, std::string_view name,
                                   std::string_view text) {
  TG_ASSIGN(const SettingKey key, FindSetting(name, &scheme));
  SettingEntry entry{SettingRank::kExplicit, std::string(Trim(name)), std::string(text)};
  TG_CHECK(entry.Parse(key.setting->parse));
  if (key.AppliesTo(scheme)) return Add(key, std::move(entry));
  if (!key.setting->generic_name || !scheme.remote() || Lower(entry.name) != key.setting->name) {
    return {};
  }
  return entry.Invalid(fmt::format(
      "only {}:// takes it; to give it for that store alone, write {}{}", key.only_for->name(),
      Split(key.only_for->prefixes, ' ').front(), key.setting->name));
}

Status SettingSources::AddPrefixedVariables(const Scheme& scheme, const Environment& environment) {
  for (const auto& [name, text] : environment.variables()) {
    for (const VariableFamily& family : kFamilies) {
      if (!name.starts_with(family.start) || text.empty()) continue;
      const std::string setting = Lower(name.substr(family.strip.size()));
      if (!SettingNames().contains(setting)) continue;
      TG_ASSIGN(const SettingKey key, FindSetting(setting, &scheme));
      if (!key.AppliesTo(scheme) || (key.setting->remote_only() && !scheme.remote())) continue;
      if (layer(SettingRank::kExplicit).contains(key)) continue;
      TG_CHECK(Add(key, {family.rank, name, text}));
    }
  }
  return {};
}

void SettingSources::AddRemoteVariables(const Scheme& scheme, const Environment& environment) {
  for (const std::span<const Setting> table : {CommonSettings(), scheme.settings}) {
    for (const Setting& setting : table) {
      if (setting.group != SettingGroup::kRemote && setting.group != SettingGroup::kShared)
        continue;
      if (auto entry = FirstVariable(environment, VariablesOf(setting, scheme, environment))) {
        layer(SettingRank::kOtherVariable).emplace(SettingKey{&setting}, *std::move(entry));
      }
    }
  }
}

void SettingSources::KeepBestRank(std::string_view names) {
  const auto is_named = [names](const auto& one) {
    return IsAmong(one.first.setting->name, names);
  };
  bool answered = false;
  for (Layer& entries : layers_) {
    if (answered) std::erase_if(entries, is_named);
    answered = answered || std::ranges::any_of(entries, is_named);
  }
}

std::optional<SettingEntry> FirstVariable(const Environment& environment, std::string_view names) {
  for (const std::string_view name : Split(Trim(names), ' ')) {
    if (auto text = environment.Get(name)) {
      return SettingEntry{SettingRank::kOtherVariable, std::string(name), *std::move(text)};
    }
  }
  return std::nullopt;
}

}  // namespace tidegate::internal
