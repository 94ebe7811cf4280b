#include "providers/rest_session.h"

#include <utility>

#include "base/json.h"
#include "base/xml.h"

namespace tidegate::internal {
namespace {

// Far below the usual rate, so that only a copy that has stopped counts as stalled.
constexpr std::uint64_t kSlowestCopyBytesPerSecond = 2 * kMiB;

}  // namespace

RestSession::RestSession(HttpClient http, std::string root,
                         std::shared_ptr<CredentialCache> credentials)
    : http_(std::move(http)), root_(std::move(root)), credentials_(std::move(credentials)) {}

Task<Result<Response>> RestSession::Send(RestCall call, Protocol& protocol, Cancellation cancel) {
  if (call.admission.key.empty()) call.admission.key = call.key;
  if (call.admission.bytes == 0) call.admission.bytes = call.request.body.size();
  RequestPlan plan{std::move(call.admission), call.mutates, std::move(call.settle)};
  plan.is_read = call.request.method == "GET" || call.request.method == "HEAD";
  if (runtime().emit) plan.label = fmt::format("{} {}{}", call.verb, root_, call.key);
  Response response;
  TG_AWAIT_CHECK(http_.requests().Run(
      std::move(plan),
      [&](Attempt attempt) { return SendOnce(call, protocol, std::move(attempt), response); },
      std::move(cancel)));
  co_return response;
}

Task<Outcome> RestSession::SendOnce(const RestCall& call, Protocol& protocol, Attempt attempt,
                                    Response& response) {
  // An attempt that has lost to another must leave the state of the call alone.
  const auto superseded = [&attempt] { return attempt.claim_reply && attempt.cancel.cancelled(); };
  if (superseded())
    co_return Outcome{.verdict = Verdict::kPermanent, .error = attempt.cancel.reason()};
  Exchange exchange{call, attempt};
  protocol.Route(exchange);
  Status ready;
  attempt.set_preparing(true);
  if (credentials_ && !exchange.anonymous) {
    TG_AWAIT(auto found, credentials_->Get(attempt.cancel));
    if (!found) {
      ready = found.error();
    } else if (!(*found)->credentials.secret.empty() || !(*found)->credentials.token.empty()) {
      exchange.found = *std::move(found);
    }
  }
  attempt.set_preparing(false);
  if (ready) ready = attempt.cancel.Check();
  if (!ready) co_return Outcome{.verdict = Verdict::kPermanent, .error = ready.error()};

  ReplyJudge judge = [&](const Response& reply) { return Judge(protocol, exchange, reply); };
  std::optional<Download::Receiver> receiver;
  exchange.time = SigningTime();
  if (call.adjust) call.adjust(exchange);
  if (call.download != nullptr) {
    receiver.emplace(*call.download, attempt, std::move(judge));
    judge = [&receiver](const Response& reply) { return receiver->Judge(reply); };
    protocol.Ask(exchange.request, receiver->ask());
  }
  protocol.Sign(exchange);
  TG_AWAIT(Outcome outcome,
           http_.Transmit(exchange.request, attempt, {.sink = receiver ? &*receiver : nullptr},
                          judge, response,
                          std::chrono::seconds(call.copied_bytes / kSlowestCopyBytesPerSecond)));
  if (outcome.verdict == Verdict::kOk) co_return outcome;
  if (receiver) outcome.advanced = receiver->advanced();
  if (call.on_failure && !superseded()) call.on_failure(outcome);
  co_return outcome;
}

Outcome RestSession::Judge(Protocol& protocol, const Exchange& exchange, const Response& response) {
  Outcome outcome = protocol.Judge(exchange, response);
  if (exchange.call.inspect) outcome = exchange.call.inspect(response, std::move(outcome));
  if (outcome.verdict == Verdict::kClockSkew) {
    auto time = std::exchange(outcome.store_time, std::nullopt);
    if (const auto date = ParseHttpDate(response.headers.Get("date"))) time = date;
    if (time) store_time_ = {*time, loop().Now()};
    if (!time) outcome.verdict = Verdict::kPermanent;
  } else if (outcome.verdict == Verdict::kAuthExpired) {
    if (exchange.found) credentials_->Invalidate(exchange.found);
    if (!exchange.found) outcome.verdict = Verdict::kPermanent;
  }
  if (outcome.error) outcome.error = ExplainRefusal(*outcome.error, exchange.found.get());
  return outcome;
}

WallTime RestSession::SigningTime() const {
  if (!store_time_) return loop().WallNow();
  return std::chrono::time_point_cast<WallTime::duration>(store_time_->first +
                                                          (loop().Now() - store_time_->second));
}

std::optional<Outcome> JudgeReplyLimits(const Response& response) {
  const bool json = IsOverJsonLimits(response.body);
  if (!json && !IsOverXmlLimits(response.body)) return std::nullopt;
  const std::string problem =
      fmt::format("the reply is over the limit of {} levels of nesting or {} items",
                  json ? kMaxJsonDepth : kMaxXmlDepth, kMaxDocumentItems);
  return FailedAttempt(Verdict::kPermanent, problem, response.status, /*maybe_applied=*/true);
}

}  // namespace tidegate::internal
