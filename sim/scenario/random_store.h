#pragma once

#include <cstdint>
#include <string>

namespace tidegate::sim {

struct RandomStoreOptions {
  // Adds clients with pacing=off, and so always has a limit.
  bool neighbours = false;
  // The rate times the duration stays within this, which bounds the cost of a run. At least 600.
  double budget = 45'000;
};

// The text of a scenario that depends on the arguments alone. docs/simulate.md gives the ranges.
std::string RandomStoreText(std::uint64_t seed, const RandomStoreOptions& options = {});

}  // namespace tidegate::sim
