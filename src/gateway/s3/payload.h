#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/checksum.h"
#include "gateway/s3/aws_chunked.h"

namespace tidegate::gateway {

// S3's limit for one put, and for one part.
inline constexpr std::uint64_t kLargestBody = 5 * kGiB;

// One of S3's x-amz-checksum-* values. With no algorithm, there is none.
struct Checksum {
  std::string header() const { return "x-amz-checksum-" + algorithm; }
  // As an element of XML, or empty.
  std::string element() const;
  // Does nothing if there is none.
  void AddTo(Headers& headers) const;

  std::string algorithm;  // In lower case.
  std::string value;      // In Base64.
};

bool IsChecksumAlgorithm(std::string_view name);
// The one among `headers`.
Result<Checksum> ChecksumIn(const Headers& headers);

// Decodes a request's body, and holds it to all that the request states of it: its size, its signed
// hash or chunks, Content-MD5 and a checksum in a header or a trailer.
class Payload {
 public:
  // `framed_size` is HTTP's, if that is known. Without `has_own_checksum`, a checksum in the
  // headers is of something else, as that of a completion is of the object.
  static Result<Payload> Make(const Headers& headers, std::optional<std::uint64_t> framed_size,
                              std::optional<ChunkChain> chain, bool has_own_checksum);

  // Of the decoded bytes, if the request states it.
  std::optional<std::uint64_t> size() const { return size_; }

  // Gives `sink` the decoded bytes, which prove nothing until Finish has succeeded.
  Status Add(std::string_view framed, const Sink& sink);
  Status Finish();
  // After Finish.
  const Checksum& checksum() const { return checksum_; }

 private:
  Status ExpectFraming(const Headers& headers, std::optional<ChunkChain> chain);
  Status ExpectChecksums(const Headers& headers, bool has_own_checksum);
  Status Take(std::string_view data, const Sink& sink);

  std::optional<std::uint64_t> size_;
  std::uint64_t received_ = 0;
  std::optional<AwsChunkedDecoder> decoder_;
  internal::ChecksumCheck sha256_;
  internal::ChecksumCheck md5_;
  Checksum checksum_;  // A trailer gives its value at the end.
  std::optional<internal::Digester> digester_;
};

}  // namespace tidegate::gateway
