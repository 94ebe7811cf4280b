#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/status.h"
#include "http/message.h"

// Google's credentials files, as the ways to an access token that they describe.

namespace tidegate::internal::google {

// Proves who we are with a signed claim.
struct ServiceKey {
  std::string email;
  std::string private_key;
  std::string key_id;
};

struct RefreshToken {
  std::string value;
};

// A token of another identity provider, which is read afresh each time.
struct SubjectToken {
  std::string file;
  std::optional<Request> url;  // In place of `file`.
  std::string json_field;      // Empty if the whole text is the token.
};

struct Account {
  // The form that is posted for a token: where to, and all its fields but the proof.
  Request token_request;
  std::vector<NameValue> fields;
  std::variant<ServiceKey, RefreshToken, SubjectToken> proof;
  std::string client_secret;

  // Each trades the token so far for a service account's, and lacks only its Authorization.
  std::vector<Request> impersonations;
  std::string project{};  // Empty if the file names none.
};

// The scope that an account's own token needs.
std::string_view ScopeOf(const Account& account);

// An error names the field at fault, and never a secret.
Result<Account> ParseAccount(std::string_view text);

// The RSA signature of the SHA-256 of `text`. Otherwise as SignJwt.
Result<std::string> SignText(std::string_view text, std::string_view pem);

// A JSON Web Token of `claims`, signed with RS256. `key_id` may be empty. Fails unless `pem` is an
// RSA private key with no passphrase. Thread-safe.
Result<std::string> SignJwt(std::string_view claims, std::string_view pem, std::string_view key_id);

}  // namespace tidegate::internal::google
