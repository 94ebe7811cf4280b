#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/scheme.h"

namespace tidegate::internal {

// A cluster has no buckets: StoreUrl::host lists its masters, and the key is the whole path.
extern const Scheme kGooseFsScheme;

Result<RemotePlan> PlanGooseFs(const RemoteRequest& request);

struct GooseFsSettings {
  // In the protocol's order, whose numbers are one higher.
  enum class WriteType { kMustCache, kTryCache, kCacheThrough, kThrough, kAsyncThrough };
  enum class AuthType { kSimple, kNoSasl };

  std::string master_addr;  // Each as HOST:PORT, sorted, with commas between them.
  bool master_addr_is_explicit = false;
  std::string root;  // With no slash at its start. Unless it is empty, it has one at its end.
  std::uint64_t block_size = 64 * kMiB;
  std::uint64_t chunk_size = kMiB;
  WriteType write_type = WriteType::kThrough;
  AuthType auth_type = AuthType::kSimple;
  std::string auth_username;
};

namespace goosefs {

inline constexpr std::size_t kLongestPath = 4096;

// The masters of a store, each as HOST:PORT. Never empty.
Result<std::vector<std::string>> MastersOf(const StoreUrl& url, const GooseFsSettings& settings);

// Refuses what is no path below the root of a cluster, or what a server would tidy.
Status CheckPath(std::string_view path);

}  // namespace goosefs
}  // namespace tidegate::internal
