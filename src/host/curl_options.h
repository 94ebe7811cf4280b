#pragma once

#include <curl/curl.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/descriptor.h"
#include "config/settings.h"
#include "host/proxy.h"
#include "http/message.h"

// What libcurl is told, so that it sends exactly the request and does nothing of its own accord.

namespace tidegate::internal {

struct FreeHeaderList {
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};
using HeaderList = std::unique_ptr<curl_slist, FreeHeaderList>;

// Refuses a request that the settings forbid, or whose text would change its shape on the wire.
Status CheckRequest(const Request& request, const ConnectionSettings& settings);

// The list that it returns, and the request's body, must outlive the transfer.
[[nodiscard]] HeaderList SetRequest(CURL* easy, const Request& request,
                                    const ConnectionSettings& settings);
// Sizes the memory that the bodies pass through, with `under_way` transfers in all.
void SetBuffers(CURL* easy, const Request& request, int under_way);
// The value of the Range header, or of Azure's form of it. Empty if there is none.
std::string_view RangeOf(const Request& request);

void SetProxy(CURL* easy, const std::optional<Proxy>& proxy);

// `roots` comes from TrustedRoots.
void SetTrust(CURL* easy, const std::string& roots, const ConnectionSettings& settings);

// Gives libcurl its trusted certificates as one file. Only then does it parse them once; given a
// folder or text as well, it parses them for every connection, at tens of milliseconds each.
class TrustedRoots {
 public:
  // The file's path, valid while this lives. It may be empty if the system keeps its roots in no
  // file, or if none are needed. `tls` says whether the request, or the way to its proxy, needs
  // them.
  Result<std::string> PathFor(const ConnectionSettings& settings, bool tls);

 private:
  std::string system_;  // The path of the system's roots, once they have been found.
  // Files in memory, by the path of the roots and the text that was added to them.
  std::map<std::pair<std::string, std::string>, Descriptor> joined_;
};

// Gives libcurl the bytes of a body that is in a file, and does nothing for any other. It reads on
// libcurl's thread: the body has just been hashed, so it is in the page cache.
class BodyFeed {
 public:
  explicit BodyFeed(Body body) : body_(std::move(body)) {}

  // It must outlive the transfer.
  void Attach(CURL* easy);

 private:
  static std::size_t OnRead(char* into, std::size_t one, std::size_t room, void* self);

  Body body_;
  std::uint64_t offset_ = 0;
};

}  // namespace tidegate::internal
