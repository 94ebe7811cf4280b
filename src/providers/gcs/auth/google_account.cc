#include "providers/gcs/auth/google_account.h"

#include <utility>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <algorithm>
#include <memory>
#include "auth/token_service.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

namespace tidegate::internal::google {
namespace {

constexpr std::string_view kOauthUrl = "https://oauth2.googleapis.com/token";
constexpr std::string_view kStsUrl = "https://sts.googleapis.com/v1/token";
constexpr std::string_view kStorageScope = "https://www.googleapis.com/auth/devstorage.read_write";
constexpr std::string_view kPlatformScope = "https://www.googleapis.com/auth/cloud-platform";

std::string TextOf(const JsonValue& file, std::string_view name) {
  return std::string(Trim(file[name].text));
}

Result<std::string> Required(const JsonValue& file, std::string_view name) {
  std::string text = TextOf(file, name);
  if (text.empty()) return InvalidArgument("it has no \"{}\"", name);
  return text;
}

Result<Request> UrlIn(const JsonValue& file, std::string_view name, std::string_view usual = {}) {
  const std::string url = TextOf(file, name);
  auto request = RequestToUrl(url.empty() ? usual : url);
  if (!request) return WithContext(fmt::format("\"{}\"", name), request.error());
  return request;
}

// A key that has been through a shell or a web form often has its line ends escaped once more.
std::string WithRealLineEnds(std::string pem) {
  for (std::size_t at = 0; (at = pem.find("\\n", at)) != std::string::npos;) {
    pem.replace(at, 2, "\n");
  }
  return pem;
}

Result<Account> ReadServiceAccount(const JsonValue& file) {
  ServiceKey key{.key_id = TextOf(file, "private_key_id")};
  TG_ASSIGN(key.email, Required(file, "client_email"));
  TG_ASSIGN(std::string pem, Required(file, "private_key"));
  key.private_key = WithRealLineEnds(std::move(pem));
  TG_CHECK(SignJwt("{}", key.private_key, ""));
  Account account{.fields = {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}},
                  .proof = std::move(key),
                  .project = TextOf(file, "project_id")};
  TG_ASSIGN(account.token_request, UrlIn(file, "token_uri", kOauthUrl));
  return account;
}

// The security token service wants the client named in a header.
void SetClientHeader(const JsonValue& file, Account& account) {
  const std::string id = TextOf(file, "client_id");
  account.client_secret = TextOf(file, "client_secret");
  if (id.empty()) return;
  account.token_request.headers.Set("authorization",
                                    "Basic " + Base64(id + ':' + account.client_secret));
}

Result<Account> ReadUser(const JsonValue& file, bool external) {
  TG_ASSIGN(std::string token, Required(file, "refresh_token"));
  TG_ASSIGN(std::string client_id, Required(file, "client_id"));
  Account account{.fields = {{"grant_type", "refresh_token"}},
                  .proof = RefreshToken{std::move(token)}};
  TG_ASSIGN(account.client_secret, Required(file, "client_secret"));
  if (external) {
    TG_ASSIGN(account.token_request,
              UrlIn(file, "token_url", "https://sts.googleapis.com/v1/oauthtoken"));
    SetClientHeader(file, account);
    return account;
  }
  TG_ASSIGN(account.token_request, UrlIn(file, "token_uri", kOauthUrl));
  account.fields.emplace_back("client_id", std::move(client_id));
  account.fields.emplace_back("client_secret", account.client_secret);
  return account;
}

Result<SubjectToken> ReadSubjectSource(const JsonValue& source) {
  SubjectToken subject{.file = TextOf(source, "file")};
  if (!source["environment_id"].text.empty() ||
      (subject.file.empty() && source["url"].text.empty())) {
    return InvalidArgument(
        "its \"credential_source\" must be a \"file\" or a \"url\"; AWS, executable and "
        "certificate sources are not supported");
  }
  if (subject.file.empty()) {
    TG_ASSIGN(Request request, UrlIn(source, "url"));
    for (const JsonValue& header : source["headers"].children) {
      request.headers.Set(header.name, header.text);
    }
    subject.url = std::move(request);
  }
  const std::string format = TextOf(source["format"], "type");
  if (format == "json") {
    TG_ASSIGN(subject.json_field, Required(source["format"], "subject_token_field_name"));
  } else if (!format.empty() && format != "text") {
    return Error(Code::kInvalidArgument, R"(the "type" of its "format" must be text or json)");
  }
  return subject;
}

Status AddImpersonation(const JsonValue& file, Account& account) {
  TG_ASSIGN(Request request, UrlIn(file, "service_account_impersonation_url"));
  std::string delegates;
  for (const JsonValue& delegate : file["delegates"].children) {
    const std::string_view lead =
        delegate.text.starts_with("projects/") ? "" : "projects/-/serviceAccounts/";
    delegates += (delegates.empty() ? "" : ",") + QuoteJson(std::string(lead) + delegate.text);
  }
  const std::string lifetime =
      TextOf(file["service_account_impersonation"], "token_lifetime_seconds");
  if (!lifetime.empty() && !ParseUnsigned(lifetime)) {
    return InvalidArgument("\"token_lifetime_seconds\" must be a whole number");
  }
  request.method = "POST";
  request.headers.Set("content-type", "application/json");
  request.body = fmt::format(R"({{"scope":["{}"],"delegates":[{}],"lifetime":"{}s"}})",
                             kStorageScope, delegates, lifetime.empty() ? "3600" : lifetime);
  account.impersonations.push_back(std::move(request));
  return {};
}

Result<Account> ReadExternalAccount(const JsonValue& file) {
  TG_ASSIGN(std::string audience, Required(file, "audience"));
  TG_ASSIGN(std::string token_type, Required(file, "subject_token_type"));
  Account account{
      .fields = {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                 {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                 {"audience", std::move(audience)},
                 {"subject_token_type", std::move(token_type)}}};
  TG_ASSIGN(account.proof, ReadSubjectSource(file["credential_source"]));
  TG_ASSIGN(account.token_request, UrlIn(file, "token_url", kStsUrl));
  SetClientHeader(file, account);
  const std::string project = TextOf(file, "workforce_pool_user_project");
  if (!project.empty() && TextOf(file, "client_id").empty()) {
    account.fields.emplace_back("options",
                                fmt::format(R"({{"userProject":{}}})", QuoteJson(project)));
  }
  if (!TextOf(file, "service_account_impersonation_url").empty()) {
    TG_CHECK(AddImpersonation(file, account));
  }
  return account;
}

Result<Account> ReadOwnAccount(const JsonValue& file) {
  const std::string type = TextOf(file, "type");
  // `object_store` takes a key file with no type.
  if (type == "service_account" || (type.empty() && !file["private_key"].text.empty())) {
    return ReadServiceAccount(file);
  }
  if (type == "authorized_user") return ReadUser(file, /*external=*/false);
  if (type == "external_account_authorized_user") return ReadUser(file, /*external=*/true);
  if (type == "external_account") return ReadExternalAccount(file);
  return InvalidArgument(
      "its \"type\" must be service_account, authorized_user, external_account, "
      "external_account_authorized_user or impersonated_service_account");
}

std::string Base64Url(std::string_view data) {
  std::string text = Base64(data);
  std::erase(text, '=');
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text;
}

// Without this, OpenSSL would ask at the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::optional<std::string> SignRsaSha256(std::string_view text, std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  if (!source) return std::nullopt;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, NoPassphrase, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  if (!key || !context || EVP_PKEY_is_a(key.get(), "RSA") != 1) return std::nullopt;
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(key.get()));
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    return std::nullopt;
  }
  signature.resize(size);
  return signature;
}

}  // namespace

