#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace tidegate::internal {

enum class Scheme { kFile, kMemory, kS3, kOss, kCos, kTos, kGooseFs, kGcs, kAzure, kHuggingFace };

inline bool IsRemote(Scheme scheme) { return scheme >= Scheme::kS3; }
inline bool SpeaksS3(Scheme scheme) { return scheme >= Scheme::kS3 && scheme <= Scheme::kGooseFs; }

// Where a store or an object is. The path is literal: nothing in it is decoded or tidied.
struct StoreUrl {
  Scheme scheme = Scheme::kFile;
  // The bucket or container. Empty for kFile. For kMemory, a name, and for kGooseFs, the top-level
  // folder; either may be empty. For kHuggingFace, "owner/repo" or "datasets/owner/repo".
  std::string bucket;
  // After the slash that follows the bucket. For kFile, the whole path, relative or absolute.
  std::string path;
  std::string host;      // Of abfs[s]://, and the master with its port of goosefs://.
  std::string revision;  // Of hf://, decoded. Empty if the URL names none.

  // In its normal form, such as "s3://bucket/path". For kFile, the plain path.
  std::string ToString() const;
};

// Takes a URL, with its scheme in any case, or a plain path. An error says what to change.
Result<StoreUrl> ParseStoreUrl(std::string_view text);

// An HTTP service's address. It never holds a user name or password.
struct Endpoint {
  bool tls = true;
  std::string host;  // Lower case, with the port unless it is the default: the Host header.
  std::string path;  // Percent-encoded; empty, or with a slash at its start and none at its end.

  std::string origin() const { return (tls ? "https://" : "http://") + host; }
  std::string ToString() const { return origin() + path; }
};

// Whether `host`, as in a Host header, can only mean this machine.
bool IsLoopback(std::string_view host);
// `host`, as in a Host header, without its port.
std::string_view WithoutPort(std::string_view host);

// Takes "https://host:port/path/". With no scheme, HTTPS is meant. An error never repeats a
// password or a query from `text`.
Result<Endpoint> ParseEndpoint(std::string_view text);

}  // namespace tidegate::internal
