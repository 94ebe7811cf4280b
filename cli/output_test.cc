#include <gtest/gtest.h>

#include "cli/format.h"
#include "cli/json_line.h"
#include "cli/progress_line.h"

namespace tidegate::cli {
namespace {

using std::chrono::milliseconds;
using transfer::Progress;

constexpr Progress kHalfway = {.found = 6000,
                               .done = 3000,
                               .bytes_found = 6000 << 10,
                               .bytes_done = 3000 << 10,
                               .all_found = true};

Metrics Throttled() {
  return {{{.request_class = "write", .rate = 298.4, .queued = 200, .throttles = 9}}};
}

TEST(FormatTest, FiguresAreRoundedForPeople) {
  EXPECT_EQ(FormatCount(999), "999");
  EXPECT_EQ(FormatCount(1234567), "1,234,567");
  EXPECT_EQ(FormatCount(1, "file"), "1 file");
  EXPECT_EQ(FormatSize(999), "999 B");
  EXPECT_EQ(FormatSize(1023), "1.0 KiB");
  EXPECT_EQ(FormatSize(200 << 20), "200 MiB");
  EXPECT_EQ(FormatRate(0.5), "0.5");
  EXPECT_EQ(FormatTimeLeft(59.2), "1 min 00 s");
  EXPECT_EQ(FormatTimeLeft(7800), "2 h 10 min");
}

TEST(FormatTest, TextIsCutBetweenCharacters) {
  EXPECT_EQ(FitToWidth("abcdef", 6), "abcdef");
  EXPECT_EQ(FitToWidth("abcdefg", 6), "abc...");
  EXPECT_EQ(FitToWidth("日本語日本語", 8), "日本...");
  EXPECT_EQ(FitToWidth("abc", 0), "");
}

TEST(ProgressLineTest, ShowsDoneRateTimeLeftAndPace) {
  EXPECT_EQ(ProgressLine().Render(0.1, kHalfway, {}, 80), "");
  EXPECT_EQ(ProgressLine().Render(10, kHalfway, {}, 80),
            "3,000/6,000 files, 2.9 MiB/5.9 MiB, 300 KiB/s, 10 s left");
  EXPECT_EQ(ProgressLine().Render(10, kHalfway, Throttled(), 80),
            "3,000/6,000 files, 2.9 MiB/5.9 MiB, 300 KiB/s, 10 s left, paced to 298 writes/s");
}

TEST(ProgressLineTest, NamesTheCauseOfThrottles) {
  const auto line_for = [](ThrottleCause cause) {
    Metrics metrics = Throttled();
    metrics.limits[0].cause = cause;
    return ProgressLine().Render(10, kHalfway, metrics, 200);
  };
  EXPECT_TRUE(line_for(ThrottleCause::kLimit).ends_with("298 writes/s by a limit"));
  EXPECT_TRUE(line_for(ThrottleCause::kStrayErrors).ends_with("left, retrying stray errors"));
  EXPECT_TRUE(line_for(ThrottleCause::kNeighbour).ends_with("by a neighbour that does not pace"));
}

TEST(ProgressLineTest, PromisesNoEndWhileListing) {
  Progress listing = kHalfway;
  listing.all_found = false;
  EXPECT_EQ(ProgressLine().Render(10, listing, {}, 80), "3,000/6,000+ files, 2.9 MiB, 300 KiB/s");
}

TEST(ProgressLineTest, FitsEveryWidth) {
  for (std::size_t width = 0; width < 90; ++width) {
    EXPECT_LE(ProgressLine().Render(10, kHalfway, Throttled(), width).size(), width);
  }
  EXPECT_EQ(ProgressLine().Render(10, kHalfway, Throttled(), 45),
            "3,000/6,000 files, paced to 298 writes/s");
}

TEST(ProgressLineTest, ALongWaitSaysWhy) {
  ProgressLine line;
  line.Render(10, kHalfway, {}, 80);
  EXPECT_EQ(line.Render(14, kHalfway, {{{.in_flight = 2}}}, 80),
            "3,000/6,000 files, waiting 4 s for the store to finish 2 requests");
  const Error error(Code::kThrottled, "", {.http_status = 503, .provider_code = "SlowDown"});
  line.OnRetry(14, {.error = error, .delay = milliseconds(5000)});
  EXPECT_EQ(line.Render(15, kHalfway, {}, 80),
            "3,000/6,000 files, waiting 5 s: retrying after HTTP 503 SlowDown");
}

TEST(JsonLineTest, AnyKeyGivesOneLineOfAscii) {
  EXPECT_EQ(JsonLine("ls", {.url = "a\"\n\x1b\xff\u00e9", .size = 0}),
            R"({"op":"ls","url":"a\"\n\u001b\ufffd\u00e9","size":0})");
}

TEST(JsonLineTest, AnErrorComesWithItsFieldsAndItsCause) {
  const Error error(Code::kTimeout, "late",
                    {503, "SlowDown", "id", 3, milliseconds(1500), true,
                     std::make_shared<Error>(Code::kThrottled, "slow")});
  EXPECT_EQ(JsonLine("cp", {.error = error}),
            R"({"op":"cp","error":{"code":"timeout","message":"late","http_status":503,)"
            R"("provider_code":"SlowDown","request_id":"id","attempts":3,"retry_after":1.5,)"
            R"("maybe_applied":true,"cause":{"code":"throttled","message":"slow","attempts":0,)"
            R"("maybe_applied":false}}})");
}

}  // namespace
}  // namespace tidegate::cli
