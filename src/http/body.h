#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "base/hash.h"
#include "base/range.h"
#include "base/status.h"
#include "tidegate/bytes.h"

namespace tidegate::internal {

// One revision of a local file. Thread-safe.
class OpenFile {
 public:
  virtual ~OpenFile() = default;

  // Fills `into`, and blocks. It fails if the file has been changed in place.
  virtual Status Read(std::uint64_t offset, std::span<char> into) const = 0;
  // The first failure of Read, if there has been one.
  virtual Status status() const = 0;
};

// The bytes that a request sends. They are in memory, or in a file that is read as they go, so that
// the parts in flight need no buffers. Cheap to copy, and thread-safe.
class Body {
 public:
  Body() = default;
  template <std::convertible_to<Bytes> Data>
  Body(Data&& data) : bytes_(std::forward<Data>(data)) {}  // NOLINT: implicit, as Bytes is.
  Body(std::shared_ptr<const OpenFile> file, Span span) : file_(std::move(file)), span_(span) {}

  std::uint64_t size() const { return file_ ? span_.size() : bytes_.size(); }
  bool empty() const { return size() == 0; }
  bool in_file() const { return file_ != nullptr; }
  // These two are only for a body that is in memory.
  const Bytes& bytes() const { return bytes_; }
  std::string_view view() const { return bytes_.view(); }

  // An error once the file could not be read. No request with this body can then succeed.
  Status status() const { return file_ ? file_->status() : Status(); }
  // Only for a body in a file. `into` lies within it. It blocks.
  Status Read(std::uint64_t offset, std::span<char> into) const {
    return file_->Read(span_.begin + offset, into);
  }
  // Gives all the bytes to `take`, in order. It blocks, and stops at a failure; see status().
  void Scan(const std::function<void(std::string_view)>& take) const;
  // The raw digest of what Scan gives.
  std::string Hash(Hasher::Algorithm algorithm) const;

 private:
  Bytes bytes_;
  std::shared_ptr<const OpenFile> file_;
  Span span_{};
};

}  // namespace tidegate::internal
