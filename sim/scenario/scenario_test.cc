#include "sim/scenario/scenario.h"

#include <gtest/gtest.h>

#include <random>

namespace tidegate::sim {
namespace {

using namespace std::chrono_literals;

TEST(ScenarioText, GivesEveryPart) {
  const Scenario scenario = ParseScenario("s", R"(
    # A comment.
    title    Monday, shard#3   # Another.
    duration 2m
    latency  min=1ms, max=5ms
    limit    rate=300, class=write
    limit    rate=1, per_key=true
    fault    status=500, probability=0.01

    clients  count=8
    work     op=put, calls=3, prefix=a#/, alone=true
    work     name=hot, op=head, key=k
    clients  start=10s, stop=1m
    settings pacing=off, AIMD_MAX_RATE = 5
    work     op=list)")
                                .value();
  EXPECT_EQ(scenario.title, "Monday, shard#3");
  EXPECT_EQ(scenario.duration, 120s);
  EXPECT_EQ(scenario.latency.max, 5ms);
  ASSERT_EQ(scenario.limits.size(), 2U);
  EXPECT_EQ(scenario.limits[0].rate, 300);
  EXPECT_EQ(scenario.faults.at(0).status, 500);
  ASSERT_EQ(scenario.groups.size(), 2U);
  const ClientGroup& first = scenario.groups[0];
  EXPECT_EQ(first.count, 8);
  EXPECT_EQ(first.work.at(0).name, "put");
  EXPECT_EQ(first.work.at(0).prefix, "a#/");
  EXPECT_EQ(first.work.at(0).calls, 3);
  EXPECT_TRUE(first.work.at(0).alone);
  EXPECT_EQ(first.work.at(1).op, Op::kHead);
  EXPECT_EQ(first.work.at(1).key, "k");
  const ClientGroup& second = scenario.groups[1];
  EXPECT_EQ(second.start, 10s);
  EXPECT_EQ(second.stop, 60s);
  EXPECT_EQ(second.settings, (Settings{{"pacing", "off"}, {"aimd_max_rate", "5"}}));
}

TEST(ScenarioText, MayBeTypedInManyWays) {
  for (const char* text : {"duration 7\r\nclients count=2\r\nwork op=get\r\n",
                           "duration 7s\rclients count=2\rwork op=get",
                           "Duration: 7 s\n\tCLIENTS\tCount = 2\t# two\n\n work OP=GET  \n",
                           "duration=7000ms\nclients\u00A0count=2\nwork op=get\u00A0"}) {
    const Scenario scenario = ParseScenario("s", text).value();
    EXPECT_EQ(scenario.duration, 7s) << text;
    EXPECT_EQ(scenario.groups.at(0).count, 2) << text;
    EXPECT_EQ(scenario.groups.at(0).work.at(0).op, Op::kGet) << text;
  }
}

TEST(ScenarioText, ARefusalNamesTheLineAndTheMistake) {
  const std::vector<std::pair<std::string, const char*>> cases = {
      {"", "s:1: there are no clients"},
      {"\r\n\r\nclient count=1", "s:3: 'client' is none of title, "},
      {"\x1b[2J", "s:1: '\\x1b[2J' is none of"},
      {std::string(2000, 'x'), "s:1: the line is too long"},
      {"limit", "s:1: limit needs a value"},
      {"duration 1\nduration 2", "s:2: duration is given twice"},
      {"duration 1.5", "s:1: duration: expected whole seconds"},
      {"duration 2h", "s:1: duration: expected whole seconds"},
      {"latency min=0, max=0", "s:1: latency: expected min and max"},
      {"latency min=20ms", "s:1: latency: expected min and max"},
      {"limit rate=3,500", "s:1: limit: expected KEY=VALUE"},
      {"limit rate=5, prefix=a/ per_key=true",
       "s:1: limit: prefix: a comma is missing before 'per_key='"},
      {"fault effect=x", "s:1: fault: effect: 'x' is none of"},
      {"limit rate=5, top=5", "s:1: limit: expected 0 < rate < top"},
      {"limit rate=5, rise_after=5", "s:1: limit: rise_after needs a top"},
      {"limit rate=5, top=9, schedule=1:2", "s:1: limit: top goes with neither"},
      {"clients pause=1", "s:1: clients: a pause needs"},
      {"clients pause_every=1", "s:1: clients: a pause needs"},
      {"clients pause=1, pause_every=1", "s:1: clients: pause_every must be longer"},
      {"clients pause=1, pause_at=1h\nwork op=put", "s:1: these clients pause after"},
      {"clients count=0", "s:1: clients: count: expected"},
      {"clients start=5, stop=5", "s:1: clients: stop must be later"},
      {"clients count=6000\nclients count=6000", "s:2: clients: a scenario has at most 10000"},
      {"\nclients count=1", "s:2: these clients do nothing"},
      {"clients start=9s\nwork op=put\nduration 9s", "s:1: these clients start after"},
      {"work op=put", "s:1: work: it must follow"},
      {"settings pacing=off", "s:1: settings: it must follow"},
      {"clients count=1\nwork op=copy", "s:2: work: op: 'copy' is none of put, get, head, "},
      {"clients count=1\nwork key=a, prefix=b", "s:2: work: give key or prefix"},
      {"clients count=1\nwork op=put\nwork calls=1", "s:3: work: other work is called 'put'"},
      {"clients count=1000\nwork calls=256", "s:2: work: a scenario has at most"},
      {"clients count=1\nsettings pacng=off", "s:2: settings: "},
      {"clients count=1\nsettings pacing=fast", "s:2: settings: "},
      {"clients count=1\nsettings aws_region=x", "s:2: settings: region does not apply"},
  };
  for (const auto& [text, start] : cases) {
    const auto parsed = ParseScenario("s", text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_TRUE(parsed.error().message().starts_with(start)) << parsed.error().message();
  }
}

TEST(ScenarioText, EveryShippedOneIsValidAndHasATitle) {
  ASSERT_FALSE(ShippedScenarios().empty());
  for (const auto& [name, text] : ShippedScenarios()) {
    EXPECT_NE(ParseScenario(name, text).value().title, "") << name;
  }
}

TEST(ScenarioText, DamageGivesAScenarioOrOneLine) {
  std::mt19937 random(1);
  for (const auto& [name, text] : ShippedScenarios()) {
    for (int i = 0; i < 100; ++i) {
      std::string damaged(text);
      damaged[random() % damaged.size()] = static_cast<char>(random());
      const auto parsed = ParseScenario("s", damaged);
      if (parsed) continue;
      EXPECT_TRUE(parsed.error().message().starts_with("s:")) << damaged;
      EXPECT_EQ(parsed.error().message().find_first_of("\r\n"), std::string::npos) << damaged;
    }
  }
}

}  // namespace
}  // namespace tidegate::sim
