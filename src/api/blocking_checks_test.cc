#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <string>
#include <vector>

#include "tests/delta_actions.h"
#include "tests/scratch_folder.h"
#include "tidegate/tidegate.h"

// A conflict check blocks on things that the library cannot see. A failing test hangs.

namespace tidegate {
namespace {

class BlockingChecks : public testing::Test {
 protected:
  // On a disk with one worker, and at version 1.
  CommitLog MakeLog(const Client& client, const std::string& name) const {
    CommitLog log = client.OpenCommitLog(folder / name, {{"io_threads", "1"}}).value();
    log.Append(std::string(sim::kCreateTable)).Wait().value();
    log.Append(sim::AddFile("first")).Wait().value();
    return log;
  }
  ConflictCheck Blocked() {
    return [this](std::int64_t, std::string_view) {
      asked.count_down();
      released.wait();
      return std::nullopt;
    };
  }

  test::ScratchFolder folder;
  std::latch asked{1};
  std::latch released{1};
};

TEST_F(BlockingChecks, FortyAtOnceReadTheirLogs) {
  constexpr int kLogs = 40;
  std::latch all_asked(kLogs);
  const Client client;
  std::vector<Future<AppendResult>> appends;
  for (int i = 0; i < kLogs; ++i) {
    const CommitLog log = MakeLog(client, std::to_string(i));
    const auto check = [&all_asked, log](std::int64_t version, std::string_view actions) {
      all_asked.arrive_and_wait();
      EXPECT_EQ(log.Read(version).Wait().value().view(), actions);
      return std::nullopt;
    };
    appends.push_back(log.Append(sim::AddFile("a"), {.read_version = 0, .check = check}));
  }
  for (const auto& append : appends) EXPECT_EQ(append.Wait().value().version, 2);
}

TEST_F(BlockingChecks, CancelEndsTheCallAndFreesTheLog) {
  const Client client;
  const CommitLog log = MakeLog(client, "t");
  const auto stuck = log.Append(sim::AddFile("a"), {.read_version = 0, .check = Blocked()});
  asked.wait();
  const auto behind = log.Append(sim::AddFile("b"));
  stuck.Cancel();
  EXPECT_EQ(stuck.Wait().error().code(), Code::kCancelled);
  EXPECT_FALSE(stuck.Wait().error().maybe_applied());
  EXPECT_EQ(behind.Wait().value().version, 2);
  released.count_down();
}

TEST_F(BlockingChecks, ATimeoutEndsTheCall) {
  const Client client;
  const CommitLog log = MakeLog(client, "t");
  const auto stuck = log.Append(
      sim::AddFile("a"),
      {.read_version = 0, .check = Blocked(), .timeout = std::chrono::milliseconds(100)});
  EXPECT_EQ(stuck.Wait().error().code(), Code::kTimeout);
  released.count_down();
  EXPECT_EQ(log.Latest().Wait().value(), 1);
}

}  // namespace
}  // namespace tidegate
