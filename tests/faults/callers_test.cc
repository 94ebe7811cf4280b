// What a program that serves several callers relies on.

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class Callers : public Rig {
 protected:
  // Ten requests a second of each class, and a hundred of caller 1 that wait.
  Store OpenCrowded() {
    Store store = Open({{"aimd_max_rate", "10"}, {"part_size", "5MiB"}});
    for (int i = 0; i < 100; ++i) {
      crowd.push_back(store.ForCaller({1}).Put(fmt::format("crowd/{}", i), "x"));
      readers.push_back(store.ForCaller({1}).Head("missing"));
    }
    return store;
  }

  void TearDown() override {
    for (const auto& put : crowd) EXPECT_TRUE(Succeeds(put.Wait()));
    for (const auto& head : readers) EXPECT_TRUE(Fails(head.Wait(), Code::kNotFound));
    Rig::TearDown();
  }

  std::vector<Future<PutResult>> crowd;
  std::vector<Future<ObjectInfo>> readers;
};

TEST_F(Callers, TakeTurnsInEveryRequestOfTheirCalls) {
  const Store mine = OpenCrowded().ForCaller({2});
  ASSERT_TRUE(Succeeds(mine.Put("mine", Pattern(6 * kMiB)).Wait()));
  const Reader reader = mine.OpenReader("mine").Wait().value();
  while (!reader.Read().Wait().value().empty()) {
  }
  const MultipartUpload upload = mine.BeginUpload("parts").Wait().value();
  EXPECT_TRUE(Succeeds(upload.Complete({upload.PutPart(1, "x").Wait().value()}).Wait()));
  EXPECT_LT(Elapsed(), 4s);
}

TEST_F(Callers, ARepeatGoesBeforeItsCallersOtherRequests) {
  const Store store = OpenCrowded();
  ASSERT_TRUE(Succeeds(store.ForCaller({.id = 1, .repeats = true}).Put("repeat", "x").Wait()));
  EXPECT_LT(Elapsed(), 1s);
  ASSERT_TRUE(Succeeds(store.ForCaller({1}).Put("new", "x").Wait()));
  EXPECT_GT(Elapsed(), 9s);
}

TEST_F(Callers, AWriteCancelledInFlightIsRecognisedByItsId) {
  const Store store = Open({{"conditional_put", "trust"}});
  model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
  const auto put = store.Put("k", "x", {.condition = Condition::Absent()});
  loop.RunUntil([this] { return Stored("k").has_value(); });
  put.Cancel();
  const Result<PutResult> result = put.Wait();
  ASSERT_TRUE(Fails(result, Code::kCancelled));
  EXPECT_FALSE(result.error().write_id().empty());
  EXPECT_EQ(store.Head("k").Wait().value().write_id, result.error().write_id());
}

}  // namespace
}  // namespace tidegate::sim
