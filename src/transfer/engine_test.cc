#include <algorithm>
#include <future>
#include <memory>
#include <random>
#include <set>

#include "transfer/copy_queue.h"
#include "transfer/local_disk.h"
#include "transfer/testing.h"

namespace tidegate::transfer {
namespace {

using JobTest = TransferTest;

TEST_F(JobTest, AnErrorThatIsFatalToTheJobIsReportedOnceAndStopsIt) {
  for (const Code code : {Code::kBucketNotFound, Code::kUnauthenticated, Code::kUnreachable}) {
    errors_.clear();
    Job job(*this);
    job.Fail({code, "first"}, "a");
    job.Fail({code, "second"}, "b");
    job.Fail(Stopped(), "c");
    EXPECT_TRUE(job.stopped());
    EXPECT_EQ(errors_, std::vector<std::string>{"first"});
  }
}

TEST_F(JobTest, OtherErrorsAreAllReported) {
  Job job(*this);
  job.Fail({Code::kPermissionDenied, "first"}, "a");
  EXPECT_FALSE(job.progress().outcome_unknown);
  job.Fail({Code::kOutcomeUnknown, "second"}, "b");
  EXPECT_FALSE(job.stopped());
  EXPECT_EQ(job.progress().failed, 2U);
  EXPECT_TRUE(job.progress().outcome_unknown);
}

TEST_F(JobTest, StopAbandonsWorkThatIsBlocked) {
  std::promise<void> release;
  Job job(*this);
  should_stop_ = [] { return true; };
  const Status seen = job.Wait(job.Offload([released = release.get_future().share()] {
    released.wait();
    return Status();
  }));
  release.set_value();
  ASSERT_FALSE(seen);
  EXPECT_EQ(seen.error().code(), Code::kCancelled);
}

TEST_F(JobTest, OffloadedStepsInARowShareOneThread) {
  Job job(*this);
  const auto count_steps = [] {
    thread_local int steps = 0;
    return Result<int>(++steps);
  };
  for (int step = 1; step <= 5; ++step) EXPECT_EQ(job.Wait(job.Offload(count_steps)).value(), step);
}

class CopyQueueTest : public TransferTest {
 protected:
  void Start(CopyLimits limits) {
    queue_ = std::make_unique<CopyQueue>(
        job_, limits, [this, limits](const FileCopy& file, const Result<Copied>& copied) {
          if (copied) ended_.push_back(file.to_key);
          if (!copied) job_.Fail(copied.error(), file.url());
          EXPECT_LE(queue_->small_under_way(), limits.small_files);
          EXPECT_LE(queue_->large_under_way(), limits.large_files);
          EXPECT_LE(queue_->bytes_reserved(), limits.bytes);
        });
  }

  void Add(const std::string& key, std::size_t size) {
    sent_[key] = std::string(size, static_cast<char>('a' + sent_.size() % 26));
    Fill("from", {{key, sent_[key]}});
    queue_->Add({.from = &from_,
                 .from_key = key,
                 .to = &to_,
                 .to_key = key,
                 .seen = Version{size},
                 .options = &options_});
  }

