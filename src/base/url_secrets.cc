#include "base/url_secrets.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kMask = "***";
// What ends a URL within a message, or within JSON.
constexpr std::string_view kUrlEnds = " \t\r\n\"'\\";

constexpr std::array<std::string_view, 13> kSecretParameters = {
    "x-amz-signature",      "x-amz-security-token", "x-goog-signature", "x-oss-signature",
    "x-oss-security-token", "security-token",       "q-signature",      "x-cos-security-token",
    "x-tos-signature",      "x-tos-security-token", "access_token",     "accountkey",
    "sharedaccesssignature"};
// `sig` and `signature` are common words. They count only beside another mark of a signed URL.
constexpr std::array<std::string_view, 16> kSigningMarks = {
    "az://", "abfs://", "abfss://", ".core.", "?sv=", "&sv=",     ";sv=",         "?se=",
    "&se=",  "?sp=",    "&sp=",     "?sr=",   "&sr=", "expires=", "accesskeyid=", "accessid="};
constexpr std::size_t kShortestSignature = 16;

struct SecretSpan {
  std::size_t begin;
  std::size_t end;
};

bool IsSecretParameter(std::string_view name, std::string_view value, std::string_view text) {
  const auto is_named = [name](std::string_view known) { return EqualsIgnoreCase(name, known); };
  if (name == "Signature" || std::ranges::any_of(kSecretParameters, is_named)) return true;
  if (!is_named("sig") && !is_named("signature")) return false;
  const std::string lower = Lower(text);
  return value.size() >= kShortestSignature || std::ranges::any_of(kSigningMarks, [&](auto mark) {
           return lower.find(mark) != kNowhere;
         });
}

// What follows the last separator of parameters in `text`, or nothing. An `&` may have been escaped
// for JSON or for another URL.
std::string_view LastName(std::string_view text) {
  std::string_view name;
  for (const std::string_view separator : {"?", "&", ";", "\\u0026", "%26"}) {
    const std::size_t at = text.rfind(separator);
    if (at != kNowhere) name = text = text.substr(at + separator.size());
  }
  return name;
}

// The value of the first secret parameter whose name starts after `from`.
std::optional<SecretSpan> FindSecretValue(std::string_view text, std::size_t from) {
  for (std::size_t equals = text.find('=', from); equals != kNowhere;
       from = equals + 1, equals = text.find('=', from)) {
    const std::string_view name = LastName(text.substr(from, equals - from));
    if (name.empty()) continue;
    const std::string_view rest = text.substr(equals + 1);
    std::string_view value = rest.substr(0, rest.find_first_of("&;"));
    value = value.substr(0, value.find_first_of(kUrlEnds));
    if (value.ends_with(':')) value.remove_suffix(1);  // As in "get URL: not found".
    if (!value.empty() && IsSecretParameter(name, value, text)) {
      return SecretSpan{equals + 1, equals + 1 + value.size()};
    }
  }
  return std::nullopt;
}

// What stands before the `@` of the URL whose "://" is at `mark`, if that is a login.
std::optional<SecretSpan> FindLogin(std::string_view text, std::size_t mark) {
  const auto is_in_scheme = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '+';
  };
  std::size_t start = mark;
  while (start > 0 && is_in_scheme(text[start - 1])) --start;
  if (start == mark) return std::nullopt;
  const std::string scheme = Lower(text.substr(start, mark - start));
  const std::size_t begin = mark + 3;
  const std::string_view url = text.substr(begin, text.find_first_of(kUrlEnds, begin) - begin);
  const std::string_view authority = url.substr(0, url.find('/'));
  const std::size_t colon = authority.ends_with(']') ? kNowhere : authority.rfind(':');
  const bool has_password =
      colon != kNowhere &&
      (authority.find('@') != kNowhere ? authority.find(':') < authority.rfind('@')
                                       : !ParseUnsigned(authority.substr(colon + 1)));
  // A lone name is a token, unless it is Azure's container or the URL is itself part of a key.
  const bool names_container = scheme == "az" || scheme == "abfs" || scheme == "abfss";
  if (!has_password && (names_container || (start > 0 && text[start - 1] == '/'))) {
    return std::nullopt;
  }
  std::size_t at = authority.rfind('@');
  if (at == kNowhere && has_password) at = url.find('@');  // A secret key may hold a slash.
  if (at == kNowhere) return std::nullopt;
  return SecretSpan{begin, begin + at};
}

}  // namespace

bool IsSignedUrl(std::string_view url) {
  const std::size_t query = url.find('?');
  return query != kNowhere && FindSecretValue(url, query).has_value();
}

std::string HideSecrets(std::string_view text) {
  std::string out(text);
  const auto hide = [&out](SecretSpan span) {
    out.replace(span.begin, span.end - span.begin, kMask);
  };
  for (std::size_t mark = out.find("://"); mark != kNowhere; mark = out.find("://", mark + 1)) {
    if (const auto login = FindLogin(out, mark)) hide(*login);
  }
  for (auto value = FindSecretValue(out, 0); value; value = FindSecretValue(out, value->begin)) {
    hide(*value);
  }
  return out;
}

}  // namespace tidegate::internal
