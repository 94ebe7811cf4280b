#include "tests/commits/simulation.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/commits/seeds.h"

namespace tidegate::sim {
namespace {

// Enough for every outcome to occur.
constexpr std::uint64_t kUsualSeeds = 300;

TEST(CommitSimulation, EverySeedKeepsTheInvariants) {
  const std::vector<std::uint64_t> seeds = SeedsToRun(kUsualSeeds);
  Tally total{};
  for (const std::uint64_t seed : seeds) {
    const Judgement judgement = SimulateCommits(seed);
    for (const std::string& violation : judgement.violations) {
      ADD_FAILURE() << "seed " << seed << ": " << violation;
    }
    for (std::size_t i = 0; i < total.size(); ++i) total.at(i) += judgement.tally.at(i);
  }
  for (std::size_t i = 0; i < total.size(); ++i) {
    fmt::print("{:9} {}\n", total.at(i), kSeenNames.at(i));
    if (seeds.size() < kUsualSeeds) continue;
    EXPECT_GT(total.at(i), 0) << "no run has reached this: " << kSeenNames.at(i);
  }
}

TEST(CommitSimulation, ASeedGivesTheSameRunEveryTime) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    EXPECT_EQ(SimulateCommits(seed).tally, SimulateCommits(seed).tally);
  }
}

TEST(CommitSimulation, WithoutTheReadBackCommitsAreRepeated) {
  const auto is_repeat = [](const std::string& violation) {
    return violation.find("is in the log more than once") != std::string::npos;
  };
  int caught = 0;
  for (std::uint64_t seed = 1; seed <= 80; ++seed) {
    const Judgement judgement = SimulateCommits(seed, ReadBacks::kAreBlind);
    caught += std::ranges::any_of(judgement.violations, is_repeat) ? 1 : 0;
  }
  EXPECT_GE(caught, 10);
}

}  // namespace
}  // namespace tidegate::sim
