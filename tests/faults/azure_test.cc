// What is particular to Azure: blocks, copies, batches, directories and names.

#include "api/hosted_client.h"
#include "sim/dialects.h"
#include "sim/virtual_host.h"
#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class AzureStore : public Rig {
 protected:
  using Names = std::vector<std::string>;
  static constexpr std::size_t kBlock = 65536;
  // Made by azure-storage-blob, for the model's account and bucket.
  static constexpr const char* kSas =
      "se=2100-01-01T00%3A00%3A00Z&sp=rw&sv=2026-10-06&sr=c&"
      "sig=RtDaeoPTQpite7/ahxH6OQPPFfh6PhhXQ6Ed9mRUyEw%3D";

  AzureStore() {
    options.open = false;
    options.tokens["good-token"] = std::nullopt;
    azure.options().keep_log = true;
  }

  Store Connect(Settings settings = {}, const std::string& url = "az://bucket") {
    if (!settings.contains("bearer_token") && !settings.contains("sas_token")) {
      settings.emplace("account_key", options.key);
    }
    settings.insert({{"endpoint", "http://model.test"},
                     {"account_name", options.account},
                     {"part_size", std::to_string(kBlock)}});
    return internal::MakeClient(std::make_shared<VirtualHost>(loop, wire))
        .Open(url, settings)
        .value();
  }

  static Names Listed(const Store& store, ListOptions listing = {}) {
    Names names;
    do {
      const ListPage page = store.List(listing).Wait().value();
      for (const ObjectInfo& object : page.objects) names.push_back(object.key);
      names.insert(names.end(), page.prefixes.begin(), page.prefixes.end());
      listing.page = page.next_page;
    } while (!listing.page.empty());
    return names;
  }

  static void PutAll(const Store& store, const Names& keys) {
    for (const std::string& key : keys) store.Put(key, key).Wait().value();
  }

  std::int64_t Sent(Op op) const { return azure.counts(op).requests; }

  Model azure{OptionsOfDialect("azure")};
  AzureOptions& options = azure.options().azure;
  ModelTransport wire{loop, azure};
};

TEST_F(AzureStore, TwoWritersOfOneBlobNeverMixTheirBlocks) {
  const Store store = Connect();
  Writer first = store.OpenWriter("a").value();
  Writer second = store.OpenWriter("a").value();
  ASSERT_TRUE(Succeeds(first.Write(Pattern(3 * kBlock, 1)).Wait()));
  loop.RunFor(1s);
  ASSERT_TRUE(Succeeds(second.Write(Pattern(3 * kBlock, 2)).Wait()));
  loop.RunFor(1s);
  ASSERT_EQ(Sent(Op::kUploadPart), 4);

  EXPECT_TRUE(Succeeds(first.Finish().Wait()));
  const auto lost = second.Finish().Wait();
  ASSERT_TRUE(Fails(lost, Code::kUnavailable, "write the object again"));
  EXPECT_FALSE(lost.error().maybe_applied());
  EXPECT_TRUE(azure.Read("bucket", "a") == Pattern(3 * kBlock, 1));
}

TEST_F(AzureStore, APutWhoseBlocksWereDroppedStartsAgain) {
  const Store store = Connect();
  const auto first = store.Put("a", Pattern(2 * kBlock, 1));
  const auto second = store.Put("a", Pattern(2 * kBlock, 2));
  EXPECT_TRUE(Succeeds(first.Wait()));
  EXPECT_TRUE(Succeeds(second.Wait()));
  EXPECT_EQ(Sent(Op::kCompleteUpload), 3);
  const bool first_is_last = azure.Find("bucket", "a")->etag == '"' + first.Wait()->revision + '"';
  EXPECT_TRUE(azure.Read("bucket", "a") == Pattern(2 * kBlock, first_is_last ? 1 : 2));
}

TEST_F(AzureStore, ABodyThatWasDamagedIsSentAgain) {
  azure.AddFault({.times = 1, .effect = Effect::kCorruptUpload});
  ASSERT_TRUE(Succeeds(Connect().Put("a", "data").Wait()));
  EXPECT_EQ(azure.Read("bucket", "a"), "data");
  EXPECT_EQ(Sent(Op::kPut), 2);
}

