#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "async/wait.h"
#include "http/grpc.h"
#include "providers/goosefs/messages.h"
#include "retry/outcome.h"

// All of this runs inside one attempt of the request loop. It tries each step once, and reports a
// failure as that attempt's outcome.

namespace tidegate::internal::goosefs {

// Lets the attempts that need one thing at the same time share the work of getting it.
class SingleFlight {
 public:
  explicit SingleFlight(Loop& loop) : ended_(loop) {}

  // Gives the outcome of the work that is under way, or else of `work`, which follows `cancel`.
  Task<Outcome> Run(std::function<Task<Outcome>()> work, Cancellation cancel);

 private:
  std::shared_ptr<std::optional<Outcome>> running_;
  Notifier ended_;
};

// One connection to a server, logged in.
struct Link {
  bool usable() const { return channel->usable() && !expired && (!login || !login->end()); }

  std::string server;  // For messages, as in "master m:9200".
  std::shared_ptr<GrpcChannel> channel;
  std::unique_ptr<GrpcCall> login{};  // The login lasts as long as this call is open.
  Headers metadata{};
  bool expired = false;
};

// A call that has been started, with the link that it needs.
struct OpenCall {
  std::shared_ptr<Link> link;
  std::unique_ptr<GrpcCall> call;
};

// The connections of one store to the masters and workers of a cluster.
class Connections {
 public:
  // With an empty `user`, nobody logs in.
  Connections(Loop& loop, Transport& transport, ConnectionSettings settings,
              std::vector<std::string> masters, std::string user);

  // Each gives a link in `link`, unless it fails.
  Task<Outcome> ToLeader(std::shared_ptr<Link>& link, Cancellation cancel);
  Task<Outcome> ToWorker(std::string address, std::shared_ptr<Link>& link, Cancellation cancel);

  // Judge the end of a call. A failure that casts doubt on the login or the leader has the next
  // attempt renew it.
  Outcome JudgeLeader(Link& link, const GrpcEnd& end);
  Outcome JudgeWorker(Link& link, const GrpcEnd& end);

 private:
  struct Peer {
    explicit Peer(Loop& loop) : connecting(loop) {}
    SingleFlight connecting;
    std::shared_ptr<Link> link;
  };
  struct Election;

  Task<Outcome> Reach(std::string role, std::string address, std::shared_ptr<Link>& link,
                      Cancellation cancel);
  Task<Outcome> Dial(std::string address, Link& link, Cancellation cancel);
  Task<Outcome> DialAndLogIn(std::string server, std::string address, Peer& peer,
                             Cancellation cancel);
  Task<Outcome> FindLeader(Cancellation cancel);
  Task<void> AskIfLeader(std::string address, Election& election);

  Loop& loop_;
  Transport& transport_;
  ConnectionSettings settings_;
  std::vector<std::string> masters_;
  std::string user_;
  std::map<std::string, Peer> peers_;  // By address.
  std::string leader_;                 // The last that was found.
  bool leader_in_doubt_;
  SingleFlight finding_leader_;
  bool ever_answered_ = false;
};

// Sends the first message of a call. With `only`, no other follows.
Task<OpenCall> Start(std::shared_ptr<Link> link, Rpc rpc, bool only, Cancellation cancel);

// Reads a call to its end, and gives its last message, or an empty one.
Task<std::string> Drain(GrpcCall& call, Cancellation cancel);

}  // namespace tidegate::internal::goosefs
