#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "async/runtime.h"
#include "config/settings.h"
#include "providers/provider.h"
#include "store/buffer_budget.h"
#include "store/link_window.h"
#include "tidegate/store.h"

namespace tidegate::internal {

class CopyRoute;
class ProbeCache;

// What the verbs of one open store work with. For the loop's thread, but for the const methods.
struct StoreContext {
  StoreContext(Runtime& client_runtime, StoreSettings store_settings)
      : runtime(client_runtime),
        settings(std::move(store_settings)),
        buffers(runtime, settings.max_buffer_bytes),
        downlink(runtime.loop),
        uplink(runtime.loop) {}

  // The provider's key for a user's key, if it is a valid one.
  Result<std::string> WholeKey(std::string_view key) const;
  // The info as users see it: with their key, and without our own metadata.
  ObjectInfo ForUser(ObjectInfo info, std::string key) const;
  // The limit on a call: the one that it was given, or else the store's.
  Timeout TimeoutOf(Timeout given) const { return given ? given : settings.timeout; }

  Runtime& runtime;
  const StoreSettings settings;
  BufferBudget buffers;
  LinkWindow downlink;
  LinkWindow uplink;
  std::shared_ptr<StoreContext> origin;  // Set if `provider` was made for that one's settings.
  std::shared_ptr<Provider> provider;
  std::shared_ptr<ProbeCache> probes;
  // By the source's bucket. Unused if there is an `origin`, whose routes hold.
  std::map<std::string, std::shared_ptr<CopyRoute>> copy_routes;
  StoreIdentity identity;
  std::string url;     // As it was opened.
  std::string root;    // For messages: put before a whole key, it gives the object's URL.
  std::string prefix;  // Empty, or ends in a slash.
};

// Work that may outlive its call holds the context by this.
using StoreRef = std::shared_ptr<StoreContext>;

// Refuses a condition that makes no sense for a read, or for a write.
Status CheckReadCondition(const Condition& condition);
Status CheckWriteCondition(const Condition& condition);

// Checks a write as the user gave it, and gives it with its whole key and its names in lower case.
Result<WriteTarget> CheckWriteTarget(const StoreContext& store, WriteTarget target);

}  // namespace tidegate::internal
