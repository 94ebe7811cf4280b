#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "http/transport.h"

namespace tidegate::internal {

// Builds a Reply from header lines and pieces of body.
class ReplyReader {
 public:
  // `options` outlives this.
  explicit ReplyReader(const SendOptions& options) : options_(options) {}

  // Each returns false if the transfer should end here, with reply() as it then is.
  bool OnHeaderLine(std::string_view line);
  bool OnBody(std::string_view data);

  // Whether the next piece of body has to wait.
  bool full() const { return streaming() && options_.sink->full(); }

  // How much more of the body is certain to come. Zero if its length is not stated.
  std::uint64_t bytes_to_come() const {
    return std::max(content_length_.value_or(0), body_bytes_) - body_bytes_;
  }

  Reply& reply() { return reply_; }

 private:
  void AddField(std::string_view line);
  bool EndHeaders();
  bool Collect(std::string_view data);
  bool TooLarge(std::string_view what, std::uint64_t limit);
  bool streaming() const { return options_.sink != nullptr && reply_.response.ok(); }

  const SendOptions& options_;
  Reply reply_;
  Response head_;  // Until its blank line has come. It may be a 1xx.
  std::string last_name_;
  std::uint64_t header_bytes_ = 0;
  std::uint64_t body_bytes_ = 0;
  std::optional<std::uint64_t> content_length_;
};

}  // namespace tidegate::internal
