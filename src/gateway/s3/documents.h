#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/s3/payload.h"

// S3's XML, in and out.

namespace tidegate::gateway {

inline constexpr std::uint64_t kLargestDocument = 4 * kMiB;
inline constexpr int kMostParts = 10000;
inline constexpr std::string_view kXmlDeclaration = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

struct Reply {
  int status = 200;  // Zero if the handler has sent the reply itself.
  Headers headers{};
  std::string document{};  // Without the declaration.
};

// `text` is escaped, and `children` are XML already.
std::string Text(std::string_view name, std::string_view text);
std::string Element(std::string_view name, std::string_view children);
std::string Time(std::string_view name, WallTime time);
Reply Document(std::string_view root, std::string_view children);
// All that the gateway serves has this one owner.
std::string Owner(std::string_view name = "Owner");

// Gives names as a listing's encoding-type asks for them.
class NameEncoder {
 public:
  static Result<NameEncoder> For(const S3Request& request);

  std::string Name(std::string_view element, std::string_view name) const;
  // <EncodingType>, or nothing.
  std::string Statement() const { return encodes_ ? Text("EncodingType", "url") : ""; }

 private:
  bool encodes_ = false;
};

struct Refusal {
  int status;
  std::string code;
};
// S3's words for `error`.
Refusal RefusalOf(const Error& error);

struct ChosenPart {
  int number = 0;
  std::string etag;  // Without quotes.
  Checksum checksum;
};
// Of CompleteMultipartUpload: at least one, by rising number.
Result<std::vector<ChosenPart>> ParseCompletion(std::string_view text);

struct Deletion {
  std::vector<std::string> keys;
  bool quiet = false;
};
Result<Deletion> ParseDeletion(std::string_view text);

// Takes the body of CreateBucket, which may be empty, and gives the region that it asks for.
Result<std::string> ParseBucketRegion(std::string_view text);

}  // namespace tidegate::gateway
