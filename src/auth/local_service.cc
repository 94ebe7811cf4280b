#include "auth/local_service.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "async/user_code.h"
#include "auth/process.h"
#include "auth/token_service.h"
#include "base/text.h"

namespace tidegate::internal {

HttpClient MakeDirectClient(Runtime& runtime, Network& network, const StoreSettings& settings) {
  using std::chrono::seconds;
  ConnectionSettings connection = settings.connection;
  connection.http_proxy.clear();
  connection.https_proxy.clear();
  connection.allow_http = true;
  connection.connect_timeout = std::min<Duration>(connection.connect_timeout, seconds(2));
  connection.stall_timeout = std::min<Duration>(connection.stall_timeout, seconds(5));
  RetrySettings retry = settings.retry;
  retry.max_retries = std::min(retry.max_retries, 4);
  retry.timeout = std::min<Duration>(retry.timeout, seconds(30));
  return {network, std::move(connection), RequestLoop(runtime, retry, nullptr)};
}

Task<Result<Response>> ProbeService(const HttpClient& http, Request request,
                                    std::function<Outcome(const Response&)> judge, bool& answered,
                                    Duration limit, Cancellation cancel) {
  Loop& loop = http.runtime().loop;
  const Error silence = MakeError(Code::kUnreachable, "no answer from {}", request.host);
  CancelSource probe(cancel);
  Timer timer(loop);
  timer.Set(loop.Now() + limit, [&] {
    if (!answered) probe.Cancel(silence);
  });
  bool attempted = false;
  HttpCall call;
  call.plan.label = "credentials from " + request.host;
  call.max_body = kMaxTokenReply;
  call.prepare = [&](const Attempt&) {
    if (std::exchange(attempted, true) && !answered) return Ready<Result<Request>>(silence);
    return Ready<Result<Request>>(request);
  };
  call.judge = [&](const Response& response) {
    answered = true;
    return judge(response);
  };
  TG_AWAIT(auto response, http.Send(std::move(call), probe.token()));
  if (!answered) co_return silence;
  co_return std::move(response);
}

Task<Result<std::string>> RunHelper(Loop& loop, std::vector<std::string> words,
                                    const Environment& environment, Cancellation cancel) {
  CancelSource limit(cancel);
  limit.CancelAfter(loop, std::chrono::seconds(60));  // Enough for a person to type an MFA code.
  std::atomic<bool> stop = false;
  const CancelWatch watch(limit.token(), [&stop] { stop = true; });
  const auto run = [&] {
    const MayBlock blocking;
    return RunProcess(words, environment, stop);
  };
  TG_AWAIT(const auto output, RunBlocking(loop, run));
  if (output) co_return DecodeText(*output);
  if (stop) co_return limit.token().reason();
  co_return output.error();
}

}  // namespace tidegate::internal
