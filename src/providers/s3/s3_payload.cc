#include "providers/s3/s3_payload.h"

#include "base/checksum.h"
#include "base/crc.h"
#include "base/hash.h"
#include "providers/s3/s3_headers.h"

namespace tidegate::internal {

PayloadProof ChoosePayloadProof(const S3Session& session, bool large) {
  using Header = PayloadProof::Header;
  const S3Settings& settings = session.settings();
  const bool crc_serves =
      large && settings.checksum == ChecksumAlgorithm::kAuto && session.checks_crc32();
  const bool unsigned_payload =
      settings.unsigned_payload.value_or(crc_serves && session.address().private_route());
  const bool sign = session.signs() && !unsigned_payload;
  if (settings.checksum == ChecksumAlgorithm::kSha256) return {sign, Header::kSha256};
  if (settings.checksum == ChecksumAlgorithm::kMd5) return {sign, Header::kMd5};
  if (sign) return {sign, Header::kNone};
  return {sign, crc_serves ? Header::kCrc32 : Header::kMd5};
}

void AddPayloadProof(S3Call& call, PayloadProof proof) {
  using Header = PayloadProof::Header;
  const std::string_view body = call.request.body.view();
  const bool needs_sha256 = proof.signed_hash || proof.header == Header::kSha256;
  const std::string sha256 = needs_sha256 ? Sha256(body) : "";
  call.payload_hash = proof.signed_hash ? Hex(sha256) : std::string(kUnsignedPayload);
  Headers& headers = call.request.headers;
  switch (proof.header) {
    case Header::kSha256:
      return headers.Set("x-amz-checksum-sha256", Base64(sha256));
    case Header::kCrc32:
      return headers.Set(kCrc32Header,
                         Base64OfCrc32(static_cast<std::uint32_t>(Crc(CrcKind::kCrc32, body))));
    case Header::kMd5:
      return headers.Set("content-md5", Base64(Md5(body)));
    case Header::kNone:
      return;
  }
}

}  // namespace tidegate::internal
