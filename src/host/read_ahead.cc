#include "host/read_ahead.h"

#include <fmt/core.h>
#include <openssl/ssl.h>

namespace tidegate::internal {
namespace {

// Four records. OpenSSL moves all that it holds for each record, so a larger buffer gains little.
constexpr std::size_t kReadAheadBytes = std::size_t{65} * 1024;

bool CurlSharesOpenSsl() {
  static const bool kShares = [] {
    const char* theirs = curl_version_info(CURLVERSION_NOW)->ssl_version;
    return theirs != nullptr &&
           theirs == fmt::format("OpenSSL/{}", OpenSSL_version(OPENSSL_VERSION_STRING));
  }();
  return kShares;
}

}  // namespace

void SetReadAhead(CURL* easy, bool on) {
  const curl_tlssessioninfo* session = nullptr;
  curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &session);
  if (!CurlSharesOpenSsl() || session == nullptr || session->internals == nullptr) return;
  auto* ssl = static_cast<SSL*>(session->internals);
  SSL_set_read_ahead(ssl, on ? 1 : 0);
  // libcurl has OpenSSL free its buffer whenever that is empty, so the size soon takes effect.
  SSL_set_default_read_buffer_len(ssl, on ? kReadAheadBytes : 0);
}

}  // namespace tidegate::internal
