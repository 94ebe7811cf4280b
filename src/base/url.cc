#include "base/url.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/text.h"
#include "base/url_secrets.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kMaxBucketBytes = 255;
constexpr std::string_view kUsableForms =
    "use s3://, gs://, az://, abfss://, oss://, cos://, tos://, hf://, goosefs://, file://, "
    "memory:// or a plain path";
// A scheme's normal spelling comes before its others.
constexpr std::array<std::pair<std::string_view, Scheme>, 13> kSchemes = {{
    {"file", Scheme::kFile},
    {"memory", Scheme::kMemory},
    {"s3", Scheme::kS3},
    {"s3a", Scheme::kS3},
    {"oss", Scheme::kOss},
    {"cos", Scheme::kCos},
    {"tos", Scheme::kTos},
    {"goosefs", Scheme::kGooseFs},
    {"gs", Scheme::kGcs},
    {"az", Scheme::kAzure},
    {"abfs", Scheme::kAzure},
    {"abfss", Scheme::kAzure},
    {"hf", Scheme::kHuggingFace},
}};
constexpr std::array<std::string_view, 2> kWebSchemes = {"http", "https"};

template <class List>
bool Has(const List& list, std::string_view item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

// Whether `text` is a letter or digit, followed by letters, digits and `marks`.
bool IsName(std::string_view text, std::string_view marks) {
  const auto allowed = [marks](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           marks.find(c) != kNone;
  };
  return !text.empty() && text.size() <= kMaxBucketBytes && marks.find(text[0]) == kNone &&
         std::all_of(text.begin(), text.end(), allowed);
}

Error BadUrl(std::string_view message) { return {Code::kInvalidArgument, message}; }

std::optional<Scheme> SchemeNamed(std::string_view name) {
  for (const auto& [spelling, scheme] : kSchemes) {
    if (spelling == name) return scheme;
  }
  return std::nullopt;
}

std::string_view NameOf(Scheme scheme) {
  const auto is_it = [scheme](const auto& entry) { return entry.second == scheme; };
  return std::find_if(kSchemes.begin(), kSchemes.end(), is_it)->first;
}

bool IsKnownScheme(std::string_view name) { return SchemeNamed(name) || Has(kWebSchemes, name); }

// Takes the text before the first slash out of `rest`, and the slash too.
std::string_view TakeSegment(std::string_view& rest) {
  const std::string_view segment = rest.substr(0, rest.find('/'));
  rest.remove_prefix(std::min(rest.size(), segment.size() + 1));
  return segment;
}

// Taking a mistyped URL for a path would send the data to a local folder.
Error MistypedUrl(std::string_view scheme) {
  return MakeError(Code::kInvalidArgument,
                   "a URL starts with {}:// (a colon and two slashes); for a local path, start "
                   "with ./",
                   scheme);
}

// Taking the query for a part of the key would store the secret in an object's name.
Error SignedUrl(std::string_view scheme, std::string_view rest) {
  if (SchemeNamed(scheme) == Scheme::kAzure || Lower(rest).find("sig=") != kNone) {
    return BadUrl(
        "a URL cannot hold a SAS; write az://CONTAINER/KEY, and give what follows the '?' as the "
        "setting sas_token, or in AZURE_STORAGE_SAS_TOKEN");
  }
  return BadUrl(
      "a URL cannot hold a signature or a token, as a presigned one does; write s3://BUCKET/KEY or "
      "the like with no query, and give credentials as settings");
}

// A secret key may hold a slash, so the part before a colon or an `@` is never repeated.
Status CheckBucket(std::string_view bucket, std::string_view rest) {
  const bool colon = bucket.find(':') != kNone;
  if (bucket.find('@') != kNone || (colon && rest.find('@') != kNone)) {
    return BadUrl("a URL cannot hold a user name or password; give credentials as settings");
  }
  if (colon) {
    return BadUrl("a bucket name cannot hold a colon; give a server's address as the endpoint");
  }
  if (IsName(bucket, ".-_")) return {};
  return MakeError(Code::kInvalidArgument,
                   "'{}' cannot be a bucket name: use at most {} letters, digits, '.', '-' and "
                   "'_', starting with a letter or digit",
                   bucket.substr(0, std::min(bucket.find('?'), kMaxBucketBytes)), kMaxBucketBytes);
}

Result<StoreUrl> ParseBucketUrl(Scheme scheme, std::string_view rest) {
  std::string_view path = rest;
  const std::string_view bucket = TakeSegment(path);
  if (!bucket.empty()) {
    TG_CHECK(CheckBucket(bucket, rest));
  } else if (IsRemote(scheme)) {
    return MakeError(Code::kInvalidArgument, "the URL names no bucket; write {}://BUCKET/KEY",
                     NameOf(scheme));
  }
  return StoreUrl{scheme, std::string(bucket), std::string(path)};
}

Result<StoreUrl> ParseFileUrl(std::string_view rest) {
  constexpr std::string_view kLocalHost = "localhost/";
  if (EqualsIgnoreCase(rest.substr(0, kLocalHost.size()), kLocalHost)) {
    rest.remove_prefix(kLocalHost.size() - 1);
  }
  if (!rest.starts_with('/')) {
    return BadUrl("a file URL needs an absolute path; write file:///folder, or a plain path");
  }
  return StoreUrl{Scheme::kFile, "", std::string(rest)};
}

Result<std::string> ParseHost(std::string_view host) {
  if (host.empty()) return BadUrl("the address names no host");
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr address{};
    const std::string inner(host.substr(1, host.size() - 2));
    if (inet_pton(AF_INET6, inner.c_str(), &address) == 1) return Lower(host);
  } else if (IsName(host, ".-_") && host.find("..") == kNone) {
    return Lower(host);
  }
  return BadUrl("the host is not a name, an IPv4 address or an IPv6 address in [brackets]");
}

