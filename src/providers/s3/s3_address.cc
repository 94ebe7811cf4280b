#include "providers/s3/s3_address.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tidegate::internal {
namespace {

constexpr std::string_view kLabelCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool IsHostLabel(std::string_view text) {
  return !text.empty() && text.size() <= 63 && !text.starts_with('-') && !text.ends_with('-') &&
         text.find_first_not_of(kLabelCharacters) == std::string_view::npos;
}

bool IsNumericHost(std::string_view host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.:") == std::string_view::npos;
}

// Whether `domain`, the rest of a host name whose start equals a bucket's name, is likely to be a
// store's endpoint. The `minio` of minio.example.com is more likely the name of the service. That
// is also the safer mistake: a host that does not exist, and not a write to another bucket.
bool LooksLikeEndpoint(std::string_view domain) {
  return WithoutPort(domain) == "localhost" || std::count(domain.begin(), domain.end(), '.') >= 2;
}

}  // namespace

Result<S3Address> S3Address::Make(const StoreUrl& url, const StoreSettings& settings,
                                  bool may_hold_bucket) {
  S3Address address;
  address.dialect_ = &DialectOf(url.scheme);
  address.root_ = StoreUrl{url.scheme, url.bucket}.ToString();
  address.bucket_ = url.bucket;
  const std::string_view prefix = address.dialect_->region_prefix;
  const auto& s3 = settings.own<S3Settings>();
  address.variant_ = {s3.use_fips.value_or(false), s3.use_dual_stack.value_or(false)};
  address.region_ = s3.region;
  if (address.region_.starts_with(prefix)) address.region_.erase(0, prefix.size());

  const std::optional<bool> style = s3.virtual_hosted_style;
  if (settings.endpoint) {
    const std::string& host = settings.endpoint->host;
    const bool held = address.ReadEndpoint(*settings.endpoint, may_hold_bucket);
    // A local stand-in for the store has no names for its buckets.
    const bool in_dns = !IsNumericHost(host) && host.find('.') != std::string::npos;
    address.virtual_hosted_ = held || style.value_or(address.dialect_->virtual_hosted && in_dns);
  } else {
    TG_CHECK(address.UseDefaultEndpoint());
    // A name with dots would not match AWS's certificate.
    address.virtual_hosted_ =
        style.value_or(address.dialect_->virtual_hosted || IsHostLabel(url.bucket));
  }
  if (url.bucket.empty()) {
    return InvalidArgument(
        "the proxy serves each top-level folder as a bucket; name one, as in {}data",
        address.root_);
  }
  // AWS reserves these endings. Such a bucket has hosts, sessions and a signing name of its own.
  const bool on_aws =
      address.dialect_ == &AmazonDialect() ||
      (settings.endpoint && settings.endpoint->host.find("s3express") != std::string::npos);
  if (on_aws && (url.bucket.ends_with("--x-s3") || url.bucket.ends_with("--xa-s3"))) {
    return MakeError(
        Code::kUnsupported,
        "'{}' is a directory bucket (S3 Express One Zone), which is not supported; use "
        "a general purpose bucket",
        url.bucket);
  }
  if (!address.dialect_->fixed_region.empty()) address.region_ = address.dialect_->fixed_region;
  if (address.region_.empty()) address.region_ = "us-east-1";
  if (address.virtual_hosted_) TG_CHECK(address.CheckVirtualHosting());
  return address;
}

Status S3Address::UseDefaultEndpoint() {
  if (dialect_->scheme == &kS3Scheme) {
    dialect_ = &AmazonDialect();
    if (variant_.fips && region_.starts_with("cn-")) {
      return InvalidArgument("S3 has no FIPS endpoint in {}; check the region", region_);
    }
    if (region_.empty() || IsHostLabel(region_)) return {};
    return InvalidArgument("'{}' is no AWS region; set one such as us-east-1", region_);
  }
  if (!IsHostLabel(region_)) {
    return InvalidArgument(
        "{} needs the bucket's region or endpoint; set region (--region) to one such "
        "as {}, or set endpoint (--endpoint-url)",
        dialect_->name, dialect_->example_region);
  }
  endpoint_ = Endpoint{.host = FillHostForm(dialect_->hosts.front().pattern, region_)};
  return {};
}

bool S3Address::ReadEndpoint(Endpoint endpoint, bool may_hold_bucket) {
  auto known = RecogniseHost(endpoint.host);
  bool held = false;
  if (endpoint.host.starts_with(bucket_ + '.')) {
    std::string rest = endpoint.host.substr(bucket_.size() + 1);
    auto known_rest = RecogniseHost(rest);
    // Amazon's names fit with or without a bucket. An R2 name that fits whole has none.
    const bool is_service = known && (known->dialect != &AmazonDialect() || !known_rest);
    held =
        !is_service &&
        (known_rest || ((may_hold_bucket || dialect_->virtual_hosted) && LooksLikeEndpoint(rest)));
    if (held) {
      endpoint.host = std::move(rest);
      known = std::move(known_rest);
    }
  }
  if (known) {
    if (dialect_->scheme == &kS3Scheme) dialect_ = known->dialect;
    // One of Amazon's regional hosts takes no other region's signature, whatever a profile says.
    const bool decides = known->dialect == &AmazonDialect() && !known->region.empty();
    if (region_.empty() || decides) region_ = known->region;
    endpoint.host = known->host;
  }
  endpoint_ = std::move(endpoint);
  return held;
}

Status S3Address::CheckVirtualHosting() const {
  constexpr std::string_view kAdvice = "set virtual_hosted_style_request=false";
  if (endpoint_ && IsNumericHost(endpoint_->host)) {
    return InvalidArgument("a bucket's name cannot go before the address {}; {}", endpoint_->host,
                           kAdvice);
  }
  for (const std::string_view label : Split(bucket_, '.')) {
    if (IsHostLabel(label)) continue;
    return InvalidArgument("the bucket '{}' cannot be part of a host name; {}", bucket_,
                           dialect_->virtual_hosted ? "check its name" : kAdvice);
  }
  return {};
}

std::string S3Address::endpoint_name() const {
  return endpoint_ ? endpoint_->ToString() : fmt::format("https://s3.{}", aws::DomainOf(region_));
}

bool S3Address::MoveTo(std::string_view region) {
  // It may become part of a host name.
  if (!IsHostLabel(region)) return false;
  region_ = region;
  return true;
}

void S3Address::AimAtService(Request& request) const {
  request.tls = !endpoint_ || endpoint_->tls;
  request.host = endpoint_ ? endpoint_->host : aws::S3Host(region_, variant_);
  request.path = endpoint_ ? endpoint_->path + '/' : "/";
}

void S3Address::Aim(Request& request, std::string_view key) const {
  AimAtService(request);
  request.path.pop_back();
  if (virtual_hosted_) {
    request.host.insert(0, bucket_ + '.');
  } else {
    request.path += '/' + PercentEncode(bucket_);
  }
  if (!key.empty() || virtual_hosted_) request.path += '/' + PercentEncodePath(key);
}

}  // namespace tidegate::internal