TEST_F(AzureStore, AConditionalCopyStaysInsideTheStoreWhateverTheCredentials) {
  azure.Put("bucket", "s ource+é", "data");
  for (const auto& [to, secret] : Settings{
           {"account_key", options.key}, {"bearer_token", "good-token"}, {"sas_token", kSas}}) {
    const Settings settings = {{to, secret}};
    ASSERT_TRUE(Succeeds(Connect(settings).Copy("s ource+é", to, {Condition::Absent()}).Wait()));
    EXPECT_EQ(azure.Read("bucket", to), "data");
  }
  EXPECT_EQ(Sent(Op::kGet), 0);
}

TEST_F(AzureStore, ACopyPassesThroughTheClientIfAFirewallKeepsTheStoreOut) {
  options.fetches_blocks = false;
  const std::string data = std::string(16 * kMiB, 'x') + "tail";
  azure.options().keep_log = false;
  azure.Put("bucket", "source", data);
  ASSERT_TRUE(Succeeds(Connect().Copy("source", "a", {Condition::Absent()}).Wait()));
  EXPECT_TRUE(azure.Read("bucket", "a") == data);
  EXPECT_EQ(Sent(Op::kUploadPart), 2);
}

TEST_F(AzureStore, ACopyOfABlockBlobIsNeverLeftPending) {
  options.copy_time = 20s;
  azure.Put("bucket", "source", "data");
  for (const auto& [to, secret] : Settings{
           {"account_key", options.key}, {"bearer_token", "good-token"}, {"sas_token", kSas}}) {
    EXPECT_TRUE(Succeeds(Connect({{to, secret}}).Copy("source", to, {.timeout = 5s}).Wait()));
    EXPECT_EQ(azure.Read("bucket", to), "data");
  }
  EXPECT_EQ(azure.counts().requests, 6);
}

TEST_F(AzureStore, ABlobTooLargeForOneRequestIsCopiedInBlocks) {
  azure.Put("bucket", "source", "data");
  azure.AddFault({.ops = {Op::kHead},
                  .effect = Effect::kDelayReply,
                  .headers = {{"content-length", std::to_string(257 * kMiB)}}});
  azure.AddFault({.ops = {Op::kCopyPart}, .status = 201});
  azure.AddFault({.ops = {Op::kCompleteUpload}, .status = 201, .headers = {{"etag", "1"}}});
  EXPECT_TRUE(Succeeds(Connect().Copy("source", "a").Wait()));
  EXPECT_EQ(Sent(Op::kCopyPart), 2);
  EXPECT_EQ(Sent(Op::kCopy), 0);
}

TEST_F(AzureStore, ASasThatLacksTheRightToTagsGivesUnsupported) {
  azure.Put("bucket", "tagged", "data", {.tags = {{"a", "b"}}});
  const Store store = Connect({{"sas_token", kSas}});
  EXPECT_TRUE(Fails(store.Put("a", "", {.tags = {{"a", "b"}}}).Wait(), Code::kUnsupported, "'t'"));
  EXPECT_TRUE(Fails(store.GetTags("tagged").Wait(), Code::kUnsupported, "'t'"));
  EXPECT_TRUE(Fails(store.Copy("tagged", "a").Wait(), Code::kUnsupported, "'t'"));
}

TEST_F(AzureStore, ACopyOfAnAppendBlobEndsOnlyWhenTheStoreHasFinishedIt) {
  options.copy_time = 20s;
  azure.Put("bucket", "source", "data", {.headers = {{"x-ms-blob-type", "AppendBlob"}}});
  const Store store = Connect();
  const PutResult copied = store.Copy("source", "a").Wait().value();
  EXPECT_EQ(azure.Read("bucket", "a"), "data");
  EXPECT_EQ(store.Head("a").Wait().value().revision, copied.revision);
  EXPECT_LT(Sent(Op::kHead), 15);

  const auto cut = store.Copy("source", "b", {.timeout = 5s}).Wait();
  ASSERT_TRUE(Fails(cut, Code::kTimeout));
  EXPECT_TRUE(cut.error().maybe_applied());
  // A read waits for it too, and does not take the blob to be empty.
  EXPECT_EQ(store.Get("b", {{0, 10}}).Wait().value().bytes, "data");
}

TEST_F(AzureStore, TheTailOfAnObjectThatGrowsMeanwhileIsThatOfTheNewOne) {
  azure.Put("bucket", "a", "0123");
  azure.SetHook([this](const Call& call) {
    if (call.op == Op::kGet) azure.Put("bucket", "a", "abcdefgh");
  });
  EXPECT_EQ(Connect().Get("a", {Range::Last(2)}).Wait().value().bytes.view(), "gh");
}

