#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "http/body.h"

namespace tidegate::internal {

using NameValue = std::pair<std::string, std::string>;

// Header fields, with their names in lower case.
class Headers {
 public:
  Headers() = default;
  Headers(std::initializer_list<NameValue> fields);

  // Replaces the field if it is there.
  void Set(std::string_view name, std::string value);
  // `name` is in lower case.
  std::optional<std::string_view> Find(std::string_view name) const;
  // Empty if the field is missing.
  std::string_view Get(std::string_view name) const { return Find(name).value_or(""); }

  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  std::vector<NameValue> fields_;
};

struct Request {
  std::string method = "GET";
  bool tls = true;
  std::string host;              // With the port, unless it is the default: the Host header.
  std::string path = "/";        // Percent-encoded, and sent exactly so.
  std::vector<NameValue> query;  // Not encoded.
  Headers headers;               // The transport adds Host, User-Agent and Content-Length.
  Body body;
  std::string raw_query{};  // Of an address that a server gave: sent exactly so, before `query`.

  std::string Origin() const { return (tls ? "https://" : "http://") + host; }
  // The path and the encoded query, as in the request line.
  std::string Target() const;
};

struct Response {
  int status = 0;  // Zero if no final status line and headers came.
  Headers headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

}  // namespace tidegate::internal
