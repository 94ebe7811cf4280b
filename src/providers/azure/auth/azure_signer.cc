#include "providers/azure/auth/azure_signer.h"

#include <algorithm>
#include <map>

#include <utility>
#include "auth/credential_cache.h"
#include "base/hash.h"
#include "base/text.h"
#include "providers/azure/azure_account.h"

namespace tidegate::internal::azure {
namespace {

std::string SignWithKey(std::string_view key, std::string_view text) {
  return Base64(HmacSha256(DecodeBase64(key).value_or(""), text));
}

std::string StringToSign(const Request& request, std::string_view account) {
  const Headers& headers = request.headers;
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", request.method,
                                 headers.Get("content-encoding"), headers.Get("content-language"),
                                 request.body.empty() ? "" : std::to_string(request.body.size()));
  for (const char* name : {"content-md5", "content-type", "date", "if-modified-since", "if-match",
                           "if-none-match", "if-unmodified-since", "range"}) {
    text.append(headers.Get(name)).append("\n");
  }
  // The service sorts as a dictionary does, with `_` before the digits.
  std::map<std::string, std::string> lines;
  for (const auto& [name, value] : headers) {
    if (!name.starts_with("x-ms-")) continue;
    std::string rank = name;
    std::replace(rank.begin(), rank.end(), '_', '!');
    lines.emplace(std::move(rank), fmt::format("{}:{}\n", name, value));
  }
  for (const auto& [rank, line] : lines) text += line;
  text += fmt::format("/{}{}", account, request.path);
  std::map<std::string, std::string_view> query;
  for (const auto& [name, value] : request.query) query.emplace(Lower(name), value);
  for (const auto& [name, value] : query) text += fmt::format("\n{}:{}", name, value);
  return text;
}

}  // namespace

void Authorize(Request& request, std::string_view account, const Credentials* credentials,
               WallTime now) {
  request.headers.Set("x-ms-date", FormatHttpDate(now));
  if (credentials == nullptr) return;
  if (!credentials->secret.empty()) {
    const std::string signature = SignWithKey(credentials->secret, StringToSign(request, account));
    request.headers.Set("authorization", fmt::format("SharedKey {}:{}", account, signature));
  } else if (const auto sas = SasFields(*credentials); !sas.empty()) {
    request.query.insert(request.query.end(), sas.begin(), sas.end());
  } else {
    request.headers.Set("authorization", "Bearer " + credentials->token);
  }
}

std::string SignForReading(std::string_view account, std::string_view key, std::string_view blob,
                           WallTime now) {
  return SignBlobSas(account, key, blob, "r", now + std::chrono::hours(1));
}

std::string SignBlobSas(std::string_view account, std::string_view key, std::string_view blob,
                        std::string_view permissions, WallTime end) {
  const std::string expiry = FormatIsoTime(end);
  const std::string text = fmt::format("{}\n\n{}\n/blob/{}{}\n\n\n\n{}\nb\n\n\n\n\n\n\n",
                                       permissions, expiry, account, blob, kApiVersion);
  return fmt::format("sv={}&sr=b&sp={}&se={}&sig={}", kApiVersion, permissions,
                     PercentEncode(expiry), PercentEncode(SignWithKey(key, text)));
}

Result<Credentials> ReadAccountKey(std::string_view text, std::string_view source) {
  const std::string_view key = Unwrap(text);
  const auto bytes = DecodeBase64(key);
  if (!bytes || bytes->empty() || Base64(*bytes) != key) {
    return MalformedValue(source,
                          "the account key is not base64; copy all of it, with any = at its end");
  }
  return Credentials{.secret = std::string(key)};
}

Result<Credentials> ReadSas(std::string_view text, std::string_view source) {
  text = Unwrap(text);
  Credentials sas{.token = std::string(text.substr(text.find('?') + 1))};
  if (SasFields(sas).empty() || HasControlCharacter(sas.token)) {
    return MalformedValue(
        source,
        "a shared access signature is one line with a sig= field; in a shell, put it "
        "in quotes");
  }
  return sas;
}

Result<Credentials> ReadBearerToken(std::string_view text, std::string_view source) {
  return CheckBearerToken({.token = std::string(Unwrap(text))}, source);
}

Result<Credentials> CheckAnyCredentials(Credentials given, std::string_view source) {
  if (given.secret.empty() == given.token.empty()) {
    return MalformedValue(source, "give either an account key as the secret, or a token");
  }
  const bool sas = given.token.find("sig=") != std::string::npos;
  const auto read_token = sas ? ReadSas : ReadBearerToken;
  TG_ASSIGN(Credentials checked, given.token.empty() ? ReadAccountKey(given.secret, source)
                                                     : read_token(given.token, source));
  checked.expires = std::move(given).expires;
  return checked;
}

std::vector<NameValue> SasFields(const Credentials& credentials) {
  std::vector<NameValue> fields;
  if (credentials.token.find("sig=") == std::string::npos) return fields;
  bool has_signature = false;
  for (std::string_view field : Split(credentials.token, '&')) {
    if (field.starts_with("amp;")) field.remove_prefix(4);  // Copied out of XML or a web page.
    const std::size_t equals = field.find('=');
    if (equals == std::string_view::npos) continue;
    fields.emplace_back(field.substr(0, equals), PercentDecode(field.substr(equals + 1)));
    has_signature = has_signature || (field.starts_with("sig=") && !fields.back().second.empty());
  }
  if (!has_signature) fields.clear();
  return fields;
}

}  // namespace tidegate::internal::azure
