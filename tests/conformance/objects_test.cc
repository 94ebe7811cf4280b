// Reading, writing, copying and streaming one object.

#include <chrono>
#include <cstdint>
#include <utility>

#include "base/text.h"
#include "tests/conformance/conformance.h"

namespace tidegate::test {
namespace {

// Ranges of "0123456789", and their bytes.
std::vector<std::pair<Range, std::string>> DigitRanges() {
  return {{{}, "0123456789"},
          {{0, 1}, "0"},
          {{2, 3}, "234"},
          {{7}, "789"},
          {{9, 1}, "9"},
          {{0, 10}, "0123456789"},
          {{8, 100}, "89"},
          {{3, UINT64_MAX}, "3456789"},
          {{4, 0}, ""},
          {{10}, ""},
          {{11, 5}, ""},
          {{UINT64_MAX, UINT64_MAX}, ""},
          {Range::Last(3), "789"},
          {Range::Last(0), ""},
          {Range::Last(100), "0123456789"},
          {Range::Last(UINT64_MAX), "0123456789"},
          {{.offset = 4, .length = 2, .from_end = true}, "67"}};
}

Result<std::string> Drain(const Reader& reader, std::size_t most_at_once) {
  std::string all;
  while (true) {
    const Result<Bytes> piece = reader.Read().Wait();
    if (!piece) return piece.error();
    if (piece->empty()) return all;
    EXPECT_LE(piece->size(), most_at_once);
    all += piece->view();
  }
}

TEST_P(Conformance, AllVerbsAgreeOnAnObject) {
  const Bytes data = Pattern(1000);
  const std::string revision = Put("dir/a", data);
  const GetResult got = store().Get("dir/a").Wait().value();
  EXPECT_TRUE(got.bytes == data);
  EXPECT_NE(revision, "");
  for (const ObjectInfo& info :
       {got.info, store().Head("dir/a").Wait().value(), store().List().Wait().value().objects.at(0),
        store().OpenReader("dir/a").Wait().value().info()}) {
    EXPECT_EQ(info.key, "dir/a");
    EXPECT_EQ(info.size, 1000U);
    EXPECT_EQ(info.revision, revision);
    EXPECT_EQ(info.modified.time_since_epoch() > std::chrono::years(50), can().dated);
    EXPECT_LT(std::chrono::abs(info.modified - got.info.modified), std::chrono::seconds(2));
  }
}

TEST_P(Conformance, AnOverwriteReplacesTheBytesAndTheRevision) {
  const std::string first = Put("a", "longer");
  const std::string second = Put("a", "one");
  EXPECT_EQ(Read("a"), "one");
  EXPECT_NE(first, second);
  EXPECT_NE(Put("a", "two"), second);
}

TEST_P(Conformance, AMissingObjectIsNotFound) {
  Put("a/b");
  for (const char* key : {"missing", "a", "a/b/c"}) {
    SCOPED_TRACE(key);
    EXPECT_TRUE(Fails(store().Get(key), Code::kNotFound));
    EXPECT_TRUE(Fails(store().Get(key, {.range = {.length = 0}}), Code::kNotFound));
    EXPECT_TRUE(Fails(store().GetRanges(key, {{0, 1}}), Code::kNotFound));
    EXPECT_TRUE(Fails(store().Head(key), Code::kNotFound));
    EXPECT_TRUE(Fails(store().OpenReader(key), Code::kNotFound));
    EXPECT_TRUE(Fails(store().Copy(key, "copy"), Code::kNotFound));
  }
  EXPECT_EQ(ListAll(), Keys{"a/b"});
}

TEST_P(Conformance, RangesAreClippedToTheObject) {
  Put("a", "0123456789");
  const Reader reader = store().OpenReader("a", {.range = {.length = 0}}).Wait().value();
  for (const auto& [range, bytes] : DigitRanges()) {
    SCOPED_TRACE(range.offset);
    const GetResult got = store().Get("a", {.range = range}).Wait().value();
    EXPECT_EQ(got.bytes.view(), bytes);
    EXPECT_EQ(got.info.size, 10U);
    EXPECT_EQ(reader.ReadAt(range).Wait().value().view(), bytes);
    EXPECT_EQ(Drain(store().OpenReader("a", {.range = range}).Wait().value(), 10).value(), bytes);
  }
}

TEST_P(Conformance, GetRangesKeepsTheOrderAsked) {
  Put("a", "0123456789");
  std::vector<Range> ranges;
  Keys expected;
  for (const auto& [range, bytes] : DigitRanges()) {
    ranges.push_back(range);
    expected.push_back(bytes);
  }
  for (const std::uint64_t gap : {std::uint64_t{0}, std::uint64_t{2}, UINT64_MAX}) {
    Keys got;
    for (const Bytes& bytes : store().GetRanges("a", ranges, {.merge_gap = gap}).Wait().value()) {
      got.emplace_back(bytes.view());
    }
    EXPECT_EQ(got, expected) << gap;
    EXPECT_TRUE(
        store().GetRanges("a", {{8, 1}, {0, 1}, {3, 2}}, {.merge_gap = gap}).Wait().value() ==
        (std::vector<Bytes>{"8", "0", "34"}));
  }
  EXPECT_TRUE(store().GetRanges("a", {}).Wait().value().empty());
}

TEST_P(Conformance, AnEmptyObjectIsAnObject) {
  Put("put", "");
  ASSERT_TRUE(Succeeds(Stream("streamed", "")));
  ASSERT_TRUE(Succeeds(store().Copy("put", "copied")));
  ASSERT_TRUE(Succeeds(store().Copy("put", "created", {.condition = AbsentIfEnforced()})));
  ASSERT_EQ(ListAll(), (Keys{"copied", "created", "put", "streamed"}));
  for (const std::string& key : ListAll()) {
    for (const Range& range : {Range{}, Range{0, 1}, Range{5}, Range::Last(5)}) {
      const GetResult got = store().Get(key, {.range = range}).Wait().value();
      EXPECT_EQ(got.bytes.size() + got.info.size, 0U);
    }
    EXPECT_EQ(Drain(store().OpenReader(key).Wait().value(), 0).value(), "");
  }
}

TEST_P(Conformance, LargeObjectsComeBackWhole) {
  const Bytes data = Pattern(2 * part_size() + 1);
  Put("a", data);
  ASSERT_TRUE(Succeeds(store().Copy("a", "b")));
  EXPECT_TRUE(Read("b") == data.view());
  EXPECT_TRUE(Drain(store().OpenReader("a").Wait().value(), part_size()).value() == data.view());
  const Range across{part_size() - 5, part_size() + 3};
  const Reader reader = store().OpenReader("a", {.range = across}).Wait().value();
  EXPECT_TRUE(reader.ReadAt({1, 2}).Wait().value() == data.Slice(1, 2));
  EXPECT_TRUE(Drain(reader, part_size()).value() ==
              data.Slice(across.offset, *across.length).view());
}

TEST_P(Conformance, AWriterGetsThePartBoundariesRight) {
  for (const std::size_t size : {part_size(), part_size() + 1, 2 * part_size()}) {
    const Bytes data = Pattern(size, size);
    const PutResult put = Stream("a", data, {.expected_size = part_size() + 1}).value();
    const GetResult got = store().Get("a").Wait().value();
    EXPECT_TRUE(got.bytes == data) << size;
    EXPECT_EQ(got.info.revision, put.revision);
  }
}

TEST_P(Conformance, AWriterServesCallsInOrderWithRoomForOnePart) {
  const Bytes data = Pattern(2 * part_size() + 9);
  Writer writer =
      Open("", {{"max_buffer_bytes", std::to_string(part_size())}}).OpenWriter("a").value();
  const std::vector<Future<void>> writes = {writer.Write(data.Slice(0, 4)), writer.Write(""),
                                            writer.Write(data.Slice(4))};
  EXPECT_TRUE(Succeeds(writer.Finish()));
  for (const Future<void>& write : writes) EXPECT_TRUE(Succeeds(write));
  EXPECT_FALSE(writer.Write("late").Wait());
  EXPECT_TRUE(Read("a") == data.view());
}

TEST_P(Conformance, AnUnfinishedWriterChangesNothing) {
  Put("a", "old");
  for (const std::size_t size : SmallAndLarge()) {
    {
      Writer dropped = store().OpenWriter("a").value();
      Writer aborted = store().OpenWriter("new/b").value();
      ASSERT_TRUE(Succeeds(dropped.Write(Pattern(size))));
      ASSERT_TRUE(Succeeds(aborted.Write(Pattern(size))));
      // GooseFS writes to a scratch file in the target's directory, and so makes that at once.
      EXPECT_EQ(ListAll({.delimiter = profile().name == "goosefs" ? "" : "/"}), Keys{"a"});
      EXPECT_TRUE(Succeeds(aborted.Abort()));
      EXPECT_FALSE(aborted.Finish().Wait());
    }
    EXPECT_EQ(Read("a"), "old");
    EXPECT_EQ(ListAll(), Keys{"a"});
  }
}

TEST_P(Conformance, AReaderNeverMixesRevisions) {
  const Bytes old = Pattern(part_size() + 100, 1);
  Put("a", old);
  const Reader reader = store().OpenReader("a").Wait().value();
  const Reader idle = store().OpenReader("a", {.range = {.length = 0}}).Wait().value();
  Put("a", Pattern(old.size(), 2));
  // What was fetched ahead may still be served.
  const Result<std::string> rest = Drain(reader, part_size());
  EXPECT_TRUE(rest ? *rest == old.view() : rest.error().code() == Code::kPreconditionFailed);
  EXPECT_TRUE(Fails(idle.ReadAt({0, 10}), Code::kPreconditionFailed));
  ASSERT_TRUE(Succeeds(store().Delete("a")));
  EXPECT_FALSE(idle.ReadAt({0, 10}).Wait());
}

TEST_P(Conformance, ACopyStandsAlone) {
  Put("a", "first");
  Put("b", "old");
  const PutResult copied = store().Copy("a", "b").Wait().value();
  Put("a", "second");
  EXPECT_EQ(Read("b"), "first");
  EXPECT_EQ(store().Head("b").Wait().value().revision, copied.revision);
  // A store may refuse this, but must not lose the object.
  store().Copy("a", "a").WaitFor(std::chrono::minutes(1));
  EXPECT_EQ(Read("a"), "second");
}

TEST_P(Conformance, TypeAndMetadataTravelWithTheObject) {
  const std::string type = "text/csv; charset=utf-8";
  const std::string mixed = can().plain_metadata_names ? "Mixed-Case-1" : "Mixed-Case_1.x";
  Metadata metadata = {{mixed, "Some Value"},           {"unicode", "naïve 日本語 😀"},
                       {"marks", "a=b; \"c\" <d> %41"}, {"encoded", "=?UTF-8?B?YQ==?="},
                       {"spaces", " two  blanks "},     {"lines", "a\r\nb: c"}};
  const PutOptions options{.content_type = type, .metadata = metadata};
  if (!store().Supports(Feature::kMetadata).Wait().value()) {
    ASSERT_TRUE(!can().metadata ||
                GetParam().medium == Medium::kFile);  // That depends on the disk.
    EXPECT_TRUE(Fails(store().Put("put", "data", options), Code::kUnsupported));
    return;
  }
  ASSERT_TRUE(can().metadata);
  const Bytes large = Pattern(part_size() + 1);
  ASSERT_TRUE(Succeeds(store().Put("put", "data", options)));
  ASSERT_TRUE(Succeeds(Stream("large", large, {AbsentIfEnforced(), type, metadata})));
  ASSERT_TRUE(Succeeds(store().Copy("put", "copied")));
  ASSERT_TRUE(Succeeds(store().Copy("large", "created", {.condition = AbsentIfEnforced()})));
  if (can().plain_metadata_names) {
    EXPECT_TRUE(Fails(store().Put("a", "", {.metadata = {{"a_b", "c"}}}), Code::kInvalidArgument));
  }
  metadata[internal::Lower(mixed)] = metadata.extract(mixed).mapped();
  const ListPage page = store().List().Wait().value();
  EXPECT_EQ(page.objects.size(), 4U);
  for (const ObjectInfo& listed : page.objects) {
    SCOPED_TRACE(listed.key);
    EXPECT_TRUE(listed.content_type.empty() && listed.metadata.empty());
    for (const ObjectInfo& info :
         {store().Head(listed.key).Wait().value(),
          store().Get(listed.key, {.range = {1, 1}}).Wait().value().info}) {
      EXPECT_EQ(info.content_type, type);
      EXPECT_EQ(info.metadata, metadata);
    }
  }
  Put("put");
  EXPECT_EQ(store().Head("put").Wait().value().metadata, Metadata{});
}

TEST_P(Conformance, BadOptionsAreRefusedBeforeAnythingIsWritten) {
  for (const PutOptions& options : std::vector<PutOptions>{{.condition = Condition::Changed("x")},
                                                           {.content_type = "a\r\nb: c"},
                                                           {.metadata = {{"a b", "c"}}},
                                                           {.metadata = {{"", "c"}}},
                                                           {.metadata = {{"a", "1"}, {"A", "2"}}},
                                                           {.metadata = {{"a", "\xff"}}}}) {
    EXPECT_TRUE(Fails(store().Put("a", "data", options), Code::kInvalidArgument));
    EXPECT_TRUE(
        Fails(store().OpenWriter("a", {options.condition, options.content_type, options.metadata}),
              Code::kInvalidArgument));
  }
  EXPECT_TRUE(Fails(store().Get("a", {.condition = Condition::Absent()}), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(store().Put("", "data"), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(store().Delete(""), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(store().List({.page_size = 0}), Code::kInvalidArgument));
  EXPECT_EQ(ListAll(), Keys{});
}

TEST_P(Conformance, TheLongestTimeoutDoesNotOverflow) {
  const Timeout timeout = std::chrono::nanoseconds::max();
  EXPECT_TRUE(Succeeds(store().Put("a", "data", {.timeout = timeout})));
  EXPECT_TRUE(Succeeds(Stream("b", "data", {.timeout = timeout})));
  EXPECT_TRUE(Succeeds(store().Get("a", {.timeout = timeout})));
  EXPECT_TRUE(Succeeds(store().GetRanges("a", {{0, 1}}, {.timeout = timeout})));
  EXPECT_TRUE(Succeeds(store().Head("a", HeadOptions{.timeout = timeout})));
  EXPECT_TRUE(Succeeds(store().Copy("a", "b", {.timeout = timeout})));
  EXPECT_TRUE(Succeeds(store().List({.timeout = timeout})));
  EXPECT_TRUE(Succeeds(store().Delete("a", DeleteOptions{.timeout = timeout})));
}

TEST_P(Conformance, ACancelledWriteTellsWhetherItMayHaveLanded) {
  for (int i = 0; i < 10; ++i) {
    const std::string key = std::to_string(i);
    const Future<PutResult> call = store().Put(key, "data");
    call.Cancel();
    const Result<PutResult> put = call.Wait();
    EXPECT_TRUE(put || Fails(put, Code::kCancelled));
    if (put || !put.error().maybe_applied()) {
      EXPECT_EQ(store().Head(key).Wait().has_value(), put.has_value());
    }
  }
}

}  // namespace
}  // namespace tidegate::test
