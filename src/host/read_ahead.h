#pragma once

#include <curl/curl.h>

#include <cstddef>

namespace tidegate::internal {

// Read-ahead is safe only while at least this much of a reply's body is still to come.
//
// libcurl waits on the socket, and does not know of records that OpenSSL has read ahead. So they
// are delivered only if the socket becomes readable again. This is more than OpenSSL and libcurl
// buffer together, so the end of the reply is always left in the socket.
inline constexpr std::size_t kReadAheadMargin = std::size_t{256} * 1024;

// Lets OpenSSL fetch several TLS records with one system call, in place of two calls for each. For
// a callback of a connected transfer. The setting stays with the connection. It does nothing if
// libcurl uses another TLS library than the one that Tidegate is linked with.
void SetReadAhead(CURL* easy, bool on);

}  // namespace tidegate::internal
