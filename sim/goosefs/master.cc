#include "sim/goosefs/master.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "sim/codec.h"

namespace tidegate::sim::goosefs {
namespace {

constexpr std::int64_t kFirstWorkerId = 7'000'000'000'000'000'001;
constexpr std::int64_t kCapacity = 1024 * internal::kGiB;
constexpr std::int64_t kCrc32cKind = 2;
constexpr std::size_t kMaxListBatch = 1000;

[[noreturn]] void Reject(GrpcStatus status, const std::string& path, std::string_view problem) {
  throw Rejection(status, fmt::format("Path {} {}.", path, problem));
}

// The operation id in a request's common options. Empty if it has none.
Fields OperationOf(Rpc rpc, const Fields& request) {
  switch (rpc) {
    case Rpc::kCreateFile:
    case Rpc::kCreateDirectory:
      return request.Child(2).Child(5).Child(4);
    case Rpc::kCompleteFile:
      return request.Child(2).Child(3).Child(4);
    case Rpc::kRename:
      return request.Child(3).Child(1).Child(4);
    case Rpc::kRemove:
      return request.Child(2).Child(4).Child(4);
    default:
      return Fields("");
  }
}

std::int64_t ModeOf(const std::string& path, const Fields& mode) {
  std::int64_t bits = 0;
  for (const int tag : {1, 2, 3}) {
    const std::int64_t digit = mode.Number(tag);
    if (digit < 1 || digit > 8) Reject(GrpcStatus::kInvalidArgument, path, "needs a whole mode");
    bits = bits * 8 + digit - 1;
  }
  return bits;
}

Inode NewFile(const std::string& path, const Fields& options) {
  const std::int64_t type = options.Number(4);
  if (type < 0 || type > 5) Reject(GrpcStatus::kInvalidArgument, path, "needs a known write type");
  if (options.Number(1) <= 0) Reject(GrpcStatus::kInvalidArgument, path, "needs a block size");
  return {.complete = false,
          .persisted = false,
          .write_type = type == 0 ? WriteType::kMustCache : static_cast<WriteType>(type),
          .block_size = options.Number(1),
          .mode = ModeOf(path, options.Child(3))};
}

Bytes JoinBlocks(const std::string& path, const Inode& file, const std::vector<Bytes>& blocks) {
  if (blocks.size() == 1 && std::ssize(blocks[0]) <= file.block_size) return blocks[0];
  std::string data;
  for (const Bytes& block : blocks) {
    if (std::ssize(data) % file.block_size != 0 || std::ssize(block) > file.block_size) {
      Reject(GrpcStatus::kFailedPrecondition, path, "has a block of the wrong size");
    }
    data += block.view();
  }
  return data;
}

// Holds one copy of a file against what CompleteFile says of it.
void CheckCopy(const std::string& path, const Fields& options, const Bytes& copy,
               std::string_view where) {
  const std::int64_t length = options.FindNumber(1).value_or(std::ssize(copy));
  if (length != std::ssize(copy)) {
    Reject(GrpcStatus::kFailedPrecondition, path,
           fmt::format("has {} bytes in the {}, and not {}", copy.size(), where, length));
  }
  if (options.Number(4) == kCrc32cKind &&
      codec::ToHex(codec::Crc32c(copy.view())) !=
          fmt::format("{:08x}", static_cast<std::uint32_t>(options.Number(5)))) {
    Reject(GrpcStatus::kInvalidArgument, path, "does not match its CRC32C checksum");
  }
}

}  // namespace

std::string Master::Serve(Rpc rpc, const Fields& request, std::string_view user, WallTime now) {
  const Fields operation = OperationOf(rpc, request);
  if (options_.ignores_operation_ids || !operation.FindNumber(1) || !operation.FindNumber(2)) {
    return Apply(rpc, request, user, now);
  }
  const std::pair id(operation.Number(1), operation.Number(2));
  if (!replies_.contains(id)) replies_.emplace(id, Apply(rpc, request, user, now));
  return replies_.at(id);
}

std::string Master::Apply(Rpc rpc, const Fields& request, std::string_view user, WallTime now) {
  // Tencent's client says where it put a block that is to be persisted later. That is known here.
  if (rpc == Rpc::kCommitLocation) return Framed("");
  if (rpc == Rpc::kRemoveBlocks) {
    for (const std::int64_t block : request.Numbers(1)) workers_.Drop(block);
    return Framed("");
  }
  const std::string path = CleanPath(request.Text(1));
  const Fields options = request.Child(rpc == Rpc::kRename ? 3 : 2);
  const auto create = [&](Inode inode, bool make_parents) {
    if (!user.empty()) inode.owner = user;
    inode.modified = now;
    Create(path, std::move(inode), make_parents);
  };
  switch (rpc) {
    case Rpc::kListStatus:
      return List(path);
    case Rpc::kCreateFile:
      create(NewFile(path, options), options.Flag(2));
      [[fallthrough]];
    case Rpc::kGetStatus:
      return Message().Child(1, Describe(path)).Frame();
    case Rpc::kCreateDirectory: {
      const std::int64_t mode = options.FindText(3) ? ModeOf(path, options.Child(3)) : 0755;
      const Inode* there = tree_.Find(path);
      if (there != nullptr && there->folder && options.Flag(2)) break;
      create({.folder = true, .mode = mode}, options.Flag(1));
      break;
    }
    case Rpc::kCompleteFile:
      Complete(path, request, now);
      if (options.FindText(2)) Persist(path);
      break;
    case Rpc::kRename:
      Rename(path, CleanPath(request.Text(2)));
      if (options.Flag(2)) Persist(CleanPath(request.Text(2)));
      break;
    case Rpc::kRemove:
      Remove(path, options);
      break;
    default:
      Persist(path);
  }
  return Framed("");
}

std::string Master::ListWorkers() const {
  Message list;
  for (int worker = 0; worker < options_.workers; ++worker) {
    list.Child(1, Locate(worker).Number(4, 1).Number(5, kCapacity).Number(6, 0).Number(11, 1));
  }
  return list.Frame();
}

std::string Master::List(const std::string& path) {
  const auto paths = Existing(path).folder ? tree_.Children(path) : std::vector{path};
  std::multimap<std::string, std::string> scrambled;
  for (const std::string& entry : paths) scrambled.emplace(codec::Crc32c(entry), entry);
  const std::size_t batch = std::min(paths.size() / 3 + 1, kMaxListBatch);
  std::string frames;
  for (auto at = scrambled.begin(); at != scrambled.end();) {
    Message reply;
    for (std::size_t i = 0; i < batch && at != scrambled.end(); ++i, ++at) {
      reply.Child(1, Describe(at->second));
    }
    frames += reply.Frame();
  }
  return frames;
}

void Master::Create(const std::string& path, Inode inode, bool make_parents) {
  CheckVacant(path, make_parents);
  tree_.Add(path, std::move(inode));
}

void Master::Complete(const std::string& path, const Fields& request, WallTime now) {
  Inode& file = Existing(path);
  if (file.folder) Reject(GrpcStatus::kFailedPrecondition, path, "is a directory");
  if (request.FindNumber(3).value_or(file.id) != file.id) {
    Reject(GrpcStatus::kNotFound, path, "does not exist with that file id");
  }
  if (file.complete) Reject(GrpcStatus::kFailedPrecondition, path, "is already completed");
  const Fields options = request.Child(2);
  // Tencent's client sets field 7 when it found no room in the cache and wrote to the backing
  // store.
  const WriteType type = options.Flag(7) ? WriteType::kThrough : file.write_type;
  Bytes data;
  if (type != WriteType::kThrough) {
    data = JoinBlocks(path, file, workers_.BlocksOf(file));
    CheckCopy(path, options, data, "cache");
  }
  if (type == WriteType::kThrough || type == WriteType::kCacheThrough) {
    data = file.backing.value_or(Bytes());
    CheckCopy(path, options, data, "backing store");
    file.persisted = file.backing.has_value();  // Even an empty file needs its stream.
  }
  tree_.Complete(path, std::move(data), now);
}

void Master::Rename(const std::string& from, const std::string& to) {
  Existing(from);
  if (from == "/" || to.starts_with(from + '/')) {
    Reject(GrpcStatus::kInvalidArgument, from, "cannot be moved below itself");
  }
  CheckVacant(to, /*make_parents=*/false);
  tree_.Move(from, to);
}

void Master::Remove(const std::string& path, const Fields& options) {
  if (path == "/") Reject(GrpcStatus::kInvalidArgument, path, "is the root, which must stay");
  const Inode& inode = Existing(path);
  if (!inode.complete && !options.Flag(3)) {
    Reject(GrpcStatus::kFailedPrecondition, path, "is not completed, and unchecked is not set");
  }
  if (inode.folder) {
    for (const std::string& child : tree_.Children(path)) {
      if (!options.Flag(1)) {
        throw Rejection(GrpcStatus::kFailedPrecondition,
                        fmt::format("Cannot delete non-empty directory {}: it is not empty, and "
                                    "recursive is not set.",
                                    path));
      }
      Remove(child, options);
    }
  }
  workers_.DropBlocksOf(inode);
  if (!options.Flag(2) || (!inode.persisted && !inode.backing)) return tree_.Erase(path);
  // It stays in the backing store, from which it is loaded again as a new file.
  if (inode.backing) tree_.Complete(path, *inode.backing, inode.modified);
  if (!inode.folder) tree_.ObjectAt(path)->generation = 0;
}

void Master::Persist(const std::string& path) {
  Inode& file = Existing(path);
  if (!file.complete) Reject(GrpcStatus::kFailedPrecondition, path, "is not completed");
  if (file.persisted) return;
  file.persisted = JoinBlocks(path, file, workers_.BlocksOf(file)) == tree_.ObjectAt(path)->data;
}

Inode& Master::Existing(const std::string& path) {
  Inode* inode = tree_.Find(path);
  if (inode == nullptr) Reject(GrpcStatus::kNotFound, path, "does not exist");
  return *inode;
}

void Master::CheckVacant(const std::string& path, bool make_parents) {
  if (tree_.Find(path) != nullptr) Reject(GrpcStatus::kAlreadyExists, path, "already exists");
  std::string above = ParentOf(path);
  while (tree_.Find(above) == nullptr) above = ParentOf(above);
  if (!Existing(above).folder) {
    Reject(GrpcStatus::kInvalidArgument, above, "is a file, not a directory");
  }
  if (!make_parents) Existing(ParentOf(path));
}

Message Master::Describe(const std::string& path) {
  const Inode& inode = Existing(path);
  const StoredObject* object = tree_.ObjectAt(path);
  const std::int64_t length = object == nullptr ? 0 : std::ssize(object->data);
  const auto modified = object == nullptr ? inode.modified : object->modified;
  Message file;
  file.Number(1, inode.id).Text(2, path.substr(path.rfind('/') + 1)).Text(3, path);
  file.Text(4, std::string(kBackingRoot) + path).Number(5, length);
  file.Number(6, inode.folder ? 0 : inode.block_size).Number(8, inode.complete);
  file.Number(9, inode.folder).Number(10, !inode.folder).Number(11, inode.persisted);
  file.Number(13, modified.time_since_epoch() / std::chrono::milliseconds(1));
  file.Text(14, inode.owner).Text(15, "goosefs").Number(16, inode.mode).Number(20, kMountId);
  for (std::int64_t offset = 0; offset < length; offset += inode.block_size) {
    const std::int64_t id = inode.BlockId(offset / inode.block_size);
    Message block;
    block.Number(1, id).Number(2, std::min(inode.block_size, length - offset));
    for (const auto& copy : workers_.Copies(id)) {
      if (!options_.omits_block_locations) block.Child(4, Locate(copy.first));
    }
    file.Number(12, id).Child(19, Message().Child(1, block).Number(2, offset));
  }
  return file;
}

// A worker's id and address, with which both a Worker and a block's location start.
Message Master::Locate(int worker) const {
  const Address address = workers_.AddressOf(worker);
  return Message()
      .Number(1, kFirstWorkerId + worker)
      .Child(2, Message().Text(1, address.host).Number(2, address.port));
}

}  // namespace tidegate::sim::goosefs
