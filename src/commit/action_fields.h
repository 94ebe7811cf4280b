#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "base/status.h"

namespace tidegate::internal {

// Checks one action by itself: that it is known, and has the fields that readers need, each of the
// right type.
Status CheckAction(const JsonValue& action);

// Checks the members of `object` as those of `shape`, which is "column", "array" or "map".
Status CheckFields(std::string_view shape, const JsonValue& object);

// The start of a user's text, for a message.
std::string Excerpt(std::string_view text);

}  // namespace tidegate::internal
