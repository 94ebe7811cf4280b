#include "providers/s3/s3_verdict.h"

#include <gtest/gtest.h>

namespace tidegate::internal {
namespace {

Outcome JudgePut(const Response& response) {
  XmlElement document;
  return JudgeS3Reply(response, {}, document);
}

TEST(S3Verdict, OnlyAServerErrorLeavesAWriteInDoubt) {
  for (const int status : {400, 403, 408, 409, 412, 429, 500, 501, 502, 503, 504, 507}) {
    const bool doubt = status == 500 || (status >= 502 && status <= 504);
    EXPECT_EQ(JudgePut({.status = status}).maybe_applied, doubt) << status;
  }
}

TEST(S3Verdict, OnlyAStrongEtagVouchesForAPutWhoseReplyIsAPage) {
  const auto verdict = [](const char* etag) {
    return JudgePut({.status = 200, .headers = {{"ETag", etag}}, .body = "<b>Done"}).verdict;
  };
  EXPECT_EQ(verdict("\"1\""), Verdict::kOk);
  EXPECT_EQ(verdict("W/\"1\""), Verdict::kPermanent);
}

TEST(S3Verdict, AnAbsurdHintIsNoneOrIsCapped) {
  const auto hint = [](const char* value) {
    return JudgePut({.status = 503, .headers = {{"Retry-After", value}}}).error->retry_after();
  };
  for (const char* junk : {"", "-1", "nan", "inf", "1e9", "5 s"}) EXPECT_FALSE(hint(junk)) << junk;
  EXPECT_EQ(hint("0.25"), std::chrono::milliseconds(250));
  EXPECT_EQ(hint("99999999999999999999999"), kLongestWait);
}

}  // namespace
}  // namespace tidegate::internal
