#include "sim/model.h"

#include <gtest/gtest.h>

#include "base/hash.h"
#include "sim/rule_text.h"
#include "sim/testing.h"

namespace tidegate::sim::testing {
namespace {

using namespace std::chrono_literals;

// How many of `count` requests, all sent at one instant, get past the limits and faults.
int Passing(Model& model, int count, Duration at, std::string_view line = "PUT /bucket/k") {
  const auto before = model.counts().served;
  for (int i = 0; i < count; ++i) Ask(model, line, {}, {}, at);
  return static_cast<int>(model.counts().served - before);
}

Answer DeleteBatch(Model& model, const Texts& keys, std::string_view extra = "") {
  std::string body = fmt::format("<Delete>{}", extra);
  for (const std::string& key : keys) {
    model.Put("bucket", key, "");
    body += fmt::format("<Object><Key>{}</Key></Object>", key);
  }
  body += "</Delete>";
  return Ask(model, "POST /bucket?delete", {{"content-md5", internal::Base64(internal::Md5(body))}},
             body);
}

TEST(Limits, ABucketGivesItsBurstAndThenItsRate) {
  Model model;
  model.AddLimit({.rate = 100});
  EXPECT_EQ(Passing(model, 50, 0s), 10);
  EXPECT_EQ(Passing(model, 50, 30ms), 3);
  EXPECT_EQ(Passing(model, 50, 60s), 10);
  int passed = 0;
  for (Duration at = 60001ms; at <= 62s; at += 1ms) passed += Passing(model, 1, at);
  EXPECT_EQ(passed, 200);
  EXPECT_EQ(model.counts().throttled, 2150 - 223);
}

TEST(Limits, AClientThatKeepsToTheRateIsNeverRefused) {
  Model model;
  model.AddLimit({.rate = 3});
  for (int i = 0; i < 300; ++i) Passing(model, 1, Duration(1s) * i / 3);
  EXPECT_EQ(model.counts().throttled, 0);
}

TEST(Limits, WindowsStartAfresh) {
  Model model;
  model.AddLimit({.rate = 10, .window = 2s});
  EXPECT_EQ(Passing(model, 15, 1s), 15);
  EXPECT_EQ(Passing(model, 15, 1999ms), 5);
  EXPECT_EQ(Passing(model, 30, 2s), 20);
}

TEST(Limits, FollowASchedule) {
  Model model;
  model.AddLimit({.rate = 1000, .schedule = {{20s, 0}, {10s, 10}, {30s, 200}}});
  EXPECT_EQ(Passing(model, 200, 9999ms), 100);
  EXPECT_EQ(Passing(model, 9, 10100ms), 1);
  EXPECT_EQ(Passing(model, 9, 29s), 0);
  EXPECT_EQ(Passing(model, 50, 31s), 20);
}

TEST(Limits, DoubleOnlyWhilePressed) {
  // Two requests at once, of which the burst lets one pass.
  const auto rates_when_pressed_every = [](Duration gap) {
    Limiter limiter;
    limiter.Add(ParseLimit("rate=10,burst=1,top=30,rise_after=8s").value());
    for (Duration now{}; now < 60s; now += gap) {
      for (int i = 0; i < 2; ++i) limiter.Take(RequestClass::kWrite, "b", "k", now);
    }
    const Limit& limit = limiter.limit(0);
    return std::vector{limit.RateAt(7s), limit.RateAt(8s), limit.RateAt(17s), limit.RateAt(60s)};
  };
  EXPECT_EQ(rates_when_pressed_every(2s), (std::vector<double>{10, 20, 20, 30}));
  EXPECT_EQ(rates_when_pressed_every(3s), (std::vector<double>{10, 10, 10, 10}));
}

TEST(Limits, CoverOnlyTheirClassesAndPrefix) {
  Model model;
  model.AddLimit(
      {.classes = {RequestClass::kWrite, RequestClass::kList}, .prefix = "hot/", .rate = 0});
  EXPECT_EQ(Passing(model, 1, 0s, "PUT /bucket/hot/k"), 0);
  EXPECT_EQ(Passing(model, 1, 0s, "GET /bucket?prefix=hot/"), 0);
  EXPECT_EQ(Passing(model, 1, 0s, "GET /bucket/hot/k"), 1);
  EXPECT_EQ(Passing(model, 1, 0s, "DELETE /bucket/hot/k"), 1);
  EXPECT_EQ(Passing(model, 1, 0s, "PUT /bucket/cold/hot/k"), 1);
}

TEST(Limits, AHotKeySpendsNoTokenOfTheOthers) {
  Model model;
  model.AddLimit({.rate = 1, .burst = 3000});
  model.AddLimit({.per_key = true, .rate = 1});
  EXPECT_EQ(Passing(model, 100, 0s), 1);
  int passed = 0;
  for (int i = 0; i < 3000; ++i) passed += Passing(model, 1, 0s, fmt::format("PUT /bucket/{}", i));
  EXPECT_EQ(passed, 2999);
}

TEST(Limits, AKeyStaysLimitedAmongManyOthers) {
  Model model;
  model.AddLimit({.per_key = true, .rate = 1});
  EXPECT_EQ(Passing(model, 2, 0s), 1);
  for (int i = 0; i < 3000; ++i) Passing(model, 1, 500ms, fmt::format("PUT /bucket/{}", i));
  EXPECT_EQ(Passing(model, 2, 900ms), 0);
  EXPECT_EQ(Passing(model, 2, 1s), 1);
}

TEST(Limits, RefuseInTheGivenWords) {
  Model model;
  model.AddLimit(
      {.prefix = "a", .status = 429, .code = "Busy", .message = "<no>", .retry_after = 5});
  model.AddLimit({});
  const Answer worded = Ask(model, "PUT /bucket/a");
  EXPECT_EQ(Outcome(worded), "429 Busy");
  EXPECT_EQ(Element(worded, "Message"), "&lt;no&gt;");
  EXPECT_EQ(worded.headers.Get("retry-after"), "5");
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/b")), "503 SlowDown");
  EXPECT_EQ(model.Keys("bucket"), Texts{});
}

TEST(BatchDelete, CostsATokenAKey) {
  Model model;
  model.AddLimit({.rate = 20});
  const Answer answer = DeleteBatch(model, {"a", " ", "c", "d"});
  EXPECT_EQ(answer.status, 200);
  EXPECT_EQ(Elements(answer, "Deleted"), (Texts{"<Key>a</Key>", "<Key> </Key>"}));
  EXPECT_EQ(Elements(answer, "Code"), (Texts{"SlowDown", "SlowDown"}));
  EXPECT_EQ(model.Keys("bucket"), (Texts{"c", "d"}));
}

TEST(BatchDelete, ReportsOnlyErrorsWhenQuiet) {
  Model model;
  model.AddFault({.key = "lock", .effect = Effect::kKeyError, .status = 403});
  const Answer answer = DeleteBatch(model, {"a", "locked"}, "<Quiet>true</Quiet>");
  EXPECT_EQ(Outcome(answer), "200 AccessDenied");
  EXPECT_EQ(Elements(answer, "Key"), Texts{"locked"});
  EXPECT_EQ(Outcome(Ask(model, "DELETE /bucket/locked")), "403 AccessDenied");
  EXPECT_EQ(model.Keys("bucket"), Texts{"locked"});
}

TEST(BatchDelete, NeedsAChecksumAndAFittingList) {
  Model model;
  model.options().s3.max_batch_keys = 1;
  EXPECT_EQ(Outcome(DeleteBatch(model, {"a", "b"})), "400 MalformedXML");
  EXPECT_EQ(Outcome(DeleteBatch(model, {})), "400 MalformedXML");
  EXPECT_EQ(Outcome(Ask(model, "POST /bucket?delete", {},
                        "<Delete><Object><Key>a</Key></Object></Delete>")),
            "400 InvalidRequest");
  EXPECT_EQ(model.Keys("bucket"), (Texts{"a", "b"}));
}

TEST(Faults, PickTheirRequests) {
  const auto struck = [](Fault fault) {
    Model model;
    model.AddFault(std::move(fault));
    std::string marks;
    Duration at{};
    for (const char* line : {"PUT /bucket/a/x", "GET /bucket/a/y", "PUT /bucket/b/a/x",
                             "DELETE /bucket/b/y", "GET /bucket?prefix=a/"}) {
      marks += Ask(model, line, {}, {}, at).status == 503 ? 'x' : '.';
      at += 1s;
    }
    return marks;
  };
  EXPECT_EQ(struck({}), "xxxxx");
  EXPECT_EQ(struck({.ops = {Op::kPut, Op::kList}}), "x.x.x");
  EXPECT_EQ(struck({.key = "a/"}), "xxx.x");
  EXPECT_EQ(struck({.prefix = "a/"}), "xx..x");
  EXPECT_EQ(struck({.key = "a/", .skip = 1, .times = 2}), ".xx..");
  EXPECT_EQ(struck({.from = 1s, .until = 3s}), ".xx..");
  EXPECT_EQ(struck({.when = [](const Call& call) { return call.Query("prefix") == "a/"; }}),
            "....x");
}

TEST(Faults, TakeTurnsInTheOrderAdded) {
  Model model;
  model.AddFault({.times = 1, .status = 500});
  model.AddFault({.times = 1, .status = 200});
  model.AddFault({.times = 1, .status = 429, .headers = {{"Retry-After", "3"}}, .body = "<html>"});
  model.AddFault({.times = 1, .effect = Effect::kApplyThenRefuse, .status = 409});
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/a")), "500 InternalError");
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/b")), "200 InternalError");
  const Answer html = Ask(model, "PUT /bucket/c");
  EXPECT_EQ(html.body, "<html>");
  EXPECT_EQ(html.headers.Get("content-length"), "6");
  EXPECT_EQ(html.headers.Get("retry-after"), "3");
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/d")), "409 ConditionalRequestConflict");
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/e")), "200");
  EXPECT_EQ(model.Keys("bucket"), (Texts{"d", "e"}));
  EXPECT_EQ(model.counts(Op::kPut).faulted, 4);
}

TEST(Faults, ChanceFollowsTheSeed) {
  const auto survivors = [](std::uint64_t seed) {
    Model model({.seed = seed});
    model.AddFault({.probability = 0.25});
    for (int i = 0; i < 1000; ++i) Ask(model, fmt::format("PUT /bucket/{}", i));
    return model.Keys("bucket");
  };
  EXPECT_NEAR(static_cast<double>(survivors(1).size()), 750, 50);
  EXPECT_EQ(survivors(1), survivors(1));
  EXPECT_NE(survivors(1), survivors(2));
}

TEST(Faults, OnlyAChecksumCatchesACorruptUpload) {
  Model model;
  model.AddFault({.effect = Effect::kCorruptUpload});
  const Headers checked = {{"content-md5", internal::Base64(internal::Md5("abc"))}};
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/k", checked, "abc")), "400 BadDigest");
  EXPECT_EQ(Outcome(Ask(model, "PUT /bucket/k", {}, "abc")), "200");
  EXPECT_EQ(model.Read("bucket", "k"), "acc");
}

TEST(Model, AHookCanPlayARival) {
  Model model;
  model.SetHook([&model](const Call& call) {
    model.SetHook(nullptr);
    model.Put(call.bucket, call.key, "rival");
  });
  EXPECT_EQ(Ask(model, "PUT /bucket/a", {{"if-none-match", "*"}}, "mine").status, 412);
  EXPECT_EQ(Ask(model, "PUT /bucket/b", {{"if-none-match", "*"}}, "mine").status, 200);
  EXPECT_EQ(model.Read("bucket", "a"), "rival");
}

TEST(Model, LogsRequests) {
  Model model({.keep_log = true});
  model.AddFault({.ops = {Op::kGet}, .effect = Effect::kLoseReply});
  Ask(model, "PUT /bucket/a%20b?x-id=1", {}, "abc", 2s);
  Ask(model, "GET /bucket/k", {}, {}, 3s);
  ASSERT_EQ(model.log().size(), 2U);
  const LogEntry put = model.log(Op::kPut).at(0);
  EXPECT_EQ(put.time, 2s);
  EXPECT_EQ(put.call.key, "a b");
  EXPECT_EQ(put.call.Query("x-id"), "1");
  EXPECT_EQ(put.call.Header("host"), "127.0.0.1:9000");
  EXPECT_EQ(put.body_size, 3U);
  EXPECT_EQ(put.body_sha256, internal::Hex(internal::Sha256("abc")));
  EXPECT_EQ(put.status, 200);
  EXPECT_EQ(model.log().back().status, 0);
  model.ResetRecords();
  EXPECT_TRUE(model.log().empty());
  EXPECT_EQ(model.counts().requests, 0);
}

// The signatures are botocore's, for the secret "secret".
class Access : public ::testing::Test {
 protected:
  static constexpr const char* kLine = "PUT /bucket/a%20b%2B%C3%A9?x-id=Put%20Object";

