#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "providers/goosefs/connections.h"
#include "providers/goosefs/worker_ring.h"
#include "providers/remote.h"

namespace tidegate::internal::goosefs {

enum class Pace {
  kUsual,
  kUrgent,  // As in Admission.
  // For two requests that nothing may delay between them: the first takes the tokens of both.
  kPaysForNext,
  kPaidFor,
};

// One request to the leading master.
struct MasterCall {
  std::string_view verb;  // A literal. Names the request in events.
  std::string key;
  Rpc rpc;
  RequestClass request_class = RequestClass::kWrite;  // A read or a listing changes nothing.
  Pace pace = Pace::kUsual;
  Settle settle{};
  std::uint64_t copied_bytes = 0;  // By the backing store, before the master answers.
  // Takes each message of the reply. `first` is set whenever an attempt starts the reply anew.
  std::function<Status(std::string_view message, bool first)> on_reply{};
};

// A MasterCall::on_reply for a reply that is one file.
std::function<Status(std::string_view, bool)> TakeFile(File& file);

// What the attempts of one request have learned about the workers.
struct WorkerSearch {
  std::int64_t block_id = 0;
  std::vector<std::string> locations{};  // Said to have the block, so they are tried first.
  bool writes = false;
  std::map<std::string, int> tries{};
  std::set<std::string> ruled_out{};
};

// How long a backing object store may take to copy or upload `bytes`.
Duration CopyTime(std::uint64_t bytes);

// While it lives, a server may be silent for as long as it takes to copy `bytes`, and that time
// does not count against `client_retry_timeout`.
class AwaitingCopy {
 public:
  AwaitingCopy(GrpcCall& call, const Attempt& attempt, std::uint64_t bytes);
  AwaitingCopy(const AwaitingCopy&) = delete;
  AwaitingCopy& operator=(const AwaitingCopy&) = delete;
  ~AwaitingCopy();

 private:
  TimeBudget* paused_ = nullptr;
};

// The requests of one store to its cluster. Keys are paths below the store's root, and an empty one
// is the root itself. For the loop's thread.
class Cluster {
 public:
  // `url` goes before a key in messages. With an empty `user`, nobody logs in.
  Cluster(const RemoteParts& parts, std::vector<std::string> masters, std::string user,
          std::string url);

  Runtime& runtime() const { return requests_.runtime(); }
  Loop& loop() const { return runtime().loop; }
  const GooseFsSettings& settings() const { return settings_; }
  std::string PathOf(std::string_view key) const;
  std::string UrlOf(std::string_view key) const { return url_ + std::string(key); }
  OperationId NewOperation() const { return {loop().Random(), loop().Random()}; }

  // These go through the request loop.
  Task<Status> Send(MasterCall call, Cancellation cancel);
  // For a call whose reply is one file.
  Task<Result<File>> SendForFile(MasterCall call, Cancellation cancel);
  // Also gives a directory, or a file that is still being written.
  Task<Result<File>> Stat(std::string key, bool urgent, Cancellation cancel);
  // Succeeds if nothing is there. A directory goes only if it is empty.
  Task<Status> Remove(std::string key, Settle settle, Cancellation cancel);
  // The same for a file of our own, which may be incomplete. It is urgent.
  Task<Status> RemoveScratch(std::string key, Cancellation cancel);
  Task<Status> Run(std::string_view verb, std::string_view key, RequestPlan plan,
                   AttemptFunction attempt, Cancellation cancel) const;

  // Inside an attempt: what Send does for each.
  Task<Outcome> SendOnce(const MasterCall& call, Attempt attempt);
  // Inside an attempt: links to the best worker that `search` has tried least, and names it in
  // `address`. The verdict is kNotFound if all are ruled out.
  Task<Outcome> ChooseWorker(WorkerSearch& search, std::string& address,
                             std::shared_ptr<Link>& link, const Attempt& attempt);
  // Judges the end of a call to the worker at `address`. One that fails is tried last for a while.
  Outcome JudgeWorker(const std::string& address, const OpenCall& open);

 private:
  Task<Status> SendRemove(MasterCall call, Cancellation cancel);
  Task<Outcome> FetchWorkers(Cancellation cancel);
  Task<Outcome> LinkToWorker(WorkerSearch& search, std::string& address,
                             std::shared_ptr<Link>& link, Cancellation cancel);
  std::vector<std::string> Candidates(const WorkerSearch& search) const;
  bool IsShunned(const std::string& address) const;
  void Shun(const std::string& address, const Outcome& outcome);

  RequestLoop requests_;
  GooseFsSettings settings_;
  std::string url_;
  Connections connections_;

  WorkerRing ring_;
  TimePoint ring_expires_ = TimePoint::min();
  SingleFlight fetching_workers_;
  std::map<std::string, TimePoint> shunned_until_;
  bool reached_a_worker_ = false;
};

}  // namespace tidegate::internal::goosefs
