#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

using S3Attributes = Rig;

TEST_F(S3Attributes, TagsAndAClassAreWrittenReadAndListed) {
  const Store store = Open();
  const Tags tags = {{"a b+c", "x=y/é"}, {"empty", ""}};
  for (const std::size_t size : {std::size_t{5}, profile.part_size + 1}) {
    ASSERT_TRUE(Succeeds(
        store.Put("a", Pattern(size), {.tags = tags, .storage_class = "GLACIER_IR"}).Wait()));
    EXPECT_EQ(model.Find("bucket", "a")->attributes.tags, tags);
    EXPECT_EQ(store.GetTags("a").Wait().value(), tags);
    for (const ObjectInfo& info : {store.Head("a").Wait().value(),
                                   store.Get("a", {.range = {.length = 1}}).Wait().value().info}) {
      EXPECT_TRUE(info.has_tags);
      EXPECT_EQ(info.storage_class, "GLACIER_IR");
    }
    EXPECT_EQ(store.List().Wait().value().objects.at(0).storage_class, "GLACIER_IR");
  }
  ASSERT_TRUE(Succeeds(store.Put("a", "plain").Wait()));
  EXPECT_FALSE(store.Head("a").Wait().value().has_tags);
  EXPECT_EQ(store.List().Wait().value().objects.at(0).storage_class, "");
}

TEST_F(S3Attributes, ACopyKeepsTheTagsAndHasTheClassThatWasAskedFor) {
  const Store store = Open();
  model.Put("bucket", "a", "data", {.tags = {{"k", "v"}}, .storage_class = "GLACIER_IR"});
  for (const Condition& condition : {Condition::Absent(), Condition()}) {
    ASSERT_TRUE(Succeeds(
        store.Copy("a", "b", {.condition = condition, .storage_class = "STANDARD_IA"}).Wait()));
    EXPECT_EQ(model.Find("bucket", "b")->attributes.tags, (Tags{{"k", "v"}}));
    EXPECT_EQ(model.Find("bucket", "b")->attributes.storage_class, "STANDARD_IA");
  }
}

TEST_F(S3Attributes, WhatTheStoreRefusesIsUnsupported) {
  const Store store = Open();
  const PutOptions tagged{.tags = {{"k", "v"}}};
  EXPECT_TRUE(Fails(store.Put("a", "x", {.storage_class = "Cool"}).Wait(), Code::kUnsupported));
  model.AddFault({.times = 1,
                  .status = 400,
                  .code = "InvalidArgument",
                  .message = "Unsupported header 'x-amz-tagging' received for this API call."});
  EXPECT_TRUE(Fails(store.Put("a", "x", tagged).Wait(), Code::kUnsupported));
  model.quirks().refuses_tags = true;
  EXPECT_TRUE(Fails(store.Put("a", "x", tagged).Wait(), Code::kUnsupported));
  EXPECT_TRUE(Fails(store.Put("a", Pattern(6 * kMiB), tagged).Wait(), Code::kUnsupported));
  EXPECT_FALSE(Stored("a"));
}

TEST_F(S3Attributes, AwsChunkedIsNoEncodingOfTheObject) {
  const auto read = [this](const char* stored) {
    model.Put("bucket", "a", "data", {.content_encoding = stored});
    return Open().Head("a").Wait().value().content_headers;
  };
  EXPECT_EQ(read("aws-chunked"), ContentHeaders());
  EXPECT_EQ(read("aws-chunked, gzip"), (ContentHeaders{{"content-encoding", "gzip"}}));
  EXPECT_EQ(read("gzip,aws-chunked"), (ContentHeaders{{"content-encoding", "gzip"}}));
}

}  // namespace
}  // namespace tidegate::sim
