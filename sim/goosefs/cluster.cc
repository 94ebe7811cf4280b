#include "sim/goosefs/cluster.h"

#include <algorithm>
#include <utility>

namespace tidegate::sim::goosefs {
namespace {

constexpr int kFirstMasterPort = 9200;
constexpr std::int64_t kSimpleScheme = 1;

std::string PathAt(std::string_view bucket, std::string_view key) {
  return CleanPath(fmt::format("/{}/{}", bucket, key));
}

}  // namespace

void Cluster::FailOver() {
  const Node old{true, std::exchange(leader_, (leader_ + 1) % options_.masters)};
  CloseIf([old](Node node) { return node == old; });
}

void Cluster::StopWorker(int worker) {
  stopped_.insert(worker);
  CloseIf([this](Node node) { return !IsUp(node); });
}

void Cluster::ExpireLogins() {
  for (const auto& connection : connections_) connection->ForgetLogins();
}

void Cluster::DropConnections() {
  CloseIf([](Node /*node*/) { return true; });
}

void Cluster::CloseIf(const std::function<bool(Node)>& picks) {
  const auto open = connections_;  // A copy, since each takes itself out.
  for (const auto& connection : open) {
    if (picks(connection->node())) connection->Close();
  }
}

bool Cluster::IsPersisted(std::string_view bucket, std::string_view key) {
  const Inode* file = tree_.Find(PathAt(bucket, key));
  return file != nullptr && file->persisted;
}

std::vector<std::vector<int>> Cluster::CachedBlocks(std::string_view bucket, std::string_view key) {
  const Inode* file = tree_.Find(PathAt(bucket, key));
  const StoredObject* object = tree_.ObjectAt(PathAt(bucket, key));
  std::vector<std::vector<int>> blocks;
  while (object != nullptr && std::ssize(blocks) * file->block_size < std::ssize(object->data)) {
    const auto copies = workers_.Copies(file->BlockId(std::ssize(blocks)));
    blocks.emplace_back();
    for (const auto& copy : copies) blocks.back().push_back(copy.first);
  }
  return blocks;
}

std::vector<Node> Cluster::nodes() const {
  std::vector<Node> all;
  for (int i = 0; i < options_.masters; ++i) all.push_back({true, i});
  for (int i = 0; i < options_.workers; ++i) all.push_back({false, i});
  return all;
}

Address Cluster::AddressOf(Node node) const {
  if (!node.master) return workers_.AddressOf(node.index);
  if (master_addresses_.contains(node.index)) return master_addresses_.at(node.index);
  return {fmt::format("master{}.test", node.index), kFirstMasterPort + node.index};
}

void Cluster::SetAddress(Node node, Address address) {
  if (!node.master) return workers_.SetAddress(node.index, std::move(address));
  master_addresses_[node.index] = std::move(address);
}

void Cluster::Adopt(std::shared_ptr<Connection> connection) {
  connections_.push_back(std::move(connection));
}

void Cluster::Release(const Connection& connection) {
  std::erase_if(connections_, [&](const auto& open) { return open.get() == &connection; });
}

std::string Cluster::LogIn(const Fields& sasl) {
  // SASL PLAIN: whom to impersonate, the user and the password, with a NUL between them.
  const std::string_view plain = sasl.Text(2);
  const std::size_t first = plain.find('\0');
  const std::size_t last = plain.rfind('\0');
  if (sasl.Number(1) != 0 || sasl.Number(4) != kSimpleScheme || sasl.Text(3).size() != 36 ||
      std::ranges::count(plain, '\0') != 2 || last == first + 1 || last + 1 == plain.size()) {
    throw Rejection(GrpcStatus::kUnauthenticated, "The login is not SASL PLAIN with a UUID.");
  }
  const std::string user(plain.substr(first + 1, last - first - 1));
  if (!options_.users.empty() && std::ranges::count(options_.users, user) == 0) {
    throw Rejection(GrpcStatus::kUnauthenticated,
                    fmt::format("Plain authentication failed for user {}.", user));
  }
  ++logins_;
  return last_user_ = first == 0 ? user : std::string(plain.substr(0, first));
}

std::string Cluster::Track(const std::shared_ptr<BlockWrite>& write) {
  std::erase_if(writes_, [](const auto& entry) { return entry.second.expired(); });
  return writes_.emplace(std::to_string(++writes_begun_), write).first->first;
}

std::shared_ptr<BlockWrite> Cluster::WriteOf(const Call& call) const {
  return writes_.at(std::string(call.Header(kWriteHeader))).lock();
}

// Empty if the call has no valid path, which Serve then reports.
std::string Cluster::PathOf(Rpc rpc, const Call& call) const try {
  if (rpc == Rpc::kWriteBlock) return workers_.PathOf(*WriteOf(call));
  const Fields request(call.request.body.view());
  if (rpc == Rpc::kReadBlock) return workers_.PathOf(request);
  if (rpc != Rpc::kRemoveBlocks) return CleanPath(request.Text(rpc == Rpc::kRename ? 2 : 1));
  const auto blocks = request.Numbers(1);
  return blocks.empty() ? "" : tree_.PathOfBlock(blocks.front());
} catch (const Rejection&) {
  return "";
}

Call Cluster::Read(WireRequest request) const {
  Call call{std::move(request)};
  const Method* method = FindMethod(call.request.target);
  if (method == nullptr || call.Header(kNodeHeader).empty()) return call;
  call.op = method->op;
  const std::string path = PathOf(method->rpc, call);
  if (path.empty()) return call;
  Place place = PlaceOf(path);
  if (place.bucket.empty() && tree_.IsBucket(place.key)) std::swap(place.bucket, place.key);
  if (call.op == Op::kList && !place.key.empty()) place.key += '/';
  call.bucket = std::move(place.bucket);
  call.key = std::move(place.key);
  return call;
}

Answer Cluster::Serve(const Call& call, const Interference& /*interference*/, WallTime now) try {
  const Method* method = FindMethod(call.request.target);
  if (method == nullptr || call.Header(kNodeHeader).empty()) {
    throw Rejection(GrpcStatus::kUnimplemented, "GooseFS speaks only gRPC.");
  }
  const int node = std::stoi(std::string(call.Header(kNodeHeader)));
  const std::string_view body = call.request.body.view();
  if (method->rpc == Rpc::kWriteBlock) {
    return Succeed(workers_.Write(node, *WriteOf(call), body, !call.Header(kLastHeader).empty()));
  }
  if (method->rpc == Rpc::kReadBlock) return Succeed(workers_.Read(node, Fields(body)));
  return Succeed(master_.Serve(method->rpc, Fields(body), call.Header(kUserHeader), now));
} catch (const Rejection& rejection) {
  return AnswerOf(rejection);
}

}  // namespace tidegate::sim::goosefs
