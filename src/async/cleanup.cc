#include "async/cleanup.h"

#include <utility>

namespace tidegate::internal {
namespace {

constexpr Duration kTimeLimit = std::chrono::seconds(30);
constexpr Duration kTimeLimitOnClosing = std::chrono::seconds(2);

}  // namespace

std::shared_ptr<Cleanup> Cleanup::Start(Runtime& runtime, std::string what, Work work) {
  auto cleanup = std::make_shared<Cleanup>(runtime.loop);
  runtime.tasks.Spawn(Run(runtime, cleanup, std::move(what), std::move(work)));
  return cleanup;
}

Task<void> Cleanup::Run(Runtime& runtime, std::shared_ptr<Cleanup> self, std::string what,
                        Work work) {
  CancelSource closing;
  const CancelWatch watch(runtime.closing.token(),
                          [&] { closing.CancelAfter(runtime.loop, kTimeLimitOnClosing); });
  CancelSource limit(closing.token());
  limit.CancelAfter(runtime.loop, kTimeLimit);
  TG_AWAIT(const Status result, work(limit.token()));
  if (!result) runtime.Warn(fmt::format("could not {}: {}", what, result.error().message()));
  self->result_ = result;
  self->ended_.NotifyAll();
}

Task<Status> Cleanup::Wait(Cancellation cancel) {
  if (!result_) TG_AWAIT_CHECK(ended_.Wait(std::move(cancel)));
  co_return *result_;
}

}  // namespace tidegate::internal
