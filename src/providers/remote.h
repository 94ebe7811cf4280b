#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/environment.h"
#include "config/scheme.h"
#include "providers/provider.h"
#include "retry/http_client.h"
#include "tidegate/credentials.h"

// A remote store is opened in two steps. Planning reads files, and so runs on the caller's thread;
// making runs on the loop.

namespace tidegate::internal {

// What a plan is made from. A planner may fill in settings that files give.
struct RemoteRequest {
  const StoreUrl& url;
  StoreSettings& settings;
  const Environment& environment;
  bool has_callback = false;  // Then an unusable source is an error only once it has declined.
};

// What the client gives a remote provider.
struct RemoteParts {
  Runtime& runtime;
  Network& network;
  const StoreSettings& settings;
  HttpClient http;               // Paced by the limits of the plan's endpoint and bucket.
  CredentialsCallback callback;  // May be empty.
  std::string url;               // For the callback.
};

struct RemotePlan {
  // Stores that agree in these two share their limits and probes. Both show in metrics.
  std::string endpoint;
  std::string bucket;
  std::function<std::shared_ptr<Provider>(const RemoteParts&)> make;
  std::string bucket_identity{};  // For StoreIdentity::bucket, if that is not `bucket`.
  // The service promises a thousand requests a second or more, so the start can be bold.
  bool has_published_limits = false;
  std::string root{};  // What the provider puts before every key. It is part of the identity.
};

}  // namespace tidegate::internal