Result<std::string> ParseAuthority(std::string_view authority, bool tls) {
  const std::size_t colon = authority.ends_with(']') ? kNone : authority.rfind(':');
  TG_ASSIGN(std::string host, ParseHost(authority.substr(0, colon)));
  if (colon == kNone) return host;
  const std::uint64_t port = ParseUnsigned(authority.substr(colon + 1)).value_or(0);
  if (port == 0 || port > 65535) {
    return BadUrl("the port is not a number from 1 to 65535; write https://HOST:PORT");
  }
  return port == (tls ? 443U : 80U) ? host : fmt::format("{}:{}", host, port);
}

// With no `@`, the account is left to the settings, as in fsspec's form of these URLs.
Result<StoreUrl> ParseAzureUrl(std::string_view rest) {
  std::string_view path = rest;
  const std::string_view authority = TakeSegment(path);
  const std::size_t at = authority.find('@');
  if (at == kNone) return ParseBucketUrl(Scheme::kAzure, rest);
  const std::string_view container = authority.substr(0, at);
  const auto host = ParseHost(authority.substr(at + 1));
  if (!IsName(container, ".-_") || !host || host->find('.') == kNone) {
    return BadUrl("write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH");
  }
  return StoreUrl{Scheme::kAzure, std::string(container), std::string(path), *host};
}

Result<StoreUrl> ParseGooseFsUrl(std::string_view rest) {
  const auto master = ParseAuthority(TakeSegment(rest), /*tls=*/false);
  if (!master) return BadUrl("write goosefs://MASTER:PORT/PATH");
  const std::string_view folder = TakeSegment(rest);
  if (folder.empty() && !rest.empty()) return BadUrl("write goosefs://MASTER:PORT/PATH");
  return StoreUrl{Scheme::kGooseFs, std::string(folder), std::string(rest), *master};
}

Result<StoreUrl> ParseHubUrl(std::string_view rest) {
  const Error wrong = BadUrl("write hf://[datasets/]OWNER/REPO[@REVISION]/PATH");
  std::string_view owner = TakeSegment(rest);
  if (owner == "spaces" || owner == "buckets") {
    return MakeError(Code::kUnsupported, "hf://{}/ is not supported, only models and datasets",
                     owner);
  }
  const bool dataset = owner == "datasets";
  if (dataset || owner == "models") owner = TakeSegment(rest);
  const std::string_view named = TakeSegment(rest);
  const std::string_view repo = named.substr(0, named.find('@'));
  if (!IsName(owner, ".-_") || !IsName(repo, ".-_")) return wrong;
  // No owner has these names, and the normal form of such a URL would name another repository.
  if (owner == "models" || owner == "datasets" || owner == "spaces" || owner == "buckets") {
    return wrong;
  }
  StoreUrl url{Scheme::kHuggingFace,
               fmt::format("{}{}/{}", dataset ? "datasets/" : "", owner, repo)};
  if (repo != named) {
    url.revision = PercentDecode(named.substr(repo.size() + 1));
    // The Hub's own references are written with their slashes as they are.
    if (url.revision == "refs" && (rest.starts_with("pr/") || rest.starts_with("convert/"))) {
      for (int i = 0; i < 2; ++i) url.revision.append("/").append(TakeSegment(rest));
    }
    if (url.revision.empty() || url.revision.ends_with('/')) return wrong;
  }
  url.path = rest;
  return url;
}

