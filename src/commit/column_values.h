#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/json.h"

// Delta's primitive types, and how the log spells their values.

namespace tidegate::internal {

// Nothing for any other JSON value, or for a number that needs more than 64 bits.
std::optional<std::int64_t> WholeNumber(const JsonValue& value);

bool IsPrimitiveType(std::string_view type);

// Whether readers can parse `text`, which is not empty, as a partition value of a primitive type.
bool IsPartitionValue(std::string_view type, std::string_view text);

// The same for a minimum or maximum in a file's statistics, where they take more forms.
bool IsBound(std::string_view type, const JsonValue& value);

}  // namespace tidegate::internal