std::string_view ScopeOf(const Account& account) {
  return account.impersonations.empty() ? kStorageScope : kPlatformScope;
}

Result<Account> ParseAccount(std::string_view text) {
  const auto file = ParseJson(text);
  if (!file || file->kind != JsonValue::Kind::kObject) {
    return InvalidArgument("it is not a JSON object; give the file as Google or gcloud wrote it");
  }
  const std::string universe = TextOf(*file, "universe_domain");
  if (!universe.empty() && universe != "googleapis.com") {
    return InvalidArgument("only the \"universe_domain\" googleapis.com is supported");
  }
  if (TextOf(*file, "type") != "impersonated_service_account") return ReadOwnAccount(*file);
  auto account = ReadOwnAccount((*file)["source_credentials"]);
  if (!account) return WithContext("\"source_credentials\"", account.error());
  TG_CHECK(AddImpersonation(*file, *account));
  return account;
}

Result<std::string> SignJwt(std::string_view claims, std::string_view pem,
                            std::string_view key_id) {
  const std::string header = fmt::format(R"({{"alg":"RS256","typ":"JWT"{}}})",
                                         key_id.empty() ? "" : R"(,"kid":)" + QuoteJson(key_id));
  const std::string text = Base64Url(header) + '.' + Base64Url(claims);
  TG_ASSIGN(const std::string signature, SignText(text, pem));
  return text + '.' + Base64Url(signature);
}

Result<std::string> SignText(std::string_view text, std::string_view pem) {
  auto signature = SignRsaSha256(text, pem);
  ERR_clear_error();
  if (!signature) {
    return InvalidArgument("\"private_key\" is not an RSA key in PEM form with no passphrase");
  }
  return *std::move(signature);
}

}  // namespace tidegate::internal::google
