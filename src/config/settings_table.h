#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "config/settings.h"
#include "config/settings_values.h"

namespace tidegate::internal {

// What a setting is about. It decides how the setting may be spelled and where it is looked for.
enum class SettingGroup {
  kGeneral,
  kRate,         // May be given for one class of requests.
  kClassicRate,  // As kRate, and has an effect under Pacing::kClassic alone.
  // The rest are also spelled with a provider's prefix, such as `aws_`, and then hold for it alone.
  kShared,      // Any store uses it.
  kRemote,      // Only a remote store uses it, and reads it from the environment.
  kCredential,  // As kRemote, but the provider's own variable is left to the credential chain.
};

// Where a value goes. `rate` is that of the class in question.
struct SettingTarget {
  StoreSettings& store;
  RateSettings& rate;
};

struct Setting {
  std::string_view name;
  SettingGroup group;
  ParsedValue (*parse)(std::string_view text);
  void (*assign)(SettingTarget to, const SettingValue& value);
  // With blanks between. One that starts with `*` is known only after a provider's prefix.
  std::string_view aliases{};
  // Other tools' variables, best first, with blanks between. The provider's own follow them.
  std::string_view variables{};
  bool weakens_security = false;  // So it is never suggested in the place of an unknown name.
  // Its name could mean something on any store, as `root` could. So other remote stores refuse it,
  // where they pass over the other settings of a provider that is not theirs.
  bool generic_name = false;

  bool per_class() const {
    return group == SettingGroup::kRate || group == SettingGroup::kClassicRate;
  }
  bool remote_only() const {
    return group == SettingGroup::kRemote || group == SettingGroup::kCredential;
  }
};

// Puts a value into a field of any of the types that settings have.
template <class T>
void AssignValue(T& field, const SettingValue& value) {
  const double number = value.number.value_or(0);
  if constexpr (std::is_same_v<T, std::string>) {
    field = value.text;
  } else if constexpr (std::is_same_v<T, Endpoint>) {
    field = ParseEndpoint(value.text).value();
  } else if constexpr (std::is_same_v<T, Duration>) {
    field = Duration(std::llround(number * 1e9));
  } else if constexpr (std::is_same_v<T, double>) {
    field = number;
  } else {
    field = static_cast<T>(std::llround(number));  // Counts, sizes, flags and enumerations.
  }
}
template <class T>
void AssignValue(std::optional<T>& field, const SettingValue& value) {
  field.reset();
  if (value != SettingValue{}) AssignValue(field.emplace(), value);
}

// A Setting::assign for a field of a provider's own struct, such as Into<&GcsSettings::key>.
template <auto kField>
void Into(SettingTarget to, const SettingValue& value) {
  [&]<class Own, class T>(T Own::*field) {
    AssignValue(to.store.own<Own>().*field, value);
  }(kField);
}

// For the providers that take one. To `object_store`, a bare `token` means a session token on some
// stores and a bearer token on others. Taking it for one would ignore it on the rest.
inline constexpr Setting kBearerTokenSetting = {
    "bearer_token", SettingGroup::kCredential, ParseWord,
    [](SettingTarget to, const SettingValue& value) { to.store.bearer_token = value.text; },
    "*token"};

// The settings that every store has, in the order in which values are assigned.
std::span<const Setting> CommonSettings();

// What a name stands for.
struct SettingKey {
  const Setting* setting = nullptr;
  std::optional<std::size_t> request_class{};  // Unset: every class.
  const Scheme* only_for = nullptr;            // Null: every scheme. It is no part of the order.

  bool AppliesTo(const Scheme& scheme) const { return only_for == nullptr || only_for == &scheme; }

  bool operator<(const SettingKey& other) const {
    return std::tie(setting->name, request_class) <
           std::tie(other.setting->name, other.request_class);
  }
};

// Every accepted name, in lower case, once for each scheme that has a meaning of its own for it.
const std::multimap<std::string, SettingKey, std::less<>>& SettingNames();

// `name` is in any case. Of several meanings, it gives the one that applies to `scheme`, or else
// the first. The error of an unknown name gives the nearest known one.
Result<SettingKey> FindSetting(std::string_view name, const Scheme* scheme = nullptr);

}  // namespace tidegate::internal
