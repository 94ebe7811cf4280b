#include "sim/scenario/random_store.h"

#include <gtest/gtest.h>

#include <cmath>

#include "sim/scenario/figures.h"

namespace tidegate::sim {
namespace {

TEST(RandomStores, AreValidAndWithinTheirBudget) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const RandomStoreOptions options{.neighbours = seed % 3 == 0};
    const std::string text = RandomStoreText(seed, options);
    SCOPED_TRACE(text);
    EXPECT_EQ(text, RandomStoreText(seed, options));
    const Scenario scenario = ParseScenario("random", text).value();
    EXPECT_EQ(scenario.groups.back().neighbour, options.neighbours);
    const ClientGroup& group = scenario.groups.front();
    if (const auto total = group.work.front().total) {
      EXPECT_LE(group.count * *total, options.budget);
    } else if (!scenario.limits.empty()) {
      const double peak =
          std::max(scenario.limits[0].rate, scenario.limits[0].RateAt(scenario.duration / 2));
      EXPECT_LE(peak * internal::ToSeconds(scenario.duration), options.budget);
    }
  }
}

// Small stores, whose start weighs much. The bounds are those of a collapse; bench/scenarios.py has
// the targets.
class RandomStore : public testing::TestWithParam<std::uint64_t> {};

TEST_P(RandomStore, DoesNotCollapse) {
  const std::string text = RandomStoreText(GetParam(), {.budget = 2400});
  SCOPED_TRACE(text);
  const Scenario scenario = ParseScenario("random", text).value();
  const auto run = [&](const char* pacing) {
    return Study(scenario, {.seed = GetParam(), .settings = {{"pacing", pacing}}}).value().figures;
  };
  const Figures paced = run("aimd");
  EXPECT_EQ(paced.failed, 0);
  EXPECT_GE(CompareWithOff(scenario, paced, run("off")).value_or(NAN), 0.35);
  EXPECT_LE(paced.throttled_share, 0.5);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomStore, testing::Range<std::uint64_t>(1, 17));

}  // namespace
}  // namespace tidegate::sim
