#include "gateway/dispatcher.h"

namespace tidegate::gateway {
namespace {

// With this many requests under way, one of them for this long, it matters whose each one is.
constexpr std::size_t kCrowd = 8;
constexpr Duration kBackedUp = std::chrono::milliseconds(100);

constexpr Duration kRepeatMemory = std::chrono::minutes(1);
constexpr std::size_t kMostDropped = 8192;
constexpr Duration kWarningInterval = std::chrono::seconds(10);
constexpr std::size_t kMostKindsOfWarning = 64;

// As nginx logs a request whose caller has hung up.
constexpr int kDroppedStatus = 499;

std::string FingerprintOf(const RequestHead& head) {
  return std::to_string(std::hash<std::string>()(
      fmt::format("{} {} {}", head.method, head.target, head.headers.Get("range"))));
}

}  // namespace

Dispatcher::Dispatcher(Loop& loop, Client client, Options options, Buckets buckets)
    : loop_(loop),
      client_(std::move(client)),
      options_(std::move(options)),
      verifier_(options_.keys),
      service_(loop, std::move(buckets)),
      processes_(loop, service_.background, service_.closing.token()),
      dropped_(loop, kRepeatMemory, kMostDropped),
      warned_(loop, kWarningInterval, kMostKindsOfWarning) {}

Task<void> Dispatcher::Answer(Connection& connection, Status head) {
  std::string_view operation = "none";
  Result<Reply> reply = Reply();
  if (head) {
    TG_AWAIT(reply, Carry(connection, operation));
  } else {
    reply = head.error();
  }
  const bool dropped = !reply && connection.hung_up().cancelled();
  if (!reply && connection.replying() && !connection.sends_chunks()) {
    if (!dropped) Refuse(connection, reply.error(), operation);
    connection.Abort();
  } else if (!reply || reply->status != 0) {
    TG_AWAIT_VOID(Deliver(
        connection, reply ? *std::move(reply) : Refuse(connection, reply.error(), operation)));
  }
  ++replies_[{operation, dropped ? kDroppedStatus : connection.status()}];
}

Task<Result<Reply>> Dispatcher::Carry(Connection& connection, std::string_view& operation) {
  const RequestHead& head = connection.head();
  TG_CO_ASSIGN(S3Request request, ReadS3Request(head));
  if (std::optional<Reply> reply = AnswerMonitor(request)) co_return *std::move(reply);
  TG_CO_ASSIGN(auto chain, verifier_.Verify(request, loop_.WallNow()));
  TG_CO_ASSIGN(const Operation* const chosen, OperationOf(request));
  operation = chosen->name;
  TG_CO_ASSIGN(Payload payload, Payload::Make(request.headers, head.body_size, std::move(chain),
                                              chosen->handler != CompleteMultipartUpload));
  Call call{service_, connection, std::move(request), std::move(payload), {}};
  if (chosen->target != Operation::kService) {
    TG_CO_ASSIGN(call.bucket, service_.buckets.Find(call.request.bucket));
    TG_CO_CHECK(call.bucket->CheckInside(call.request.key));
  }
  Body body;
  if (!chosen->reads_body) {
    Intake intake(call);
    TG_AWAIT_ASSIGN(body, intake.ReadDocument());
    call.document = body.bytes.view();
  }
  call.caller = Identify(connection);
  const auto entry = under_way_.insert(under_way_.end(), loop_.Now());
  TG_AWAIT(Result<Reply> reply, chosen->handler(call));
  under_way_.erase(entry);
  if (!reply && connection.hung_up().cancelled()) dropped_.Set(FingerprintOf(head), true);
  co_return reply;
}

// A caller is a process where that is known, and otherwise one kind of program at one address.
Caller Dispatcher::Identify(Connection& connection) {
  const RequestHead& head = connection.head();
  const std::shared_ptr<Peer>& peer = connection.peer();
  const bool backed_up =
      under_way_.size() >= kCrowd && loop_.Now() - under_way_.front() >= kBackedUp;
  // A create may lose, and its sender then has to be recognised at its next try.
  if (backed_up || (head.method != "GET" && head.headers.Find("if-none-match")))
    processes_.Seek(peer);
  const std::string_view agent = head.headers.Get("user-agent");
  const std::string identity =
      fmt::format("{} {} {}", peer->address, peer->process, agent.substr(0, agent.find(' ')));
  const std::string fingerprint = FingerprintOf(head);
  const bool repeats = dropped_.Find(fingerprint) != nullptr;
  dropped_.Erase(fingerprint);
  return Caller{std::hash<std::string>()(identity), repeats};
}

// A signed request for these paths is for a bucket of that name.
std::optional<Reply> Dispatcher::AnswerMonitor(const S3Request& request) {
  if (IsSigned(request) || (request.method != "GET" && request.method != "HEAD"))
    return std::nullopt;
  Reply reply{.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
              .document = "ok\n"};
  if (request.raw_path == "/healthz") return reply;
  if (request.raw_path != "/metrics" || !options_.serves_metrics) return std::nullopt;
  Metrics metrics = client_.Metrics();
  for (LimitMetrics& limit : metrics.limits) limit.hot.clear();  // They name keys.
  reply.document =
      metrics.PrometheusText() + fmt::format(
                                     "# HELP tidegate_gateway_requests Signed requests under way.\n"
                                     "# TYPE tidegate_gateway_requests gauge\n"
                                     "tidegate_gateway_requests {}\n"
                                     "# HELP tidegate_gateway_replies_total Replies to callers; "
                                     "499 if the caller had hung up.\n"
                                     "# TYPE tidegate_gateway_replies_total counter\n",
                                     under_way_.size());
  for (const auto& [kind, count] : replies_) {
    reply.document +=
        fmt::format("tidegate_gateway_replies_total{{operation=\"{}\",status=\"{}\"}} {}\n",
                    kind.first, kind.second, count);
  }
  return reply;
}

Reply Dispatcher::Refuse(const Connection& connection, const Error& error,
                         std::string_view operation) {
  Refusal refusal = RefusalOf(error);
  const bool of_credentials = error.code() == Code::kUnauthenticated;
  const bool notable = (refusal.status >= 500 && error.code() != Code::kCancelled) ||
                       of_credentials || (connection.replying() && !connection.sends_chunks());
  const std::string kind = fmt::format("{} {}", operation, refusal.code);
  if (notable && options_.on_warning && warned_.Find(kind) == nullptr) {
    warned_.Set(kind, true);
    options_.on_warning(error.message());
  }
  std::string message =
      of_credentials ? "the gateway has no credentials that the store takes; its log says more"
                     : error.message();
  // In a 200, object_store takes any other code for a success.
  if (connection.replying())
    message = std::exchange(refusal.code, "InternalError") + ": " + message;
  return {.status = refusal.status,
          .document = Element("Error", Text("Code", refusal.code) + Text("Message", message) +
                                           Text("RequestId", connection.request_id()))};
}

Task<void> Dispatcher::Deliver(Connection& connection, Reply reply) {
  if (connection.replying()) {
    connection.QueueChunk(reply.document);
    connection.QueueChunk("");
    co_return;
  }
  if (!reply.document.empty() && !reply.headers.Find("content-type")) {
    reply.headers.Set("content-type", "application/xml");
    reply.document.insert(0, kXmlDeclaration);
  }
  connection.BeginReply(reply.status, reply.headers, reply.document.size());
  if (connection.head().method == "HEAD") co_return;
  TG_AWAIT(const auto sent, service_.unread.Send(connection, reply.document, 0));
  if (!sent || *sent < reply.document.size()) connection.Abort();
}

void Dispatcher::Abort() {
  service_.closing.Cancel(Error(Code::kCancelled, "the gateway is closing"));
}

Task<void> Dispatcher::Close() {
  Abort();
  service_.uploads.CloseAll();
  TG_AWAIT_VOID(service_.background.Join());
}

}  // namespace tidegate::gateway
