#include "host/curl_options.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <string_view>
#include <system_error>

#include "base/text.h"
#include "host/system_roots.h"

namespace tidegate::internal {
namespace {

constexpr long kSmallBuffer = 16L * 1024;
constexpr long kMediumBuffer = 48L * 1024;
constexpr long kUploadBuffer = 128L * 1024;
constexpr long kLargeBuffer = 512L * 1024;
constexpr int kMostLargeBuffers = 16;
constexpr long kNeverSeconds = 20L * 24 * 3600;  // Near the most that libcurl takes.

// No space, no control character and none of `forbidden`.
bool IsWord(std::string_view text, std::string_view forbidden) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [forbidden](char c) {
    return static_cast<unsigned char>(c) > ' ' && c != '\x7f' &&
           forbidden.find(c) == std::string_view::npos;
  });
}

Status CheckHeader(std::string_view name, std::string_view value) {
  if (!IsWord(name, ":;")) {
    return InvalidArgument("\"{}\" cannot be the name of a header", name);
  }
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
    return InvalidArgument("the value of the header {} holds a line break or a NUL; remove it",
                           name);
  }
  return {};
}

void Append(HeaderList& list, const std::string& line) {
  curl_slist* head = curl_slist_append(list.get(), line.c_str());
  if (head == nullptr) throw std::bad_alloc();
  if (!list) list.reset(head);
}

// To libcurl, "name;" is a header with an empty value, and "name:" turns off one of its own.
HeaderList ListHeaders(const Request& request) {
  HeaderList list;
  if (!request.headers.Find("host")) Append(list, "Host: " + request.host);
  for (const auto& [name, value] : request.headers) {
    if (name == "content-length" || name == "transfer-encoding" || name == "expect") continue;
    Append(list, Trim(value).empty() ? name + ";" : fmt::format("{}: {}", name, value));
  }
  if (!request.headers.Find("accept")) Append(list, "Accept:");
  if (!request.headers.Find("content-type")) Append(list, "Content-Type:");
  Append(list, "Expect:");
  return list;
}

void SetMethodAndBody(CURL* easy, const Request& request) {
  const std::string& method = request.method;
  if (method == "HEAD") {
    curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
  } else if (!request.body.empty() || method == "PUT" || method == "POST" || method == "PATCH" ||
             (method == "DELETE" && request.headers.Find("content-length"))) {
    // Unlike a read callback, this sends a small body in one packet with the headers.
    const auto size = static_cast<curl_off_t>(request.body.size());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, size);
    if (request.body.in_file()) {
      curl_easy_setopt(easy, CURLOPT_POST, 1L);
    } else {
      curl_easy_setopt(easy, CURLOPT_POSTFIELDS, size == 0 ? "" : request.body.view().data());
    }
  }
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method.c_str());
}

void SetManners(CURL* easy) {
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L);
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
  curl_easy_setopt(easy, CURLOPT_NETRC, long{CURL_NETRC_IGNORED});
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  // The transfer keeps its own time.
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, kNeverSeconds);
  // Otherwise, dropping a handle blocks the loop until its DNS lookup has ended. This leaves the
  // lookup's thread to end and clean up by itself.
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
}

constexpr std::size_t kMaxBundleBytes = 64 * kMiB;

Result<Descriptor> Join(const std::string& path, const std::string& certificate) {
  const auto failure = [&path] {
    return MakeError(Code::kFailed, "cannot add `proxy_ca_certificate` to the roots in {}: {}",
                     path, std::generic_category().message(errno));
  };
  Descriptor joined(memfd_create("tidegate-roots", MFD_CLOEXEC));
  if (!joined.valid()) return failure();
  const std::string text = certificate + "\n";
  if (write(joined.get(), text.data(), text.size()) < 0) return failure();
  if (path.empty()) return joined;
  const Descriptor roots(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!roots.valid() || sendfile(joined.get(), roots.get(), nullptr, kMaxBundleBytes) < 0) {
    return failure();
  }
  return joined;
}

}  // namespace

Status CheckRequest(const Request& request, const ConnectionSettings& settings) {
  if (!request.tls && !settings.allow_http) {
    return InvalidArgument("plain HTTP is not allowed; use an https:// endpoint");
  }
  if (!IsWord(request.host, "/?#@\\")) {
    return InvalidArgument("the host name is not valid; check the endpoint");
  }
  if (!IsWord(request.method, "") || !request.path.starts_with('/') ||
      !IsWord(request.path, "?#") || !IsWord('?' + request.raw_query, "#")) {
    return InvalidArgument("the request's method or path is not valid in HTTP");
  }
  for (const auto& [name, value] : request.headers) TG_CHECK(CheckHeader(name, value));
  return CheckHeader("user-agent", settings.user_agent);
}

