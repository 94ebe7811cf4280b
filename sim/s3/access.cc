#include <algorithm>
#include <chrono>
#include <vector>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/s3/handlers.h"

namespace tidegate::sim::s3 {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::chrono::minutes kMaxSkew{15};

struct Authorization {
  std::string_view key_id;
  std::string_view scope;  // DAY/REGION/s3/aws4_request
  std::string_view region;
  std::string_view signed_headers;
  std::string_view signature;
};

std::optional<Authorization> ParseAuthorization(std::string_view field) {
  if (!field.starts_with(kAlgorithm)) return std::nullopt;
  Authorization parsed;
  std::string_view credential;
  for (const std::string_view piece : internal::Split(field.substr(kAlgorithm.size()), ',')) {
    const std::string_view item = internal::Trim(piece);
    const std::string_view value = item.substr(item.find('=') + 1);
    if (item.starts_with("Credential=")) credential = value;
    if (item.starts_with("SignedHeaders=")) parsed.signed_headers = value;
    if (item.starts_with("Signature=")) parsed.signature = value;
  }
  const auto parts = internal::Split(credential, '/');
  if (parts.size() != 5 || parts[3] != "s3" || parts[4] != "aws4_request" ||
      parsed.signed_headers.empty() || parsed.signature.empty()) {
    return std::nullopt;
  }
  parsed.key_id = parts[0];
  parsed.scope = credential.substr(parsed.key_id.size() + 1);
  parsed.region = parts[2];
  return parsed;
}

// Empty unless the host is a regional one of Amazon's.
std::string_view RegionInHost(std::string_view host) {
  constexpr std::string_view kSuffix = ".amazonaws.com";
  if (!host.ends_with(kSuffix)) return {};
  host.remove_suffix(kSuffix.size());
  const std::string_view label = host.substr(host.rfind('.') + 1);
  if (label == "s3") return {};
  return label.starts_with("s3-") ? label.substr(3) : label;
}

Rejection CheckRegion(const Context& context) {
  const Call& call = context.call;
  if (context.bucket == nullptr || context.bucket->region.empty()) return std::nullopt;
  if (call.op == Op::kBucketLocation || call.op == Op::kCreateBucket) return std::nullopt;
  const std::string& region = context.bucket->region;
  const std::string_view host_region = RegionInHost(call.Header("host"));
  const auto authorization = ParseAuthorization(call.Header("authorization"));
  const bool wrong_host = !host_region.empty() && host_region != region;
  if (!wrong_host && (!authorization || authorization->region == region)) return std::nullopt;

  Answer answer;
  if (wrong_host || context.options.always_redirects) {
    const std::string endpoint = fmt::format("{}.s3.{}.amazonaws.com", call.bucket, region);
    answer = context.Fail("PermanentRedirect", {{"Endpoint", endpoint}, {"Bucket", call.bucket}});
  } else {
    const std::string message = fmt::format(
        "The authorization header is malformed; the region '{}' is wrong; expecting '{}'",
        authorization->region, region);
    answer = context.FailSaying("AuthorizationHeaderMalformed", message, {{"Region", region}});
  }
  if (call.op != Op::kHead || !context.options.quirks.hides_region_from_head) {
    answer.headers.Set("x-amz-bucket-region", region);
  }
  return answer;
}

// A host that is an address or a single name has no names for buckets, and is let off.
Rejection CheckAddressing(const Context& context) {
  const Vendor& vendor = context.options.vendor;
  const std::string& bucket = context.call.bucket;
  const std::string_view host = context.call.Header("host");
  const bool named = host.find('.') != std::string_view::npos &&
                     host.find_first_not_of("0123456789.:") != std::string_view::npos;
  if (vendor.path_style_code.empty() || !named || bucket.empty() ||
      host.starts_with(bucket + '.')) {
    return std::nullopt;
  }
  return ErrorAnswer(vendor, {403, vendor.path_style_code, "Use virtual-hosted style."}, {},
                     RequestId(context.serial));
}

std::string CanonicalQuery(const Call& call) {
  std::vector<internal::NameValue> items;
  items.reserve(call.query.size());
  for (const auto& [name, value] : call.query) {
    items.emplace_back(codec::Escape(name), codec::Escape(value));
  }
  std::sort(items.begin(), items.end());
  std::string text;
  for (const auto& [name, value] : items) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  }
  return text;
}

std::string CollapseBlanks(std::string_view value) {
  std::string collapsed;
  for (const char c : internal::Trim(value)) {
    const bool blank = c == ' ' || c == '\t';
    if (!blank || !collapsed.ends_with(' ')) collapsed += blank ? ' ' : c;
  }
  return collapsed;
}

