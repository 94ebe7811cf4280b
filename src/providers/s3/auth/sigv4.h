#pragma once

#include <string>
#include <string_view>

#include "base/time.h"
#include "http/message.h"
#include "tidegate/credentials.h"

namespace tidegate::internal {

inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

// AWS Signature Version 4. It keeps the day's signing key, so reuse one signer. Not thread-safe.
class SigV4Signer {
 public:
  explicit SigV4Signer(std::string service);

  // Adds the date, the session token, for S3 the payload hash, and the Authorization header, which
  // covers the host and every header of `request`. `payload_hash` is the body's SHA-256 in
  // hexadecimal, or kUnsignedPayload.
  void Sign(Request& request, const Credentials& credentials, std::string_view region,
            WallTime time, std::string_view payload_hash);

  // Signs a request to S3 in its query instead, for whoever sends it within `lifetime`, with any
  // body and any headers.
  void SignQuery(Request& request, const Credentials& credentials, std::string_view region,
                 WallTime time, std::chrono::seconds lifetime);

 private:
  const std::string& SigningKey(std::string_view secret, std::string_view day,
                                std::string_view region);

  std::string service_;
  std::string key_inputs_;  // What `key_` was derived from.
  std::string key_;
  std::string scratch_;  // Kept for its capacity.
};

}  // namespace tidegate::internal
