#include "gateway/s3/payload.h"

namespace tidegate::gateway {
namespace {

constexpr std::string_view kChecksumHeader = "x-amz-checksum-";

// Empty if `header` is not that of a checksum.
std::string_view AlgorithmOf(std::string_view header) {
  if (!header.starts_with(kChecksumHeader)) return {};
  header.remove_prefix(kChecksumHeader.size());
  return IsChecksumAlgorithm(header) ? header : "";
}

Error BodyTooLarge() {
  return S3Error(400, "EntityTooLarge", "a body has 5 GiB at most; upload it in parts");
}

Error WrongSize() {
  return S3Error(400, "IncompleteBody", "the body is of another size than the request states");
}

}  // namespace

std::string Checksum::element() const {
  if (algorithm.empty()) return "";
  return fmt::format("<Checksum{0}>{1}</Checksum{0}>", internal::Upper(algorithm), value);
}

void Checksum::AddTo(Headers& headers) const {
  if (!algorithm.empty()) headers.Set(header(), value);
}

bool IsChecksumAlgorithm(std::string_view name) {
  return internal::IsOneOf(name, "crc32 crc32c crc64nvme md5 sha1 sha256");
}

Result<Checksum> ChecksumIn(const Headers& headers) {
  Checksum checksum;
  for (const auto& [name, value] : headers) {
    if (AlgorithmOf(name).empty()) continue;
    if (!checksum.algorithm.empty())
      return S3Error(400, "InvalidRequest", "give one checksum only");
    checksum = {std::string(AlgorithmOf(name)), value};
  }
  return checksum;
}

Result<Payload> Payload::Make(const Headers& headers, std::optional<std::uint64_t> framed_size,
                              std::optional<ChunkChain> chain, bool has_own_checksum) {
  Payload payload;
  payload.size_ = framed_size;
  TG_CHECK(payload.ExpectFraming(headers, std::move(chain)));
  TG_CHECK(payload.ExpectChecksums(headers, has_own_checksum));
  if (payload.size_ > kLargestBody) return BodyTooLarge();
  return payload;
}

Status Payload::ExpectFraming(const Headers& headers, std::optional<ChunkChain> chain) {
  const std::string_view hash = headers.Find("x-amz-content-sha256").value_or("UNSIGNED-PAYLOAD");
  const auto decoded_size = headers.Find("x-amz-decoded-content-length");
  if (hash == "STREAMING-UNSIGNED-PAYLOAD-TRAILER") {
    decoder_.emplace(std::nullopt);
  } else if (chain && internal::IsOneOf(hash,
                                        "STREAMING-AWS4-HMAC-SHA256-PAYLOAD "
                                        "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER")) {
    decoder_.emplace(std::move(chain));
  } else if (decoded_size || headers.Find("x-amz-trailer")) {
    // Or the framing would be stored as data.
    return S3Error(400, "InvalidRequest", "x-amz-content-sha256 does not name the body's framing");
  } else if (hash != "UNSIGNED-PAYLOAD") {
    sha256_ = internal::ChecksumCheck(internal::ChecksumOfHex("sha256", hash));
    if (!sha256_.active()) return internal::InvalidArgument("x-amz-content-sha256 is not valid");
  }
  if (!decoder_) return {};
  size_ = internal::ParseUnsigned(decoded_size.value_or(""));
  if (decoded_size && !size_) {
    return internal::InvalidArgument("x-amz-decoded-content-length is no number");
  }
  return {};
}

Status Payload::ExpectChecksums(const Headers& headers, bool has_own_checksum) {
  if (const auto md5 = headers.Find("content-md5")) {
    md5_ = internal::ChecksumCheck(internal::ChecksumOfBase64("md5", *md5));
    if (!md5_.active()) return S3Error(400, "InvalidDigest", "Content-MD5 is no MD5 in Base64");
  }
  if (has_own_checksum) {
    TG_ASSIGN(checksum_, ChecksumIn(headers));
    if (!checksum_.algorithm.empty() &&
        internal::ChecksumOfBase64(checksum_.algorithm, checksum_.value).empty()) {
      return S3Error(400, "InvalidRequest", fmt::format("{} is not valid", checksum_.header()));
    }
  }
  if (const auto trailer = headers.Find("x-amz-trailer")) {
    if (!checksum_.algorithm.empty())
      return S3Error(400, "InvalidRequest", "give one checksum only");
    checksum_.algorithm = AlgorithmOf(internal::Lower(*trailer));
    if (checksum_.algorithm.empty()) return NotOffered(fmt::format("the trailer {}", *trailer));
  }
  digester_ = internal::Digester::Of(checksum_.algorithm);
  return {};
}

Status Payload::Add(std::string_view framed, const Sink& sink) {
  if (!decoder_) return Take(framed, sink);
  return decoder_->Add(framed, [&](std::string_view data) { return Take(data, sink); });
}

Status Payload::Take(std::string_view data, const Sink& sink) {
  received_ += data.size();
  if (received_ > size_.value_or(kLargestBody)) return size_ ? WrongSize() : BodyTooLarge();
  sha256_.Add(data);
  md5_.Add(data);
  if (digester_) digester_->Add(data);
  return sink(data);
}

Status Payload::Finish() {
  if (decoder_) {
    TG_ASSIGN(const NameValue trailer, decoder_->Finish());
    const bool expected = digester_ && checksum_.value.empty();
    if (trailer.first != (expected ? checksum_.header() : "")) {
      return S3Error(400, "MalformedTrailerError", "the trailer is not as x-amz-trailer states");
    }
    if (expected) checksum_.value = trailer.second;
  }
  if (received_ != size_.value_or(received_)) return WrongSize();
  if (!sha256_.Finish()) {
    return S3Error(400, "XAmzContentSHA256Mismatch",
                   "the body does not match x-amz-content-sha256");
  }
  if (!md5_.Finish()) return S3Error(400, "BadDigest", "the body does not match Content-MD5");
  if (digester_ && internal::Base64(digester_->Finish()) != checksum_.value) {
    return S3Error(400, "BadDigest", fmt::format("the body does not match {}", checksum_.header()));
  }
  return {};
}

}  // namespace tidegate::gateway
