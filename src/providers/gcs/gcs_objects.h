#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "http/message.h"
#include "providers/provider.h"

// How GCS describes objects. A revision is a generation.

namespace tidegate::internal::gcs {

// Whether GCS can have given `revision`. It takes 0 to mean "no object".
bool IsGeneration(std::string_view revision);

// Puts the condition of a write into its query. Fails if the condition can never hold.
Status SetCondition(Request& request, const Condition& condition);

// Puts the target's ACL, if it has one, into the query as `parameter`.
void SetAcl(Request& request, std::string_view parameter, const WriteTarget& target);

std::string ContentTypeOf(const WriteTarget& target);

// The JSON resource of a new object. `checksum` may be empty.
std::string WriteResource(const WriteTarget& target, std::string_view checksum = {});
// Nothing if `resource` is not an object's.
std::optional<ObjectInfo> ReadResource(const JsonValue& resource);

// Whether GCS sends this Cache-Control with the download of an object that has none.
bool IsDefaultCacheControl(std::string_view value);
// For a Download. It leaves out a Cache-Control that may be GCS's default.
ObjectInfo ReadDownloadHeaders(const Headers& headers);

}  // namespace tidegate::internal::gcs