  static Headers Signed(bool with_token = false) {
    Headers headers = {{"x-amz-meta-note", "two  blanks"},
                       {"x-amz-date", "20260303T000000Z"},
                       {"x-amz-content-sha256",
                        "3a6eb0790f39ac87c94f3856b2dd2c5d110e6811602261a9a923d3bb23adc8b7"}};
    if (with_token) headers.Set("x-amz-security-token", "token");
    headers.Set(
        "authorization",
        fmt::format(
            "AWS4-HMAC-SHA256 Credential=id/20260303/eu-west-1/s3/aws4_request, SignedHeaders="
            "host;x-amz-content-sha256;x-amz-date;x-amz-meta-note{}, Signature={}",
            with_token ? ";x-amz-security-token" : "",
            with_token ? "a879f97ea3809113c53ed13a4c4253e2b3e948063db0292c4d38e80633572ce6"
                       : "473e082b21f6a93cf056e402bba6a6b97d40ca4c41c9989de9a681349621a865"));
    return headers;
  }
  static Headers With(Headers headers, std::string_view name, std::string value) {
    headers.Set(name, std::move(value));
    return headers;
  }
  std::string Try(const Headers& headers, Duration at = {}) {
    return Outcome(Ask(model_, kLine, headers, "data", at));
  }