Result<StoreUrl> ParseAfterScheme(const std::string& name, std::string_view rest) {
  if (name != "file" && IsSignedUrl(fmt::format("{}://{}", name, rest))) {
    return SignedUrl(name, rest);
  }
  if (Has(kWebSchemes, name)) {
    return MakeError(Code::kInvalidArgument,
                     "an {}:// address does not name a store; write s3://BUCKET/KEY or the like, "
                     "and give the server's address as the endpoint",
                     name);
  }
  const auto scheme = SchemeNamed(name);
  if (!scheme) {
    return MakeError(Code::kInvalidArgument, "unknown URL scheme {}://; {}", name, kUsableForms);
  }
  if (scheme == Scheme::kFile) return ParseFileUrl(rest);
  if (scheme == Scheme::kAzure) return ParseAzureUrl(rest);
  if (scheme == Scheme::kGooseFs) return ParseGooseFsUrl(rest);
  if (scheme == Scheme::kHuggingFace) return ParseHubUrl(rest);
  return ParseBucketUrl(*scheme, rest);
}

// `path` is empty or starts with a slash.
Result<std::string> ParseEndpointPath(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  std::string encoded;
  if (path.empty()) return encoded;
  for (const std::string_view piece : Split(path.substr(1), '/')) {
    const std::string segment = PercentDecode(piece);
    if (segment.empty() || segment == "." || segment == "..") {
      return BadUrl("the address holds '//', '.' or '..' in its path; write https://HOST/PATH");
    }
    encoded += "/" + PercentEncode(segment);
  }
  return encoded;
}

}  // namespace

std::string StoreUrl::ToString() const {
  if (scheme == Scheme::kFile) return path;
  if (scheme == Scheme::kAzure && !host.empty()) {
    return fmt::format("abfss://{}@{}/{}", bucket, host, path);
  }
  const std::string_view slash = host.empty() || bucket.empty() ? "" : "/";
  return fmt::format("{}://{}{}{}{}{}/{}", NameOf(scheme), host, slash, bucket,
                     revision.empty() ? "" : "@", PercentEncode(revision), path);
}

Result<StoreUrl> ParseStoreUrl(std::string_view text) {
  if (text.empty()) return MakeError(Code::kInvalidArgument, "the URL is empty; {}", kUsableForms);
  if (text.find('\0') != kNone) return BadUrl("a URL or path cannot hold a NUL byte");
  const StoreUrl plain{Scheme::kFile, "", std::string(text)};
  const std::size_t colon = text.find(':');
  // `s3//bucket` and `s3;//bucket` are slips of the finger.
  const std::size_t end = std::min(text.find_first_of(";/"), text.size());
  const std::string start = Lower(text.substr(0, end));
  if ((text.substr(end).starts_with("//") || text.substr(end).starts_with(";//")) &&
      IsKnownScheme(start)) {
    return MistypedUrl(start);
  }
  if (colon == kNone) return plain;

  const std::string scheme = Lower(Trim(text.substr(0, colon)));
  const std::string_view rest = text.substr(colon + 1);
  if (rest.starts_with("//") && IsName(scheme, "+-._")) {
    if (scheme.size() != colon) return BadUrl("the URL's scheme has a blank beside it");
    return ParseAfterScheme(scheme, rest.substr(2));
  }
  // Hadoop and Java print file URLs with one slash.
  if (scheme == "file" && rest.starts_with('/')) return ParseFileUrl(rest);
  if (IsKnownScheme(scheme)) return MistypedUrl(scheme);
  return plain;
}

std::string_view WithoutPort(std::string_view host) {
  return host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
}

bool IsLoopback(std::string_view host) {
  const std::string name(WithoutPort(host));
  in_addr address{};
  if (inet_pton(AF_INET, name.c_str(), &address) == 1) return name.starts_with("127.");
  return name == "localhost" || name == "[::1]";
}

Result<Endpoint> ParseEndpoint(std::string_view text) {
  text = Trim(text);
  if (text.find('@') != kNone) return BadUrl("the address cannot hold a user name or password");
  if (text.find_first_of("?#") != kNone) {
    return BadUrl("the address cannot hold a query or a fragment");
  }
  if (text.find(' ') != kNone || Printable(text) != text) {
    return BadUrl("the address cannot hold a blank or a control character");
  }
  Endpoint endpoint;
  if (const std::size_t mark = text.find("://"); mark != kNone) {
    const std::string scheme = Lower(text.substr(0, mark));
    if (!Has(kWebSchemes, scheme)) {
      return BadUrl("the address must start with https:// or http://");
    }
    endpoint.tls = scheme == "https";
    text.remove_prefix(mark + 3);
  }
  const std::size_t slash = std::min(text.find('/'), text.size());
  TG_ASSIGN(endpoint.host, ParseAuthority(text.substr(0, slash), endpoint.tls));
  TG_ASSIGN(endpoint.path, ParseEndpointPath(text.substr(slash)));
  return endpoint;
}

}  // namespace tidegate::internal
