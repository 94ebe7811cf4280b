#pragma once

#include <optional>
#include <string>

#include "gateway/s3/request.h"
#include "tidegate/credentials.h"

namespace tidegate::gateway {

// Checks the signatures of a body's chunks, each of which signs the one before it too.
class ChunkChain {
 public:
  ChunkChain(std::string key, std::string context, std::string first)
      : key_(std::move(key)), context_(std::move(context)), previous_(std::move(first)) {}

  // Each `digest` is a SHA-256.
  Status CheckChunk(std::string_view digest, std::string_view signature);
  Status CheckTrailer(std::string_view digest, std::string_view signature);

 private:
  Status Check(std::string_view kind, std::string_view hashes, std::string_view signature);

  std::string key_;
  std::string context_;  // The time and the scope.
  std::string previous_;
};

// Whether the request carries a signature at all.
bool IsSigned(const S3Request& request);

// Checks that requests are signed with one pair of keys: by Signature Version 4, for any region, or
// by Version 2, which is how boto3 presigns by default.
class Verifier {
 public:
  explicit Verifier(Credentials keys) : keys_(std::move(keys)) {}

  // The chain is unset after Version 2.
  Result<std::optional<ChunkChain>> Verify(const S3Request& request, WallTime now);

 private:
  Status CheckKeyId(std::string_view key_id) const;
  Status VerifyVersion2(const S3Request& request, WallTime now) const;
  const std::string& SigningKey(std::string_view scope);

  Credentials keys_;
  std::string scope_;  // What `signing_key_` was derived from.
  std::string signing_key_;
};

}  // namespace tidegate::gateway
