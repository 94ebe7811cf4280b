#include "cli/verdict.h"

#include <gtest/gtest.h>

#include "cli/job_history.h"
#include "cli/job_report.h"

namespace tidegate::cli {
namespace {

// Eight seconds of quick requests, always one in flight.
Activity Healthy() {
  Activity activity{.seconds = 8, .served = 800, .request_seconds = 8, .busy = 8};
  for (int i = 0; i < 800; ++i) activity.latencies.Add(std::chrono::milliseconds(10));
  return activity;
}

// Feeds a JobHistory the metrics of one limit.
class PlayedJob {
 public:
  // The counts are for each `step`.
  void Play(double seconds, std::uint64_t served, std::uint64_t errors, double step = 0.25) {
    for (const double end = now_ + seconds; now_ < end;) {
      limit_.attempts += served + errors;
      limit_.served += served;
      limit_.errors += errors;
      for (std::uint64_t i = 0; i < served; ++i) limit_.latencies.Add(std::chrono::milliseconds(5));
      history.Record(now_ += step, {{limit_}}, 0);
    }
  }

  JobHistory history;

 private:
  double now_ = 0;
  LimitMetrics limit_{.request_class = "write", .in_flight = 1};
};

TEST(VerdictTest, ThrottlesGetTheCauseThatThePacerMostlyNamed) {
  Activity activity = Healthy();
  EXPECT_EQ(Diagnose(activity), Holdup::kNothing);
  activity.throttles = 40;
  EXPECT_EQ(Diagnose(activity), Holdup::kThrottles);
  activity.named_strays = 1;
  EXPECT_EQ(Diagnose(activity), Holdup::kStrayErrors);
  activity.named_limit = 2;
  EXPECT_EQ(Diagnose(activity), Holdup::kLimit);
  activity.named_neighbour = 5;
  EXPECT_EQ(Diagnose(activity), Holdup::kNeighbour);
}

TEST(VerdictTest, AnOldLimitCountsOnlyWhileRequestsQueueForIt) {
  Activity activity = Healthy();
  activity.named_limit = 8;
  EXPECT_EQ(Diagnose(activity), Holdup::kNothing);
  activity.paced = 8;
  EXPECT_EQ(Diagnose(activity), Holdup::kLimit);
  activity.recovering = 8;
  EXPECT_EQ(Diagnose(activity), Holdup::kRecovery);
}

TEST(VerdictTest, TheSameShareOfThrottlesAtAHigherRateIsNoLimit) {
  Activity activity = Healthy();
  activity.paced = activity.named_limit = 8;
  activity.throttles = 24;
  const auto after = [&activity](std::uint64_t served, std::uint64_t throttles) {
    return Diagnose(activity, {}, {.seconds = 8, .served = served, .throttles = throttles});
  };
  EXPECT_EQ(after(200, 6), Holdup::kStrayErrors);
  EXPECT_EQ(after(200, 24), Holdup::kLimit);
  EXPECT_EQ(after(700, 21), Holdup::kLimit);
}

TEST(VerdictTest, LongRequestsAreASlowLinkUnlessSomethingElseExplainsThem) {
  Activity slow = Healthy();
  slow.request_seconds = 800;
  slow.errors = 8;
  EXPECT_EQ(Diagnose(slow), Holdup::kSlowLink);
  slow.errors = 0;
  const auto with = [&slow](auto field, auto value) {
    Activity changed = slow;
    changed.*field = value;
    return Diagnose(changed);
  };
  EXPECT_EQ(with(&Activity::bytes_moved, 8ULL << 30), Holdup::kNothing);
  EXPECT_EQ(with(&Activity::cpu_seconds, 8), Holdup::kNothing);
  EXPECT_EQ(with(&Activity::capped, 8), Holdup::kSettings);
  EXPECT_EQ(with(&Activity::listing, 8), Holdup::kListing);
  EXPECT_EQ(with(&Activity::authenticating, 8), Holdup::kCredentials);
  EXPECT_EQ(with(&Activity::busy, 1), Holdup::kLocal);
}

TEST(VerdictTest, AStallIsAnOutageASpentQuotaOrSilence) {
  Activity activity = Healthy();
  EXPECT_EQ(Diagnose(activity, {.seconds = 0.5, .failures = 9}), Holdup::kNothing);
  EXPECT_EQ(Diagnose(activity, {.seconds = 3, .failures = 9}), Holdup::kOutage);
  EXPECT_EQ(Diagnose(activity, {.seconds = 6}), Holdup::kSilence);
  activity.last_status = 429;
  EXPECT_EQ(Diagnose(activity, {.seconds = 3, .failures = 9}), Holdup::kLimit);
}

TEST(JobHistoryTest, AnOutageCountsFromItsFirstFailureAndLeavesNoStrayErrors) {
  PlayedJob job;
  job.Play(20, 25, 0);
  job.Play(12, 0, 2);
  EXPECT_EQ(job.history.Status(), "held back by an outage for 12 s: every request fails");
  job.Play(28, 25, 0);
  EXPECT_EQ(job.history.holdup(), Holdup::kNothing);
  EXPECT_EQ(job.history.course().by_holdup.size(), 2);
  EXPECT_EQ(Conclusion(job.history.course()),
            "Held back by an outage for 12 s of 1 min 00 s: every request fails.");
}

TEST(JobHistoryTest, AWeekFitsIntoFewPointsAndLosesNothing) {
  PlayedJob job;
  job.Play(7 * 86400, 1, 0, /*step=*/60);
  const JobHistory::Course course = job.history.course();
  EXPECT_LE(course.points.size(), JobHistory::kMostPoints);
  EXPECT_GE(course.points.size(), JobHistory::kMostPoints / 2);
  Activity sum;
  for (const auto& point : course.points) sum += point.activity;
  EXPECT_EQ(sum.served, 7 * 1440);
  EXPECT_EQ(sum.latencies.count(), 7 * 1440);
  EXPECT_LT(course.points.front().activity.seconds, sum.seconds / 50);
}

TEST(JobReportTest, NamesAreEscapedAndSecretsHidden) {
  const std::string name = "<script>&https://user:hunter2@host/a";
  const std::string page = ReportPage({.verb = "cp",
                                       .subject = name,
                                       .first_failure = name,
                                       .metrics = {{{.bucket = name, .attempts = 1}}}});
  EXPECT_NE(page.find("&lt;script&gt;&amp;"), std::string::npos);
  for (const char* banned : {"<script", "hunter2", "nan"}) {
    EXPECT_EQ(page.find(banned), std::string::npos) << banned;
  }
}

TEST(LatencyHistogramTest, PercentilesAreWithinSevenPercent) {
  EXPECT_FALSE(LatencyHistogram().Percentile(50));
  for (std::int64_t micros = 8; micros < 3'600'000'000; micros += 1 + micros / 20) {
    LatencyHistogram times;
    times.Add(std::chrono::microseconds(micros));
    EXPECT_NEAR(times.Percentile(50)->count() * 1e6 / micros, 1, 0.07) << micros;
  }
  LatencyHistogram times;
  for (int i = 1; i <= 100; ++i) times.Add(std::chrono::milliseconds(i));
  EXPECT_NEAR(times.Percentile(90)->count(), 0.09, 0.006);
  const LatencyHistogram earlier = times;
  times.Add(std::chrono::hours(1000));
  times -= earlier;
  EXPECT_EQ(times.count(), 1);
  EXPECT_GT(times.Percentile(0)->count(), 3600);
}

}  // namespace
}  // namespace tidegate::cli
