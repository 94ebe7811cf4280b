#include "sim/goosefs/workers.h"

#include <algorithm>
#include <utility>

namespace tidegate::sim::goosefs {
namespace {

constexpr int kFirstWorkerPort = 9203;
constexpr std::int64_t kDefaultChunk = internal::kMiB;
constexpr std::int64_t kMaxChunk = 2 * internal::kMiB;

void Require(bool holds, const char* rule) {
  if (!holds) throw Rejection(GrpcStatus::kInvalidArgument, rule);
}

// From the fields of an Open, or of a Command's backing file, which agree in these two.
std::string BackingPath(const Fields& options) {
  const std::string_view path = options.Text(1);
  Require(path.starts_with(kBackingRoot), "The path is not in the backing store.");
  Require(options.Number(5) == kMountId, "The mount id is unknown.");
  return CleanPath(path.substr(kBackingRoot.size()));
}

}  // namespace

BlockWrite::BlockWrite(const Fields& request) {
  Require(request.FindText(1).has_value(), "A write must start with a command.");
  const Fields command = request.Child(1);
  const std::int64_t kind = command.Number(1);
  Require(kind == 0 || kind == 1, "The kind of write is unknown.");
  block_ = command.Number(2);
  if (kind == 1) path_ = BackingPath(command.Child(5));
  Require(path_ || block_ > 0, "The block id is missing.");
}

bool BlockWrite::Take(const Fields& request) {
  if (request.FindText(1)) {
    const Fields command = request.Child(1);
    Require(command.FindNumber(3).value_or(position_) == position_,
            "The offset is not that of the next byte.");
    return command.Flag(4);
  }
  const std::string_view chunk = request.Child(2).Text(1);
  Require(!chunk.empty(), "A chunk must not be empty.");
  if (chunk_size_ == 0) chunk_size_ = chunk.size();
  Require(!had_short_chunk_ && chunk.size() <= chunk_size_,
          "All chunks but the last must be of one size.");
  had_short_chunk_ = chunk.size() < chunk_size_;
  position_ += std::ssize(chunk);
  stretch_ += chunk;
  return false;
}

std::string BlockWrite::TakeStretch() { return std::exchange(stretch_, {}); }

std::int64_t ChunkSizeOf(const Fields& read) {
  return read.Number(4) > 0 ? std::min(read.Number(4), kMaxChunk) : kDefaultChunk;
}

std::string Workers::PathOf(const Fields& read) const {
  return read.FindText(5) ? BackingPath(read.Child(5)) : tree_.PathOfBlock(read.Number(1));
}

std::string Workers::PathOf(const BlockWrite& write) const {
  return write.path_.value_or(tree_.PathOfBlock(write.block_));
}

std::string Workers::Read(int worker, const Fields& read) {
  const std::int64_t offset = read.Number(2);
  const std::int64_t length = read.Number(3);
  Require(offset >= 0 && length > 0, "The bounds of the read are invalid.");
  const auto copies = Copies(read.Number(1));
  if (!copies.contains(worker) && !read.FindText(5)) {
    throw Rejection(GrpcStatus::kNotFound, fmt::format("Block {} does not exist.", read.Number(1)));
  }
  const Bytes block = copies.contains(worker) ? copies.at(worker) : ReadBacking(read.Child(5));
  const Bytes range = block.Slice(offset, length);
  const auto chunk = static_cast<std::size_t>(ChunkSizeOf(read));
  std::string frames;
  for (std::size_t at = 0; at < range.size(); at += chunk) {
    frames += Message().Child(1, Message().Text(1, range.view().substr(at, chunk))).Frame();
  }
  return frames;
}

// The backing store knows no ids, so this is whatever file is at that path now.
Bytes Workers::ReadBacking(const Fields& open) {
  Require(open.Number(2) >= 0 && open.Number(3) > 0, "The bounds of the block are invalid.");
  const std::string path = BackingPath(open);
  const Inode* file = tree_.Find(path);
  if (file != nullptr && file->backing) return file->backing->Slice(open.Number(2), open.Number(3));
  if (file == nullptr || file->folder || !file->persisted) {
    throw Rejection(GrpcStatus::kNotFound, fmt::format("{} does not exist.", open.Text(1)));
  }
  return tree_.ObjectAt(path)->data.Slice(open.Number(2), open.Number(3));
}

std::string Workers::Write(int worker, BlockWrite& write, std::string_view stretch, bool last) {
  if (!write.path_ && Copies(write.block_).contains(worker)) {
    throw Rejection(GrpcStatus::kAlreadyExists,
                    fmt::format("Block {} already exists.", write.block_));
  }
  write.accepted_ += stretch;
  if (!last) return Message().Number(1, std::ssize(write.accepted_)).Frame();
  Bytes data = std::move(write.accepted_);
  if (!write.path_) {
    cache_[write.block_][worker] = std::move(data);
  } else if (Inode* file = tree_.Find(*write.path_); file != nullptr && !file->complete) {
    file->backing = std::move(data);
  } else if (file != nullptr && !file->folder && file->persisted) {
    // A worker does not ask the master, so a late stream overwrites a complete file.
    StoredObject& object = *tree_.ObjectAt(*write.path_);
    object.etag = EtagOf(data.view());
    object.data = std::move(data);
  }
  return "";
}

std::map<int, Bytes> Workers::Copies(std::int64_t block) const {
  const auto found = cache_.find(block);
  return found == cache_.end() ? std::map<int, Bytes>() : found->second;
}

std::vector<Bytes> Workers::BlocksOf(const Inode& file) const {
  std::vector<Bytes> blocks;
  while (cache_.contains(file.BlockId(std::ssize(blocks)))) {
    blocks.push_back(cache_.at(file.BlockId(std::ssize(blocks))).begin()->second);
  }
  return blocks;
}

void Workers::DropBlocksOf(const Inode& file) {
  cache_.erase(cache_.lower_bound(file.BlockId(0)), cache_.upper_bound(file.id));
}

Address Workers::AddressOf(int worker) const {
  if (addresses_.contains(worker)) return addresses_.at(worker);
  return {fmt::format("worker{}.test", worker), kFirstWorkerPort + worker};
}

}  // namespace tidegate::sim::goosefs
