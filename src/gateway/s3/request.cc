#include "gateway/s3/request.h"

#include <algorithm>

#include "base/url.h"

namespace tidegate::gateway {
namespace {

constexpr std::size_t kLongestKey = 1024;

std::string DecodeQueryText(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return internal::PercentDecode(spaced);
}

bool IsSignatureParameter(std::string_view name) {
  return internal::IsOneOf(name,
                           "X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires "
                           "X-Amz-SignedHeaders X-Amz-Signature AWSAccessKeyId Expires Signature");
}

}  // namespace

std::optional<std::string_view> S3Request::Parameter(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &NameValue::first);
  if (found == query.end()) return std::nullopt;
  return found->second;
}

Result<std::uint64_t> NumberIn(const S3Request& request, std::string_view name,
                               std::uint64_t otherwise) {
  const auto text = request.Parameter(name);
  const auto number = text ? internal::ParseUnsigned(*text) : otherwise;
  if (!number) return internal::InvalidArgument("{} must be a whole number", name);
  return *number;
}

Result<std::string> TextIn(const S3Request& request, std::string_view name) {
  const std::string_view text = request.Parameter(name).value_or("");
  if (!internal::IsUtf8(text) || text.find('\0') != std::string_view::npos) {
    return internal::InvalidArgument("{} must be UTF-8, with no NUL", name);
  }
  return std::string(text);
}

std::vector<NameValue> ParseQuery(std::string_view text) {
  std::vector<NameValue> query;
  for (const std::string_view pair : internal::Split(text, '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    query.emplace_back(DecodeQueryText(name),
                       DecodeQueryText(pair.substr(std::min(name.size() + 1, pair.size()))));
  }
  return query;
}

bool IsHeaderOrSignature(std::string_view parameter) {
  return IsSignatureParameter(parameter) || internal::Lower(parameter).starts_with("x-amz-") ||
         internal::IsOneOf(parameter, "content-type content-md5");
}

Status CheckS3Key(std::string_view key) {
  if (key.size() > kLongestKey) {
    return S3Error(400, "KeyTooLongError", fmt::format("a key has {} bytes at most", kLongestKey));
  }
  if (!internal::IsUtf8(key)) return S3Error(400, "InvalidURI", "the key is not UTF-8");
  return {};
}

Result<S3Request> ReadS3Request(const RequestHead& head) {
  const std::string_view target = head.target;
  if (!target.starts_with('/')) return S3Error(400, "InvalidURI", "the path must start with /");
  S3Request request{.method = head.method,
                    .raw_path = std::string(target.substr(0, target.find('?'))),
                    .headers = head.headers};
  request.query = ParseQuery(target.substr(std::min(request.raw_path.size() + 1, target.size())));
  for (const auto& [name, value] : request.query) {
    if (IsSignatureParameter(name) || !IsHeaderOrSignature(name)) continue;
    // Version 2 signs headers as lines, so one with a line end could stand for two.
    if (internal::HasControlCharacter(name + value) || name.find(':') != std::string::npos) {
      return internal::InvalidArgument("{} cannot stand for a header", name);
    }
    if (request.headers.Find(internal::Lower(name)).value_or(value) != value) {
      return S3Error(403, "AccessDenied", fmt::format("{} differs from the URL's", name));
    }
    request.headers.Set(name, value);
  }

  constexpr std::string_view kDomain = ".localhost";
  const std::string_view host = internal::WithoutPort(head.headers.Get("host"));
  const std::string path = internal::PercentDecode(request.raw_path);
  std::string_view rest = std::string_view(path).substr(1);
  request.bucket = host.ends_with(kDomain) ? host.substr(0, host.size() - kDomain.size())
                                           : internal::TakeSegment(rest);
  request.key = rest;
  if (request.bucket.empty() && !rest.empty()) {
    return S3Error(400, "InvalidBucketName", "the bucket's name is empty");
  }
  TG_CHECK(CheckS3Key(request.key));
  return request;
}

Result<CopySource> ParseCopySource(std::string_view header) {
  if (header.ends_with("?versionId=null")) header = header.substr(0, header.rfind('?'));
  if (header.find("?versionId=") != std::string_view::npos) return NotOffered("object versions");
  const std::string path = internal::PercentDecode(header);
  std::string_view rest = std::string_view(path).substr(path.starts_with('/') ? 1 : 0);
  const std::string_view bucket = internal::TakeSegment(rest);
  if (bucket.empty() || rest.empty()) {
    return Error(Code::kInvalidArgument, "x-amz-copy-source must be BUCKET/KEY");
  }
  TG_CHECK(CheckS3Key(rest));
  return CopySource{std::string(bucket), std::string(rest)};
}

}  // namespace tidegate::gateway
