#include <fmt/format.h>

#include <fstream>
#include <tuple>

#include "api/hosted_client.h"
#include "sim/s3/vendors.h"
#include "sim/virtual_host.h"
#include "tests/faults/rig.h"
#include "tests/scratch_folder.h"

// In virtual time, every host name leads to the model.

namespace tidegate::sim {
namespace {

using Variables = internal::Environment::Variables;

class S3Dialects : public Rig {
 protected:
  void Become(void (*preset)(ModelOptions&)) {
    model.options().s3 = {.keys = model.options().s3.keys};
    model.options().limits.clear();
    preset(model.options());
    model.ClearLimits();
    for (const Limit& limit : model.options().limits) model.AddLimit(limit);
    model.bucket("bucket").objects.clear();
    model.ResetRecords();
  }

  Client ClientWith(Variables variables, CredentialsCallback callback = {}) {
    const internal::Environment environment(std::move(variables));
    return internal::MakeClient(std::make_shared<VirtualHost>(loop, transport, environment),
                                {.credentials = std::move(callback)});
  }

  // The host and the path of the last request, and the region that it was signed for.
  std::string LastAddress() const {
    const Call& call = model.log().back().call;
    std::string_view scope = call.Header("authorization");
    scope = scope.substr(0, scope.find("/s3/"));
    return fmt::format("{}{} {}", call.Header("host"), call.request.target,
                       scope.substr(scope.rfind('/') + 1));
  }

  std::string AddressOf(const std::string& url, Settings settings) {
    settings.emplace("endpoint", "");
    (void)Open(settings, url).Head("k").Wait();
    return LastAddress();
  }

