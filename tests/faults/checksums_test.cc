#include "sim/codec.h"
#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

class Checksums : public Rig {
 protected:
  using Rig::Rig;

  // Has replies to `ops` state these headers.
  void State(std::vector<Op> ops, Headers headers, std::optional<int> times = {}) {
    model.ClearFaults();
    model.ResetRecords();
    model.AddFault({.ops = std::move(ops),
                    .times = times,
                    .effect = Effect::kDelayReply,
                    .headers = std::move(headers)});
  }
  Result<std::string> Stream(const std::string& key, Range range = {}) {
    TG_ASSIGN(const Reader reader, Open().OpenReader(key, {.range = range}).Wait());
    for (std::string all;;) {
      const Result<Bytes> piece = reader.Read().Wait();
      if (!piece) {
        EXPECT_FALSE(reader.Read().Wait());
        return piece.error();
      }
      if (piece->empty()) return all;
      all += piece->view();
    }
  }

  const std::string large = Pattern(profile.part_size + 100);
};

TEST_F(Checksums, EachKindIsChecked) {
  for (const auto& [name, value] : std::vector<std::pair<std::string, std::string>>{
           {"x-amz-checksum-crc32", "y/Q5Jg=="},
           {"x-amz-checksum-crc32c", "4waSgw=="},
           {"x-amz-checksum-crc64nvme", "rosUhgp5mIg="},
           {"x-amz-checksum-sha1", "98O8HYCOBHMq32eZZczDTKeuNEE="},
           {"x-amz-checksum-sha256", "FeKw08M4keuw8e9gnsQZQgwg4yDOlMZfvIwzEkSOsiU="},
           {"x-oss-hash-crc64ecma", "11051210869376104954"}}) {
    State({Op::kGet}, {{name, value}});
    model.Put("bucket", "a", "123456789");
    EXPECT_TRUE(Succeeds(Open().Get("a").Wait())) << name;
    model.Put("bucket", "a", "123456780");
    EXPECT_TRUE(Fails(Open().Get("a").Wait(), Code::kFailed, "damaged")) << name;
    EXPECT_EQ(Requests(Op::kGet), 3);
    EXPECT_TRUE(Succeeds(Open().Get("a", {.range = {.length = 4}}).Wait())) << name;
  }
}

TEST_F(Checksums, DamageOnTheWayIsFetchedAgain) {
  model.Put("bucket", "a", "123456789");
  State({Op::kGet}, {{"x-amz-checksum-crc32", "AAAAAA=="}}, 1);
  EXPECT_EQ(Open().Get("a").Wait().value().bytes, "123456789");
  EXPECT_EQ(Requests(Op::kGet), 2);
}

TEST_F(Checksums, OneOfPartsSaysNothingOfTheWhole) {
  model.Put("bucket", "a", "123456789");
  for (const Headers& headers :
       {Headers{{"x-amz-checksum-crc32", "AAAAAA==-2"}},
        Headers{{"x-amz-checksum-crc32", "AAAAAA=="}, {"x-amz-checksum-type", "COMPOSITE"}},
        Headers{{"x-amz-checksum-crc32", "AAAAAA=="}, {"etag", "\"abc-2\""}}}) {
    State({Op::kGet}, headers);
    EXPECT_EQ(Open().Get("a").Wait().value().info.checksum, "");
  }
}

TEST_F(Checksums, AReaderOfTheWholeObjectAsksForItsChecksum) {
  model.Put("bucket", "a", large);
  State({Op::kHead}, {{"x-amz-checksum-crc64nvme", codec::ToBase64(codec::Crc64Nvme(large))}});
  EXPECT_TRUE(Stream("a").value() == large);
  State({Op::kHead}, {{"x-amz-checksum-crc64nvme", "AAAAAAAAAAA="}});
  EXPECT_TRUE(Fails(Stream("a"), Code::kFailed, "damaged"));
  EXPECT_TRUE(Succeeds(Stream("a", {.offset = 1})));
  EXPECT_EQ(Requests(Op::kHead), 1);
}

TEST_F(Checksums, AReaderOfOneChunkAsksOnlyIfItsReplyProvesNothing) {
  const std::pair<std::string, std::string> crc = {"x-amz-checksum-crc32", "y/Q5Jg=="};
  const std::pair<std::string, std::string> md5 = {"etag", "\"25f9e794323b453885f5181f1b624d0b\""};
  State({Op::kHead, Op::kGet}, {md5});
  model.Put("bucket", "a", "123456789");
  EXPECT_EQ(Stream("a").value(), "123456789");
  EXPECT_EQ(Requests(Op::kHead), 0);

  State({Op::kGet}, {md5});
  model.AddFault({.ops = {Op::kHead}, .effect = Effect::kDelayReply, .headers = {md5, crc}});
  model.Put("bucket", "a", "123456780");
  EXPECT_TRUE(Fails(Stream("a"), Code::kFailed, "damaged"));
  const Reader unchecked = Open().OpenReader("a", {.skip_checksum_request = true}).Wait().value();
  EXPECT_EQ(unchecked.Read().Wait().value(), "123456780");
  EXPECT_EQ(Requests(Op::kHead), 1);

  model.Put("bucket", "a", "123456789");
  State({Op::kGet}, {crc, {"etag", "\"opaque\""}});
  EXPECT_EQ(Stream("a").value(), "123456789");
  EXPECT_EQ(Requests(Op::kHead), 0);
}

TEST_F(Checksums, AReaderKeepsTheOneChunkOfAnObjectThatWasDeleted) {
  model.Put("bucket", "a", "123456789");
  const Reader reader = Open().OpenReader("a").Wait().value();
  model.bucket("bucket").objects.clear();
  EXPECT_EQ(reader.Read().Wait().value(), "123456789");
}

class GcsChecksums : public Checksums {
 protected:
  GcsChecksums() : Checksums(test::ProfileNamed("gcs")) {}
};

TEST_F(GcsChecksums, EveryReplyStatesIt) {
  ASSERT_TRUE(Succeeds(Open().Put("a", large).Wait()));
  EXPECT_TRUE(Open().Get("a").Wait().value().info.checksum.starts_with("crc32c:"));
  EXPECT_TRUE(Stream("a").value() == large);
  State({Op::kGet}, {{"x-goog-hash", "md5=1B2M2Y8AsgTpgAmY7PhCfg==, crc32c=AAAAAA=="}});
  EXPECT_TRUE(Fails(Stream("a"), Code::kFailed, "damaged"));
}

class AzureChecksums : public Checksums {
 protected:
  AzureChecksums() : Checksums(test::ProfileNamed("azure")) {}
};

TEST_F(AzureChecksums, AWholeBlobAndARangeStateItDifferently) {
  model.Put(profile.bucket(), "a", large);
  const std::string right = codec::ToBase64(codec::Md5(large));
  const std::string wrong = codec::ToBase64(codec::Md5("other"));
  State({Op::kGet}, {{"content-md5", wrong}, {"x-ms-blob-content-md5", right}});
  EXPECT_TRUE(Fails(Open().Get("a").Wait(), Code::kFailed, "damaged"));
  EXPECT_TRUE(Succeeds(Stream("a")));
  State({Op::kGet}, {{"x-ms-blob-content-md5", wrong}});
  EXPECT_TRUE(Fails(Stream("a"), Code::kFailed, "damaged"));
}

}  // namespace
}  // namespace tidegate::sim
