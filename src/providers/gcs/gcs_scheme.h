#pragma once

#include <string>

#include "config/scheme.h"

namespace tidegate::internal {

extern const Scheme kGcsScheme;

// One bucket of Google Cloud Storage.
Result<RemotePlan> PlanGcs(const RemoteRequest& request);

// These come from the caller or TIDEGATE_* alone. The credential chain reads the GOOGLE_* forms.
struct GcsSettings {
  std::string service_account_path;
  std::string service_account_key;  // The JSON text itself.
  std::string application_credentials;
  std::string project_id;
};

}  // namespace tidegate::internal