TEST_F(AzureStore, ABatchRepeatsOnlyItsThrottledKeys) {
  const Store store = Connect();
  PutAll(store, {"a", "busy", "denied"});
  azure.AddFault({.key = "busy", .times = 1, .effect = Effect::kKeyError});
  for (const auto& one : store.DeleteMany({"a", "busy", "missing"}).Wait().value()) {
    EXPECT_TRUE(Succeeds(one.result));
  }
  EXPECT_EQ(azure.log(Op::kDeleteBatch).back().call.keys, Names{"busy"});
  azure.AddFault({.key = "denied", .effect = Effect::kKeyError, .status = 403});
  const auto results = store.DeleteMany({"denied", "missing"}).Wait().value();
  EXPECT_TRUE(Fails(results[0].result, Code::kPermissionDenied, "Storage Blob Data Contributor"));
  EXPECT_TRUE(Succeeds(results[1].result));
  EXPECT_EQ(azure.Keys("bucket"), Names{"denied"});
}

TEST_F(AzureStore, AWrongClockIsCorrectedFromTheReply) {
  azure.options().clock_offset = 1h;
  EXPECT_TRUE(Succeeds(Connect().Put("a", "data").Wait()));
  EXPECT_EQ(Sent(Op::kPut), 2);
}

TEST_F(AzureStore, RefusalsNameTheirCause) {
  EXPECT_TRUE(Fails(Connect({{"account_key", "d3Jvbmc="}}).Head("a").Wait(), Code::kUnauthenticated,
                    "came from the setting account_key"));
  EXPECT_TRUE(Fails(Connect({}, "az://other").Head("a").Wait(), Code::kBucketNotFound));
  EXPECT_TRUE(
      Fails(Connect().Put(std::string(1025, 'k'), "").Wait(), Code::kInvalidArgument, "1024"));
  EXPECT_EQ(azure.counts().requests, 2);
}

TEST_F(AzureStore, ASilentIdentityServiceIsGivenUpWithinTwoSeconds) {
  azure.AddFault({.effect = Effect::kConnectTimeout});
  const internal::Environment environment(
      {{"AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://model.test"},
       {"AZURE_TOKEN_CREDENTIALS", "prod"}});
  const Client client =
      internal::MakeClient(std::make_shared<VirtualHost>(loop, wire, environment));
  const auto start = loop.Now();
  const auto head =
      client.Open("az://bucket", {{"endpoint", "http://model.test"}}).value().Head("a").Wait();
  EXPECT_TRUE(
      Fails(head, Code::kUnauthenticated, "a managed identity (no answer from model.test)"));
  EXPECT_LT(loop.Now() - start, 2s);
}

TEST_F(AzureStore, AnIdentityServiceMayTakeItsTimeOverAToken) {
  azure.AddFault({.when = [](const Call& call) { return call.Header("metadata") == "true"; },
                  .status = 200,
                  .body = R"({"access_token":"good-token","expires_in":"3599"})",
                  .delay = 3s});
  const internal::Environment environment(
      {{"AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://model.test"},
       {"AZURE_TOKEN_CREDENTIALS", "prod"}});
  const Client client =
      internal::MakeClient(std::make_shared<VirtualHost>(loop, wire, environment));
  const Store store = client.Open("az://bucket", {{"endpoint", "http://model.test"}}).value();
  EXPECT_TRUE(Succeeds(store.Put("a", "x").Wait()));
  EXPECT_GE(loop.elapsed(), 3s);
}

TEST_F(AzureStore, MetadataNamesThatAreNoIdentifiersComeBackAsTheyWere) {
  const Metadata metadata = {{"a_1", "1"}, {"a1", "2"},      {"a-1", "3"},
                             {"1.a", "4"}, {"_x_a_h1", "5"}, {"hdi_isfolder", "true"}};
  const Store store = Connect();
  ASSERT_TRUE(Succeeds(store.Put("a", "", {.metadata = metadata}).Wait()));
  EXPECT_EQ(store.Head("a").Wait().value().metadata, metadata);
  EXPECT_EQ(azure.Find("bucket", "a")->attributes.metadata.at("a_1"), "1");
  azure.Put("bucket", "theirs", "", {.metadata = {{"_x_plain", "1"}}});
  EXPECT_EQ(store.Head("theirs").Wait().value().metadata, (Metadata{{"_x_plain", "1"}}));
}

