#include "providers/goosefs/connections.h"

#include <fmt/format.h>

#include <utility>

#include "async/task_group.h"
#include "providers/goosefs/verdict.h"

namespace tidegate::internal::goosefs {
namespace {

std::string RandomUuid(Loop& loop) {
  std::string id = loop.RandomId();
  for (const std::size_t dash : {8, 13, 18, 23}) id.insert(dash, 1, '-');
  return id;
}

}  // namespace

Task<Outcome> SingleFlight::Run(std::function<Task<Outcome>()> work, Cancellation cancel) {
  while (const auto theirs = running_) {
    TG_AWAIT(const Status woken, ended_.Wait(cancel));
    if (!woken) co_return Final(woken.error());
    if (*theirs) co_return **theirs;
  }
  const auto ours = running_ = std::make_shared<std::optional<Outcome>>();
  TG_AWAIT(Outcome outcome, work());
  // Whatever the work sent, the attempt's own request has not left yet.
  outcome.maybe_applied = false;
  if (!cancel.cancelled()) *ours = outcome;
  running_.reset();
  ended_.NotifyAll();
  co_return outcome;
}

Task<OpenCall> Start(std::shared_ptr<Link> link, Rpc rpc, bool only, Cancellation cancel) {
  OpenCall open{link, link->channel->Start(rpc.method, link->metadata)};
  TG_AWAIT_VOID(open.call->Write(std::move(rpc.request), only, std::move(cancel)));
  co_return open;
}

Task<std::string> Drain(GrpcCall& call, Cancellation cancel) {
  std::string last;
  while (true) {
    TG_AWAIT(auto message, call.Read(cancel));
    if (!message) co_return last;
    last = *std::move(message);
  }
}

Connections::Connections(Loop& loop, Transport& transport, ConnectionSettings settings,
                         std::vector<std::string> masters, std::string user)
    : loop_(loop),
      transport_(transport),
      settings_(std::move(settings)),
      masters_(std::move(masters)),
      user_(std::move(user)),
      leader_(masters_.front()),
      leader_in_doubt_(masters_.size() > 1),
      finding_leader_(loop) {}

Task<Outcome> Connections::ToLeader(std::shared_ptr<Link>& link, Cancellation cancel) {
  if (leader_in_doubt_) {
    TG_AWAIT(Outcome found, finding_leader_.Run([&] { return FindLeader(cancel); }, cancel));
    if (!Succeeded(found)) co_return found;
  }
  TG_AWAIT(Outcome reached, Reach("master", leader_, link, cancel));
  if (!Succeeded(reached) && !cancel.cancelled()) leader_in_doubt_ = masters_.size() > 1;
  co_return reached;
}

Task<Outcome> Connections::ToWorker(std::string address, std::shared_ptr<Link>& link,
                                    Cancellation cancel) {
  return Reach("worker", std::move(address), link, std::move(cancel));
}

Outcome Connections::JudgeWorker(Link& link, const GrpcEnd& end) {
  if (end.failure == Failure::kNone && end.http_status == 0) ever_answered_ = true;
  Outcome outcome = Judge(end, link.server, ever_answered_);
  if (outcome.verdict == Verdict::kAuthExpired) {
    link.expired = true;
    if (user_.empty()) {
      outcome =
          Final(WithRemark(*outcome.error, "; the server wants a login, so set auth_type=simple"));
    }
  }
  return outcome;
}

Outcome Connections::JudgeLeader(Link& link, const GrpcEnd& end) {
  Outcome outcome = JudgeWorker(link, end);
  if (masters_.size() == 1) return outcome;
  // A master that has stepped down may no longer offer the service at all.
  if (end.code == GrpcCode::kUnimplemented) outcome.verdict = Verdict::kTransient;
  if (outcome.verdict == Verdict::kTransient) leader_in_doubt_ = true;
  return outcome;
}

Task<Outcome> Connections::Reach(std::string role, std::string address, std::shared_ptr<Link>& link,
                                 Cancellation cancel) {
  Peer& peer = peers_.try_emplace(address, loop_).first->second;
  if (!peer.link || !peer.link->usable()) {
    const auto dial = [&] { return DialAndLogIn(role + ' ' + address, address, peer, cancel); };
    TG_AWAIT(Outcome dialled, peer.connecting.Run(dial, cancel));
    if (!Succeeded(dialled)) co_return dialled;
  }
  link = peer.link;
  co_return Outcome();
}

Task<Outcome> Connections::Dial(std::string address, Link& link, Cancellation cancel) {
  TG_AWAIT(Connected connected, transport_.Connect(address, settings_.connect_timeout, cancel));
  if (!connected.socket) {
    co_return Judge({.failure = connected.failure, .message = connected.problem, .sent = false},
                    link.server, ever_answered_);
  }
  link.channel = OpenGrpcChannel(loop_, std::move(connected.socket), address, settings_);
  co_return Outcome();
}

Task<Outcome> Connections::DialAndLogIn(std::string server, std::string address, Peer& peer,
                                        Cancellation cancel) {
  const auto link = std::make_shared<Link>(Link{std::move(server)});
  TG_AWAIT(Outcome outcome, Dial(std::move(address), *link, cancel));
  if (!Succeeded(outcome)) co_return outcome;
  if (!user_.empty()) {
    const std::string id = RandomUuid(loop_);
    TG_AWAIT(OpenCall login, Start(link, Authenticate(id, user_), /*only=*/false, cancel));
    TG_AWAIT(const auto reply, login.call->Read(cancel));
    if (!reply) {
      const GrpcEnd& end = *login.call->end();
      if (end.ok()) co_return Final(MalformedReply("the login got no answer"));
      outcome = Judge(end, link->server, ever_answered_);
      if (end.code == GrpcCode::kUnauthenticated) {
        co_return Final(WithRemark(*outcome.error, "; check auth_username and auth_type"));
      }
      if (end.code == GrpcCode::kUnimplemented) {
        co_return Final(WithRemark(*outcome.error, "; if it needs no login, set auth_type=nosasl"));
      }
      // These are not about a file.
      if (outcome.verdict == Verdict::kNotFound || outcome.verdict == Verdict::kConflict) {
        co_return Final(CausedBy(Code::kFailed, outcome.error->message(), *outcome.error));
      }
      co_return outcome;
    }
    ever_answered_ = true;
    if (const Status accepted = ReadLoginReply(*reply); !accepted) {
      co_return Final(WithContext(link->server, accepted.error()));
    }
    link->login = std::move(login.call);
    link->metadata.Set("channel-id", id);
  }
  peer.link = link;
  co_return Outcome();
}

struct Connections::Election {
  CancelSource decided;
  bool found = false;
  std::vector<std::string> problems{};
};

Task<Outcome> Connections::FindLeader(Cancellation cancel) {
  Election election{CancelSource(cancel)};
  // A master that hangs must not keep the others from being asked again.
  election.decided.CancelAfter(loop_, 2 * settings_.connect_timeout);
  TaskGroup questions(loop_);
  for (const std::string& master : masters_) questions.Spawn(AskIfLeader(master, election));
  TG_AWAIT_VOID(questions.Join());
  if (election.found) co_return Outcome();
  if (cancel.cancelled()) co_return Final(cancel.reason());
  const Error error = MakeError(ever_answered_ ? Code::kUnavailable : Code::kUnreachable,
                                "found no leader: {}", fmt::join(election.problems, "; "));
  co_return Outcome{ever_answered_ ? Verdict::kTransient : Verdict::kUnreachable, error};
}

Task<void> Connections::AskIfLeader(std::string address, Election& election) {
  const Cancellation cancel = election.decided.token();
  const auto link = std::make_shared<Link>(Link{"master " + address});
  TG_AWAIT(Outcome outcome, Dial(address, *link, cancel));
  if (Succeeded(outcome)) {
    TG_AWAIT(const OpenCall open, Start(link, GetServiceVersion(), /*only=*/true, cancel));
    TG_AWAIT_VOID(Drain(*open.call, cancel));
    outcome = JudgeWorker(*link, *open.call->end());
  }
  if (Succeeded(outcome) && !std::exchange(election.found, true)) {
    leader_ = std::move(address);
    leader_in_doubt_ = false;
    election.decided.Cancel({Code::kCancelled, "the leader was found"});
  } else if (outcome.verdict == Verdict::kNotFound) {
    election.problems.push_back(link->server + " is a standby");
  } else if (outcome.error) {
    election.problems.push_back(cancel.cancelled() ? link->server + " did not answer"
                                                   : outcome.error->message());
  }
}

}  // namespace tidegate::internal::goosefs
