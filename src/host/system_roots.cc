#include "host/system_roots.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

namespace tidegate::internal {
namespace {

constexpr std::array kUsualRoots = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu and Arch.
    "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat and Amazon Linux.
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // The same, without the link above.
    "/etc/ssl/ca-bundle.pem",                             // SUSE.
    "/etc/ssl/cert.pem",                                  // Arch, and OpenSSL's own name for it.
};

// It opens nothing, so that a lack of descriptors cannot look like a lack of roots.
bool MayHoldRoots(const std::string& path) {
  struct stat file = {};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0 &&
         eaccess(path.c_str(), R_OK) == 0;
}

}  // namespace

Result<std::string> FindSystemRoots(const char* built_in, const std::string& top) {
  if (built_in != nullptr && MayHoldRoots(top + built_in)) return top + built_in;
  for (const char* path : kUsualRoots) {
    if (MayHoldRoots(top + path)) return top + path;
  }
  if (built_in == nullptr) return std::string();
  return MakeError(Code::kFailed,
                   "found no trusted certificates in {} or the other usual places; install the "
                   "package ca-certificates, or set `ca_bundle` or SSL_CERT_FILE to a PEM file",
                   built_in);
}

}  // namespace tidegate::internal
