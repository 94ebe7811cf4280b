#pragma once

#include <string>
#include <string_view>

// The secrets that a URL can carry: a SAS, the signature or token of a presigned URL, and a user
// name and password before the host.

namespace tidegate::internal {

// Whether `url` has a query with a signature or a token. Any other `?` is a character of its key.
bool IsSignedUrl(std::string_view url);

// `text`, with *** for the secrets of the URLs in it. Applying it twice changes nothing more.
std::string HideSecrets(std::string_view text);

}  // namespace tidegate::internal