// The path is decoded and encoded again, so a client that escapes it in its own way is refused.
std::string CanonicalRequest(const Call& call, std::string_view signed_headers) {
  const std::string_view target = call.request.target;
  const std::string path = codec::Unescape(target.substr(0, target.find('?'))).value_or("");
  std::string headers;
  for (const std::string_view name : internal::Split(signed_headers, ';')) {
    headers += fmt::format("{}:{}\n", name, CollapseBlanks(call.Header(name)));
  }
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", call.request.method, codec::Escape(path, "/"),
                     CanonicalQuery(call), headers, signed_headers,
                     call.Header("x-amz-content-sha256"));
}

std::string Sign(const Call& call, const Authorization& authorization, std::string_view secret) {
  std::string key = fmt::format("AWS4{}", secret);
  for (const std::string_view part : internal::Split(authorization.scope, '/')) {
    key = codec::HmacSha256(key, part);
  }
  const std::string digest = codec::Sha256(CanonicalRequest(call, authorization.signed_headers));
  return codec::ToHex(
      codec::HmacSha256(key, fmt::format("{}\n{}\n{}\n{}", kAlgorithm, call.Header("x-amz-date"),
                                         authorization.scope, codec::ToHex(digest))));
}

Rejection FindKey(const Context& context, std::string_view id, const AccessKey*& found) {
  const std::string_view token = context.call.Header("x-amz-security-token");
  bool known_id = false;
  for (const AccessKey& key : context.options.keys) {
    if (key.id != id) continue;
    known_id = true;
    if (key.session_token != token) continue;
    if (key.expires && context.now >= *key.expires) return context.Fail("ExpiredToken");
    found = &key;
    return std::nullopt;
  }
  return context.Fail(known_id && !token.empty() ? "InvalidToken" : "InvalidAccessKeyId");
}

Rejection CheckDate(const Context& context, const Authorization& authorization) {
  const std::string_view stated = context.call.Header("x-amz-date");
  const auto time = codec::ParseCompactDate(stated);
  if (!time) {
    return context.FailSaying("AccessDenied",
                              "AWS authentication requires a valid x-amz-date header");
  }
  if (!authorization.scope.starts_with(stated.substr(0, 8))) {
    return context.FailSaying("AuthorizationHeaderMalformed",
                              "The credential's date is not the same as X-Amz-Date.");
  }
  if (std::chrono::abs(*time - context.now) > kMaxSkew) {
    return context.Fail("RequestTimeTooSkewed",
                        {{"RequestTime", stated}, {"ServerTime", codec::IsoDate(context.now)}});
  }
  return std::nullopt;
}

Rejection CheckCoverage(const Context& context, const Authorization& authorization) {
  if (context.call.Header("x-amz-content-sha256").empty()) {
    return context.FailSaying("InvalidRequest",
                              "Missing required header for this request: x-amz-content-sha256");
  }
  const auto names = internal::Split(authorization.signed_headers, ';');
  for (const auto& field : context.call.request.headers) {
    const std::string_view name = field.first;
    const bool needed = name == "host" || name.starts_with("x-amz-");
    if (needed && std::find(names.begin(), names.end(), name) == names.end()) {
      return context.FailSaying("AccessDenied",
                                "There were headers present in the request which were not signed",
                                {{"HeadersNotSigned", name}});
    }
  }
  return std::nullopt;
}

Rejection CheckSignature(const Context& context) {
  const std::string_view field = context.call.Header("authorization");
  if (field.empty()) return context.Fail("AccessDenied");
  const auto authorization = ParseAuthorization(field);
  if (!authorization) return context.Fail("AuthorizationHeaderMalformed");
  const AccessKey* key = nullptr;
  if (auto rejection = FindKey(context, authorization->key_id, key)) return rejection;
  if (auto rejection = CheckDate(context, *authorization)) return rejection;
  if (auto rejection = CheckCoverage(context, *authorization)) return rejection;
  if (Sign(context.call, *authorization, key->secret) == authorization->signature) {
    return std::nullopt;
  }
  // As on S3, this echoes the session token, which a client must not pass on in an error.
  return context.Fail(
      "SignatureDoesNotMatch",
      {{"CanonicalRequest", CanonicalRequest(context.call, authorization->signed_headers)}});
}

}  // namespace

Rejection CheckAccess(const Context& context) {
  if (auto rejection = CheckAddressing(context)) return rejection;
  if (auto rejection = CheckRegion(context)) return rejection;
  if (context.options.keys.empty()) return std::nullopt;
  if (auto rejection = CheckSignature(context)) return rejection;
  return CheckBucketAccess(context, context.call.bucket);
}

Rejection CheckBucketAccess(const Context& context, std::string_view bucket) {
  const auto denies = [&](const AccessKey& key) {
    if (key.buckets.empty() || std::ranges::count(key.buckets, bucket) > 0) return false;
    const auto authorization = ParseAuthorization(context.call.Header("authorization"));
    return authorization && authorization->key_id == key.id;
  };
  if (std::ranges::any_of(context.options.keys, denies)) return context.Fail("AccessDenied");
  return std::nullopt;
}

}  // namespace tidegate::sim::s3