  const Location from_ = At("from", {{"part_size", "64"}});
  const Location to_ = At("to", {{"part_size", "64"}, {"max_buffer_bytes", "256"}});
  const Options options_{};
  Job job_{*this};
  std::unique_ptr<CopyQueue> queue_;
  Objects sent_;
  std::vector<std::string> ended_;
};

TEST_F(CopyQueueTest, StartsAsManyFilesAsItsLimitsAllow) {
  Start({.small_files = 3, .large_files = 2, .largest_small_file = 100, .waiting = 5});
  for (int i = 0; i < 5; ++i) {
    EXPECT_FALSE(queue_->full());
    Add("large" + std::to_string(i), 101);
    Add("small" + std::to_string(i), 100);
  }
  EXPECT_TRUE(queue_->full());
  EXPECT_EQ(queue_->small_under_way(), 3U);
  EXPECT_EQ(queue_->large_under_way(), 2U);
  job_.Join();
  EXPECT_EQ(Contents("to"), sent_);
  EXPECT_EQ(queue_->bytes_reserved(), 0U);
}

TEST_F(CopyQueueTest, LargeFilesDoNotHoldUpSmallOnes) {
  Start({.large_files = 1, .largest_small_file = 100});
  Add("large1", 6400);
  Add("large2", 6400);
  Add("small", 1);
  job_.Join();
  EXPECT_EQ(ended_, (std::vector<std::string>{"small", "large1", "large2"}));
}

TEST_F(CopyQueueTest, SmallFilesDoNotStarveALargeOne) {
  Start({.large_files = 1, .largest_small_file = 100, .bytes = 400});
  for (int i = 0; i < 200; ++i) Add("small" + std::to_string(i), 100);
  Add("large", 101);
  job_.Join();
  EXPECT_LT(std::find(ended_.begin(), ended_.end(), "large") - ended_.begin(), 100);
  EXPECT_EQ(ended_.size(), 201U);
}

TEST_F(CopyQueueTest, AnyMixOfSizesArrivesWithinTheLimits) {
  std::mt19937 random(7);
  Start({.small_files = 8, .large_files = 2, .largest_small_file = 100, .bytes = 600});
  std::uint64_t total = 0;
  for (int i = 0; i < 200; ++i) {
    const std::size_t size = random() % (i % 5 == 0 ? 1000 : 102);
    total += size;
    Add(std::to_string(i), size);
  }
  job_.Join();
  EXPECT_EQ(Contents("to"), sent_);
  EXPECT_EQ(job_.progress().bytes_done, total);
}

TEST_F(CopyQueueTest, OneFailureLeavesTheOthersAlone) {
  Start({.small_files = 1, .large_files = 1, .largest_small_file = 100});
  queue_->Add({&from_, "gone", &to_, "gone", Version{1}});
  queue_->Add({&from_, "gone-large", &to_, "gone-large", Version{1000}});
  Add("small", 1);
  Add("large", 1000);
  job_.Join();
  EXPECT_EQ(errors_.size(), 2U);
  EXPECT_EQ(Contents("to"), sent_);
}

TEST_F(CopyQueueTest, AStopInMidFileKeepsTheOldObject) {
  Fill("to", {{"large", "old"}});
  Start({.large_files = 1, .largest_small_file = 100});
  Add("large", 6400);
  Add("never-started", 6400);
  should_stop_ = [this] { return job_.progress().bytes_done > 1000; };
  job_.Join();
  EXPECT_EQ(Contents("to"), (Objects{{"large", "old"}}));
  EXPECT_TRUE(errors_.empty());
}

TEST_F(CopyQueueTest, LimitsFollowTheSettings) {
  EXPECT_EQ(CopyLimits::For(from_, At("to")).small_files, 1280U);
  EXPECT_EQ(CopyLimits::For(from_, At("to", {{"max_concurrency", "3000"}})).small_files, 3256U);
  const CopyLimits tight = CopyLimits::For(from_, At("to", {{"max_buffer_bytes", "16MiB"}}));
  EXPECT_EQ(tight.bytes, 16 * internal::kMiB);
  EXPECT_EQ(tight.large_files, 1U);
  EXPECT_EQ(At("to", {{"MAX_BUFFER_BYTES", "64MiB"}}).root->traits.max_buffer_bytes,
            32 * internal::kMiB);
}

TEST(PathRulesTest, RefusesKeysThatWouldNotKeepTheirPlace) {
  for (const char* key : {"..", "../a", "a/../b", "a/..", "/a", "a//b", "a/", "./a", "a/./b", ""}) {
    EXPECT_FALSE(CheckLocalPath(key)) << key;
  }
  EXPECT_FALSE(CheckLocalPath(std::string_view("a\0b", 3)));
  for (const char* key : {"a", "a/b", "a..b", "...", "..a/b..", ".a", "a b/%2e%2e/\\", "-"}) {
    EXPECT_TRUE(CheckLocalPath(key)) << key;
  }
}

TEST(PathRulesTest, FindsExactlyTheKeysThatLieUnderAFile) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::set<std::string> keys;
    while (keys.size() < 30) {
      std::string key;
      for (auto length = 1 + random() % 5; length > 0; --length) key += "a./0"[random() % 4];
      if (CheckLocalPath(key)) keys.insert(key);
    }
    ClashFinder finder;
    for (const std::string& key : keys) {
      const bool clashes = std::any_of(keys.begin(), keys.end(), [&key](const std::string& other) {
        return key.starts_with(other + '/');
      });
      ASSERT_EQ(!finder.Add(key), clashes) << key;
    }
  }
}

}  // namespace
}  // namespace tidegate::transfer
