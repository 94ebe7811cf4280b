// What an object has besides its bytes, and what a store says of itself.

#include <algorithm>

#include "base/checksum.h"
#include "tests/conformance/conformance.h"

namespace tidegate::test {
namespace {

// What each way of reading an object tells of it.
std::vector<ObjectInfo> InfosOf(const Store& store, const std::string& key) {
  return {store.Head(key).Wait().value(), store.Get(key).Wait().value().info,
          store.Get(key, {.range = {1, 1}}).Wait().value().info,
          store.OpenReader(key).Wait().value().info()};
}

TEST_P(Conformance, ContentHeadersTravelWithTheObjectOrAreRefused) {
  ContentHeaders headers = {{"cache-control", "public, max-age=60"},
                            {"content-disposition", "attachment; filename=\"a b.csv\""},
                            {"content-encoding", "gzip"},
                            {"content-language", "de"},
                            {"expires", "Tue, 01 Jan 2036 00:00:00 GMT"},
                            {"x-amz-website-redirect-location", "/other"}};
  const std::vector<std::string> kept = store().traits().content_headers;
  std::erase_if(headers, [&](const auto& header) {
    if (std::ranges::count(kept, header.first) > 0) return false;
    EXPECT_TRUE(Fails(store().Put("a", "data", {.content_headers = {header}}), Code::kUnsupported));
    return true;
  });
  EXPECT_EQ(ListAll(), Keys{});
  EXPECT_EQ(headers.size() >= 4, can().metadata && GetParam().medium != Medium::kFile);

  // The bytes are no gzip, so nothing may try to unpack them.
  const Bytes large = Pattern(part_size() + 1);
  ASSERT_TRUE(Succeeds(store().Put("put", "data", {.content_headers = headers})));
  ASSERT_TRUE(Succeeds(Stream("large", large, {.content_headers = headers})));
  ASSERT_TRUE(Succeeds(store().Copy("put", "copied")));
  ASSERT_TRUE(Succeeds(store().Copy("put", "created", {.condition = AbsentIfEnforced()})));
  if (on_minio()) headers.erase("x-amz-website-redirect-location");
  for (const std::string key : {"put", "large", "copied", "created"}) {
    SCOPED_TRACE(key);
    EXPECT_TRUE(Read(key) == (key == "large" ? large.view() : "data"));
    for (const ObjectInfo& info : InfosOf(store(), key)) EXPECT_EQ(info.content_headers, headers);
  }
  Put("put");
  EXPECT_EQ(store().Head("put").Wait().value().content_headers, ContentHeaders{});
}

TEST_P(Conformance, TagsTravelWithTheObjectOrAreRefused) {
  const Tags tags = {{"team", "a b"}, {"path", "x=y/z+1"}};
  // Only its refusal shows that an Azure account is hierarchical.
  const bool adls = profile().name == "adls";
  ASSERT_EQ(store().traits().takes_tags, can().tags || adls);
  if (can().tags) {
    ASSERT_TRUE(Succeeds(store().Put("put", "data", {.tags = tags})));
    ASSERT_TRUE(Succeeds(Stream("large", Pattern(part_size() + 1), {.tags = tags})));
    ASSERT_TRUE(Succeeds(store().Copy("put", "copied")));
    ASSERT_TRUE(Succeeds(store().Copy("put", "created", {.condition = AbsentIfEnforced()})));
    EXPECT_TRUE(Fails(store().GetTags("missing"), Code::kNotFound));
  } else {
    EXPECT_TRUE(Fails(store().Put("put", "data", {.tags = tags}), Code::kUnsupported));
    EXPECT_TRUE(Fails(Stream("large", "data", {.tags = tags}), Code::kUnsupported));
  }
  const Keys keys = ListAll();
  EXPECT_EQ(keys.size(), can().tags ? 4U : 0U);
  for (const std::string& key : keys) {
    SCOPED_TRACE(key);
    EXPECT_EQ(store().GetTags(key).Wait().value(), tags);
    for (const ObjectInfo& info : InfosOf(store(), key)) EXPECT_TRUE(info.has_tags);
  }
  Put("put");
  EXPECT_FALSE(store().Head("put").Wait().value().has_tags);
  const Result<Tags> none = store().GetTags("put").Wait();
  EXPECT_TRUE(adls ? Fails(none, Code::kUnsupported) : Succeeds(none));
  EXPECT_EQ(none.value_or({}), Tags{});
}

TEST_P(Conformance, AnObjectHasTheClassThatWasAskedFor) {
  const std::string& cold = can().storage_class;
  ASSERT_EQ(store().traits().takes_storage_class, !cold.empty());
  Put("plain");
  if (cold.empty()) {
    EXPECT_TRUE(Fails(store().Put("a", "data", {.storage_class = "Cool"}), Code::kUnsupported));
    EXPECT_TRUE(Fails(store().Copy("plain", "a", {.storage_class = "Cool"}), Code::kUnsupported));
  }
  ASSERT_TRUE(Succeeds(store().Put("cold-put", "data", {.storage_class = cold})));
  ASSERT_TRUE(Succeeds(Stream("cold-large", Pattern(part_size() + 1), {.storage_class = cold})));
  for (const Condition& condition : {Condition(), AbsentIfEnforced()}) {
    const std::string name = condition.kind() == Condition::Kind::kNone ? "copied" : "created";
    ASSERT_TRUE(Succeeds(
        store().Copy("plain", "cold-" + name, {.condition = condition, .storage_class = cold})));
    ASSERT_TRUE(Succeeds(store().Copy("cold-put", name, {.condition = condition})));
  }
  const ListPage page = store().List().Wait().value();
  EXPECT_EQ(page.objects.size(), can().put_if_absent ? 7U : 5U);
  const bool azure = store().identity().provider == "az";
  const bool azurite = azure && GetParam().medium == Medium::kServer;
  for (const ObjectInfo& listed : page.objects) {
    SCOPED_TRACE(listed.key);
    // Azurite gives a plain copy the tier of its source, which is here the other one.
    const bool swapped = azurite && listed.key.ends_with("copied");
    const std::string expected = listed.key.starts_with("cold-") != swapped ? cold : "";
    EXPECT_EQ(listed.storage_class, expected);
    EXPECT_EQ(store().Head(listed.key).Wait().value().storage_class, expected);
    // Azure's downloads do not state it.
    EXPECT_EQ(store().Get(listed.key, {.range = {1, 1}}).Wait().value().info.storage_class,
              azure ? "" : expected);
  }
}

TEST_P(Conformance, AListedChecksumIsThatOfTheBytes) {
  const auto fits = [](const ObjectInfo& info, const Bytes& data) {
    internal::ChecksumCheck check(info.checksum);
    check.Add(data.view());
    return static_cast<bool>(check.Finish());
  };
  for (const std::size_t size : SmallAndLarge()) {
    SCOPED_TRACE(size);
    Put("a", Pattern(size));
    const ObjectInfo listed = store().List().Wait().value().objects.at(0);
    EXPECT_TRUE(fits(listed, Pattern(size)));
    EXPECT_NE(fits(listed, Pattern(size, 1)), can().lists_checksums);
  }
}

TEST_P(Conformance, AnIdentityNamesThePlaceHoweverItIsSpelt) {
  StoreIdentity expected = store().identity();
  EXPECT_NE(expected.provider, "");
  EXPECT_EQ(expected.endpoint.empty(), profile().url.empty());
  EXPECT_TRUE(Open("/", {{"max_concurrency", "3"}}).identity() == expected);
  expected.prefix += "d/e/";
  for (const char* path : {"/d/e", "/d/e/"}) EXPECT_TRUE(Open(path).identity() == expected) << path;
}

}  // namespace
}  // namespace tidegate::test
