// The gateway's readers of what its callers send.

#include <algorithm>

#include "base/hash.h"
#include "base/xml.h"
#include "gateway/operations/operations.h"
#include "gateway/s3/conditions.h"
#include "gateway/s3/properties.h"
#include "tests/fuzz/targets.h"

namespace tidegate::fuzz {
namespace {

namespace gw = gateway;

// Amazon's example of signed chunks has these keys and this time.
const Credentials& ExampleKeys() {
  static const Credentials kKeys{"AKIAIOSFODNN7EXAMPLE",
                                 "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  return kKeys;
}

// The decoded body of a request that comes in pieces of `step` bytes.
Result<std::string> DecodeRequest(std::string_view wire, std::size_t step) {
  gw::RequestParser parser;
  std::optional<gw::Payload> payload;
  std::string unread;
  std::string body;
  const gw::Sink keep = [&body](std::string_view data) { return body += data, gw::Status(); };
  const gw::Sink decode = [&](std::string_view framed) { return payload->Add(framed, keep); };
  for (std::size_t at = 0; at < wire.size() && !parser.done(); at += step) {
    std::string_view input = unread += wire.substr(at, step);
    if (!payload) {
      TG_ASSIGN(const bool complete, parser.ReadHead(input));
      if (!complete) continue;
      const gw::RequestHead& head = parser.head();
      TG_ASSIGN(payload, gw::Payload::Make(head.headers, head.body_size,
                                           gw::ChunkChain("key", "scope", "seed"), true));
    }
    TG_CHECK(parser.ReadBody(input, decode));
    unread = std::string(input);
  }
  if (!payload || !parser.done()) return Error(Code::kFailed, "the request is cut short");
  TG_CHECK(payload->Finish());
  Require(body.size() == payload->size().value_or(body.size()), "a body has its stated size");
  return body;
}

bool ReadRequestBody(std::string_view wire) {
  const Result<std::string> whole = DecodeRequest(wire, wire.size());
  for (const std::size_t step : {1, 7}) {
    const Result<std::string> pieces = DecodeRequest(wire, step);
    Require(Accepted(pieces) == Accepted(whole) && (!whole || *pieces == *whole),
            "a request means the same whatever the pieces in which it comes");
  }
  return whole.has_value();
}

std::vector<std::string> RequestBodySeeds() {
  const std::string start = "PUT /b/k HTTP/1.1\r\nHost: h\r\n";
  const std::string framed = "5\r\nhello\r\n0\r\nx-amz-checksum-crc32:NhCmhg==\r\n\r\n";
  std::string previous = "seed";
  const auto chunk = [&previous](const std::string& data) {
    const auto hash = [](std::string_view text) { return internal::Hex(internal::Sha256(text)); };
    previous = internal::Hex(
        internal::HmacSha256("key", fmt::format("AWS4-HMAC-SHA256-PAYLOAD\nscope\n{}\n{}\n{}",
                                                previous, hash(""), hash(data))));
    return fmt::format("{:x};chunk-signature={}\r\n{}\r\n", data.size(), previous, data);
  };
  std::string signed_chunks = chunk("hello");
  signed_chunks += chunk("");
  return {
      start + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
      start + "Content-Length: 5\r\nContent-MD5: XUFAKrxLKna5cZ2REBfFkg==\r\n\r\nhello",
      start + "Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n",
      fmt::format("{}Transfer-Encoding: chunked\r\nx-amz-trailer: x-amz-checksum-crc32\r\n"
                  "x-amz-content-sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER\r\n"
                  "x-amz-decoded-content-length: 5\r\n\r\n{:x}\r\n{}\r\n0\r\n\r\n",
                  start, framed.size(), framed),
      fmt::format("{}Content-Length: {}\r\nx-amz-content-sha256: "
                  "STREAMING-AWS4-HMAC-SHA256-PAYLOAD\r\n\r\n{}",
                  start, signed_chunks.size(), signed_chunks),
  };
}

// Amazon's example of a signed GET.
constexpr std::string_view kSignedGet =
    "GET /test.txt HTTP/1.1\r\nHost: examplebucket.s3.amazonaws.com\r\nRange: bytes=0-9\r\n"
    "Authorization: AWS4-HMAC-SHA256 "
    "Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
    "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
    "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41\r\n"
    "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855\r\n"
    "x-amz-date: 20130524T000000Z\r\nUser-Agent: any text that is not signed\r\n\r\n";

Result<gw::S3Request> ReadHeadOf(std::string_view wire) {
  gw::RequestParser parser;
  TG_ASSIGN(const bool complete, parser.ReadHead(wire));
  if (!complete) return Error(Code::kFailed, "the head is cut short");
  return gw::ReadS3Request(parser.head());
}

bool ReadSignature(std::string_view wire) {
  const auto request = ReadHeadOf(wire);
  if (!Accepted(request)) return false;
  const auto verified =
      gw::Verifier(ExampleKeys()).Verify(*request, *internal::ParseIsoTime("2013-05-24T00:00:00Z"));
  if (!Accepted(verified)) {
    Require(verified.error().message().find(ExampleKeys().secret) == std::string::npos,
            "no error has the secret");
    return false;
  }
  Require(request->method == "GET" && internal::PercentDecode(request->raw_path) == "/test.txt" &&
              request->headers.Get("range") == "bytes=0-9" &&
              !request->headers.Find("x-amz-copy-source"),
          "a signature holds for its own request alone");
  return true;
}

bool ReadOperation(std::string_view wire) {
  const auto request = ReadHeadOf(wire);
  if (!Accepted(request)) return false;
  const gw::Headers& headers = request->headers;
  if (const auto range = gw::ParseRange(headers.Get("range"))) {
    Require(range->length != 0U, "a range has a byte");
  }
  if (const auto revision = gw::RevisionOf(headers.Get("if-match"))) {
    Require(gw::Unquoted(gw::EtagOf(*revision)) == gw::Unquoted(headers.Get("if-match")),
            "a revision has one ETag");
  }
  Require(gw::RevisionOf(gw::EtagOf(request->key)) == request->key || request->key == "*",
          "any revision comes back from its ETag");
  Accepted(gw::CheckPreconditions(headers, {.revision = "1"}));
  Accepted(gw::WriteConditionOf(headers));
  Accepted(gw::ParseCopySource(headers.Get("x-amz-copy-source")));
  Accepted(gw::PropertiesIn(headers, {}));
  return Accepted(gw::OperationOf(*request));
}

bool ReadS3Document(std::string_view text) {
  if (const auto deletion = gw::ParseDeletion(text); Accepted(deletion)) {
    for (const std::string& key : deletion->keys) {
      const auto echo = internal::ParseXml(gw::Text("Key", key));
      Require(echo && echo->text == key, "a key stays text in a reply");
    }
    return true;
  }
  if (const auto parts = gw::ParseCompletion(text); Accepted(parts)) {
    Require(!parts->empty() && std::ranges::is_sorted(*parts, {}, &gw::ChosenPart::number),
            "parts rise");
    return true;
  }
  return Accepted(gw::ParseBucketRegion(text));
}

}  // namespace

std::vector<Target> GatewayTargets() {
  return {
      {"gateway_body", ReadRequestBody, RequestBodySeeds, 500},
      {"gateway_signature", ReadSignature,
       Seeds({std::string(kSignedGet),
              "GET "
              "/b/"
              "k?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%"
              "2Fr%2Fs3%2Faws4_request"
              "&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host&X-Amz-"
              "Signature=00 HTTP/1.1\r\nHost: h\r\n\r\n",
              "PUT "
              "/b/"
              "k?AWSAccessKeyId=AKIAIOSFODNN7EXAMPLE&Expires=1369440000&Signature=AA%3D&x-amz-meta-"
              "a=b&uploads HTTP/1.1\r\n\r\n"})},
      {"gateway_operation", ReadOperation,
       Seeds(
           {"GET /a%20b/c?response-expires=0 HTTP/1.1\r\nHost: b.localhost:1\r\nRange: "
            "bytes=1-9\r\n"
            "If-Match: \"r0x8D%2F-1\"\r\nIf-Modified-Since: Tue, 03 Mar 2026 10:00:00 GMT\r\n\r\n",
            "PUT /b/k HTTP/1.1\r\nx-amz-copy-source: /b/a%2Bb\r\nx-amz-tagging: a=b&c=d\r\n"
            "x-amz-meta-a: =?UTF-8?B?w6k=?=\r\nContent-Encoding: gzip, "
            "aws-chunked\r\nIf-None-Match: *\r\n\r\n",
            "GET /b?list-type=2&prefix=a+b&max-keys=5 HTTP/1.0\r\n\r\n"})},
      {"gateway_document", ReadS3Document,
       Seeds({"<Delete><Quiet>true</Quiet><Object><Key>a&amp;b&#13;</Key></Object><Object><Key> "
              "</Key></Object></Delete>",
              "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>\"a\"</"
              "ETag><ChecksumCRC32>AA==</ChecksumCRC32>"
              "</Part><Part><PartNumber>20</PartNumber></Part></CompleteMultipartUpload>",
              "<CreateBucketConfiguration><LocationConstraint>eu</LocationConstraint></"
              "CreateBucketConfiguration>"})},
  };
}

}  // namespace tidegate::fuzz
