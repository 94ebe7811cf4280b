#include "gateway/s3/documents.h"

#include <algorithm>
#include <charconv>

#include "base/time.h"
#include "base/url.h"
#include "base/xml.h"
#include "gateway/s3/conditions.h"

namespace tidegate::gateway {
namespace {

using internal::XmlElement;

constexpr std::size_t kMostKeysInADeletion = 1000;
// Tags and attributes. A parsed one takes far more memory than its text.
constexpr std::ptrdiff_t kMostItems = 16 * kMostParts;
constexpr std::uint32_t kLastCharacter = 0x10FFFF;

Error MalformedXml(std::string_view problem) { return S3Error(400, "MalformedXML", problem); }

Result<XmlElement> ParseDocument(std::string_view text, std::string_view root) {
  if (std::ranges::count(text, '<') + std::ranges::count(text, '=') > kMostItems) {
    return MalformedXml("the document has too many elements");
  }
  // The parser would end a key at a NUL, also one that a number wraps around to, and so name
  // another object.
  for (std::size_t at = 0; (at = text.find("&#", at)) != std::string_view::npos;) {
    at += 2;
    const bool hex = text.substr(at).starts_with('x');
    const std::string_view digits = text.substr(at + (hex ? 1 : 0));
    std::uint32_t character = 0;
    const auto read =
        std::from_chars(digits.data(), digits.data() + digits.size(), character, hex ? 16 : 10);
    if (read.ptr != digits.data() && (character == 0 || character > kLastCharacter)) {
      return MalformedXml("the document refers to NUL, or to no character");
    }
  }
  std::optional<XmlElement> document = internal::ParseXml(text);
  if (!document || document->name != root) {
    return MalformedXml(fmt::format("the body is not a well-formed {}", root));
  }
  return *std::move(document);
}

}  // namespace

std::string Element(std::string_view name, std::string_view children) {
  return fmt::format("<{0}>{1}</{0}>", name, children);
}

std::string Text(std::string_view name, std::string_view text) {
  return Element(name, internal::EscapeXml(text));
}

std::string Time(std::string_view name, WallTime time) {
  std::string text = internal::FormatIsoTime(time);
  return Element(name, text.insert(text.size() - 1, ".000"));
}

Reply Document(std::string_view root, std::string_view children) {
  return {.document = fmt::format(
              R"(<{0} xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{1}</{0}>)", root, children)};
}

std::string Owner(std::string_view name) {
  return Element(name, "<ID>tidegate</ID><DisplayName>tidegate</DisplayName>");
}

Result<NameEncoder> NameEncoder::For(const S3Request& request) {
  const std::string_view type = request.Parameter("encoding-type").value_or("");
  if (!type.empty() && type != "url") return internal::InvalidArgument("encoding-type must be url");
  NameEncoder encoder;
  encoder.encodes_ = !type.empty();
  return encoder;
}

std::string NameEncoder::Name(std::string_view element, std::string_view name) const {
  return encodes_ ? Element(element, internal::PercentEncodePath(name)) : Text(element, name);
}

Refusal RefusalOf(const Error& error) {
  const int status = error.http_status();
  const bool stated = status / 100 == 4 && internal::IsName(error.provider_code(), "");
  // The client's own codes for these are wider than S3's.
  if (status == 400 && internal::IsOneOf(error.provider_code(),
                                         "InvalidBucketName InvalidStorageClass InvalidTag")) {
    return {status, error.provider_code()};
  }
  switch (error.code()) {
    case Code::kInvalidArgument:
      return {400, stated ? error.provider_code() : "InvalidArgument"};
    case Code::kNotFound:
      return {404, "NoSuchKey"};
    case Code::kBucketNotFound:
      return {404, "NoSuchBucket"};
    case Code::kAlreadyExists:
    case Code::kPreconditionFailed:
    case Code::kNotModified:  // Of a copy's source.
      return {412, "PreconditionFailed"};
    case Code::kUnauthenticated:
    case Code::kPermissionDenied:
      return {403, "AccessDenied"};
    case Code::kUnsupported:
      return {501, "NotImplemented"};
    case Code::kThrottled:
    case Code::kTimeout:
      return {503, "SlowDown"};
    case Code::kUnavailable:
    case Code::kUnreachable:
    case Code::kCancelled:
      return {503, "ServiceUnavailable"};
    default:
      if (status / 100 != 4 || error.maybe_applied()) return {500, "InternalError"};
      return {status, stated ? error.provider_code() : "InvalidRequest"};
  }
}

Result<std::vector<ChosenPart>> ParseCompletion(std::string_view text) {
  constexpr std::string_view kChecksum = "Checksum";
  TG_ASSIGN(const XmlElement document, ParseDocument(text, "CompleteMultipartUpload"));
  std::vector<ChosenPart> parts;
  for (const XmlElement& element : document.children) {
    const auto number = internal::ParseUnsigned(internal::Trim(element["PartNumber"].text));
    if (element.name != "Part" || !number) return MalformedXml("each Part needs a PartNumber");
    if (*number > kMostParts) return S3Error(400, "InvalidPart", "a part's number is too high");
    ChosenPart part{static_cast<int>(*number), std::string(Unquoted(element["ETag"].text)), {}};
    if (!parts.empty() && part.number <= parts.back().number) {
      return S3Error(400, "InvalidPartOrder", "the parts must be listed by rising number");
    }
    for (const XmlElement& field : element.children) {
      if (!field.name.starts_with(kChecksum) || field.text.empty()) continue;
      part.checksum = {internal::Lower(field.name.substr(kChecksum.size())), field.text};
    }
    parts.push_back(std::move(part));
  }
  if (parts.empty()) return MalformedXml("the completion names no part");
  return parts;
}

Result<Deletion> ParseDeletion(std::string_view text) {
  TG_ASSIGN(const XmlElement document, ParseDocument(text, "Delete"));
  Deletion deletion{.quiet = internal::IsAmong(internal::Trim(document["Quiet"].text), "true")};
  for (const XmlElement& object : document.children) {
    if (object.name == "Quiet") continue;
    if (object.name != "Object" || object["Key"].text.empty() || !object["Key"].children.empty()) {
      return MalformedXml("each Object needs a Key");
    }
    for (const XmlElement& field : object.children) {
      const bool harmless =
          field.text.empty() || (field.name == "VersionId" && field.text == "null");
      if (field.name != "Key" && !harmless) return NotOffered(field.name + " in a batch delete");
    }
    deletion.keys.push_back(object["Key"].text);
  }
  if (deletion.keys.empty() || deletion.keys.size() > kMostKeysInADeletion) {
    return MalformedXml(fmt::format("a batch has from 1 to {} keys", kMostKeysInADeletion));
  }
  return deletion;
}

Result<std::string> ParseBucketRegion(std::string_view text) {
  if (text.empty()) return "";
  TG_ASSIGN(const XmlElement document, ParseDocument(text, "CreateBucketConfiguration"));
  for (const XmlElement& field : document.children) {
    if (field.name != "LocationConstraint") return NotOffered(field.name + " for a new bucket");
  }
  const std::string_view region = internal::Trim(document["LocationConstraint"].text);
  if (!region.empty() && !internal::IsName(region, "-")) {
    return S3Error(400, "InvalidLocationConstraint", "the location is not the name of a region");
  }
  return std::string(region);
}

}  // namespace tidegate::gateway
