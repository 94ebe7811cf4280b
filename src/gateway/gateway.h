#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tidegate/client.h"

namespace tidegate::gateway {

struct MappedBucket {
  std::string name;
  std::string url;
  Settings settings{};
};

struct Options {
  // With none, each name is served as the bucket of that name on S3, opened with `settings`.
  std::vector<MappedBucket> buckets{};
  Settings settings{};

  Credentials keys{};  // That callers must sign with.
  std::string address = "127.0.0.1";
  std::uint16_t port = 0;  // Zero takes a free one.
  // PEM files. Both are needed on an address that is not loopback.
  std::string tls_certificate{};
  std::string tls_key{};
  bool serves_metrics = false;

  // Is told of the failures that a caller may hide or not be able to mend, but not of each one of a
  // kind. It runs on the gateway's thread.
  std::function<void(const std::string&)> on_warning{};
};

// Keys that nobody can guess.
Credentials RandomKeys();

// An S3 endpoint in front of a client's stores, on a thread of its own. docs/gateway.md says what
// it offers.
class Gateway {
 public:
  // It takes connections once this returns. Bad options give Code::kInvalidArgument.
  static Result<std::unique_ptr<Gateway>> Start(const Client& client, Options options);
  // Cuts off the requests under way, and aborts the uploads that are still open.
  virtual ~Gateway() = default;

  // Such as "http://127.0.0.1:9100".
  virtual const std::string& endpoint() const = 0;

  // Takes no more requests, and waits up to `limit` for those under way. Says whether none is left.
  virtual bool Drain(std::chrono::nanoseconds limit) = 0;
};

}  // namespace tidegate::gateway
