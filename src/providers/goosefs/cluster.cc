#include "providers/goosefs/cluster.h"

#include <algorithm>
#include <utility>

#include "providers/goosefs/verdict.h"
#include "retry/time_budget.h"

namespace tidegate::internal::goosefs {
namespace {

// Both as in Tencent's client.
constexpr Duration kWorkerListLife = std::chrono::seconds(30);
constexpr Duration kShunTime = std::chrono::seconds(60);

Pace UrgentIf(bool urgent) { return urgent ? Pace::kUrgent : Pace::kUsual; }

// Some releases call a path that leads through a file invalid, and others missing.
bool MeansMissing(const Error& error) {
  return error.code() == Code::kNotFound ||
         (error.provider_code() == "INVALID_ARGUMENT" &&
          error.message().find("is a file, not a directory") != std::string::npos);
}

}  // namespace

Duration CopyTime(std::uint64_t bytes) {
  constexpr std::uint64_t kSlowestBytesPerSecond = 16 * kMiB;
  constexpr std::uint64_t kDay = 86400;
  return std::chrono::seconds(std::min(bytes / kSlowestBytesPerSecond, kDay));
}

AwaitingCopy::AwaitingCopy(GrpcCall& call, const Attempt& attempt, std::uint64_t bytes) {
  if (CopyTime(bytes) == Duration::zero()) return;
  call.AllowSilence(CopyTime(bytes));
  paused_ = attempt.budget;
  paused_->Pause();
}

AwaitingCopy::~AwaitingCopy() {
  if (paused_ != nullptr) paused_->Resume();
}

std::function<Status(std::string_view, bool)> TakeFile(File& file) {
  return [&file](std::string_view message, bool /*first*/) -> Status {
    TG_ASSIGN(std::vector<File> files, ReadFiles(message));
    if (files.size() != 1) return MalformedReply("it does not describe one file");
    file = std::move(files.front());
    return {};
  };
}

Cluster::Cluster(const RemoteParts& parts, std::vector<std::string> masters, std::string user,
                 std::string url)
    : requests_(parts.http.requests()),
      settings_(parts.settings.own<GooseFsSettings>()),
      url_(std::move(url)),
      connections_(loop(), parts.network.transport, parts.settings.connection, std::move(masters),
                   std::move(user)),
      fetching_workers_(loop()) {}

std::string Cluster::PathOf(std::string_view key) const {
  std::string path = fmt::format("/{}{}", settings_.root, key);
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

Task<Status> Cluster::Run(std::string_view verb, std::string_view key, RequestPlan plan,
                          AttemptFunction attempt, Cancellation cancel) const {
  if (runtime().emit) plan.label = fmt::format("{} {}", verb, UrlOf(key));
  return requests_.Run(std::move(plan), std::move(attempt), std::move(cancel));
}

Task<Status> Cluster::Send(MasterCall call, Cancellation cancel) {
  const bool reads =
      call.request_class == RequestClass::kRead || call.request_class == RequestClass::kList;
  RequestPlan plan{
      .admission = Admission{call.request_class, call.key, 0, call.pace != Pace::kUsual},
      .mutates = !reads,
      .settle = std::move(call.settle),
      .is_read = reads};
  if (call.pace == Pace::kPaysForNext) plan.admission->max_cost = [] { return 2; };
  if (call.pace == Pace::kPaidFor) plan.admission.reset();
  const auto send_once = [&](Attempt attempt) { return SendOnce(call, std::move(attempt)); };
  TG_AWAIT(Status sent, Run(call.verb, call.key, std::move(plan), send_once, std::move(cancel)));
  if (sent || !MeansMissing(sent.error())) co_return sent;
  co_return Error(Code::kNotFound, sent.error().message(), sent.error().details());
}

Task<Outcome> Cluster::SendOnce(const MasterCall& call, Attempt attempt) {
  std::shared_ptr<Link> link;
  if (attempt.set_preparing) attempt.set_preparing(true);
  TG_AWAIT(Outcome linked, connections_.ToLeader(link, attempt.cancel));
  if (attempt.set_preparing) attempt.set_preparing(false);
  if (!Succeeded(linked)) co_return linked;

  TG_AWAIT(const OpenCall open, Start(link, call.rpc, /*only=*/true, attempt.cancel));
  const AwaitingCopy awaiting(*open.call, attempt, call.copied_bytes);
  const auto lost_race = [&attempt] { return attempt.claim_reply && !attempt.claim_reply(false); };
  std::uint64_t received = 0;
  bool first = true;
  while (true) {
    TG_AWAIT(const auto message, open.call->Read(attempt.cancel));
    if (!message) break;
    if (lost_race()) co_return Final({Code::kCancelled, "another attempt was answered first"});
    if (!call.on_reply) continue;
    if (const Status taken = call.on_reply(*message, std::exchange(first, false)); !taken) {
      Outcome outcome = Final(taken.error());
      outcome.maybe_applied = true;
      co_return outcome;
    }
    received += message->size();
    attempt.budget->ReportProgress(0, received);
  }
  const GrpcEnd& end = *open.call->end();
  if (end.failure == Failure::kNone && lost_race()) {
    co_return Final({Code::kCancelled, "another attempt was answered first"});
  }
  // An empty reply must still take the place of what an earlier attempt gave.
  if (end.ok() && first && call.on_reply) {
    if (const Status taken = call.on_reply("", true); !taken) co_return Final(taken.error());
  }
  co_return connections_.JudgeLeader(*link, end);
}

Task<Result<File>> Cluster::SendForFile(MasterCall call, Cancellation cancel) {
  File file;
  call.on_reply = TakeFile(file);
  TG_AWAIT_CHECK(Send(std::move(call), std::move(cancel)));
  co_return file;
}

Task<Result<File>> Cluster::Stat(std::string key, bool urgent, Cancellation cancel) {
  Rpc rpc = GetStatus(PathOf(key));
  return SendForFile(
      {"stat", std::move(key), std::move(rpc), RequestClass::kRead, UrgentIf(urgent)},
      std::move(cancel));
}

Task<Status> Cluster::Remove(std::string key, Settle settle, Cancellation cancel) {
  Rpc rpc = goosefs::Remove(PathOf(key), /*unchecked=*/false, NewOperation());
  return SendRemove({"delete", std::move(key), std::move(rpc), RequestClass::kDelete, Pace::kUsual,
                     std::move(settle)},
                    std::move(cancel));
}

Task<Status> Cluster::RemoveScratch(std::string key, Cancellation cancel) {
  Rpc rpc = goosefs::Remove(PathOf(key), /*unchecked=*/true, NewOperation());
  return SendRemove(
      {"delete", std::move(key), std::move(rpc), RequestClass::kDelete, Pace::kUrgent},
      std::move(cancel));
}

Task<Status> Cluster::SendRemove(MasterCall call, Cancellation cancel) {
  TG_AWAIT(Status removed, Send(std::move(call), std::move(cancel)));
  co_return !removed && removed.error().code() == Code::kNotFound ? Status() : removed;
}

Task<Outcome> Cluster::FetchWorkers(Cancellation cancel) {
  std::shared_ptr<Link> link;
  TG_AWAIT(Outcome outcome, connections_.ToLeader(link, cancel));
  if (!Succeeded(outcome)) co_return outcome;
  TG_AWAIT(const OpenCall open, Start(link, GetWorkerInfoList(), /*only=*/true, cancel));
  TG_AWAIT(const std::string reply, Drain(*open.call, cancel));
  outcome = connections_.JudgeLeader(*link, *open.call->end());
  if (!Succeeded(outcome)) co_return outcome;
  auto workers = ReadWorkers(reply);
  if (!workers) co_return Final(workers.error());
  // Workers register anew with a master that has just started.
  if (workers->empty()) co_return FailedAttempt(Verdict::kTransient, "the cluster has no workers");
  std::ranges::sort(*workers, {}, &Worker::id);
  if (*workers != ring_.workers()) {
    const auto build = [&workers]() -> Result<WorkerRing> { return WorkerRing(*workers); };
    TG_AWAIT(Result<WorkerRing> ring, RunBlocking(loop(), build));
    if (!ring) co_return Final(ring.error());
    ring_ = *std::move(ring);
  }
  ring_expires_ = loop().Now() + kWorkerListLife;
  co_return Outcome();
}

bool Cluster::IsShunned(const std::string& address) const {
  const auto found = shunned_until_.find(address);
  return found != shunned_until_.end() && loop().Now() < found->second;
}

void Cluster::Shun(const std::string& address, const Outcome& outcome) {
  if (outcome.verdict != Verdict::kTransient) return;
  shunned_until_[address] = loop().Now() + kShunTime;
}

std::vector<std::string> Cluster::Candidates(const WorkerSearch& search) const {
  std::vector<std::string> candidates = search.locations;
  for (const Worker* worker : ring_.OrderFor(search.block_id)) {
    if (worker->writable || !search.writes) candidates.push_back(worker->address);
  }
  std::erase_if(candidates,
                [&](const auto& address) { return search.ruled_out.contains(address); });
  return candidates;
}

Task<Outcome> Cluster::LinkToWorker(WorkerSearch& search, std::string& address,
                                    std::shared_ptr<Link>& link, Cancellation cancel) {
  if (loop().Now() >= ring_expires_) {
    TG_AWAIT(Outcome fetched, fetching_workers_.Run([&] { return FetchWorkers(cancel); }, cancel));
    if (!Succeeded(fetched)) co_return fetched;
  }
  const std::vector<std::string> candidates = Candidates(search);
  if (candidates.empty() && search.writes) {
    ring_expires_ = TimePoint::min();
    co_return FailedAttempt(Verdict::kTransient, "no worker takes writes");
  }
  if (candidates.empty()) {
    co_return Outcome{Verdict::kNotFound, Error(Code::kNotFound, "no worker has the block")};
  }
  address = *std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    const auto tried = search.tries.find(candidate);
    return std::pair(tried == search.tries.end() ? 0 : tried->second, IsShunned(candidate));
  });
  ++search.tries[address];
  TG_AWAIT(Outcome linked, connections_.ToWorker(address, link, cancel));
  reached_a_worker_ = reached_a_worker_ || Succeeded(linked);
  Shun(address, linked);
  // As when the workers report addresses that hold only inside the cluster's own network.
  if (!reached_a_worker_ && linked.verdict == Verdict::kTransient &&
      std::ranges::all_of(candidates, [this](const auto& one) { return IsShunned(one); })) {
    linked = {Verdict::kUnreachable,
              MakeError(Code::kUnreachable, "cannot reach any worker that the master names; {}",
                        linked.error->message())};
  }
  co_return linked;
}

Task<Outcome> Cluster::ChooseWorker(WorkerSearch& search, std::string& address,
                                    std::shared_ptr<Link>& link, const Attempt& attempt) {
  attempt.set_preparing(true);
  TG_AWAIT(Outcome linked, LinkToWorker(search, address, link, attempt.cancel));
  attempt.set_preparing(false);
  co_return linked;
}

Outcome Cluster::JudgeWorker(const std::string& address, const OpenCall& open) {
  Outcome outcome = connections_.JudgeWorker(*open.link, *open.call->end());
  Shun(address, outcome);
  return outcome;
}

}  // namespace tidegate::internal::goosefs
