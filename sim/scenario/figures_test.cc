#include "sim/scenario/figures.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace tidegate::sim {
namespace {

Scenario ScenarioOf(const std::string& text) { return ParseScenario("test", text).value(); }

// From a rate for each second.
Series SeriesOf(std::initializer_list<int> rates) {
  Series series;
  for (const int rate : rates) series.insert(series.end(), kTicksPerSecond, rate / 10);
  return series;
}

Trace TraceOf(const Series& delivered) {
  return {.delivered = delivered, .work = {{delivered, true}}, .clients = {{0, 1, true}}};
}

const std::string kOneClient = "\nclients count=1\nwork op=put";

TEST(Figures, SharesAreOfAllTokensAndOfAllRequests) {
  Trace trace = TraceOf(SeriesOf({100, 50}));
  trace.requests = SeriesOf({150, 50});
  trace.throttled = SeriesOf({50, 0});
  const auto measure = [&](const std::string& limit) {
    return Measure(ScenarioOf("duration 2\nlimit " + limit + kOneClient), trace);
  };
  EXPECT_EQ(measure("rate=100").throttled_share, 0.25);
  EXPECT_EQ(measure("rate=100").per_second, 75);
  EXPECT_EQ(measure("rate=100, burst=100").delivered_share, 0.5);
  EXPECT_EQ(measure("rate=100, window=1s").delivered_share, 0.75);
  EXPECT_EQ(measure("rate=100, schedule=1s:1000+5s:1").delivered_share, 0.125);
  EXPECT_EQ(measure("rate=0").delivered_share, std::nullopt);
  EXPECT_EQ(measure("rate=1, per_key=true").delivered_share, std::nullopt);
}

TEST(Figures, RecoveryIsNotFooledByABurst) {
  const Scenario scenario = ScenarioOf("duration 10\nlimit rate=10, schedule=2s:100" + kOneClient);
  const auto recovery = [&](const Series& delivered) {
    return Measure(scenario, TraceOf(delivered)).recovery_seconds.value_or(-1);
  };
  EXPECT_EQ(recovery(SeriesOf({10, 10, 90, 90, 90, 90, 90, 90, 90, 90})), 1);
  EXPECT_EQ(recovery(SeriesOf({10, 10, 100, 10, 10, 90, 90, 90, 90, 90})), 4);
  EXPECT_TRUE(std::isinf(recovery(SeriesOf({10, 10, 100, 80, 80, 80, 80, 80, 80, 80}))));
}

TEST(Figures, ALateClientIsJudgedFromItsStart) {
  const Scenario scenario = ScenarioOf(
      "duration 4\nlimit rate=200\nclients count=1\nwork name=a\nclients start=2s\nwork name=b");
  const Trace trace{.work = {{SeriesOf({200, 200, 0, 0}), true}, {SeriesOf({0, 0, 0, 50}), true}},
                    .clients = {{0, 400, true}, {1, 50, true}}};
  const Figures figures = Measure(scenario, trace);
  EXPECT_EQ(figures.work[0].seconds_to_half_share, std::nullopt);
  EXPECT_EQ(figures.work[1].seconds_to_half_share, 2);
  EXPECT_EQ(figures.work[1].per_second, 25);
  EXPECT_EQ(figures.fairness, 125.0 * 125 / (2 * (100 * 100 + 25 * 25)));
}

TEST(Trace, OneSeedGivesOneTrace) {
  const Scenario scenario = ScenarioOf(
      "duration 5\nlimit rate=100\nfault probability=0.05, effect=lose_reply\n"
      "clients count=3\nwork calls=8");
  const auto run = [&](std::uint64_t seed) {
    const Trace trace = RunScenario(scenario, {.seed = seed}).value();
    return std::tuple(trace.requests, trace.throttled, trace.faulted, trace.delivered,
                      trace.slowest_call);
  };
  const auto first = run(1);
  EXPECT_NE(run(2), first);
  EXPECT_EQ(run(1), first);
}

TEST(Trace, EachOperationIsOneRequestWhileItsClientRuns) {
  for (const std::string op : {"put", "get", "head", "delete", "list"}) {
    const Scenario scenario = ScenarioOf(
        "duration 4\nlatency min=0.1, max=0.1\nclients start=1s, stop=3s\nwork calls=2, op=" + op);
    const Figures figures = Study(scenario, {}).value().figures;
    EXPECT_EQ(figures.requests, 40) << op;
    EXPECT_EQ(figures.succeeded, 40) << op;
    EXPECT_EQ(figures.work[0].per_second, 20) << op;
  }
}

Figures FiguresOf(const std::string& text) {
  const Scenario scenario = ScenarioOf("latency min=0.1, max=0.1\n" + text);
  return Study(scenario, {.settings = {{"pacing", "off"}}}).value().figures;
}

TEST(Trace, JobsAreMeasuredUpToTheirEnd) {
  const std::string text =
      "limit rate=100, burst=100\nclients count=1\nwork name=a, calls=1, total=10\n"
      "clients count=1\nwork name=b, calls=1, total=30";
  const Figures figures = FiguresOf(text);
  EXPECT_EQ(figures.succeeded, 40);
  EXPECT_EQ(figures.job_seconds, 3);
  EXPECT_EQ(figures.delivered_share, 0.1);
  EXPECT_EQ(figures.work[0].per_second, 10);
  EXPECT_GT(figures.fairness, 0.99);
  EXPECT_EQ(CompareWithOff(ScenarioOf(text), figures, figures), figures.per_second / 100);
  EXPECT_EQ(FiguresOf("duration 2\n" + text).job_seconds, INFINITY);
}

TEST(Trace, NoCallStartsInAPause) {
  const std::string work = "\nwork calls=1";
  EXPECT_EQ(FiguresOf("duration 8\nclients pause=1, pause_at=1, pause_every=4" + work).requests,
            60);
  const Figures once = FiguresOf("duration 12\nclients pause=1, pause_at=6" + work);
  EXPECT_EQ(once.requests, 110);
  EXPECT_NEAR(once.work[0].share_after_pause.value_or(NAN), 1, 0.01);

  const Scenario crowd = ScenarioOf("duration 4\nclients count=12, pause=1, pause_every=2" + work);
  const Series requests = RunScenario(crowd, {}).value().requests;
  EXPECT_GT(std::ranges::min(requests), 0);
  EXPECT_LT(requests.back(), requests.at(1));
}

TEST(Trace, WrongClocksLeaveTheStoreInOrder) {
  const Figures figures = FiguresOf(
      "duration 5\nlimit rate=50, window=1s\nclients count=5, clock_spread=10m\nwork calls=16");
  EXPECT_EQ(figures.succeeded, 250);
}

TEST(Trace, NeighboursAreCountedApart) {
  const Figures figures = FiguresOf(
      "duration 5\nlimit rate=100, burst=100\nlimit rate=0, prefix=rude/\n"
      "clients count=1\nwork name=a, calls=3\n"
      "clients count=1\nsettings pacing=OFF\nwork name=b, calls=3, prefix=rude/");
  EXPECT_GT(figures.throttled, 0);
  EXPECT_EQ(figures.paced_throttled_share, 0);
  EXPECT_EQ(figures.paced_per_second, 30);
  EXPECT_EQ(figures.paced_share_of_even, 0.5);
}

TEST(Trace, APressedLimitIsMeasuredAsItRose) {
  const Figures figures =
      FiguresOf("duration 12\nlimit rate=25, top=50, rise_after=4s" + kOneClient + ", calls=64");
  EXPECT_NEAR(figures.seconds_to_top.value_or(NAN), 5, 1);
  EXPECT_NEAR(figures.delivered_share.value_or(NAN), 0.95, 0.05);
}

TEST(Trace, AGroupsOwnSettingWins) {
  const Scenario scenario = ScenarioOf(
      "duration 10\nclients count=1\nwork name=a\n"
      "clients count=1\nsettings lance_aimd_max_rate=10\nwork name=b");
  const auto work = Study(scenario, {.settings = {{"aimd_max_rate", "50"}}}).value().figures.work;
  EXPECT_NEAR(work[0].per_second, 50, 3);
  EXPECT_NEAR(work[1].per_second, 10, 1);
}

TEST(Trace, ShowsFailedAndStuckCalls) {
  const auto study = [](const std::string& rule) {
    return Study(ScenarioOf("duration 2\n" + rule + kOneClient + ", calls=1"), {}).value();
  };
  const Findings denied = study("fault status=403, times=3");
  EXPECT_EQ(denied.figures.failed, 3);
  EXPECT_EQ(denied.trace.first_failure.value_or(Error(Code::kFailed, "")).http_status(), 403);
  const Findings stuck = study("limit rate=0");
  EXPECT_EQ(stuck.figures.succeeded, 0);
  EXPECT_EQ(stuck.figures.slowest_call_seconds, 2);
}

TEST(Trace, ACallThatFailsAtOnceDoesNotStopTheClock) {
  Scenario scenario = ScenarioOf("duration 1" + kOneClient + ", calls=1");
  scenario.groups[0].work[0].key = "\xFF";
  EXPECT_EQ(Study(scenario, {}).value().figures.failed, 11);
}

TEST(Trace, EndsWhenItIsToldTo) {
  const auto trace = RunScenario(ScenarioOf(kOneClient), {.keep_going = [] { return false; }});
  ASSERT_FALSE(trace);
  EXPECT_EQ(trace.error().code(), Code::kCancelled);
}

}  // namespace
}  // namespace tidegate::sim
