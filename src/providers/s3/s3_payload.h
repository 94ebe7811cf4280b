#pragma once

#include "providers/s3/s3_session.h"

namespace tidegate::internal {

// How the store can tell that an upload's body has come intact.
struct PayloadProof {
  enum class Header { kNone, kMd5, kCrc32, kSha256 };

  bool signed_hash = false;  // Whether the signature covers the body's SHA-256.
  Header header = Header::kNone;
};

// SHA-256 costs a large upload more than all else that it does. A CRC-32 takes its place where the
// store is known to check one, and nobody on the way could change the body to fit it.
PayloadProof ChoosePayloadProof(const S3Session& session, bool large);

// Reads the whole body of `call`. Thread-safe.
void AddPayloadProof(S3Call& call, PayloadProof proof);

}  // namespace tidegate::internal
