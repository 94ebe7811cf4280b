#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/url_secrets.h"
#include "config/settings_table.h"

namespace tidegate::internal {

struct RemotePlan;
struct RemoteRequest;
class SettingSources;

// The two kinds of local store. A plain path is of the first.
extern const Scheme kFileScheme;
extern const Scheme kMemoryScheme;

// Where a store or an object is. The path is literal: nothing in it is decoded or tidied.
struct StoreUrl {
  const Scheme* scheme = &kFileScheme;
  std::string bucket;  // Or what stands for one: a container, a repository. Empty for a file.
  // After the slash that follows the bucket. For a file, the whole path, relative or absolute.
  std::string path;
  std::string host;      // Empty unless the URL names a server.
  std::string revision;  // Decoded. Empty unless the URL names one, as BUCKET@REVISION.

  bool is_file() const { return scheme == &kFileScheme; }
  // In its normal form, such as "s3://bucket/path". For a file, the plain path.
  std::string ToString() const;
};

// Takes a URL, with its scheme in any case, or a plain path. An error says what to change.
Result<StoreUrl> ParseStoreUrl(std::string_view text);

// The usual form of URL: BUCKET/KEY.
Result<StoreUrl> ParseBucketUrl(const Scheme& scheme, std::string_view rest);
std::string FormatBucketUrl(const StoreUrl& url);

// All that the rest of the library knows of one kind of store. Its provider's folder defines it.
// A list of words is in lower case, with blanks between them.
struct Scheme {
  std::string_view names;  // Of URL schemes, as errors suggest them. The first is the normal one.
  std::string_view aliases{};   // Further ones that are accepted.
  std::string_view provider{};  // For StoreIdentity::provider. Needed if it is remote.
  std::string_view help{};      // Its lines in the command's help.
  // `rest` follows "://". What `format_url` gives must parse to the same URL.
  Result<StoreUrl> (*parse_url)(const Scheme& scheme, std::string_view rest) = ParseBucketUrl;
  std::string (*format_url)(const StoreUrl& url) = FormatBucketUrl;
  // Optional. Refuses a plain path that is another notation for a store of this kind.
  Status (*check_path)(std::string_view path) = nullptr;
  UrlSecrets secrets{};
  // The error for a signed URL of this scheme, or of any that holds `signed_url_mark`. Optional.
  std::string_view signed_url_error{};
  std::string_view signed_url_mark{};

  // A setting that is spelled with one of these, such as `aws_`, holds for this scheme alone. In
  // upper case, they start its variables.
  std::string_view prefixes{};
  // The variables that can hold its secrets, which a command behind a gateway does not get.
  std::string_view secret_variables{};
  std::span<const Setting> settings{};  // Besides CommonSettings(), in the order of assignment.
  // Lists of settings that answer one question, and so are never mixed from two ranks of source.
  std::span<const std::string_view> exclusive_settings{};
  std::string_view unsupported_settings{};  // Names that other clients take, and that we refuse.
  // Optional. Amends `usual`, the list of the variables that give `setting`, best first.
  std::string (*variables)(std::string_view setting, std::string usual,
                           const Environment& environment) = nullptr;
  // Optional. Checks and completes the settings, once all that were given are assigned.
  Status (*check_settings)(const SettingSources& sources, const Environment& environment,
                           StoreSettings& settings) = nullptr;

  // Opens a store, as providers/remote.h describes. Null for the two local kinds.
  Result<RemotePlan> (*plan)(const RemoteRequest& request) = nullptr;

  bool remote() const { return plan != nullptr; }
  std::string_view name() const { return names.substr(0, names.find(' ')); }
};

// Every scheme. The provider table defines this function for the layers below it.
std::span<const Scheme* const> Schemes();

}  // namespace tidegate::internal
