#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/hash.h"
#include "gateway/s3/signature.h"

namespace tidegate::gateway {

// Takes the aws-chunked framing off a body, whatever the pieces in which it comes.
class AwsChunkedDecoder {
 public:
  // With a `chain`, each chunk must be signed, and so must a trailer.
  explicit AwsChunkedDecoder(std::optional<ChunkChain> chain) : chain_(std::move(chain)) {}

  // A chunk reaches `sink` before its signature has been checked.
  Status Add(std::string_view framed, const Sink& sink);
  // Gives the field after the last chunk. Its name is empty if there is none.
  Result<NameValue> Finish();

 private:
  enum class State { kSize, kData, kDataEnd, kTrailer };

  Status OnLine(std::string_view line);
  Status OnSize(std::string_view line);
  Status EndChunk();

  std::optional<ChunkChain> chain_;
  State state_ = State::kSize;
  std::string line_;
  std::uint64_t left_ = 0;  // Of the chunk.
  std::string signature_;   // Of the chunk, or of the trailer.
  std::optional<internal::Hasher> hasher_;
  NameValue trailer_;
  int trailer_lines_ = 0;
};

}  // namespace tidegate::gateway
