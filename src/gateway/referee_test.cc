#include "gateway/referee.h"

#include <gtest/gtest.h>

#include <map>

#include "sim/virtual_loop.h"

namespace tidegate::gateway {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using internal::Sleep;

class Refereeing : public testing::Test {
 protected:
  // A create, on a store whose requests take 10 ms each way.
  ConditionalWrite Create(const std::string& name, const std::string& digest,
                          std::uint64_t caller = 1) {
    return {name,
            Condition::Absent(),
            digest,
            caller,
            caller,
            [this, name] { return Send(name); },
            [this, name] { return Head(name); }};
  }

  Task<Result<PutResult>> Send(std::string name) {
    const std::string id = std::to_string(++sent);
    TG_AWAIT_VOID(Sleep(loop, 10ms, {}));
    const bool lands =
        objects.emplace(name, ObjectInfo{.revision = "r" + id, .write_id = id}).second;
    TG_AWAIT_VOID(Sleep(loop, 10ms, {}));
    if (std::exchange(loses_reply, false)) {
      co_return Error(Code::kOutcomeUnknown, "lost", {.maybe_applied = true, .write_id = id});
    }
    if (!lands) co_return Error(Code::kAlreadyExists, "exists");
    co_return PutResult{"r" + id};
  }

  Task<Result<ObjectInfo>> Head(std::string name) {
    TG_AWAIT_VOID(Sleep(loop, 20ms, {}));
    if (!objects.contains(name)) co_return Error(Code::kNotFound, "missing");
    co_return objects[name];
  }

  Code CodeOf(ConditionalWrite write, Cancellation hung_up = {}) {
    const auto result = loop.Run(referee.Write(std::move(write), std::move(hung_up)));
    return result ? kLanded : result.error().code();
  }

  // As deltalake appends: it reads the log, and tries the next version, up to 15 times.
  Task<void> Append(std::uint64_t writer, Duration catch_up, bool same_bytes) {
    for (int append = 0; append < 5; ++append) {
      const TimePoint start = loop.Now();
      for (int attempt = 0; attempt < 15; ++attempt) {
        const std::string name = fmt::format("b/t/_delta_log/{}", objects.size());
        {
          const Turns::Reading reading(referee.turns(), "b/t/_delta_log/");
          TG_AWAIT_VOID(Sleep(loop, catch_up, {}));
        }
        const std::string digest =
            fmt::format("{}.{}.{}", writer, append, same_bytes ? 0 : attempt);
        const TimePoint asked = loop.Now();
        TG_AWAIT(const auto result, referee.Write(Create(name, digest, writer), {}));
        longest_request = std::max(longest_request, loop.Now() - asked);
        if (result) break;
        ++losses;
      }
      longest_append = std::max(longest_append, loop.Now() - start);
    }
  }

  void Race(Duration catch_up, bool same_bytes) {
    for (int writer = 1; writer <= 32; ++writer) Spawn(Append(writer, catch_up, same_bytes));
    loop.RunUntil([this] { return running == 0; });
  }

  Task<void> Try(ConditionalWrite write) {
    TG_AWAIT(const auto result, referee.Write(std::move(write), {}));
    losses += result ? 0 : 1;
  }

  void Spawn(Task<void> task) { internal::Detach(Counted(std::move(task))); }
  Task<void> Counted(Task<void> task) {
    ++running;
    TG_AWAIT_VOID(std::move(task));
    --running;
  }

  static constexpr Code kLanded = Code::kNotModified;  // No write gives it.
  sim::VirtualLoop loop;
  Referee referee{loop};
  std::map<std::string, ObjectInfo> objects;
  bool loses_reply = false;
  int sent = 0;
  int losses = 0;
  int running = 0;
  Duration longest_request{};
  Duration longest_append{};
};

TEST_F(Refereeing, OneLookTellsWhetherARefusedSwapHasMetAMissingObject) {
  int looks = 0;
  ConditionalWrite swap = Create("b/k", "digest");
  swap.condition = Condition::Unchanged("old");
  swap.send = [] {
    return internal::Ready<Result<PutResult>>(Error(Code::kPreconditionFailed, "changed"));
  };
  swap.head = [&] {
    ++looks;
    return Head("b/k");
  };
  EXPECT_EQ(loop.Run(referee.Write(swap, {})).error().provider_code(), "NoSuchKey");
  objects["b/k"].revision = "new";
  EXPECT_EQ(CodeOf(swap), Code::kPreconditionFailed);
  EXPECT_EQ(looks, 2);
}

TEST_F(Refereeing, ACrowdAppendsInTurnWithOneWriteAndOneLossEach) {
  Race(100ms, /*same_bytes=*/true);
  EXPECT_EQ(objects.size(), 160);
  EXPECT_EQ(sent, 160);
  EXPECT_LE(losses, 160);
  EXPECT_LT(longest_append, 6s);  // One round of 32.
}

TEST_F(Refereeing, WritersWhoseBytesDifferAtEachTryTakeTurnsToo) {
  Race(100ms, /*same_bytes=*/false);
  EXPECT_EQ(objects.size(), 160);
  EXPECT_LE(losses, 160);
}

TEST_F(Refereeing, ALineLongerThanAClientWaitsStillServesAll) {
  Race(1500ms, /*same_bytes=*/true);
  EXPECT_EQ(objects.size(), 160);
  EXPECT_LT(longest_request, 21s);
  EXPECT_LT(longest_append, 70s);
}

TEST_F(Refereeing, LosersThatNeverComeBackAreAllToldSoon) {
  for (int i = 0; i < 100; ++i) Spawn(Try(Create("b/lock", std::to_string(i), i)));
  loop.RunUntil([this] { return running == 0; });
  EXPECT_EQ(losses, 99);
  EXPECT_EQ(sent, 1);
  EXPECT_LT(loop.elapsed(), 1500ms);
}

TEST_F(Refereeing, CreatesThatRaceNobodyGoSideBySide) {
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 100; ++i) Spawn(Try(Create(fmt::format("b/{}", i), std::to_string(i))));
    loop.RunUntil([this] { return running == 0; });
  }
  EXPECT_EQ(losses, 100);
  EXPECT_EQ(loop.elapsed(), 40ms);
}

