#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "async/wait.h"
#include "base/hash.h"
#include "http/body.h"

namespace tidegate::internal::azure {

// The MD5 of a blob that is written in blocks. Azure keeps one only if its writer states it. Blocks
// go up side by side, and take turns here in the order of their offsets.
class BlobDigest {
 public:
  explicit BlobDigest(Loop& loop) : loop_(loop), advanced_(loop) {}

  // Ends when all bytes before `offset` have been added.
  Task<Status> AwaitTurn(std::uint64_t offset, Cancellation cancel);
  // Hashes on a worker, after AwaitTurn.
  Task<Status> Add(std::uint64_t offset, Body data, Cancellation cancel);

  // For a copy: what ObjectInfo::checksum says of its source.
  void Expect(std::string checksum) { expected_ = std::move(checksum); }
  // For a block that the store copies itself, after which only the source's MD5 is known.
  void Skip();

  // In Base64, or empty if it is not known. Fails if the bytes are not the expected ones.
  Result<std::string> Finish();

 private:
  Loop& loop_;
  Notifier advanced_;
  Hasher hasher_{Hasher::Algorithm::kMd5};
  std::uint64_t hashed_ = 0;
  bool skipped_ = false;
  std::string expected_;
  std::optional<std::string> found_;
};

}  // namespace tidegate::internal::azure