TEST_F(AzureStore, ANameThatAzureWouldChangeOrRefuseIsNeverSent) {
  const Store store = Connect();
  EXPECT_TRUE(Fails(store.Put("Acme Inc./a", "").Wait(), Code::kInvalidArgument, "ends in a dot"));
  std::string faces;
  for (int i = 0; i < 512; ++i) faces += "\U0001F600";
  EXPECT_TRUE(Fails(store.Put(faces + 'a', "").Wait(), Code::kInvalidArgument, "1024"));
  EXPECT_EQ(azure.counts().requests, 0);
  EXPECT_TRUE(Succeeds(store.Put(faces, "").Wait()));
}

TEST_F(AzureStore, ANameThatXmlCannotHoldIsListedAsItIs) {
  const Names keys = {"%EF%BF%BE", "a b\xEF\xBF\xBE"};
  PutAll(Connect(), keys);
  EXPECT_EQ(Listed(Connect()), keys);
}

TEST_F(AzureStore, AListingStartsNearItsStartAfter) {
  for (int i = 100; i < 200; ++i) azure.Put("bucket", fmt::format("a-log/{}.json", i), "");
  const ListOptions late{.prefix = "a-log/", .start_after = "a-log/198.json", .page_size = 5};
  EXPECT_EQ(Listed(Connect(), late), Names{"a-log/199.json"});
  EXPECT_EQ(Sent(Op::kList), 1);
}

TEST_F(AzureStore, DirectoriesAreNoObjects) {
  options.hierarchical = true;
  const Store store = Connect({}, "abfss://bucket@devstoreaccount1.dfs.core.windows.net");
  PutAll(store, {"d/e/f", "d-1", "g"});
  ASSERT_EQ(azure.Keys("bucket"), (Names{"d", "d-1", "d/e", "d/e/f", "g"}));
  EXPECT_EQ(Listed(store, {.page_size = 1}), (Names{"d/e/f", "d-1", "g"}));
  EXPECT_EQ(Listed(store, {.start_after = "d-1"}), (Names{"d/e/f", "g"}));
  EXPECT_EQ(Listed(store, {.prefix = "d/", .delimiter = "/"}), Names{"d/e/"});
  EXPECT_TRUE(Fails(store.Head("d").Wait(), Code::kNotFound));
  EXPECT_TRUE(Fails(store.Get("d").Wait(), Code::kNotFound));
  EXPECT_TRUE(Fails(store.Get("d", {{0, 1}}).Wait(), Code::kNotFound));
  EXPECT_TRUE(Fails(store.Copy("d", "copy").Wait(), Code::kNotFound));
  EXPECT_TRUE(Fails(store.Put("d", "").Wait(), Code::kFailed, "is a directory"));
  EXPECT_TRUE(Fails(store.Put("g/h", "").Wait(), Code::kFailed, "through a file"));
  EXPECT_TRUE(Fails(store.Put("d//e", "").Wait(), Code::kInvalidArgument));
  EXPECT_TRUE(Succeeds(store.Delete("d").Wait()));
  EXPECT_EQ(azure.Read("bucket", "d/e/f"), "d/e/f");
}

TEST_F(AzureStore, AnAccountWithoutBatchesIsAskedForOneOnlyOnce) {
  options.hierarchical = true;
  const Store store = Connect();
  PutAll(store, {"d/1", "d/2", "d/3", "d/4"});
  for (const Names& keys : {Names{"d/1", "d/2"}, Names{"d/3", "d/4"}}) {
    for (const auto& one : store.DeleteMany(keys).Wait().value()) EXPECT_TRUE(Succeeds(one.result));
  }
  EXPECT_EQ(azure.Keys("bucket"), Names{"d"});
  EXPECT_EQ(Sent(Op::kDeleteBatch), 1);
}

TEST_F(AzureStore, AFolderMarkerInAFlatAccountIsNoObject) {
  azure.Put("bucket", "d", "", {.metadata = {{"hdi_isfolder", "true"}}});
  azure.Put("bucket", "d/a", "");
  EXPECT_EQ(Listed(Connect()), Names{"d/a"});
  EXPECT_TRUE(Fails(Connect().Head("d").Wait(), Code::kNotFound));
}

}  // namespace
}  // namespace tidegate::sim
