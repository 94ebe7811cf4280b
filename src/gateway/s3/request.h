#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/http/request_parser.h"

namespace tidegate::gateway {

// A request in S3's terms. All but `raw_path` is decoded.
struct S3Request {
  std::optional<std::string_view> Parameter(std::string_view name) const;

  std::string method;
  std::string raw_path;
  std::string bucket;  // Empty for the service itself.
  std::string key;     // Empty for the bucket itself.
  std::vector<NameValue> query;
  // With those that a presigned URL carries in its query.
  Headers headers;
};

// The bucket is in the path, or in a host name of the form BUCKET.localhost.
Result<S3Request> ReadS3Request(const RequestHead& head);

// The value of a query parameter such as max-keys, or `otherwise`.
Result<std::uint64_t> NumberIn(const S3Request& request, std::string_view name,
                               std::uint64_t otherwise);
// That of one such as prefix, which a reply repeats. Empty if it is not given.
Result<std::string> TextIn(const S3Request& request, std::string_view name);

// Of a query, or of x-amz-tagging.
std::vector<NameValue> ParseQuery(std::string_view text);

// Whether a query parameter stands for a header, or is part of a signature.
bool IsHeaderOrSignature(std::string_view parameter);

// Refuses what S3 would not take for a key.
Status CheckS3Key(std::string_view key);

struct CopySource {
  std::string bucket;
  std::string key;
};
Result<CopySource> ParseCopySource(std::string_view header);

}  // namespace tidegate::gateway
