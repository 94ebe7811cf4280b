#include "providers/azure/azure_container.h"

#include <utility>

#include "base/text.h"
#include "providers/azure/auth/azure_signer.h"
#include "providers/object_headers.h"

namespace tidegate::internal::azure {

Container::Container(const RemoteParts& parts, Endpoint endpoint, std::string account,
                     std::string name, std::shared_ptr<CredentialCache> credentials)
    : RestSession(parts.http, fmt::format("az://{}/", name), std::move(credentials)),
      endpoint_(std::move(endpoint)),
      account_(std::move(account)),
      name_(std::move(name)) {}

void Container::Ask(Request& request, const Download::Ask& ask) {
  if (!ask.range.empty()) request.headers.Set("x-ms-range", ask.range);
  SetCondition(request.headers, ask.condition);
}

void Container::Sign(Exchange& exchange) {
  Request& request = exchange.request;
  request.headers.Set("x-ms-version", std::string(kApiVersion));
  if (exchange.found && request.headers.Find("x-ms-copy-source")) {
    AuthorizeSource(request, *exchange.credentials(), exchange.time);
  }
  Authorize(request, account_, exchange.credentials(), exchange.time);
}

Outcome Container::Judge(const Exchange& exchange, const Response& response) {
  const RestCall& call = exchange.call;
  // Whatever reads or publishes a blob is answered with its ETag.
  const bool of_blob = !call.key.empty() && (call.request.query.empty() || call.mutates) &&
                       call.request.method != "DELETE";
  if (response.ok() && of_blob && !response.headers.Find("etag")) return NotFromAzure(response);
  return ExplainRefusedProperty(call.request, JudgeReply(response, call.condition));
}

// A SAS never covers a copy's source. A key or a token covers that of an asynchronous copy, but
// the store fetches any other source as a client would.
void Container::AuthorizeSource(Request& request, const Credentials& credentials,
                                WallTime now) const {
  const std::string source(request.headers.Get("x-ms-copy-source"));
  const bool fetched =
      request.headers.Find("x-ms-source-range") || request.headers.Find("x-ms-requires-sync");
  std::string query = Request{.path = "", .query = SasFields(credentials)}.Target();
  if (fetched && !credentials.secret.empty()) {
    const std::string blob = PercentDecode(source.substr(endpoint_.ToString().size()));
    query = '?' + SignForReading(account_, credentials.secret, blob, now);
  } else if (fetched && query.empty()) {
    request.headers.Set("x-ms-copy-source-authorization", "Bearer " + credentials.token);
  }
  request.headers.Set("x-ms-copy-source", source + query);
}

RestCall Container::Call(std::string_view verb, std::string method, const std::string& key) const {
  RestCall call{.verb = verb, .key = key};
  if (method == "PUT") call.admission.request_class = RequestClass::kWrite;
  if (method == "DELETE") call.admission.request_class = RequestClass::kDelete;
  call.request = {.method = std::move(method),
                  .tls = endpoint_.tls,
                  .host = endpoint_.host,
                  .path = PathOf(name_, key)};
  if (key.empty()) call.request.query.emplace_back("restype", "container");
  return call;
}

Task<Result<std::string>> Container::Presign(std::string key, PresignOptions options,
                                             Cancellation cancel) {
  std::shared_ptr<const FoundCredentials> found;
  if (credentials()) {
    TG_AWAIT_ASSIGN(found, credentials()->Get(std::move(cancel)));
  }
  if (!found || found->credentials.secret.empty()) {
    co_return Error(Code::kUnsupported,
                    "on Azure only an account key can sign a URL; give account_key or a "
                    "connection string that holds one");
  }
  const bool writes = options.method == PresignOptions::Method::kPut;
  const std::string sas =
      SignBlobSas(account_, found->credentials.secret, fmt::format("/{}/{}", name_, key),
                  writes ? "cw" : "r", SigningTime() + options.expires_in);
  co_return fmt::format("{}{}?{}", endpoint_.origin(), PathOf(name_, key), sas);
}

std::string Container::SourceUrl(const std::string& key, const WriteTarget& to) const {
  return endpoint_.origin() + PathOf(to.foreign ? to.foreign->bucket : name_, key);
}

std::string Container::PathOf(const std::string& container, const std::string& key) const {
  return fmt::format("{}/{}{}{}", endpoint_.path, PercentEncode(container), key.empty() ? "" : "/",
                     PercentEncodePath(key));
}

}  // namespace tidegate::internal::azure