  Model model_{
      {.s3 = {.keys = {{"id", "secret"}, {"id", "secret", "token", kVirtualEpoch + 1min}}}}};
};

TEST_F(Access, ChecksSignatures) {
  EXPECT_EQ(Try(Signed()), "200");
  EXPECT_EQ(Try({}), "403 AccessDenied");
  EXPECT_EQ(Try({{"authorization", "Basic x"}}), "400 AuthorizationHeaderMalformed");
  EXPECT_EQ(Try(With(Signed(), "x-amz-meta-note", "other")), "403 SignatureDoesNotMatch");
  EXPECT_EQ(Try(With(Signed(), "x-amz-meta-more", "1")), "403 AccessDenied");
  model_.options().s3.keys = {{"id", "other"}};
  EXPECT_EQ(Try(Signed()), "403 SignatureDoesNotMatch");
  model_.options().s3.keys = {{"other", "secret"}};
  EXPECT_EQ(Try(Signed()), "403 InvalidAccessKeyId");
  EXPECT_EQ(model_.counts().served, 1);
}

TEST_F(Access, TokensExpire) {
  EXPECT_EQ(Try(With(Signed(true), "x-amz-security-token", "other")), "400 InvalidToken");
  EXPECT_EQ(Try(Signed(true), 59s), "200");
  EXPECT_EQ(Try(Signed(true), 60s), "400 ExpiredToken");
}

TEST_F(Access, SignaturesAgeAndClocksDiffer) {
  EXPECT_EQ(Try(Signed(), 15min), "200");
  EXPECT_EQ(Try(Signed(), 16min), "403 RequestTimeTooSkewed");
  model_.options().clock_offset = -1h;
  const Answer early = Ask(model_, kLine, Signed(), "data", 16min);
  EXPECT_EQ(Outcome(early), "403 RequestTimeTooSkewed");
  EXPECT_EQ(early.headers.Get("date"), "Mon, 02 Mar 2026 23:16:00 GMT");
}

TEST_F(Access, ABucketNamesItsRegion) {
  model_.bucket("bucket").region = "eu-west-1";
  EXPECT_EQ(Try(Signed()), "200");
  EXPECT_EQ(Try(With(Signed(), "host", "s3.us-east-1.amazonaws.com")), "301 PermanentRedirect");
  model_.bucket("bucket").region = "ap-south-1";
  const Answer wrong = Ask(model_, kLine, Signed(), "data");
  EXPECT_EQ(Outcome(wrong), "400 AuthorizationHeaderMalformed");
  EXPECT_EQ(wrong.headers.Get("x-amz-bucket-region"), "ap-south-1");
  model_.options().s3.always_redirects = true;
  EXPECT_EQ(Try(Signed()), "301 PermanentRedirect");
}

TEST(RuleText, ReadsALimit) {
  const Limit limit = ParseLimit(
                          "Rate=2.5, class=Write+list,prefix=a=b/,per-key=True,burst=7,status=429,"
                          "schedule=500ms:0+2m:9,code=Busy,message=Not now,retry_after=0")
                          .value();
  EXPECT_EQ(limit.rate, 2.5);
  EXPECT_EQ(limit.classes, (std::vector{RequestClass::kWrite, RequestClass::kList}));
  EXPECT_EQ(limit.prefix, "a=b/");
  EXPECT_TRUE(limit.per_key);
  EXPECT_EQ(limit.burst, 7);
  EXPECT_EQ(fmt::format("{} {} {}", limit.status, limit.code, limit.message), "429 Busy Not now");
  EXPECT_EQ(limit.retry_after, 0);
  ASSERT_EQ(limit.schedule.size(), 2U);
  EXPECT_EQ(limit.schedule[1].at, 2min);
  EXPECT_EQ(limit.schedule[1].rate, 9);
  EXPECT_EQ(ParseLimit("rate=1,window=5").value().window, 5s);
}

TEST(RuleText, ReadsAFault) {
  const Fault fault = ParseFault(
                          "op=get+upload-part,key=k,prefix=p,skip=1,times=2,probability=0.5,from=0,"
                          "until=1m,effect=cut_body,bytes=1KiB,delay=2s,header=A:1,header=b: 2")
                          .value();
  EXPECT_EQ(fault.ops, (std::vector{Op::kGet, Op::kUploadPart}));
  EXPECT_EQ(fault.key + fault.prefix, "kp");
  EXPECT_EQ(fault.skip, 1);
  EXPECT_EQ(fault.times, 2);
  EXPECT_EQ(fault.probability, 0.5);
  EXPECT_EQ(fault.until, 1min);
  EXPECT_EQ(fault.effect, Effect::kCutBody);
  EXPECT_EQ(fault.bytes, 1024U);
  EXPECT_EQ(fault.delay, 2s);
  EXPECT_EQ(fault.headers.Get("a"), "1");
  EXPECT_EQ(fault.headers.Get("b"), "2");
  EXPECT_EQ(ParseFault("status=502,body=").value().body, "");
}

template <class Rule>
void ExpectRefusal(const Result<Rule>& parsed, std::string_view words) {
  ASSERT_FALSE(parsed) << words;
  EXPECT_EQ(parsed.error().code(), Code::kInvalidArgument);
  EXPECT_NE(parsed.error().message().find(words), std::string::npos) << parsed.error().message();
}

TEST(RuleText, NamesWhatIsWrong) {
  ExpectRefusal(ParseLimit(""), "expected KEY=VALUE, such as rate=300");
  ExpectRefusal(ParseLimit("class=write"), "needs a rate");
  ExpectRefusal(ParseLimit("rat=3"), "the key 'rat' is none of rate, burst");
  ExpectRefusal(ParseLimit("rate=nan"), "rate: expected a number");
  ExpectRefusal(ParseLimit("rate=1,rate=2"), "rate is given twice");
  ExpectRefusal(ParseLimit("rate=1,class=put"), "class: 'put' is none of read, write");
  ExpectRefusal(ParseLimit("rate=1,schedule=5"), "schedule: expected TIME:RATE");
  ExpectRefusal(ParseLimit("rate=1,burst=2,window=1s"), "give only one");
  ExpectRefusal(ParseFault("probability=2"), "probability: expected a number from 0 to 1");
  ExpectRefusal(ParseFault("effect=slow_upload"), "needs bytes_per_second");
  ExpectRefusal(ParseFault("effect=apply_late"), "needs delay");
  ExpectRefusal(ParseFault("bytes=5"), "bytes does nothing with effect=refuse");
  ExpectRefusal(ParseFault("from=2,until=1"), "until must be later");
  ExpectRefusal(ParseFault("header=a:b\r\nc"), "line break");
}

}  // namespace
}  // namespace tidegate::sim::testing
