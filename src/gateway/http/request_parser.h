#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gateway/common.h"

namespace tidegate::gateway {

inline constexpr std::size_t kMaxHeadBytes = 16 << 10;

struct RequestHead {
  std::string method;
  std::string target;
  Headers headers;  // The values of a repeated field are joined by commas.
  bool is_http_1_0 = false;
  bool keep_alive = false;
  std::optional<std::uint64_t> body_size{};  // Unset if the body comes in HTTP's chunks.
};

// Reads one HTTP/1.1 request, whatever the pieces in which it comes. Each method takes what it has
// used from the front of `input`, and needs the rest again, with more behind it.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  // Says whether the head is complete.
  Result<bool> ReadHead(std::string_view& input);
  // Gives `sink` the body, without HTTP's chunk framing.
  Status ReadBody(std::string_view& input, const Sink& sink);

  const RequestHead& head() const;
  bool done() const;

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

}  // namespace tidegate::gateway