TEST_F(Refereeing, OneCollisionDoesNotLineUpAFolderForGood) {
  EXPECT_EQ(CodeOf(Create("b/same", "winner", 1)), kLanded);
  EXPECT_EQ(CodeOf(Create("b/same", "loser", 2)), Code::kAlreadyExists);
  for (int i = 0; i < 100; ++i) Spawn(Try(Create(fmt::format("b/{}", i), std::to_string(i), 3)));
  loop.RunUntil([this] { return running == 0; });
  EXPECT_EQ(losses, 0);
  EXPECT_LT(loop.elapsed(), 1s);
}

TEST_F(Refereeing, ASwapInDoubtThatAnotherHasFollowedIsNotCalledLost) {
  ConditionalWrite swap = Create("b/k", "mine");
  swap.condition = Condition::Unchanged("old");
  loses_reply = true;
  EXPECT_EQ(CodeOf(swap), Code::kOutcomeUnknown);
  objects["b/k"] = {.revision = "theirs", .write_id = "theirs"};
  EXPECT_EQ(CodeOf(swap), Code::kOutcomeUnknown);
}

TEST_F(Refereeing, AKeyThatWasDeletedCanBeCreatedAgain) {
  EXPECT_EQ(CodeOf(Create("b/k", "first")), kLanded);
  objects.clear();
  EXPECT_EQ(CodeOf(Create("b/k", "second")), kLanded);
}

TEST_F(Refereeing, OneRepeatSucceedsOfAWriteThatLandedAfterAHangUp) {
  CancelSource caller;
  caller.CancelAfter(loop, 15ms);
  CodeOf(Create("b/k", "mine"), caller.token());
  EXPECT_EQ(CodeOf(Create("b/k", "theirs")), Code::kAlreadyExists);
  EXPECT_EQ(CodeOf(Create("b/k", "mine")), kLanded);
  EXPECT_EQ(CodeOf(Create("b/k", "mine")), Code::kAlreadyExists);
}

TEST_F(Refereeing, OneRepeatSucceedsOfAWriteInDoubtThatLanded) {
  loses_reply = true;
  EXPECT_EQ(CodeOf(Create("b/k", "mine")), Code::kOutcomeUnknown);
  EXPECT_EQ(CodeOf(Create("b/k", "mine")), kLanded);
  EXPECT_EQ(CodeOf(Create("b/k", "mine")), Code::kAlreadyExists);
}

TEST_F(Refereeing, ARivalsEqualBytesAreNotTakenForAWriteInDoubt) {
  objects["b/k"] = {.revision = "theirs", .write_id = "theirs"};
  loses_reply = true;
  EXPECT_EQ(CodeOf(Create("b/k", "same")), Code::kOutcomeUnknown);
  EXPECT_EQ(CodeOf(Create("b/k", "same")), Code::kAlreadyExists);
}

TEST_F(Refereeing, AWriteThatWaitsForItsTurnIsDroppedAtAHangUp) {
  EXPECT_EQ(CodeOf(Create("b/log/0", "winner", 1)), kLanded);
  EXPECT_EQ(CodeOf(Create("b/log/0", "loser", 2)), Code::kAlreadyExists);
  CancelSource caller;
  caller.CancelAfter(loop, 50ms);
  EXPECT_EQ(CodeOf(Create("b/log/1", "newcomer", 3), caller.token()), Code::kTimeout);
  EXPECT_EQ(CodeOf(Create("b/log/1", "loser", 2)), kLanded);
  EXPECT_EQ(sent, 2);
}

}  // namespace
}  // namespace tidegate::gateway