  static Result<PutResult> Create(const Store& store, const std::string& key, Bytes data = "x") {
    return store.Put(key, std::move(data), {.condition = Condition::Absent()}).Wait();
  }
};

TEST_F(S3Dialects, ARegionOrAnEndpointGivesTheOther) {
  const std::string oss = "bucket.s3.oss-cn-hangzhou.aliyuncs.com/k cn-hangzhou";
  EXPECT_EQ(AddressOf("oss://bucket", {{"region", "cn-hangzhou"}}), oss);
  EXPECT_EQ(AddressOf("oss://bucket", {{"oss_region", "oss-cn-hangzhou"}}), oss);
  EXPECT_EQ(AddressOf("s3://bucket", {{"endpoint", "s3.oss-cn-hangzhou.aliyuncs.com"}}), oss);
  EXPECT_EQ(AddressOf("oss://bucket", {{"oss_endpoint", "oss-cn-beijing-internal.aliyuncs.com"}}),
            "bucket.oss-cn-beijing-internal.aliyuncs.com/k cn-beijing");

  const std::string cos = "b-125.cos.ap-guangzhou.myqcloud.com/k ap-guangzhou";
  EXPECT_EQ(AddressOf("cos://b-125", {{"region", "ap-guangzhou"}}), cos);
  EXPECT_EQ(AddressOf("cos://b-125", {{"endpoint", "b-125.cos.ap-guangzhou.myqcloud.com"}}), cos);

  const std::string tos = "bucket.tos-s3-cn-beijing.volces.com/k cn-beijing";
  EXPECT_EQ(AddressOf("tos://bucket", {{"region", "cn-beijing"}}), tos);
  EXPECT_EQ(AddressOf("tos://bucket", {{"tos_endpoint", "tos-cn-beijing.volces.com"}}), tos);

  EXPECT_EQ(AddressOf("s3://bucket",
                      {{"endpoint", "id.eu.r2.cloudflarestorage.com"}, {"region", "eu-west-1"}}),
            "id.eu.r2.cloudflarestorage.com/bucket/k auto");
  EXPECT_EQ(AddressOf("oss://bucket", {{"endpoint", "http://127.0.0.1:9000"}}),
            "127.0.0.1:9000/bucket/k us-east-1");

  EXPECT_TRUE(Fails(client.Open("cos://bucket"), Code::kInvalidArgument, "such as ap-guangzhou"));
  EXPECT_TRUE(Fails(client.Open("tos://My_Bucket", {{"region", "cn-beijing"}}),
                    Code::kInvalidArgument, "check its name"));
}

TEST_F(S3Dialects, ABucketMayBeNamedLikeItsEndpoint) {
  const auto host = [this](const std::string& bucket, const std::string& endpoint) {
    const std::string address = AddressOf(
        "s3://" + bucket, {{"endpoint", endpoint}, {"virtual_hosted_style_request", "true"}});
    return address.substr(0, address.find('/'));
  };
  EXPECT_EQ(host("minio", "minio.example.test"), "minio.minio.example.test");
  EXPECT_EQ(host("storage", "storage.googleapis.com"), "storage.storage.googleapis.com");
  EXPECT_EQ(host("cos", "cos.ap-beijing.myqcloud.com"), "cos.cos.ap-beijing.myqcloud.com");
  EXPECT_EQ(host("s3-fips", "s3-fips.us-east-1.amazonaws.com"),
            "s3-fips.s3-fips.us-east-1.amazonaws.com");
  EXPECT_EQ(host("data", "data.minio.example.test"), "data.minio.example.test");
  EXPECT_EQ(host("data", "data.s3.us-east-1.amazonaws.com"), "data.s3.us-east-1.amazonaws.com");

  const test::ScratchFolder folder;
  std::ofstream(folder / "config") << "[default]\ns3 =\n  addressing_style = virtual\n";
  const Client with_profile = ClientWith({{"AWS_CONFIG_FILE", folder / "config"}});
  (void)Open(with_profile, {{"endpoint", "minio.a.example.test"}}, "s3://minio").Head("k").Wait();
  EXPECT_EQ(LastAddress(), "minio.minio.a.example.test/k us-east-1");
}

TEST_F(S3Dialects, APathStyleRefusalSaysWhatToSet) {
  for (const auto preset : {s3::BeOss, s3::BeCos, s3::BeTos}) {
    Become(preset);
    EXPECT_TRUE(Fails(Open({{"endpoint", "http://proxy.test"}}).Get("k").Wait(),
                      Code::kInvalidArgument, "virtual_hosted_style_request=true"));
  }
}

TEST_F(S3Dialects, EachSchemeReadsItsOwnKeysAndNoneOfAmazons) {
  const Variables amazons = {{"AWS_ACCESS_KEY_ID", "test-key"},
                             {"AWS_SECRET_ACCESS_KEY", "test-secret"},
                             {"AWS_PROFILE", "missing"},
                             {"AWS_ENDPOINT_URL", "http://amazon.test"},
                             {"AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://metadata.test"}};
  const Settings settings = {{"endpoint", "http://localhost"}};
  for (const auto& [url, id, secret] : std::vector<std::array<std::string, 3>>{
           {"oss://bucket", "OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET"},
           {"oss://bucket", "ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"},
           {"cos://bucket", "COS_SECRET_ID", "COS_SECRET_KEY"},
           {"cos://bucket", "TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY"},
           {"tos://bucket", "TOS_ACCESS_KEY", "TOS_SECRET_KEY"},
           {"tos://bucket", "VOLCENGINE_ACCESS_KEY_ID", "VOLCENGINE_SECRET_ACCESS_KEY"}}) {
    SCOPED_TRACE(id);
    const auto put = [&, &url = url](const Variables& variables) {
      return ClientWith(variables).Open(url, settings).value().Put("k", "x").Wait();
    };
    model.ResetRecords();
    EXPECT_TRUE(Fails(put(amazons), Code::kUnauthenticated, id));
    EXPECT_EQ(model.counts().requests, 0);
    EXPECT_TRUE(Succeeds(put({{id, " test-key\r\n"}, {secret, "test-secret"}})));
    EXPECT_TRUE(Fails(put({{id, "test-key"}, {secret, "wrong"}}), Code::kUnauthenticated, id));
    EXPECT_TRUE(Fails(ClientWith({{id, "test-key"}}).Open(url, settings), Code::kInvalidArgument,
                      secret + " is missing"));
  }
  const Client amazon = ClientWith(amazons);
  EXPECT_TRUE(Fails(amazon.Open("oss://bucket"), Code::kInvalidArgument, "region or endpoint"));
}

TEST_F(S3Dialects, SettingsComeBeforeTheCallbackAndThatBeforeVariables) {
  model.options().s3.keys = {{"set", "s"}, {"called", "s"}, {"variable", "s", "token"}};
  const auto signer = [this](const Settings& keys, std::optional<Credentials> answer) {
    const Client with = ClientWith(
        {{"OSS_ACCESS_KEY_ID", "variable"},
         {"OSS_ACCESS_KEY_SECRET", "s"},
         {"OSS_SESSION_TOKEN", "token"},
         {"OSS_REGION", "cn-hangzhou"}},
        [answer](const auto& /*url*/) -> Result<std::optional<Credentials>> { return answer; });
    EXPECT_TRUE(Succeeds(with.Open("oss://bucket", keys)->Put("k", "x").Wait()));
    const std::string_view field = model.log().back().call.Header("authorization");
    return std::string(field.substr(0, field.find('/')).substr(field.find('=') + 1));
  };
  const Credentials called{"called", "s"};
  EXPECT_EQ(signer({{"oss_access_key_id", "set"}, {"oss_secret_access_key", "s"}}, called), "set");
  EXPECT_EQ(signer({}, called), "called");
  EXPECT_EQ(signer({}, std::nullopt), "variable");
}

TEST_F(S3Dialects, OssAndCosCreateOnlyIfVouchedFor) {
  for (const auto& [preset, url, endpoint] :
       {std::tuple(&s3::BeOss, "oss://bucket", "http://localhost"),
        std::tuple(&s3::BeCos, "cos://bucket", "http://localhost"),
        std::tuple(&s3::BeOss, "s3://bucket", "oss-cn-hangzhou.aliyuncs.com"),
        std::tuple(&s3::BeCos, "s3://bucket", "cos.ap-beijing.myqcloud.com")}) {
    SCOPED_TRACE(fmt::format("{} at {}", url, endpoint));
    Become(preset);
    const Store wary = Open({{"endpoint", endpoint}}, url);
    EXPECT_FALSE(wary.Supports(Feature::kPutIfAbsent).Wait().value());
    EXPECT_TRUE(Fails(Create(wary, "k"), Code::kUnsupported, "conditional_put=trust"));

    const Store store = Open({{"endpoint", endpoint}, {"conditional_put", "trust"}}, url);
    EXPECT_TRUE(store.Supports(Feature::kPutIfAbsent).Wait().value());
    EXPECT_FALSE(store.Supports(Feature::kPutIfUnchanged).Wait().value());
    EXPECT_TRUE(Fails(store.Put("k", "x", {.condition = Condition::Unchanged("r")}).Wait(),
                      Code::kUnsupported, "no such condition"));
    EXPECT_EQ(model.counts().requests, 0);

    model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
    EXPECT_TRUE(Succeeds(Create(store, "k", "first")));
    EXPECT_TRUE(Fails(Create(store, "k"), Code::kAlreadyExists));
    const std::string large = Pattern(5 * kMiB + 1);
    EXPECT_TRUE(Fails(Create(store, "k", large), Code::kAlreadyExists));
    EXPECT_EQ(Requests(Op::kUploadPart), 0);
    EXPECT_EQ(Stored("k"), "first");

    model.SetHook([this](const Call& call) {
      if (call.op == Op::kCompleteUpload) model.Put("bucket", "raced", "rival");
    });
    EXPECT_TRUE(Fails(Create(store, "raced", large), Code::kAlreadyExists));
    model.SetHook({});
    EXPECT_EQ(Stored("raced"), "rival");
    EXPECT_EQ(OpenUploads(), 0U);
  }
}

TEST_F(S3Dialects, GoogleIsNotTrustedWithConditionsThatItIgnores) {
  const Store store = Open({{"endpoint", "storage.googleapis.com"}, {"conditional_put", "trust"}});
  EXPECT_FALSE(store.Supports(Feature::kPutIfAbsent).Wait().value());
  EXPECT_FALSE(store.Supports(Feature::kPutIfUnchanged).Wait().value());
  EXPECT_TRUE(Fails(Create(store, "k"), Code::kUnsupported, "gs://"));
  EXPECT_EQ(model.counts().requests, 0);
}

TEST_F(S3Dialects, OssIsAskedForNoMoreThanTheRange) {
  Become(s3::BeOss);
  model.Put("bucket", "k", "0123456789");
  const auto got = Open({}, "oss://bucket").Get("k", {.range = {.offset = 8, .length = 9}}).Wait();
  EXPECT_EQ(got.value().bytes.view(), "89");
  EXPECT_EQ(model.log().back().status, 206);
}

TEST_F(S3Dialects, OssNamesTheErrorOfAHead) {
  Become(s3::BeOss);
  const auto head = Open({}, "oss://missing").Head("k").Wait();
  ASSERT_TRUE(Fails(head, Code::kBucketNotFound));
  EXPECT_NE(head.error().request_id(), "");
}

TEST_F(S3Dialects, AVendorsLimitsAreMetBeforeSending) {
  const Store store = Open({}, "cos://bucket");
  EXPECT_TRUE(Fails(store.Put(std::string(851, 'k'), "x").Wait(), Code::kInvalidArgument,
                    "COS allows 850"));
  EXPECT_TRUE(Fails(store.Put("k", "x", {.metadata = {{"made_by", "me"}}}).Wait(),
                    Code::kInvalidArgument, "'made_by'"));
  EXPECT_TRUE(Fails(client.Open("cos://bucket", {{"region", "ap-beijing"}, {"part_size", "1000"}}),
                    Code::kInvalidArgument, "COS takes parts from 1024KiB"));
  EXPECT_EQ(model.counts().requests, 0);
}

TEST_F(S3Dialects, R2NeedsNoProbeAndHasItsCopiedSourceCheckedAfterwards) {
  Become(s3::BeR2);
  const Store store = Open({{"endpoint", "id.r2.cloudflarestorage.com"}});
  EXPECT_TRUE(Succeeds(Create(store, "from")));
  EXPECT_EQ(model.counts().requests, 1);
  EXPECT_TRUE(Succeeds(store.Copy("from", "to", {.condition = Condition::Absent()}).Wait()));

  model.SetHook([this](const Call& call) {
    if (call.op == Op::kCopyPart) model.Put("bucket", "from", "y");
  });
  EXPECT_TRUE(Fails(store.Copy("from", "torn", {.condition = Condition::Absent()}).Wait(),
                    Code::kPreconditionFailed));
  EXPECT_EQ(Stored("torn"), std::nullopt);
}

TEST_F(S3Dialects, R2GetsSmallerDeleteBatches) {
  Become(s3::BeR2);
  std::vector<std::string> keys;
  for (int i = 0; i < 701; ++i) model.Put("bucket", keys.emplace_back(std::to_string(i)), "");
  const Store store = Open({{"endpoint", "id.r2.cloudflarestorage.com"}, {"pacing", "off"}});
  (void)store.DeleteMany(keys).Wait();
  EXPECT_EQ(model.Keys("bucket").size(), 0U);
}

}  // namespace
}  // namespace tidegate::sim
