#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/result.h"

// The demo's second half: somebody else's client, by itself and through the gateway.

namespace tidegate::cli {

struct DemoOutcome {
  std::uint64_t lost = 0;
  std::uint64_t sent = 0;
  std::uint64_t refused = 0;
  double seconds = 0;
  bool cut_short = false;
};

inline constexpr int kRescueFiles = 120;
inline constexpr int kRescueWritesPerSecond = 30;

struct OtherClient {
  std::string name;
  std::vector<std::string> probe;   // Succeeds if it is installed.
  std::vector<std::string> upload;  // Takes a folder and the URL to copy its files to.
};

// The first of a few well-known ones that is installed.
std::optional<OtherClient> FindOtherClient();

// Has `client` upload files to a new model store that is limited.
Result<DemoOutcome> RunOtherClient(const OtherClient& client, bool through_gateway);

}  // namespace tidegate::cli
