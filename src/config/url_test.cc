#include "base/url.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>
#include "config/scheme.h"

namespace tidegate::internal {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

template <class T>
void ExpectRefused(const Result<T>& result, const std::string& phrase) {
  ASSERT_FALSE(result) << result->ToString();
  const std::string& message = result.error().message();
  EXPECT_NE(message.find(phrase), std::string::npos) << message;
  EXPECT_EQ(message.find("hunter"), std::string::npos) << message;
}

TEST(StoreUrl, KeysAreLiteral) {
  const StoreUrl url = ParseStoreUrl("S3://my.bucket//a b/../%41+?x#y@z:/").value();
  EXPECT_EQ(url.scheme->name(), "s3");
  EXPECT_EQ(url.bucket, "my.bucket");
  EXPECT_EQ(url.path, "/a b/../%41+?x#y@z:/");
}

TEST(StoreUrl, HasANormalFormThatParsesToItself) {
  for (const auto& [text, normal] : Pairs{{"s3://b", "s3://b/"},
                                          {"s3a://Old_Bucket/k", "s3://Old_Bucket/k"},
                                          {"memory://", "memory:///"},
                                          {"Memory://name/a", "memory://name/a"},
                                          {"file:///tmp/a%20b", "/tmp/a%20b"},
                                          {"FILE://localhost/tmp", "/tmp"},
                                          {"file:/tmp", "/tmp"},
                                          {"data/12:30", "data/12:30"},
                                          {"12:30.log", "12:30.log"},
                                          {"./s3://b", "./s3://b"},
                                          {"s3/a//b", "s3/a//b"},
                                          {"s3", "s3"}}) {
    EXPECT_EQ(ParseStoreUrl(text).value().ToString(), normal);
    EXPECT_EQ(ParseStoreUrl(normal).value().ToString(), normal);
  }
}

TEST(StoreUrl, RefusesWithTheCauseAndNoSecret) {
  for (const auto& [text, phrase] : Pairs{{"", "empty"},
                                          {"s3://", "no bucket"},
                                          {"s3:///key", "no bucket"},
                                          {"s3://my bucket/k", "'my bucket' cannot be a bucket"},
                                          {"s3://../k", "cannot be a bucket"},
                                          {"s3://b?secret=hunter2", "cannot be a bucket"},
                                          {"s3://" + std::string(256, 'b'), "at most 255"},
                                          {"s3://id:hunter2@b/k", "password"},
                                          {"s3://id:hunter/2@b/k", "password"},
                                          {"s3://localhost:9000/b", "endpoint"},
                                          {"s3:/id:hunter2@b", "two slashes"},
                                          {"s3:bucket", "two slashes"},
                                          {"s3//bucket/12:30", "a colon"},
                                          {"S3;//bucket", "a colon"},
                                          {" s3://b", "blank"},
                                          {std::string("a\0b", 3), "NUL"},
                                          {"file://", "absolute"},
                                          {"file://id:hunter2@host/a", "absolute"},
                                          {"https://id:hunter2@host/b", "endpoint"},
                                          {"ftp://id:hunter2@host", "unknown URL scheme ftp"}}) {
    SCOPED_TRACE(text);
    ExpectRefused(ParseStoreUrl(text), phrase);
  }
}

TEST(StoreUrl, ReadsEachProvidersForm) {
  for (const auto& [text, normal] :
       Pairs{{"GS://b/a?b#c", "gs://b/a?b#c"},
             {"gcs://b/a", "gs://b/a"},
             {"oss://b", "oss://b/"},
             {"abfs://c/d", "az://c/d"},
             {"abfs://c@Acct.dfs.core.windows.net/d@e", "abfss://c@acct.dfs.core.windows.net/d@e"},
             {"goosefs://master:9200/d/e", "goosefs://master:9200/d/e"},
             {"hf://models/me/repo/f@1", "hf://me/repo/f@1"},
             {"hf://datasets/me/repo@refs/pr/1/f", "hf://datasets/me/repo@refs%2Fpr%2F1/f"}}) {
    EXPECT_EQ(ParseStoreUrl(text).value().ToString(), normal);
    EXPECT_EQ(ParseStoreUrl(normal).value().ToString(), normal);
  }
  ExpectRefused(ParseStoreUrl("gs:///key"), "gs://BUCKET/KEY");
  ExpectRefused(ParseStoreUrl("abfss://me:hunter2@a.b/c"), "CONTAINER@ACCOUNT");
  ExpectRefused(ParseStoreUrl("goosefs://me:hunter2@m/c"), "MASTER:PORT");
  ExpectRefused(ParseStoreUrl("hf://datasets/repo"), "OWNER/REPO");
  ExpectRefused(ParseStoreUrl("hf://models/datasets/me/repo"), "OWNER/REPO");
  ExpectRefused(ParseStoreUrl("hf://me/repo@/f"), "REVISION");
}

TEST(Endpoint, TakesWhatPeopleType) {
  for (const auto& [text, normal] : Pairs{{"http://127.0.0.1:9000/", "http://127.0.0.1:9000"},
                                          {" HTTPS://Store.Test:443 \r\n", "https://store.test"},
                                          {"http://store.test:443", "http://store.test:443"},
                                          {"http://store.test:080", "http://store.test"},
                                          {"my_store:9000", "https://my_store:9000"},
                                          {"h/api/v1/s3//", "https://h/api/v1/s3"},
                                          {"h/a%2fb/é", "https://h/a%2Fb/%C3%A9"},
                                          {"http://[::1]:9000", "http://[::1]:9000"},
                                          {"[::FFFF:1]", "https://[::ffff:1]"}}) {
    EXPECT_EQ(ParseEndpoint(text).value().ToString(), normal);
    EXPECT_EQ(ParseEndpoint(normal).value().ToString(), normal);
  }
}

TEST(Endpoint, RefusesWithTheCauseAndNoSecret) {
  for (const auto& [text, phrase] : Pairs{{"", "no host"},
                                          {"http://", "no host"},
                                          {"http://:9000", "no host"},
                                          {"http:/host", "port"},
                                          {"http//host", "'//'"},
                                          {"s3://host", "https://"},
                                          {"host:", "port"},
                                          {"host:0", "port"},
                                          {"host:65536", "port"},
                                          {"id:hunter2", "port"},
                                          {"::1", "[brackets]"},
                                          {"[::g]", "[brackets]"},
                                          {"[::1", "[brackets]"},
                                          {"a..b", "host"},
                                          {"a\\b", "host"},
                                          {"my host", "blank"},
                                          {"host\r\nx: y", "control"},
                                          {"host/a/%2e%2e", "'..'"},
                                          {"https://id:hunter/2@host", "password"},
                                          {"https://host/?sig=hunter2", "query"}}) {
    SCOPED_TRACE(text);
    ExpectRefused(ParseEndpoint(text), phrase);
  }
}

}  // namespace
}  // namespace tidegate::internal
