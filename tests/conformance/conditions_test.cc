// Conditional reads and writes, alone and in races.

#include <sys/wait.h>

#include <array>
#include <functional>
#include <future>

#include "tests/conformance/conformance.h"
#include "tests/scratch_folder.h"

namespace tidegate::test {
namespace {

// The position of the one write that succeeded. All others must have failed with `loss`.
std::size_t SoleWinner(const std::vector<Future<PutResult>>& writes, Code loss) {
  std::vector<std::size_t> winners;
  for (std::size_t i = 0; i < writes.size(); ++i) {
    if (writes[i].Wait()) {
      winners.push_back(i);
    } else {
      EXPECT_TRUE(Fails(writes[i], loss));
    }
  }
  EXPECT_EQ(winners.size(), 1U);
  return winners.at(0);
}

using Write = std::function<Result<PutResult>(const Bytes& data, const Condition& condition)>;

// `write` writes to the key "a".
void CheckConditionalWrites(const Store& store, const Abilities& can, std::size_t size,
                            const Write& write) {
  SCOPED_TRACE(size);
  const Bytes first = Pattern(size, 1);
  const Bytes second = Pattern(size, 2);
  const std::string old = write(first, Condition::Absent()).value().revision;
  const Result<PutResult> again = write(first, Condition::Absent());
  ASSERT_TRUE(Fails(again, Code::kAlreadyExists));
  EXPECT_FALSE(again.error().maybe_applied());
  if (!can.put_if_unchanged) {
    EXPECT_TRUE(Fails(write(second, Condition::Unchanged(old)), Code::kUnsupported));
    store.Delete("a").Wait().value();
    return;
  }

  const std::string fresh = write(second, Condition::Unchanged(old)).value().revision;
  EXPECT_TRUE(Fails(write(first, Condition::Unchanged(old)), Code::kPreconditionFailed));
  const GetResult got = store.Get("a").Wait().value();
  EXPECT_TRUE(got.bytes == second);
  EXPECT_EQ(got.info.revision, fresh);

  store.Delete("a").Wait().value();
  EXPECT_TRUE(Fails(write(first, Condition::Unchanged(fresh)), Code::kPreconditionFailed));
  EXPECT_TRUE(Fails(store.Head("a"), Code::kNotFound));
}

TEST_P(Conformance, SupportsTellsTheTruthAndTheProbeLeavesNothing) {
  EXPECT_EQ(store().Supports(Feature::kPutIfAbsent).Wait().value(), can().put_if_absent);
  EXPECT_EQ(store().Supports(Feature::kPutIfUnchanged).Wait().value(), can().put_if_unchanged);
  EXPECT_EQ(ListAll(), Keys{});
}

TEST_P(Conformance, DisabledConditionsAreRefused) {
  const Store plain = Open("", {{"conditional_put", "disabled"}});
  EXPECT_FALSE(plain.Supports(Feature::kPutIfAbsent).Wait().value());
  EXPECT_TRUE(Fails(plain.Put("a", "data", {Condition::Absent()}), Code::kUnsupported));
  EXPECT_EQ(ListAll(), Keys{});
}

TEST_P(Conformance, ReadsHonourConditions) {
  const std::string stale = Put("a", "old");
  const std::string fresh = Put("a", "new");
  const auto expect = [this](const char* key, const Condition& condition, const Code* code) {
    const auto judge = [code](const auto& future) {
      return code == nullptr ? Succeeds(future) : Fails(future, *code);
    };
    for (const Range& range : {Range{}, Range{1, 1}, Range{0, 0}, Range{50}}) {
      EXPECT_TRUE(judge(store().Get(key, {range, condition}))) << range.offset;
      EXPECT_TRUE(judge(store().GetRanges(key, {range}, {condition}))) << range.offset;
      EXPECT_TRUE(judge(store().OpenReader(key, {range, condition}))) << range.offset;
    }
  };
  const Code replaced = Code::kPreconditionFailed;
  const Code same = Code::kNotModified;
  const Code missing = Code::kNotFound;
  expect("a", Condition::Unchanged(fresh), nullptr);
  expect("a", Condition::Changed(stale), nullptr);
  expect("a", Condition::Unchanged(stale), &replaced);
  expect("a", Condition::Changed(fresh), &same);
  expect("missing", Condition::Changed(fresh), &missing);
}

TEST_P(Conformance, PutHonoursConditions) {
  if (Refuses(Feature::kPutIfAbsent)) return;
  for (const std::size_t size : SmallAndLarge()) {
    CheckConditionalWrites(store(), can(), size,
                           [this](const Bytes& data, const Condition& condition) {
                             return store().Put("a", data, {condition}).Wait();
                           });
  }
}

TEST_P(Conformance, AWriterHonoursConditions) {
  if (Refuses(Feature::kPutIfAbsent)) return;
  for (const std::size_t size : SmallAndLarge()) {
    CheckConditionalWrites(store(), can(), size,
                           [this](const Bytes& data, const Condition& condition) {
                             return Stream("a", data, {condition});
                           });
  }
}

TEST_P(Conformance, CopyHonoursConditions) {
  if (Refuses(Feature::kPutIfAbsent)) return;
  for (const std::size_t size : SmallAndLarge()) {
    CheckConditionalWrites(store(), can(), size,
                           [this](const Bytes& data, const Condition& condition) {
                             Put("source", data);
                             return store().Copy("source", "a", {condition}).Wait();
                           });
  }
}

TEST_P(Conformance, AWritersConditionIsCheckedAtFinish) {
  if (Refuses(Feature::kPutIfAbsent)) return;
  for (const std::size_t size : SmallAndLarge()) {
    const std::string key = std::to_string(size);
    Writer writer = store().OpenWriter(key, {Condition::Absent()}).value();
    ASSERT_TRUE(Succeeds(writer.Write(Pattern(size))));
    Put(key, "rival");
    EXPECT_TRUE(Fails(writer.Finish(), Code::kAlreadyExists));
    EXPECT_EQ(Read(key), "rival");
  }
}

TEST_P(Conformance, ADeleteHonoursItsConditionOrIsRefused) {
  const bool enforced = can().delete_if_unchanged && !on_minio();
  EXPECT_EQ(store().Supports(Feature::kDeleteIfUnchanged).Wait().value(), enforced);
  const DeleteOptions stale{.condition = Condition::Unchanged(Put("a", "old"))};
  const DeleteOptions fresh{.condition = Condition::Unchanged(Put("a", "new"))};
  EXPECT_TRUE(
      Fails(store().Delete("a", stale), enforced ? Code::kPreconditionFailed : Code::kUnsupported));
  EXPECT_TRUE(
      Fails(store().Delete("a", {.condition = Condition::Absent()}), Code::kInvalidArgument));
  EXPECT_EQ(Read("a"), "new");
  // The second time, the object is missing.
  for (int round = 0; round < 2; ++round) {
    const Future<void> deleted = store().Delete("a", fresh);
    EXPECT_TRUE(enforced ? Succeeds(deleted) : Fails(deleted, Code::kUnsupported));
    EXPECT_EQ(ListAll(), enforced ? Keys{} : Keys{"a"});
  }
}

TEST_P(Conformance, ABestEffortWorksOnEveryStore) {
  const Condition absent = Condition::Absent().BestEffort();
  Put("source", "copied");
  for (const std::size_t size : SmallAndLarge()) {
    SCOPED_TRACE(size);
    const Condition stale =
        Condition::Unchanged(store().Put("a", Pattern(size), {absent}).Wait().value().revision)
            .BestEffort();
    EXPECT_TRUE(Fails(store().Put("a", Pattern(size, 1), {absent}), Code::kAlreadyExists));
    EXPECT_TRUE(Fails(store().Copy("source", "a", {absent}), Code::kAlreadyExists));
    const Condition fresh =
        Condition::Unchanged(store().Put("a", Pattern(size, 2), {stale}).Wait().value().revision)
            .BestEffort();
    EXPECT_TRUE(Fails(store().Put("a", Pattern(size, 3), {stale}), Code::kPreconditionFailed));
    EXPECT_TRUE(Fails(store().Delete("a", {.condition = stale}), Code::kPreconditionFailed));
    EXPECT_TRUE(Read("a") == Pattern(size, 2).view());
    EXPECT_TRUE(Succeeds(store().Delete("a", {.condition = fresh})));
    EXPECT_TRUE(Succeeds(store().Delete("a", {.condition = fresh})));
    EXPECT_EQ(ListAll(), Keys{"source"});
  }
  EXPECT_TRUE(Succeeds(store().Copy("source", "a", {absent})));
  EXPECT_EQ(Read("a"), "copied");
}

TEST_P(Conformance, ARevisionThatWasNeverGivenMatchesNothing) {
  Put("a", "old");
  for (const char* revision : {"", "*", "made-up", "a\r\nb: c"}) {
    EXPECT_FALSE(store().Put("a", "new", {Condition::Unchanged(revision)}).Wait()) << revision;
  }
  EXPECT_EQ(Read("a"), "old");
}

TEST_P(Conformance, OneOfManyCreatorsWins) {
  if (Refuses(Feature::kPutIfAbsent)) return;
  const std::array<Store, 3> stores = {store(), Open(), Open()};
  for (int round = 0; round < 10; ++round) {
    const std::string key = "round/" + std::to_string(round) + "/key";
    // In odd rounds all write the same bytes, which must not look like a win.
    const auto body = [round](std::size_t i) { return std::to_string(round % 2 == 0 ? i : 0); };
    std::vector<Future<PutResult>> writes;
    for (std::size_t i = 0; i < 9; ++i) {
      writes.push_back(stores.at(i % 3).Put(key, body(i), {Condition::Absent()}));
    }
    const std::size_t winner = SoleWinner(writes, Code::kAlreadyExists);
    EXPECT_EQ(Read(key), body(winner));
  }
}

TEST_P(Conformance, OneOfManyMultipartCreatorsWins) {
  if (Refuses(Feature::kPutIfAbsent)) return;
  std::vector<Writer> writers;
  for (unsigned i = 0; i < 3; ++i) {
    writers.push_back(store().OpenWriter("a", {Condition::Absent()}).value());
    ASSERT_TRUE(Succeeds(writers.back().Write(Pattern(part_size() + 1, i))));
  }
  const std::size_t winner = SoleWinner(
      {writers[0].Finish(), writers[1].Finish(), writers[2].Finish()}, Code::kAlreadyExists);
  EXPECT_TRUE(Read("a") == Pattern(part_size() + 1, winner).view());
}

TEST_P(Conformance, ACounterAdvancesOnceForEachRace) {
  if (Refuses(Feature::kPutIfUnchanged)) return;
  const std::array<Store, 3> stores = {store(), Open(), Open()};
  std::string revision = Put("counter", "0");
  for (int count = 1; count <= 15; ++count) {
    std::vector<Future<PutResult>> writes;
    for (std::size_t i = 0; i < 6; ++i) {
      writes.push_back(
          stores.at(i % 3).Put("counter", std::to_string(count), {Condition::Unchanged(revision)}));
    }
    revision = writes[SoleWinner(writes, Code::kPreconditionFailed)].Wait()->revision;
  }
  EXPECT_EQ(Read("counter"), "15");
}

// Whichever goes first, the swap either fails or is overwritten.
TEST_P(Conformance, ASwapNeverUndoesAPlainWriteOrADelete) {
  if (Refuses(Feature::kPutIfUnchanged)) return;
  const Store rival = Open();
  ASSERT_TRUE(store().Supports(Feature::kPutIfUnchanged).Wait().value());
  for (int round = 0; round < 40; ++round) {
    const Condition unchanged = Condition::Unchanged(Put("dir/a", "old"));
    const Future<PutResult> swap = store().Put("dir/a", "swapped", {unchanged});
    // MinIO ignores If-Match on a key that is gone, so there a delete can be undone.
    const bool remove = round % 2 == 1 && !on_minio() && profile().name != "minio";
    ASSERT_TRUE(remove ? Succeeds(rival.Delete("dir/a")) : Succeeds(rival.Put("dir/a", "plain")));
    EXPECT_TRUE(swap.Wait() || Fails(swap, Code::kPreconditionFailed));
    const Result<GetResult> left = store().Get("dir/a").Wait();
    ASSERT_EQ(left ? left->bytes.view() : "nothing", remove ? "nothing" : "plain");
  }
}

TEST(FileAcrossProcesses, ACounterLosesNoIncrement) {
  constexpr int kEach = 40;
  const ScratchFolder folder;
  const Store store = Client().Open(folder.path()).value();
  store.Put("counter", "0").Wait().value();
  const std::array<int, 3> children = {SpawnIncrement(folder.path(), kEach),
                                       SpawnIncrement(folder.path(), kEach),
                                       SpawnIncrement(folder.path(), kEach)};
  auto thread = std::async(std::launch::async, [&store] { Increment(store, kEach); });
  EXPECT_NO_THROW(Increment(store, kEach));
  EXPECT_NO_THROW(thread.get());
  for (const int child : children) {
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(folder.Read("counter"), std::to_string(5 * kEach));
}

}  // namespace
}  // namespace tidegate::test
