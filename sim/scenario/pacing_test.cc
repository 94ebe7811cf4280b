#include <gtest/gtest.h>

#include <cmath>

#include "sim/scenario/figures.h"

// The shipped scenarios in small: fewer clients, lower rates and shorter runs. Start-up weighs more
// in these, so the bounds are looser than those of bench/scenarios.py. A missing figure reads as
// NaN, which fails any bound.

namespace tidegate::sim {
namespace {

Figures Paced(const char* text, const char* pacing = "aimd") {
  const Scenario scenario = ParseScenario("test", text).value();
  Figures figures = Study(scenario, {.settings = {{"pacing", pacing}}}).value().figures;
  EXPECT_EQ(figures.failed, 0);
  return figures;
}

double ShareOfOff(const char* text) {
  return Paced(text).per_second / Paced(text, "off").per_second;
}

TEST(Pacing, OneClientUsesTheLimit) {
  const Figures figures = Paced(R"(
    duration 20s
    limit    rate=350
    clients  count=1
    work     calls=64)");
  EXPECT_GE(figures.delivered_share.value_or(NAN), 0.93);
  EXPECT_LE(figures.throttled_share, 0.025);
}

TEST(Pacing, SeveralClientsShareItFairly) {
  const Figures figures = Paced(R"(
    duration 25s
    limit    rate=400
    clients  count=4
    work     calls=64)");
  EXPECT_GE(figures.delivered_share.value_or(NAN), 0.93);
  EXPECT_LE(figures.throttled_share, 0.03);
  EXPECT_GE(figures.fairness.value_or(NAN), 0.90);
}

TEST(Pacing, ACrowdOfSlowClientsIsSeldomThrottled) {
  const Figures figures = Paced(R"(
    duration 80s
    limit    rate=105
    clients  count=30
    work     calls=16)");
  EXPECT_GE(figures.delivered_share.value_or(NAN), 0.93);
  EXPECT_LE(figures.throttled_share, 0.17);
  EXPECT_GE(figures.fairness.value_or(NAN), 0.65);
}

TEST(Pacing, FollowsALimitDownAndUp) {
  const Figures figures = Paced(R"(
    duration 45s
    limit    rate=400, schedule=10s:40+25s:400
    clients  count=4
    work     calls=32)");
  EXPECT_GE(figures.delivered_share.value_or(NAN), 0.70);
  EXPECT_LE(figures.throttled_share, 0.04);
  EXPECT_LE(figures.recovery_seconds.value_or(NAN), 15);
}

TEST(Pacing, CopesWithFixedWindows) {
  const Figures figures = Paced(R"(
    duration 30s
    limit    rate=250, window=1s
    clients  count=2
    work     calls=64)");
  EXPECT_GE(figures.delivered_share.value_or(NAN), 0.85);
  EXPECT_LE(figures.throttled_share, 0.08);
}

TEST(Pacing, MakesRoomForALateJoiner) {
  const Figures figures = Paced(R"(
    duration 30s
    limit    rate=300
    clients  count=2
    work     name=early, calls=64
    clients  count=1, start=12s
    work     name=late, calls=64)");
  EXPECT_LE(figures.work[1].seconds_to_half_share.value_or(NAN), 12);
  EXPECT_LE(figures.throttled_share, 0.03);
}

TEST(Pacing, ShrugsOffStray503s) {
  EXPECT_GE(ShareOfOff(R"(
    duration 6s
    fault    status=503, probability=0.03
    clients  count=1
    work     calls=20)"),
            0.90);
}

TEST(Pacing, WinsAShareFromANeighbourThatDoesNotPace) {
  const Figures figures = Paced(R"(
    duration 60s
    limit    rate=40, burst=10
    clients  count=1
    work     name=polite, calls=32
    clients  count=1
    settings pacing=off
    work     name=greedy, calls=32)");
  EXPECT_GE(figures.work[0].per_second, 8);
}

TEST(Pacing, AClockThatIsWrongBySecondsMakesNoNeighbourOfAClient) {
  const Figures figures = Paced(R"(
    duration 60s
    limit    rate=100, burst=20
    clients  count=10, clock_spread=20s
    work     calls=8)");
  EXPECT_GE(figures.delivered_share.value_or(NAN), 0.93);
  EXPECT_LE(figures.throttled_share, 0.12);
}

TEST(Pacing, CostsNothingWithNoLimit) {
  EXPECT_GE(ShareOfOff(R"(
    duration 4s
    clients  count=1
    work     calls=16)"),
            0.97);
}

TEST(Pacing, AHotKeyLeavesTheBulkAlone) {
  const Figures figures = Paced(R"(
    duration 10s
    limit    rate=350
    limit    rate=1, prefix=table/latest, per_key=true
    clients  count=1
    work     name=bulk, calls=48, prefix=table/data/, alone=true
    work     name=hot, calls=16, key=table/latest)");
  EXPECT_GE(figures.work[0].share_of_alone.value_or(NAN), 0.85);
  EXPECT_GE(figures.work[1].per_second, 0.3);
  EXPECT_LE(figures.throttled_share, 0.05);
}

TEST(Pacing, AHotPrefixLeavesTheBulkAlone) {
  const Figures figures = Paced(R"(
    duration 10s
    limit    rate=350
    limit    rate=10, prefix=logs/
    clients  count=1
    work     name=bulk, calls=32, prefix=data/, alone=true
    work     name=hot, calls=32, prefix=logs/)");
  EXPECT_GE(figures.work[0].share_of_alone.value_or(NAN), 0.85);
  EXPECT_GE(figures.work[1].per_second, 4);
  EXPECT_LE(figures.throttled_share, 0.05);
}

TEST(Pacing, LimitedWritesDoNotSlowReads) {
  const Figures figures = Paced(R"(
    duration 4s
    limit    rate=50, class=write
    clients  count=1
    work     name=writes, op=put, calls=64
    work     name=reads, op=get, calls=12, alone=true)");
  EXPECT_GT(figures.throttled, 0);
  EXPECT_GE(figures.work[1].share_of_alone.value_or(NAN), 0.97);
}

}  // namespace
}  // namespace tidegate::sim
