// GooseFS: settings, logins, masters, workers, reads and listings.

#include "api/hosted_client.h"
#include "sim/virtual_host.h"
#include "tests/faults/goosefs_rig.h"

namespace tidegate::sim {
namespace {

class GooseFsCluster : public GooseFsRig {
 protected:
  GooseFsCluster() { model.Put("bucket", "a", "data"); }

  Result<Store> OpenWith(const std::string& url, const Settings& settings,
                         internal::Environment::Variables variables = {}) {
    return internal::MakeClient(std::make_shared<VirtualHost>(
                                    loop, transport, internal::Environment(std::move(variables))))
        .Open(url, settings);
  }
};

TEST_F(GooseFsCluster, TheNamesOfLanceAndOpenDalWork) {
  for (const std::string prefix : {"", "goosefs_"}) {
    const Store store = OpenWith("goosefs://ignored/d", {{prefix + "master_addr", "m:9201, m"},
                                                         {prefix + "root", "/bucket/"},
                                                         {prefix + "write_type", "MUST_CACHE"},
                                                         {prefix + "block_size", "100000"},
                                                         {prefix + "chunk_size", "32KiB"},
                                                         {prefix + "auth_type", "SIMPLE"},
                                                         {prefix + "auth_username", prefix + "me"}})
                            .value();
    ASSERT_TRUE(Succeeds(store.Put(prefix + "k", large).Wait()));
    EXPECT_EQ(cluster().CachedBlocks("bucket", "d/" + prefix + "k").size(), 3U);
    EXPECT_FALSE(cluster().IsPersisted("bucket", "d/" + prefix + "k"));
    EXPECT_EQ(cluster().last_user(), prefix + "me");
  }
}

TEST_F(GooseFsCluster, AVariableAddsMastersButNeverLeadsToAnotherCluster) {
  const auto masters = [this](const char* url) {
    return OpenWith(url, {}, {{"GOOSEFS_MASTER_ADDR", "b:9200,a:9200"}})
        .value()
        .identity()
        .endpoint;
  };
  EXPECT_EQ(masters("goosefs:///d"), "goosefs://a:9200,b:9200");
  EXPECT_EQ(masters("goosefs://B/d"), "goosefs://a:9200,b:9200");
  EXPECT_EQ(masters("goosefs://[::1]:80/d"), "goosefs://[::1]:80");
}

TEST_F(GooseFsCluster, WhatCannotBeHonouredIsRefused) {
  const std::vector<std::pair<Settings, std::string>> cases = {
      {{{"endpoint", "http://proxy:39999"}}, "s3://FOLDER"},
      {{{"proxy_url", "http://proxy"}}, "through a proxy"},
      {{{"allow_http", "false"}}, "no TLS"},
      {{{"auth_type", "kerberos"}}, "nosasl"},
      {{{"block_size", "10"}}, "1KiB"},
      {{{"root", "/a/../b"}}, "'..'"},
      {{{"master_addr", "http://m:9200"}}, "HOST:PORT"}};
  for (const auto& [settings, phrase] : cases) {
    EXPECT_TRUE(Fails(OpenWith("goosefs://m/d", settings), Code::kInvalidArgument, phrase));
  }
  EXPECT_TRUE(Fails(OpenWith("goosefs:///d", {}), Code::kInvalidArgument, "master_addr"));
  const Settings s3 = {{"endpoint", "http://model.test"}, {"root", "/d"}};
  EXPECT_TRUE(Fails(OpenWith("s3://bucket", s3), Code::kInvalidArgument, "goosefs_root"));
}

TEST_F(GooseFsCluster, ARefusedLoginNamesTheSettingToChange) {
  EXPECT_EQ(Read(OpenWith(profile.url, {}, {{"USER", "ada"}}).value(), "a"), "data");
  EXPECT_EQ(cluster().last_user(), "ada");
  EXPECT_TRUE(Fails(Open({{"auth_type", "nosasl"}}).Head("a").Wait(), Code::kUnauthenticated,
                    "auth_type=simple"));
  options().users = {"ada"};
  EXPECT_TRUE(Fails(Open().Head("a").Wait(), Code::kUnauthenticated, "auth_username"));
  options().nosasl = true;
  EXPECT_TRUE(Fails(Open().Head("a").Wait(), Code::kUnsupported, "auth_type=nosasl"));
  EXPECT_EQ(Read(Open({{"auth_type", "nosasl"}}), "a"), "data");
}

TEST_F(GooseFsCluster, AnExpiredLoginIsRenewedOnceForAllCallers) {
  const Store store = Open();
  ASSERT_TRUE(Succeeds(store.Head("a").Wait()));
  cluster().ExpireLogins();
  std::vector<Future<ObjectInfo>> heads;
  heads.reserve(20);
  for (int i = 0; i < 20; ++i) heads.push_back(store.Head("a"));
  for (const auto& head : heads) EXPECT_TRUE(Succeeds(head.Wait()));
  EXPECT_EQ(cluster().logins(), 2);
}

TEST_F(GooseFsCluster, AWrongAddressOrALoneStandbyFailsWithItsName) {
  EXPECT_TRUE(Fails(Open({}, "goosefs://m:1/bucket").Head("a").Wait(), Code::kUnreachable, "m:1"));
  EXPECT_TRUE(
      Fails(Open({}, "goosefs://m:1,m:2/bucket").Head("a").Wait(), Code::kUnreachable, "m:2"));
  EXPECT_LT(Elapsed(), 6s);
  EXPECT_TRUE(Fails(Open({}, "goosefs://m:1,m:9201/bucket").Head("a").Wait(), Code::kUnavailable,
                    "m:9201 is a standby"));
  for (int worker = 0; worker < 3; ++worker) cluster().StopWorker(worker);
  EXPECT_TRUE(Fails(Open().Get("a").Wait(), Code::kUnreachable, "any worker"));
}

TEST_F(GooseFsCluster, AWriteOutlivesAChangeOfLeaderAtEachStep) {
  const Store store = Open();
  for (const Op op :
       {Op::kBeginUpload, Op::kUploadPart, Op::kCompleteUpload, Op::kPut, Op::kDelete}) {
    const std::string data = large + std::to_string(static_cast<int>(op));
    const int leader = cluster().leader();
    Before(op, 0, [this] { cluster().FailOver(); });
    ASSERT_TRUE(Succeeds(store.Put("a", data).Wait()));
    EXPECT_NE(cluster().leader(), leader);
    EXPECT_TRUE(Read(store, "a") == data);
    EXPECT_EQ(Remaining(), Keys{"a"});
  }
}

TEST_F(GooseFsCluster, AReadGoesOnFromAnotherWorkerWhereItsBytesStopped) {
  const std::string data = Pattern(6 * kMiB);  // More than a worker sends unacknowledged.
  model.Put("bucket", "a", data);
  const Store store =
      Open({{"part_size", "8MiB"}, {"chunk_size", "1MiB"}, {"client_max_retries", "2"}});
  EXPECT_TRUE(Read(store, "a") == data);
  model.AddFault({.ops = {Op::kGet}, .times = 5, .effect = Effect::kCutBody, .bytes = kMiB + 100});
  EXPECT_TRUE(Read(store, "a") == data);
  for (int worker = 0; worker < 2; ++worker) cluster().StopWorker(worker);
  EXPECT_TRUE(Read(store, "a") == data);
}

TEST_F(GooseFsCluster, BlocksAreSpreadAndFoundByTheRingAlone) {
  options().omits_block_locations = true;
  ASSERT_TRUE(Succeeds(Open({{"write_type", "must_cache"}}).Put("b", large).Wait()));
  const auto blocks = cluster().CachedBlocks("bucket", "b");
  EXPECT_GT(std::set(blocks.begin(), blocks.end()).size(), 1U);
  EXPECT_TRUE(Read(Open({{"part_size", "1MiB"}}), "b") == large);
  EXPECT_EQ(Requests(Op::kGet), std::ssize(blocks));

  cluster().EvictCache();
  EXPECT_TRUE(Fails(Open().Get("b").Wait(), Code::kFailed, "never persisted"));
}

TEST_F(GooseFsCluster, ABlockIsLookedForOnEveryWorker) {
  options().omits_block_locations = true;
  options().workers = 8;
  for (int worker = 1; worker < 8; ++worker) cluster().StopWorker(worker);
  ASSERT_TRUE(Succeeds(Open({{"write_type", "must_cache"}}).Put("b", large).Wait()));
  for (int worker = 1; worker < 8; ++worker) cluster().StartWorker(worker);
  EXPECT_TRUE(Read(Open(), "b") == large);
}

TEST_F(GooseFsCluster, ABlockThatIsEvictedAfterTheStatComesFromTheBackingStore) {
  ASSERT_TRUE(Succeeds(Open({{"write_type", "cache_through"}}).Put("b", large).Wait()));
  Before(Op::kGet, 1, [this] { cluster().EvictCache(); });
  EXPECT_TRUE(Read(Open(), "b") == large);
}

// The worker reads by path, and so gives the new file's bytes for the old file's block.
TEST_F(GooseFsCluster, AFileThatIsReplacedDuringAReadIsNeverMixedUp) {
  const Store store = Open();
  for (const std::string replacement : {"next", "x", "much longer"}) {
    const std::string revision = store.Put("a", "data").Wait().value().revision;
    Before(Op::kGet, 0, [&] { model.Put("bucket", "a", replacement); });
    const GetResult got = store.Get("a").Wait().value();
    EXPECT_EQ(got.bytes.view(), replacement);
    EXPECT_NE(got.info.revision, revision);

    const auto pinned = Condition::Unchanged(store.Put("a", "data").Wait().value().revision);
    Before(Op::kGet, 0, [&] { model.Put("bucket", "a", replacement); });
    EXPECT_TRUE(Fails(store.Get("a", {.condition = pinned}).Wait(), Code::kPreconditionFailed));
  }
  Before(Op::kGet, 0, [this] { model.bucket("bucket").objects.erase("a"); });
  EXPECT_TRUE(Fails(store.Get("a").Wait(), Code::kNotFound));
}

TEST_F(GooseFsCluster, ABadReplyIsAClearErrorAndNeverAMissingFile) {
  using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
  const std::vector<std::tuple<int, std::string, std::string>> cases = {
      {200, "\0\0\0\0\x02\x0a\x7f"s, "malformed"},
      {200, "\0\0\0\0\0"s, "malformed"},
      {200, "\0\x7f\0\0\0"s, "limit"},
      {200, "\1\0\0\0\0"s, "compress"},
      {404, "<html>", "HTTP 404"}};
  for (const auto& [status, body, phrase] : cases) {
    model.AddFault({.times = 1, .status = status, .body = body});
    EXPECT_TRUE(Fails(Open().Head("a").Wait(), Code::kFailed, phrase));
  }
}

TEST_F(GooseFsCluster, PagesCostOneRequestForEachDirectory) {
  for (int i = 0; i < 300; ++i) model.Put("bucket", fmt::format("d/{}/{}", i % 3, i), "x");
  const Store store = Open();
  Keys listed;
  ListOptions listing{.page_size = 7};
  std::string a_token;
  do {
    const ListPage page = store.List(listing).Wait().value();
    for (const ObjectInfo& object : page.objects) listed.push_back(object.key);
    listing.page = page.next_page;
    if (listed.size() == 140) a_token = listing.page;
  } while (!listing.page.empty());
  EXPECT_EQ(listed, model.Keys("bucket"));
  EXPECT_EQ(Requests(Op::kList), 5);
  EXPECT_EQ(Open().List({.page = a_token}).Wait().value().objects.at(0).key, listed.at(140));
}

}  // namespace
}  // namespace tidegate::sim
