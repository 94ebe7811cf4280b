#include "transfer/folders_testing.h"

namespace tidegate::transfer {
namespace {

using sim::Op;

class StoreCopyTest : public FoldersTest {
 protected:
  static void CopyAll(Job& job, const Location& from, const Location& to, const Options& options) {
    Copy(job, {from}, to, options);
  }

  void Prepare(const std::string& scheme = "s3") {
    WithModel([](sim::Model& model) { model.bucket("other"); });
    const Store store = Place(scheme + "://bucket").root->store;
    for (const auto& [key, data] : objects_) ASSERT_TRUE(store.Put("d/" + key, data).Wait());
  }
  Objects Copies(const std::string& prefix) {
    Objects copies;
    WithModel([&](sim::Model& model) {
      for (const auto& [key, object] : model.bucket("other").objects) {
        if (key.starts_with(prefix)) copies[key.substr(prefix.size())] = object.data.view();
      }
    });
    return copies;
  }

  const Objects objects_ = {{"a", "1"}, {"e/b", "22"}, {"empty", ""}};
};

TEST_F(StoreCopyTest, NoBytesPassThroughBetweenBucketsOfOneEndpoint) {
  for (const auto& [dialect, scheme] : Objects{{"s3", "s3"}, {"gcs", "gs"}, {"azure", "az"}}) {
    Serve(dialect);
    Prepare(scheme);
    for (const auto& [verb, folder] : std::vector<std::pair<TwoPlaceVerb, std::string>>{
             {CopyAll, "copied/"}, {Sync, "synced/"}, {Sync, "synced/"}, {Move, "moved/"}}) {
      const Progress progress =
          Run(verb, scheme + "://bucket/d", fmt::format("{}://other/{}", scheme, folder),
              {.recursive = true});
      EXPECT_EQ(errors_, Names{});
      EXPECT_EQ(Copies(folder), objects_);
      EXPECT_EQ(progress.bytes_done, progress.bytes_found);
    }
    EXPECT_EQ(Requests(Op::kCopy), 9) << dialect;
    EXPECT_EQ(Requests(Op::kGet), 0) << dialect;
    EXPECT_EQ(Stored("d/"), Objects{});
  }
}

TEST_F(StoreCopyTest, WhatTheStoreDeclinesPassesThroughAndCountsOnce) {
  Prepare();
  WithModel([](sim::Model& model) { model.quirks().refuses_copies_between_buckets = true; });
  const Progress progress = Run(CopyAll, "s3://bucket/d", "s3://other/d", {.recursive = true});
  EXPECT_EQ(errors_, Names{});
  EXPECT_EQ(Copies("d/"), objects_);
  EXPECT_EQ(std::tuple(progress.found, progress.done, progress.bytes_found, progress.bytes_done),
            std::tuple(3U, 3U, 3U, 3U));
  const std::int64_t refused = Requests(Op::kCopy);
  Run(Move, "s3://bucket/d", "s3://other/e", {.recursive = true, .no_clobber = true});
  EXPECT_EQ(errors_, Names{});
  EXPECT_EQ(warnings_, Names{});
  EXPECT_EQ(Copies("e/"), objects_);
  EXPECT_EQ(Requests(Op::kCopy) + Requests(Op::kCopyPart), refused);
}

TEST_F(StoreCopyTest, AMoveKeepsASourceThatIsRewrittenAfterItsCopy) {
  Prepare();
  WithModel([](sim::Model& model) {
    model.SetHook([&model](const sim::Call&) {
      if (model.Find("other", "a") == nullptr) return;
      model.Put("bucket", "d/a", "new");
      model.SetHook({});
    });
  });
  Run(Move, "s3://bucket/d/a", "s3://other/a");
  EXPECT_EQ(Requests(Op::kCopy), 1);
  EXPECT_EQ(errors_.size(), 1U);
  EXPECT_EQ(Stored("d/").at("a"), "new");
}

}  // namespace
}  // namespace tidegate::transfer
