#include <sys/stat.h>

#include "transfer/folders_testing.h"

namespace tidegate::transfer {
namespace {

using sim::Op;

class PropertiesTest : public FoldersTest {
 protected:
  static void CopyOne(Job& job, const Location& from, const Location& to, const Options& options) {
    Copy(job, {from}, to, options);
  }

  void PutDressed(const std::string& data) {
    WithModel([&](sim::Model& model) {
      model.bucket("other");
      model.Put("bucket", "a", data, dressed_);
    });
  }
  sim::Attributes AttributesOf(const std::string& bucket, const std::string& key) {
    sim::Attributes found;
    WithModel([&](sim::Model& model) { found = model.bucket(bucket).objects.at(key).attributes; });
    return found;
  }
  mode_t ModeOf(const std::string& name) const {
    struct stat status {};
    return stat((disk_ / name).c_str(), &status) == 0 ? status.st_mode & ALLPERMS : 0;
  }

  const sim::Attributes dressed_{.content_type = "text/csv",
                                 .content_encoding = "gzip",
                                 .metadata = {{"by", "me"}},
                                 .headers = {{"cache-control", "max-age=60"}},
                                 .tags = {{"keep", "7 years"}},
                                 .storage_class = "STANDARD_IA"};
};

TEST_F(PropertiesTest, HeadersAndTagsGoAlongAndAMoveKeepsTheClass) {
  for (const std::size_t size : {std::size_t{1}, std::size_t{9} << 20U}) {
    // To another name of the server, the bytes pass through.
    for (const auto& [bucket, host] : std::vector<std::pair<std::string, std::string>>{
             {"other", "localhost"}, {"other", "127.0.0.1"}, {"bucket", "127.0.0.1"}}) {
      for (const TwoPlaceVerb verb : {CopyOne, Move}) {
        PutDressed(std::string(size, 'x'));
        Run(verb, Place("s3://bucket/a"), Place("s3://" + bucket + "/b", host), {});
        EXPECT_EQ(errors_, Names{});
        EXPECT_EQ(warnings_, Names{});
        const sim::Attributes copy = AttributesOf(bucket, "b");
        EXPECT_EQ(copy.content_type, dressed_.content_type);
        EXPECT_EQ(copy.content_encoding, dressed_.content_encoding);
        EXPECT_EQ(copy.metadata.at("by"), "me");
        EXPECT_EQ(copy.headers, dressed_.headers);
        EXPECT_EQ(copy.tags, dressed_.tags);
        EXPECT_EQ(copy.storage_class, verb == Move ? "STANDARD_IA" : "");
        EXPECT_EQ(Stored("a").empty(), verb == Move);
      }
    }
  }
}

TEST_F(PropertiesTest, AMoveOnAzureKeepsTheTier) {
  Serve("azure");
  WithModel([](sim::Model& model) { model.bucket("other"); });
  ASSERT_TRUE(Place("az://bucket").root->store.Put("d/a", "1", {.storage_class = "Cool"}).Wait());
  Run(Move, "az://bucket/d", "az://other/d", {.recursive = true});
  EXPECT_EQ(errors_, Names{});
  EXPECT_EQ(AttributesOf("other", "d/a").storage_class, "Cool");
}

TEST_F(PropertiesTest, WhatTheTargetRefusesIsNamedAndAMoveKeepsTheSource) {
  PutDressed("1");
  AddFault({.ops = {Op::kCopy}, .status = 403});
  AddFault({.ops = {Op::kPut},
            .when = [](const sim::Call& call) { return !call.Header("x-amz-tagging").empty(); },
            .status = 403});
  Run(CopyOne, "s3://bucket/a", "s3://other/b");
  EXPECT_EQ(errors_, Names{});
  ASSERT_EQ(warnings_.size(), 1U);
  EXPECT_NE(warnings_[0].find("does not keep the tags"), std::string::npos) << warnings_[0];
  Run(Move, "s3://bucket/a", "s3://other/c");
  EXPECT_TRUE(FailedWith("lacks its tags;")) << testing::PrintToString(errors_);
  EXPECT_EQ(AttributesOf("other", "c").storage_class, "STANDARD_IA");
  EXPECT_EQ(Stored(""), (Objects{{"a", "1"}}));
}

TEST_F(PropertiesTest, WhatTheTargetDropsInSilenceKeepsTheSourceToo) {
  PutDressed("1");
  WithModel([](sim::Model& model) {
    model.SetHook([&model](const sim::Call& call) {
      if (call.op != Op::kHead || call.bucket != "other") return;
      for (auto& [key, object] : model.bucket("other").objects) object.attributes.headers.clear();
    });
  });
  Run(Move, "s3://bucket/a", "s3://other/b");
  EXPECT_TRUE(FailedWith("lacks its cache-control header")) << testing::PrintToString(errors_);
  EXPECT_EQ(Stored(""), (Objects{{"a", "1"}}));
}

TEST_F(PropertiesTest, AMoveToADiskNamesWhatItLeavesBehind) {
  PutDressed("1");
  Run(Move, "s3://bucket/a", "out/a");
  EXPECT_EQ(errors_, Names{});
  EXPECT_NE(testing::PrintToString(warnings_).find("content-encoding"), std::string::npos);
  EXPECT_EQ(Files("out"), (Objects{{"a", "1"}}));
}

TEST_F(PropertiesTest, WhatIsPrivateStaysPrivateOnADisk) {
  const std::map<std::string, mode_t> modes = {
      {"", 0700}, {"/d", 0750}, {"/d/run", 0755}, {"/large", 0640}, {"/secret", 0600}};
  const mode_t old_umask = umask(022);
  for (const auto& [verb, to] : std::vector<std::pair<TwoPlaceVerb, std::string>>{
           {CopyOne, "copied"}, {Sync, "synced"}, {Move, "moved"}}) {
    WriteFiles("in", {{"d/run", "1"}, {"large", std::string(9U << 20U, 'x')}, {"secret", "2"}});
    for (const auto& [name, mode] : modes) chmod((disk_ / ("in" + name)).c_str(), mode);
    Run(verb, "in", to, {.recursive = true});
    for (const auto& [name, mode] : modes) EXPECT_EQ(ModeOf(to + name), mode) << to << name;
  }
  WriteFiles("in", {{"shared", "1"}});
  WriteFiles("out", {{"shared", "old"}});
  chmod((disk_ / "in/shared").c_str(), 0666);
  const auto modified = std::filesystem::last_write_time(disk_ / "in/shared");
  Run(Move, "in/shared", "out/shared");
  EXPECT_EQ(ModeOf("out/shared"), 0666U);
  EXPECT_EQ(std::filesystem::last_write_time(disk_ / "out/shared"), modified);
  umask(old_umask);
}

}  // namespace
}  // namespace tidegate::transfer
