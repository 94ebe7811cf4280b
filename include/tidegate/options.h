#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "tidegate/object.h"

namespace tidegate {

// A limit on a whole call, with its queueing and retries. Unset: the store's `timeout` setting.
using Timeout = std::optional<std::chrono::nanoseconds>;

struct CallOptions {
  Timeout timeout{};
};

struct GetOptions {
  Range range{};
  Condition condition{};
  Timeout timeout{};
};

struct GetRangesOptions {
  Condition condition{};
  std::uint64_t merge_gap = 1 << 20;  // Ranges at most this far apart share a request.
  Timeout timeout{};
};

struct HeadOptions {
  Timeout timeout{};
};

struct PutOptions {
  Condition condition{};
  std::string content_type{};
  Metadata metadata{};
  Timeout timeout{};
};

struct WriterOptions {
  Condition condition{};  // Checked when the object is published, by Finish.
  std::string content_type{};
  Metadata metadata{};
  std::optional<std::uint64_t> expected_size{};  // A hint, so that the parts fit the part limit.
  Timeout timeout{};                             // For each Write, and for Finish.
};

struct CopyOptions {
  Condition condition{};  // On the destination.
  Timeout timeout{};
};

struct DeleteOptions {
  Timeout timeout{};
};

struct ListOptions {
  std::string prefix{};       // Only keys that start with this text.
  std::string delimiter{};    // "/" lists one level; empty lists all.
  std::string start_after{};  // Only keys that sort after this one.
  std::string page{};         // The previous page's `next_page`, with the other options unchanged.
  std::size_t page_size = 1000;  // At most this many entries; the store may give fewer.
  Timeout timeout{};
};

}  // namespace tidegate
