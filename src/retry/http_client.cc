#include "retry/http_client.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "retry/time_budget.h"

namespace tidegate::internal {
namespace {

using std::chrono::milliseconds;

constexpr std::uint64_t kMaxServiceReply = kMiB;

std::optional<milliseconds> ParseDelay(std::string_view text, double unit_seconds) {
  text = Trim(text);
  double number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (parsed.ec != std::errc() || parsed.ptr != end || text[0] < '0' || text[0] > '9') {
    return std::nullopt;
  }
  return std::chrono::round<milliseconds>(FromSeconds(number * unit_seconds));
}

Outcome JudgeFailure(const Reply& reply, const std::string& origin, bool ever_answered) {
  const auto outcome = [&](Verdict verdict, Code code, const std::string& message) {
    return Outcome{.verdict = verdict,
                   .error = Error(code, message, {.http_status = reply.response.status}),
                   .maybe_applied = reply.sent};
  };
  const bool no_contact =
      reply.failure == Failure::kUnreachable || reply.failure == Failure::kConnectTimeout;
  if (no_contact && !ever_answered) {
    return outcome(Verdict::kUnreachable, Code::kUnreachable,
                   fmt::format("cannot reach {}: {}", origin, reply.problem));
  }
  const std::string message = fmt::format("{}: {}", origin, reply.problem);
  switch (reply.failure) {
    case Failure::kRejected:
      return outcome(Verdict::kPermanent, Code::kUnreachable, "cannot reach " + message);
    case Failure::kTooLarge:
      return outcome(Verdict::kPermanent, Code::kFailed, message);
    case Failure::kCancelled:
      return outcome(Verdict::kPermanent, Code::kCancelled, "cancelled");
    default:
      return outcome(Verdict::kTransient, Code::kUnavailable, message);
  }
}

}  // namespace

std::optional<milliseconds> DelayHint(const Response& response, std::optional<WallTime> now) {
  const Headers& headers = response.headers;
  if (const auto delay = ParseDelay(headers.Get("x-ms-retry-after-ms"), 0.001)) return delay;
  if (const auto delay = ParseDelay(headers.Get("retry-after"), 1)) return delay;
  const auto until = ParseHttpDate(headers.Get("retry-after"));
  if (const auto date = ParseHttpDate(headers.Get("date"))) now = date;
  if (!until || !now) return std::nullopt;
  return std::chrono::ceil<milliseconds>(
      std::clamp<Duration>(*until - *now, Duration::zero(), kLongestWait));
}

StatusMeaning MeaningOfStatus(int status) {
  if (status == 429 || status == 503) {
    return {Verdict::kThrottled, Code::kThrottled, "the server asks to slow down"};
  }
  if (status == 501) return {Verdict::kPermanent, Code::kUnsupported, "the server cannot do this"};
  if (status == 507) return {Verdict::kPermanent, Code::kFailed, "the server's storage is full"};
  if (status == 408 || status == 499 || status >= 500) {
    return {Verdict::kTransient, Code::kUnavailable, "the server had a temporary error"};
  }
  switch (status) {
    case 304:
      return {Verdict::kConflict, Code::kNotModified, "the object has not changed"};
    case 401:
      return {Verdict::kPermanent, Code::kUnauthenticated, "the credentials were not accepted"};
    case 403:
      return {Verdict::kPermanent, Code::kPermissionDenied, "access was denied"};
    case 404:
      return {Verdict::kNotFound, Code::kNotFound, "not found"};
    case 407:
      return {Verdict::kPermanent, Code::kUnreachable,
              "the proxy wants a user name and password; check proxy_url"};
    case 412:
      return {Verdict::kConflict, Code::kPreconditionFailed, "the condition did not hold"};
    default:
      return {Verdict::kPermanent, Code::kFailed, "the server refused the request"};
  }
}

Outcome JudgeStatus(const Response& response) {
  if (response.ok()) return {};
  const StatusMeaning meaning = MeaningOfStatus(response.status);
  return {.verdict = meaning.verdict,
          .error = Error(meaning.code, fmt::format("{} (HTTP {})", meaning.text, response.status),
                         {.http_status = response.status, .retry_after = DelayHint(response)}),
          .maybe_applied = response.status >= 500 && meaning.verdict != Verdict::kPermanent};
}

Task<Result<Response>> HttpClient::Send(std::string label, std::function<Result<Request>()> prepare,
                                        ReplyJudge judge, Cancellation cancel) const {
  Attempt attempt;
  std::optional<Result<Request>> request;
  Response response;
  const auto send_once = [&](Attempt granted) {
    attempt = std::move(granted);
    const Result<Request>& made = request.emplace(prepare());
    if (!made) return Ready(Outcome{.verdict = Verdict::kPermanent, .error = made.error()});
    return Transmit(*made, attempt, {.max_body = kMaxServiceReply}, judge, response);
  };
  RequestPlan plan{.label = std::move(label)};
  TG_AWAIT_CHECK(requests_.Run(std::move(plan), send_once, std::move(cancel)));
  co_return response;
}

Task<Outcome> HttpClient::Transmit(const Request& request, const Attempt& attempt,
                                   SendOptions options, const ReplyJudge& judge, Response& response,
                                   Duration work_time) const {
  std::uint64_t uploaded = 0;
  std::optional<ConnectionSettings> patient;
  if (work_time > Duration::zero()) {
    patient = connection_;
    patient->stall_timeout += std::min(work_time, Duration::max() - patient->stall_timeout);
  }
  options.connection = patient ? &*patient : &connection_;
  options.on_upload = [&](std::uint64_t position) {
    if (position > uploaded) attempt.budget->ReportProgress(position - uploaded, position);
    uploaded = std::max(uploaded, position);
  };
  options.on_queue_moved = [&attempt] { attempt.budget->ExcuseWait(); };
  TG_AWAIT(Reply reply, network_.transport.Send(request, std::move(options), attempt.cancel));
  if (const Status read = request.body.status(); !read && !reply.response.ok()) {
    co_return Outcome{.verdict = Verdict::kPermanent, .error = read.error()};
  }

  if (reply.response.status != 0 && attempt.claim_reply && !attempt.claim_reply(false)) {
    reply = {.failure = Failure::kCancelled};
  }
  const int status = reply.response.status;
  const std::string origin = request.Origin();
  if (status != 0) network_.answered.insert(origin);
  Outcome outcome;
  // A throttle needs no body, but any other verdict may.
  if (reply.failure == Failure::kNone || status == 429 || status == 503) {
    outcome = judge(reply.response);
  } else {
    outcome = JudgeFailure(reply, origin, network_.answered.contains(origin));
  }
  // Any other reply may come from a cache.
  if (outcome.verdict == Verdict::kThrottled) {
    outcome.store_time = ParseHttpDate(reply.response.headers.Get("date"));
  }
  if (outcome.verdict == Verdict::kOk) response = std::move(reply.response);
  co_return outcome;
}

}  // namespace tidegate::internal
