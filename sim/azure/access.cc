#include <algorithm>
#include <vector>

#include "base/text.h"
#include "sim/azure/handlers.h"
#include "sim/codec.h"

namespace tidegate::sim::azure {
namespace {

std::string SignatureOf(const AzureOptions& options, std::string_view text) {
  return codec::ToBase64(codec::HmacSha256(codec::FromBase64(options.key).value_or(""), text));
}

// The service's order of header names: hyphens do not count, and `_` comes before digits.
std::string SortKey(std::string_view name) {
  std::string key;
  for (const char c : name) {
    if (c != '-') key += c == '_' ? '/' : c;
  }
  return key;
}

std::string SharedKeyText(const Call& call, std::string_view account) {
  std::string text = call.request.method + '\n';
  for (const std::string_view name :
       {"content-encoding", "content-language", "content-length", "content-md5", "content-type",
        "date", "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"}) {
    if (name != "content-length" || call.Header(name) != "0") text += call.Header(name);
    text += '\n';
  }
  std::vector<internal::NameValue> fields(call.request.headers.begin(), call.request.headers.end());
  std::sort(fields.begin(), fields.end(),
            [](const auto& a, const auto& b) { return SortKey(a.first) < SortKey(b.first); });
  for (const auto& [name, value] : fields) {
    if (name.starts_with("x-ms-")) text += fmt::format("{}:{}\n", name, value);
  }
  const std::string& target = call.request.target;
  text += fmt::format("/{}{}", account, target.substr(0, target.find('?')));
  fields = call.query;
  for (auto& field : fields) field.first = internal::Lower(field.first);
  std::sort(fields.begin(), fields.end());
  for (const auto& [name, value] : fields) text += fmt::format("\n{}:{}", name, value);
  return text;
}

Rejection CheckSharedKey(const Call& call, std::string_view signer, const AzureOptions& options,
                         WallTime now) {
  if (options.open && !signer.starts_with(options.account + ':')) return std::nullopt;
  const std::string text = SharedKeyText(call, options.account);
  if (signer != options.account + ':' + SignatureOf(options, text)) {
    return Fail("AuthenticationFailed", "The signature does not match this text: " + text);
  }
  const auto sent = internal::ParseHttpDate(call.Header("x-ms-date"));
  if (sent && std::chrono::abs(*sent - now) <= std::chrono::minutes(15)) return std::nullopt;
  return Fail("AuthenticationFailed",
              fmt::format("Request date header too old: '{}'", call.Header("x-ms-date")));
}

char PermissionFor(Op op) {
  switch (ClassOf(op)) {
    case RequestClass::kWrite:
      return 'w';
    case RequestClass::kDelete:
      return 'd';
    case RequestClass::kList:
      return 'l';
    default:
      return 'r';
  }
}

// A service SAS for a container or a blob, of version 2020-12-06 or later.
Rejection CheckSas(const Call& call, const AzureOptions& options, WallTime now) {
  const auto field = [&call](std::string_view name) { return call.Query(name).value_or(""); };
  std::string text = fmt::format("{}\n{}\n{}\n/blob/{}/{}", field("sp"), field("st"), field("se"),
                                 options.account, call.bucket);
  if (field("sr") == "b") text += '/' + call.key;
  for (const char* name : {"si", "sip", "spr", "sv", "sr", "snapshot", "ses", "rscc", "rscd",
                           "rsce", "rscl", "rsct"}) {
    text.append("\n").append(field(name));
  }
  if (field("sig") != SignatureOf(options, text)) {
    return Fail("AuthenticationFailed", "Signature did not match.");
  }
  if (internal::ParseIsoTime(field("se")).value_or(now) <= now) {
    return Fail("AuthenticationFailed", "Signature not valid in the specified time frame");
  }
  const bool with_tags = !call.Header("x-ms-tags").empty() || field("comp") == "tags";
  if (with_tags && field("sp").find('t') == std::string_view::npos) {
    return Fail("AuthorizationPermissionMismatch");
  }
  // Any SAS may ask about the account.
  if (field("restype") == "account") return std::nullopt;
  if (field("sp").find(PermissionFor(call.op)) != std::string_view::npos) return std::nullopt;
  return Fail("AuthorizationPermissionMismatch");
}

}  // namespace

Rejection CheckAccess(const Call& call, const AzureOptions& options, WallTime now) {
  constexpr std::string_view kSharedKey = "SharedKey ";
  constexpr std::string_view kBearer = "Bearer ";
  const std::string_view authorization = call.Header("authorization");
  if (authorization.starts_with(kSharedKey)) {
    return CheckSharedKey(call, authorization.substr(kSharedKey.size()), options, now);
  }
  if (call.Query("sig")) return CheckSas(call, options, now);
  if (options.open) return std::nullopt;
  if (!authorization.starts_with(kBearer)) return Fail("NoAuthenticationInformation");
  const auto token = options.tokens.find(std::string(authorization.substr(kBearer.size())));
  if (token != options.tokens.end() && now < token->second.value_or(WallTime::max())) {
    return std::nullopt;
  }
  return Fail("InvalidAuthenticationInfo", "The token is unknown or has expired.");
}

}  // namespace tidegate::sim::azure
