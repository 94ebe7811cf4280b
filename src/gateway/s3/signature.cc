#include "gateway/s3/signature.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "base/url.h"

namespace tidegate::gateway {
namespace {

using internal::Hex;
using internal::HmacSha256;
using internal::Sha256;

constexpr std::string_view kVersion2 = "AWS ";
constexpr std::string_view kVersion4 = "AWS4-HMAC-SHA256";
constexpr auto kLargestSkew = std::chrono::minutes(15);
constexpr std::uint64_t kLongestPresignedSeconds = 7 * 24 * 3600;

Error Denied(std::string_view message) { return S3Error(403, "AccessDenied", message); }

Error Mismatch() {
  return S3Error(403, "SignatureDoesNotMatch",
                 "the signature does not match; sign with the gateway's own secret key");
}

bool SameSignature(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

// What a request says of its Version 4 signature.
struct Claim {
  bool presigned = false;
  std::string_view credential;  // KEY_ID/DAY/REGION/s3/aws4_request
  std::string_view signed_headers;
  std::string_view signature;
  std::string timestamp;  // 20260303T100000Z
  std::string_view payload_hash;

  Error Malformed(std::string_view problem) const {
    return S3Error(400,
                   presigned ? "AuthorizationQueryParametersError" : "AuthorizationHeaderMalformed",
                   problem);
  }
};

Result<Claim> ClaimInQuery(const S3Request& request) {
  const auto get = [&request](std::string_view name) {
    return request.Parameter(name).value_or("");
  };
  Claim claim{true,
              get("X-Amz-Credential"),
              get("X-Amz-SignedHeaders"),
              get("X-Amz-Signature"),
              std::string(get("X-Amz-Date")),
              request.headers.Find("x-amz-content-sha256").value_or("UNSIGNED-PAYLOAD")};
  if (get("X-Amz-Algorithm") != kVersion4) return claim.Malformed("sign with AWS4-HMAC-SHA256");
  return claim;
}

Result<Claim> ClaimInHeader(const Headers& headers) {
  const std::string_view value = headers.Get("authorization");
  if (!value.starts_with(kVersion4)) {
    return S3Error(400, "InvalidRequest",
                   "The authorization mechanism you have provided is not supported. Please use "
                   "AWS4-HMAC-SHA256.");
  }
  Claim claim{.timestamp = std::string(headers.Get("x-amz-date")),
              .payload_hash = headers.Get("x-amz-content-sha256")};
  for (std::string_view field : internal::Split(value.substr(kVersion4.size()), ',')) {
    field = internal::Trim(field);
    const std::string_view text = field.substr(field.find('=') + 1);
    if (field.starts_with("Credential=")) claim.credential = text;
    if (field.starts_with("SignedHeaders=")) claim.signed_headers = text;
    if (field.starts_with("Signature=")) claim.signature = text;
  }
  if (claim.timestamp.empty()) {
    const auto date = internal::ParseHttpDate(headers.Get("date"));
    if (date) claim.timestamp = internal::FormatIsoTime(*date);
    std::erase_if(claim.timestamp, [](char c) { return c == '-' || c == ':'; });
  }
  if (claim.payload_hash.empty()) {
    return S3Error(400, "InvalidRequest", "the header x-amz-content-sha256 is missing");
  }
  return claim;
}

Status CheckSkew(std::optional<WallTime> time, WallTime now) {
  if (!time) return Denied("the request needs a valid Date or x-amz-date");
  if (*time >= now - kLargestSkew && *time <= now + kLargestSkew) return {};
  return S3Error(403, "RequestTimeTooSkewed", "the request's time is too far from the gateway's");
}

Status CheckTime(const Claim& claim, const S3Request& request, WallTime now) {
  const std::string_view text = claim.timestamp;
  const auto time = text.size() != 16
                        ? std::nullopt
                        : internal::ParseIsoTime(fmt::format("{}-{}-{}:{}:{}", text.substr(0, 4),
                                                             text.substr(4, 2), text.substr(6, 5),
                                                             text.substr(11, 2), text.substr(13)));
  if (!time || !claim.presigned) return CheckSkew(time, now);
  const std::string_view lifetime = request.Parameter("X-Amz-Expires").value_or("");
  if (lifetime.starts_with('-')) return Denied("Request has expired");
  const auto seconds = internal::ParseUnsigned(lifetime);
  if (!seconds || *seconds > kLongestPresignedSeconds) {
    return claim.Malformed("X-Amz-Expires must be a number of seconds, up to a week");
  }
  if (*time > now + kLargestSkew) return Denied("Request is not valid yet");
  if (*time + std::chrono::seconds(*seconds) < now) return Denied("Request has expired");
  return {};
}

// Anybody who has a presigned URL could otherwise turn its put into a copy.
Status CheckCoverage(const Claim& claim, const S3Request& request) {
  const auto names = internal::Split(claim.signed_headers, ';');
  if (std::ranges::count(names, "host") == 0) return claim.Malformed("the host must be signed");
  for (const auto& [name, value] : request.headers) {
    if (!name.starts_with("x-amz-") || name == "x-amz-content-sha256" ||
        std::ranges::count(names, name) > 0) {
      continue;
    }
    const auto in_query = [&name = name](const NameValue& parameter) {
      return internal::EqualsIgnoreCase(parameter.first, name);
    };
    if (std::ranges::none_of(request.query, in_query)) {
      return Denied(fmt::format("the header {} is not signed", name));
    }
  }
  return {};
}

// The canonical request, without its method and path.
std::string CanonicalRest(const Claim& claim, const S3Request& request) {
  std::vector<NameValue> query;
  for (const auto& [name, value] : request.query) {
    if (name == "X-Amz-Signature") continue;
    query.emplace_back(internal::PercentEncode(name), internal::PercentEncode(value));
  }
  std::ranges::sort(query);
  std::string text;
  for (const auto& [name, value] : query) {
    text.append(text.empty() ? "" : "&").append(name).append("=").append(value);
  }
  text += '\n';
  for (const std::string_view name : internal::Split(claim.signed_headers, ';')) {
    text.append(name).append(":");
    for (const char c : request.headers.Get(name)) {
      const bool blank = c == ' ' || c == '\t';
      if (!blank || text.back() != ' ') text += blank ? ' ' : c;
    }
    text += '\n';
  }
  return fmt::format("{}\n{}\n{}", text, claim.signed_headers, claim.payload_hash);
}

// What a request says of its Version 2 signature.
struct OldClaim {
  std::string_view key_id;
  std::string_view signature;
  std::string_view time;  // As it is signed.
};

Result<OldClaim> OldClaimInQuery(const S3Request& request, WallTime now) {
  const std::string_view expires = request.Parameter("Expires").value_or("");
  const auto seconds = std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count();
  if (std::cmp_less(internal::ParseUnsigned(expires).value_or(0), seconds)) {
    return Denied("Request has expired");
  }
  return OldClaim{request.Parameter("AWSAccessKeyId").value_or(""),
                  request.Parameter("Signature").value_or(""), expires};
}

Result<OldClaim> OldClaimInHeader(const Headers& headers, WallTime now) {
  const std::string_view value = headers.Get("authorization").substr(kVersion2.size());
  const std::size_t colon = value.rfind(':');
  if (colon == std::string_view::npos) {
    return internal::InvalidArgument("the authorization must be AWS KEY_ID:SIGNATURE");
  }
  const auto own_date = headers.Find("x-amz-date");
  TG_CHECK(CheckSkew(internal::ParseHttpDate(own_date.value_or(headers.Get("date"))), now));
  return OldClaim{value.substr(0, colon), value.substr(colon + 1),
                  own_date ? "" : headers.Get("date")};
}

// What Version 2 signs, with `path` for the bucket and the key.
std::string OldTextToSign(const OldClaim& claim, const S3Request& request, std::string_view path) {
  const Headers& headers = request.headers;
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", request.method, headers.Get("content-md5"),
                                 headers.Get("content-type"), claim.time);
  std::vector<NameValue> fields(headers.begin(), headers.end());
  std::ranges::sort(fields);
  for (const auto& [name, value] : fields) {
    if (name.starts_with("x-amz-")) text += fmt::format("{}:{}\n", name, value);
  }
  text += path;
  fields = request.query;
  std::ranges::sort(fields);
  char separator = '?';
  for (const auto& [name, value] : fields) {
    if (name.starts_with("response-") ||
        internal::IsOneOf(name,
                          "acl cors delete lifecycle location partNumber policy tagging uploadId "
                          "uploads versionId versioning versions")) {
      text += std::exchange(separator, '&') + name + (value.empty() ? "" : '=' + value);
    }
  }
  return text;
}

std::string HmacSha1(std::string_view key, std::string_view data) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  HMAC(EVP_sha1(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(data.data()), data.size(), digest.data(), &size);
  return {digest.begin(), digest.begin() + size};
}

}  // namespace

Status ChunkChain::Check(std::string_view kind, std::string_view hashes,
                         std::string_view signature) {
  previous_ = Hex(HmacSha256(
      key_, fmt::format("{}-{}\n{}\n{}\n{}", kVersion4, kind, context_, previous_, hashes)));
  return SameSignature(previous_, signature) ? Status() : Mismatch();
}

Status ChunkChain::CheckChunk(std::string_view digest, std::string_view signature) {
  return Check("PAYLOAD", Hex(Sha256("")) + '\n' + Hex(digest), signature);
}

Status ChunkChain::CheckTrailer(std::string_view digest, std::string_view signature) {
  return Check("TRAILER", Hex(digest), signature);
}

bool IsSigned(const S3Request& request) {
  return !request.headers.Get("authorization").empty() || request.Parameter("X-Amz-Signature") ||
         request.Parameter("Signature");
}

Status Verifier::CheckKeyId(std::string_view key_id) const {
  if (key_id == keys_.key_id) return {};
  return S3Error(403, "InvalidAccessKeyId",
                 "this is a Tidegate gateway, which takes only its own keys, and not the store's");
}

const std::string& Verifier::SigningKey(std::string_view scope) {
  if (scope != scope_) {
    scope_ = scope;
    signing_key_ = "AWS4" + keys_.secret;
    for (const auto step : internal::Split(scope, '/'))
      signing_key_ = HmacSha256(signing_key_, step);
  }
  return signing_key_;
}

Status Verifier::VerifyVersion2(const S3Request& request, WallTime now) const {
  TG_ASSIGN(const OldClaim claim, request.headers.Get("authorization").empty()
                                      ? OldClaimInQuery(request, now)
                                      : OldClaimInHeader(request.headers, now));
  TG_CHECK(CheckKeyId(claim.key_id));
  const auto signs = [&](const std::string& path) {
    const std::string digest =
        HmacSha1(keys_.secret, OldTextToSign(claim, request, internal::PercentEncodePath(path)));
    return !digest.empty() && SameSignature(internal::Base64(digest), claim.signature);
  };
  // A bucket's own path is signed with or without its last slash.
  const std::string bucket = '/' + request.bucket;
  return signs(bucket + '/' + request.key) || (request.key.empty() && signs(bucket)) ? Status()
                                                                                     : Mismatch();
}

Result<std::optional<ChunkChain>> Verifier::Verify(const S3Request& request, WallTime now) {
  if (!IsSigned(request)) return Denied("the request is not signed; use the gateway's own keys");
  const std::string_view authorization = request.headers.Get("authorization");
  const bool in_header = !authorization.empty();
  if (in_header ? authorization.starts_with(kVersion2) : !request.Parameter("X-Amz-Signature")) {
    TG_CHECK(VerifyVersion2(request, now));
    return std::nullopt;
  }
  TG_ASSIGN(const Claim claim, in_header ? ClaimInHeader(request.headers) : ClaimInQuery(request));
  std::string_view scope = claim.credential;
  const std::string_view key_id = internal::TakeSegment(scope);
  if (std::ranges::count(scope, '/') != 3 || !scope.ends_with("/s3/aws4_request")) {
    return claim.Malformed(
        "the credential must be KEY_ID/DAY/REGION/s3/aws4_request; only S3 is served here");
  }
  TG_CHECK(CheckKeyId(key_id));
  TG_CHECK(CheckTime(claim, request, now));
  if (!scope.starts_with(claim.timestamp.substr(0, 8) + '/')) {
    return claim.Malformed("the credential is for another day than the request");
  }
  TG_CHECK(CheckCoverage(claim, request));

  const std::string& key = SigningKey(scope);
  const std::string context = fmt::format("{}\n{}", claim.timestamp, scope);
  const std::string rest = CanonicalRest(claim, request);
  const auto signs = [&](std::string_view path) {
    const std::string hash = Hex(Sha256(fmt::format("{}\n{}\n{}", request.method, path, rest)));
    return SameSignature(Hex(HmacSha256(key, fmt::format("{}\n{}\n{}", kVersion4, context, hash))),
                         claim.signature);
  };
  // Clients sign the path as they send it, or in its normal encoding.
  if (!signs(request.raw_path) &&
      !signs(internal::PercentEncodePath(internal::PercentDecode(request.raw_path)))) {
    return Mismatch();
  }
  return ChunkChain(key, context, std::string(claim.signature));
}

}  // namespace tidegate::gateway
