#pragma once

#include <string>
#include <string_view>

#include "providers/gcs/auth/google_account.h"
#include "providers/gcs/gcs_session.h"

namespace tidegate::internal::gcs {

// A URL of the XML API with a V4 signature, which holds from `now`. It blocks for a millisecond.
// https://cloud.google.com/storage/docs/access-control/signing-urls-manually
Result<std::string> SignUrl(const Session& session, const google::ServiceKey& signer,
                            std::string_view key, const PresignOptions& options, WallTime now);

}  // namespace tidegate::internal::gcs
