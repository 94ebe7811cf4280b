#include "providers/s3/s3_payload.h"

#include "base/checksum.h"
#include "base/hash.h"
#include "providers/s3/s3_headers.h"

namespace tidegate::internal {

PayloadProof ChoosePayloadProof(const S3Session& session, bool large, bool keeps_crc) {
  const S3Settings& settings = session.settings();
  const bool crc_serves =
      large && settings.checksum == ChecksumAlgorithm::kAuto && session.checks_crc();
  const bool unsigned_payload =
      settings.unsigned_payload.value_or(crc_serves && session.address().private_route());
  const bool sign = session.signs() && !unsigned_payload;
  const bool needs_md5 = session.lacks().puts_without_md5;
  if (settings.checksum == ChecksumAlgorithm::kSha256) {
    return {.signed_hash = sign, .md5 = needs_md5, .sha256 = true};
  }
  if (settings.checksum == ChecksumAlgorithm::kMd5) return {.signed_hash = sign, .md5 = true};
  if (settings.checksum == ChecksumAlgorithm::kCrc64Nvme) {
    // A store may ignore the CRC, so it is never the only proof.
    return {.signed_hash = sign, .md5 = !sign, .crc = "crc64nvme", .crc_is_optional = false};
  }
  const bool sends_crc = keeps_crc || (!sign && crc_serves);
  return {.signed_hash = sign,
          .md5 = needs_md5 || (!sign && !crc_serves),
          .crc = sends_crc ? session.dialect().crc : ""};
}

void AddPayloadProof(RestCall& call, PayloadProof proof) {
  const auto digester = [](bool wanted, std::string_view algorithm) {
    return wanted ? Digester::Of(algorithm) : std::nullopt;
  };
  std::optional<Digester> sha256 = digester(proof.signed_hash || proof.sha256, "sha256");
  std::optional<Digester> md5 = digester(proof.md5, "md5");
  std::optional<Digester> crc = digester(!proof.crc.empty(), proof.crc);
  call.request.body.Scan([&](std::string_view piece) {
    for (std::optional<Digester>* each : {&sha256, &md5, &crc}) {
      if (*each) (*each)->Add(piece);
    }
  });
  const std::string hash = sha256 ? sha256->Finish() : "";
  call.payload_hash = proof.signed_hash ? Hex(hash) : std::string(kUnsignedPayload);
  Headers& headers = call.request.headers;
  if (md5) headers.Set("content-md5", Base64(md5->Finish()));
  if (proof.sha256) headers.Set("x-amz-checksum-sha256", Base64(hash));
  if (!crc) return;
  headers.Set(std::string(kChecksumPrefix).append(proof.crc), Base64(crc->Finish()));
  call.checksum_is_optional = proof.crc_is_optional;
}

}  // namespace tidegate::internal
