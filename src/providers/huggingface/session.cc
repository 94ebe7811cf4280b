#include "providers/huggingface/session.h"

#include <optional>
#include <utility>

#include "base/text.h"
#include "providers/huggingface/verdict.h"

namespace tidegate::internal::hub {
namespace {

// Anything else, such as a sign-in page, would come again on every attempt.
bool MayBeCutJson(const Response& response) {
  const std::string_view body = Trim(response.body);
  if (body.empty()) return response.headers.Get("content-type").starts_with("application/json");
  return body.starts_with('{') || body.starts_with('[');
}

// Serves one call, and follows its redirects.
class HubProtocol final : public Protocol {
 public:
  HubProtocol(const Address& address, Headers* linked) : address_(address), linked_(linked) {}

  void Route(Exchange& exchange) override {
    if (!exchange.attempt.is_hedge) current_ = std::exchange(next_, std::nullopt);
    exchange.redirected = current_.has_value();
    if (current_) exchange.request = *current_;
    if (!exchange.redirected && linked_ != nullptr) *linked_ = {};
    exchange.anonymous = exchange.anonymous || !address_.IsHub(exchange.request);
  }

  // The storage has ETags of its own, so conditions are left to the Download.
  void Ask(Request& request, const Download::Ask& ask) override {
    if (!ask.range.empty()) request.headers.Set("range", ask.range);
  }

  Outcome Judge(const Exchange& exchange, const Response& response) override {
    const RestCall& call = exchange.call;
    const int status = response.status;
    const bool reads = call.request.method == "GET" || call.request.method == "HEAD";
    if (status == 307 || status == 308 || (reads && status >= 301 && status <= 303)) {
      return Redirect(exchange, response);
    }
    Outcome outcome = exchange.anonymous
                          ? JudgeStorageReply(response)
                          : JudgeHubReply(response, call.condition.kind() != Condition::Kind::kNone,
                                          /*quote=*/call.request.raw_query.empty());
    // The storage's address may have expired while the attempt waited for its turn.
    if (status == 403 && exchange.anonymous && exchange.redirected &&
        !std::exchange(renewed_address_, true)) {
      outcome.verdict = Verdict::kTransient;
    }
    // The Hub answers a wrong token and an expired one alike.
    if (outcome.verdict == Verdict::kAuthExpired && std::exchange(renewed_token_, true)) {
      outcome.verdict = Verdict::kPermanent;
    }
    return outcome;
  }

 private:
  Outcome Redirect(const Exchange& exchange, const Response& response) {
    const Headers& headers = response.headers;
    if (linked_ != nullptr && !linked_->Find("x-linked-etag") && headers.Find("x-linked-etag")) {
      *linked_ = headers;
      if (exchange.request.method == "HEAD" && headers.Find("x-linked-size")) return {};
    }
    Result<Request> next = Follow(exchange.request, headers.Get("location"));
    if (!next) return {.verdict = Verdict::kPermanent, .error = next.error()};
    next_ = *std::move(next);
    next_->headers = exchange.call.request.headers;  // Without the token.
    return {.verdict = Verdict::kRedirected,
            .error = Error(
                Code::kFailed,
                fmt::format("redirected {} {} (HTTP {})", exchange.redirected ? "again, to" : "to",
                            next_->host, response.status),
                {.http_status = response.status})};
  }

  const Address& address_;
  Headers* linked_;
  // Where a redirect leads the next attempt, and has led the current one. Unsigned.
  std::optional<Request> next_;
  std::optional<Request> current_;
  bool renewed_address_ = false;
  bool renewed_token_ = false;
};

}  // namespace

Session::Session(HttpClient http, Address address, std::string root,
                 std::shared_ptr<CredentialCache> credentials)
    : RestSession(std::move(http), std::move(root), std::move(credentials)),
      address_(std::move(address)) {}

Task<Result<Response>> Session::Send(RestCall call, Cancellation cancel, Headers* linked) {
  HubProtocol protocol(address_, linked);
  TG_AWAIT(Result<Response> response, RestSession::Send(std::move(call), protocol, cancel));
  if (response || response.error().http_status() != 401 || !credentials()) co_return response;

  const Error& error = response.error();
  TG_AWAIT(const auto found, credentials()->Get(cancel));
  if (!found || !(*found)->credentials.token.empty()) co_return response;
  co_return WithRemark(error, fmt::format(", as there is no token in {}", (*found)->source));
}

Task<Result<JsonReply>> Session::Ask(RestCall call, JsonValue::Kind kind, Cancellation cancel) {
  JsonValue body;
  call.inspect = [&](const Response& response, Outcome outcome) -> Outcome {
    if (outcome.verdict != Verdict::kOk) return outcome;
    std::optional<JsonValue> parsed = ParseJson(response.body);
    if (parsed && parsed->kind == kind) {
      body = *std::move(parsed);
      return outcome;
    }
    if (auto refused = JudgeReplyLimits(response)) return *std::move(refused);
    const bool cut_short = !parsed && MayBeCutJson(response);
    return FailedAttempt(cut_short ? Verdict::kTransient : Verdict::kPermanent,
                         "the reply is not the Hub's JSON; check the endpoint", response.status,
                         /*maybe_applied=*/true);
  };
  TG_AWAIT_ASSIGN(Response response, Send(std::move(call), std::move(cancel)));
  co_return JsonReply{std::move(response.headers), std::move(body)};
}

RestCall MakeCall(std::string_view verb, std::string key, RequestClass request_class,
                  Request request) {
  return {.verb = verb,
          .key = std::move(key),
          .request = std::move(request),
          .admission = {.request_class = request_class}};
}

}  // namespace tidegate::internal::hub
