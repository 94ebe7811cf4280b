#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sim/dialect.h"
#include "sim/goosefs/master.h"
#include "sim/goosefs/options.h"
#include "sim/goosefs/tree.h"
#include "sim/goosefs/workers.h"

namespace tidegate::sim::goosefs {

struct Node {
  bool master = true;
  int index = 0;  // Among the masters or among the workers, from 0.

  bool operator==(const Node&) const = default;
};

// A client's connection to one node.
class Connection {
 public:
  virtual ~Connection() = default;
  virtual Node node() const = 0;
  // Takes the client's next bytes.
  virtual void Receive(std::string_view data) = 0;
  // For either side. Streams that are still open leave nothing.
  virtual void Close() = 0;
  virtual void ForgetLogins() = 0;
};

// The dialect `goosefs`: masters and workers over the model's buckets. Tests reach it through
// Model::goosefs(), also from the model's hook.
class Cluster final : public Dialect {
 public:
  Cluster(Buckets& buckets, const GooseFsOptions& options) : options_(options), tree_(buckets) {}

  // The next master leads. The old leader's connections end, and so their logins.
  void FailOver();
  // Its connections end and new ones are refused. It keeps its cache and its place in the list.
  void StopWorker(int worker);
  void StartWorker(int worker) { stopped_.erase(worker); }
  // A client learns of it when its next call is UNAUTHENTICATED.
  void ExpireLogins();
  void DropConnections();
  // A file that is not persisted stays in listings and in its bucket, but no worker can serve it.
  void EvictCache() { workers_.DropAll(); }

  int leader() const { return leader_; }
  bool IsPersisted(std::string_view bucket, std::string_view key);
  // For each block of a complete file, the workers that cache it.
  std::vector<std::vector<int>> CachedBlocks(std::string_view bucket, std::string_view key);
  int logins() const { return logins_; }  // All that have succeeded, on any node.
  const std::string& last_user() const { return last_user_; }
  int open_connections() const { return static_cast<int>(connections_.size()); }

  // For fronts. A ModelServer gives each node an address of its own.
  std::vector<Node> nodes() const;
  bool IsUp(Node node) const { return node.master || !stopped_.contains(node.index); }
  Address AddressOf(Node node) const;
  void SetAddress(Node node, Address address);

  // For connections, which the cluster owns from Adopt to Release.
  void Adopt(std::shared_ptr<Connection> connection);
  void Release(const Connection& connection);
  // These throw a Rejection. LogIn gives the user.
  std::string LogIn(const Fields& sasl);
  std::string ListWorkers() const { return master_.ListWorkers(); }
  // Gives the value of kWriteHeader that stands for `write` while it lives.
  std::string Track(const std::shared_ptr<BlockWrite>& write);

  // A connection adds these to a request, to say what the message does not.
  static constexpr std::string_view kNodeHeader = "x-model-node";
  static constexpr std::string_view kUserHeader = "x-model-user";
  static constexpr std::string_view kWriteHeader = "x-model-write";
  static constexpr std::string_view kLastHeader = "x-model-half-closed";

  // The body of a request is its first message, or for WriteBlock the file's bytes.
  Call Read(WireRequest request) const override;
  std::optional<Answer> Authenticate(const Call& /*call*/, WallTime /*now*/) override {
    return std::nullopt;
  }
  Answer Serve(const Call& call, const Interference& interference, WallTime now) override;
  Answer Refuse(const Refusal& refusal, WallTime /*now*/) override { return AnswerOf(refusal); }

 private:
  void CloseIf(const std::function<bool(Node)>& picks);
  std::shared_ptr<BlockWrite> WriteOf(const Call& call) const;
  std::string PathOf(Rpc rpc, const Call& call) const;

  const GooseFsOptions& options_;
  Tree tree_;
  Workers workers_{tree_};
  Master master_{tree_, workers_, options_};
  int leader_ = 0;
  std::set<int> stopped_;
  std::map<int, Address> master_addresses_;
  int logins_ = 0;
  std::string last_user_;
  std::uint64_t writes_begun_ = 0;
  std::map<std::string, std::weak_ptr<BlockWrite>> writes_;
  std::vector<std::shared_ptr<Connection>> connections_;
};

}  // namespace tidegate::sim::goosefs
