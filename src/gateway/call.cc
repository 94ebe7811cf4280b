#include "gateway/call.h"

#include "gateway/s3/conditions.h"

namespace tidegate::gateway {
namespace {

constexpr Duration kMarkerMemory = std::chrono::minutes(15);
constexpr std::size_t kMostMarkers = 4096;

// The AWS SDK for C++, which pyarrow uses, needs a byte a second over any three. Others wait 30 s.
constexpr Duration kShortSilence = std::chrono::milliseconds(1500);
constexpr Duration kLongSilence = std::chrono::seconds(20);
constexpr Duration kBeat = std::chrono::milliseconds(500);

std::uint64_t BudgetOf(const Buckets& buckets) {
  return buckets.opened().begin()->second.traits.max_buffer_bytes;
}

}  // namespace

Service::Service(Loop& host_loop, Buckets served)
    : loop(std::shared_ptr<Loop>(), &host_loop),  // It outlives every call.
      background(host_loop),
      buckets(std::move(served)),
      large_bodies(host_loop, BudgetOf(buckets) / 4 * 3),
      small_bodies(host_loop, BudgetOf(buckets) / 8),
      held_parts(host_loop, BudgetOf(buckets) / 4),
      unread(BudgetOf(buckets) / 2),
      referee(host_loop),
      uploads(loop, background),
      markers(host_loop, kMarkerMemory, kMostMarkers) {}

Task<Result<Condition>> ConditionOf(const Call& call) {
  TG_CO_ASSIGN(Condition condition, WriteConditionOf(call.request.headers));
  if (condition.revision() != "*") co_return condition;
  TG_AWAIT_ASSIGN(const ObjectInfo there, call.Await(call.store().Head(call.request.key)));
  co_return Condition::Unchanged(there.revision);
}

Task<Result<PutResult>> Publish(const Call& call, Condition condition, std::string digest,
                                Send send) {
  if (condition.kind() == Condition::Kind::kNone || condition.best_effort())
    TG_AWAIT_RETURN(send());
  const ConditionalWrite write{call.name(),
                               std::move(condition),
                               std::move(digest),
                               call.caller.id,
                               call.connection.peer()->ports,
                               std::move(send),
                               [&call] { return call.Await(call.store().Head(call.request.key)); }};
  TG_AWAIT(auto result, call.service.referee.Write(write, call.cancel()));
  if (!result && result.error().code() == Code::kPreconditionFailed &&
      call.request.headers.Get("if-match") == "*") {
    co_return S3Error(409, "ConditionalRequestConflict",
                      "the object was replaced meanwhile; try again");
  }
  co_return result;
}

KeepAlive::KeepAlive(const Call& call)
    : loop_(*call.service.loop), connection_(call.connection), timer_(loop_) {
  const Headers& headers = call.request.headers;
  // A condition's refusal must have its own status.
  if (headers.Find("if-match") || headers.Find("if-none-match") || connection_.head().is_http_1_0) {
    return;
  }
  const bool hasty = headers.Get("user-agent").find("aws-sdk-cpp") != std::string_view::npos;
  timer_.Set(loop_.Now() + (hasty ? kShortSilence : kLongSilence), [this] {
    connection_.BeginReply(200, {{"content-type", "application/xml"}}, std::nullopt);
    connection_.QueueChunk(kXmlDeclaration);
    Beat();
  });
}

void KeepAlive::Beat() {
  connection_.QueueChunk("        ");
  timer_.Set(loop_.Now() + kBeat, [this] { Beat(); });
}

}  // namespace tidegate::gateway
