#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "http/message.h"
#include "tidegate/credentials.h"

// Azure's credentials as users paste them. An account key is Credentials::secret, in base64.
// Credentials::token is a shared access signature (SAS) if it has a `sig` field, and otherwise a
// bearer token. `source` starts each error, and no error quotes the text.

namespace tidegate::internal::azure {

Result<Credentials> ReadAccountKey(std::string_view text, std::string_view source);
// Takes the query with or without its `?`, or a whole SAS URL.
Result<Credentials> ReadSas(std::string_view text, std::string_view source);
Result<Credentials> ReadBearerToken(std::string_view text, std::string_view source);
// Whichever of the three `given` holds.
Result<Credentials> CheckAnyCredentials(Credentials given, std::string_view source);

// Decoded. Empty unless `credentials` are a SAS.
std::vector<NameValue> SasFields(const Credentials& credentials);

inline constexpr std::string_view kApiVersion = "2023-11-03";

// Dates the request and adds `credentials`, in any of their three forms. They may be null.
void Authorize(Request& request, std::string_view account, const Credentials* credentials,
               WallTime now);

// The query of a SAS that allows reading one blob for an hour. `blob` is "/container/key", not
// encoded, and `key` is in base64.
std::string SignForReading(std::string_view account, std::string_view key, std::string_view blob,
                           WallTime now);
// The same with any `permissions`, in Azure's letters, and any end.
std::string SignBlobSas(std::string_view account, std::string_view key, std::string_view blob,
                        std::string_view permissions, WallTime end);

}  // namespace tidegate::internal::azure
