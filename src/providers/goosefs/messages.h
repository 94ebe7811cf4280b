#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.h"
#include "base/status.h"
#include "providers/goosefs/goosefs_scheme.h"

// The methods and protobuf messages of GooseFS. The field numbers are those of proto/grpc/ in
// https://github.com/Tencent/tencent-goosefs-rust-sdk, and differ from Alluxio's. Paths are
// absolute. A reader skips the fields that it does not know, and refuses a malformed message.

namespace tidegate::internal::goosefs {

// The first message of a call, and the method that it goes to.
struct Rpc {
  std::string method;
  std::string request;
};

// Lets the master recognise the repeat of a change that it has already made.
struct OperationId {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
};

struct File {
  // Whether its bytes can be read from the backing store, where no worker has them cached.
  bool is_backed() const { return persisted && !backing_path.empty(); }
  bool is_object() const { return completed && !folder; }

  std::int64_t id = 0;  // Survives a rename.
  std::string name;
  std::string path;
  std::string backing_path;
  std::uint64_t length = 0;
  std::uint64_t block_size = 0;
  bool completed = false;
  bool folder = false;
  bool persisted = false;
  std::vector<std::int64_t> block_ids;
  std::map<std::int64_t, std::vector<std::string>> locations;  // Workers, by a block's id.
  WallTime modified;
  std::string owner;
  std::string group;
  std::int64_t mode = 0;
  std::int64_t mount_id = 0;
};

struct Worker {
  std::int64_t id = 0;
  std::string address;  // HOST:PORT.
  bool active = true;
  bool writable = true;
  std::uint32_t ring_points = 5000;

  bool operator==(const Worker&) const = default;
};

// Only the leader answers this one, and it needs no login.
Rpc GetServiceVersion();
Rpc Authenticate(std::string_view channel_id, std::string_view user);
Status ReadLoginReply(std::string_view message);
Rpc GetWorkerInfoList();
Result<std::vector<Worker>> ReadWorkers(std::string_view message);

Rpc GetStatus(std::string_view path);
Rpc ListStatus(std::string_view path);
// Also makes the directories above it.
Rpc CreateFile(std::string_view path, const GooseFsSettings& settings, OperationId operation);
// Of the reply to one of those three.
Result<std::vector<File>> ReadFiles(std::string_view message);

Rpc CompleteFile(std::string_view path, std::int64_t id, std::uint64_t length, std::uint32_t crc32c,
                 OperationId operation);
Rpc ScheduleAsyncPersistence(std::string_view path);
Rpc Rename(std::string_view from, std::string_view to, OperationId operation);
// Not recursive. Only an `unchecked` one takes a file that is not completed.
Rpc Remove(std::string_view path, bool unchecked, OperationId operation);

// `span` is within the block at `index`, and counts from the block's start.
Rpc ReadBlock(const File& file, std::size_t index, Span span, std::uint64_t chunk_size,
              bool from_backing_store);
std::string ReadAcknowledgement(std::uint64_t offset_received);
// Refers into `message`.
Result<std::string_view> ReadChunk(std::string_view message);

Rpc WriteCacheBlock(std::int64_t block_id, std::uint64_t block_size);
Rpc WriteBackingFile(const File& file);
std::string WriteChunk(std::string_view data);
std::string WriteFlush();
// Of the reply to a flush: the bytes of the stream that the worker has.
Result<std::uint64_t> ReadFlushedOffset(std::string_view message);

Error MalformedReply(std::string_view problem);

}  // namespace tidegate::internal::goosefs