HeaderList SetRequest(CURL* easy, const Request& request, const ConnectionSettings& settings) {
  SetManners(easy);
  SetMethodAndBody(easy, request);
  curl_easy_setopt(easy, CURLOPT_URL, (request.Origin() + request.Target()).c_str());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, settings.user_agent.c_str());
  HeaderList headers = ListHeaders(request);
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  return headers;
}

void BodyFeed::Attach(CURL* easy) {
  if (!body_.in_file()) return;
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, &OnRead);
  curl_easy_setopt(easy, CURLOPT_READDATA, this);
}

std::size_t BodyFeed::OnRead(char* into, std::size_t /*one*/, std::size_t room, void* self) {
  auto& feed = *static_cast<BodyFeed*>(self);
  const std::size_t count = std::min<std::uint64_t>(room, feed.body_.size() - feed.offset_);
  if (!feed.body_.Read(feed.offset_, {into, count})) return CURL_READFUNC_ABORT;
  feed.offset_ += count;
  return count;
}

// libcurl allocates them for each request, and the receiving one again for a pause. Large objects
// are read in ranges. TLS moves 16 KiB at a time whatever the buffer, and `kReadAheadMargin` counts
// on a small one.
void SetBuffers(CURL* easy, const Request& request, int under_way) {
  const bool large = !request.tls && under_way <= kMostLargeBuffers;
  const long for_get = large && !RangeOf(request).empty() ? kLargeBuffer : kMediumBuffer;
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, request.method == "GET" ? for_get : kSmallBuffer);
  if (std::cmp_greater(request.body.size(), kLargeBuffer)) {
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, large ? kLargeBuffer : kUploadBuffer);
  }
}

std::string_view RangeOf(const Request& request) {
  return request.headers.Find("range").value_or(request.headers.Get("x-ms-range"));
}

void SetProxy(CURL* easy, const std::optional<Proxy>& proxy) {
  // Empty values keep libcurl from reading the process's variables.
  curl_easy_setopt(easy, CURLOPT_PROXY, proxy ? proxy->address.c_str() : "");
  curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  if (!proxy) return;
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (proxy->user.empty() && proxy->password.empty()) return;
  curl_easy_setopt(easy, CURLOPT_PROXYUSERNAME, proxy->user.c_str());
  curl_easy_setopt(easy, CURLOPT_PROXYPASSWORD, proxy->password.c_str());
}

void SetTrust(CURL* easy, const std::string& roots, const ConnectionSettings& settings) {
  const char* const none = nullptr;
  if (settings.allow_invalid_certificates) {
    for (const CURLoption check : {CURLOPT_SSL_VERIFYPEER, CURLOPT_SSL_VERIFYHOST,
                                   CURLOPT_PROXY_SSL_VERIFYPEER, CURLOPT_PROXY_SSL_VERIFYHOST}) {
      curl_easy_setopt(easy, check, 0L);
    }
  } else if (roots.empty()) {
    return;
  }
  const char* const file = settings.allow_invalid_certificates ? none : roots.c_str();
  curl_easy_setopt(easy, CURLOPT_CAINFO, file);
  curl_easy_setopt(easy, CURLOPT_CAPATH, none);
  curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, file);
  curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, none);
}

Result<std::string> TrustedRoots::PathFor(const ConnectionSettings& settings, bool tls) {
  std::string path = settings.ca_bundle;
  const bool needed = tls && !settings.allow_invalid_certificates;
  if (path.empty()) {
    if (needed) TG_CHECK(settings.default_roots);
    path = settings.default_roots.value_or("");
  }
  if (path.empty() && needed) {
    if (system_.empty()) {
      const auto found = FindSystemRoots(curl_version_info(CURLVERSION_NOW)->cainfo);
      // A proxy that opens the traffic signs every certificate, so its authority may be enough.
      if (!found && settings.proxy_ca_certificate.empty()) return found.error();
      system_ = found.value_or("");
    }
    path = system_;
  }
  if (settings.proxy_ca_certificate.empty()) return path;
  const std::pair key(path, settings.proxy_ca_certificate);
  auto found = joined_.find(key);
  if (found == joined_.end()) {
    TG_ASSIGN(Descriptor file, Join(path, settings.proxy_ca_certificate));
    found = joined_.emplace(key, std::move(file)).first;
  }
  return fmt::format("/proc/self/fd/{}", found->second.get());
}

}  // namespace tidegate::internal
