#include "providers/goosefs/messages.h"

#include <algorithm>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/url.h"

namespace tidegate::internal::goosefs {
namespace {

using protozero::pbf_reader;

constexpr std::int64_t kLoadOnce = 1;  // Of metadata, from the backing store.
constexpr std::int64_t kMostBackingReaders = 8;
constexpr std::int64_t kChunksInFlight = 8;
constexpr std::int64_t kLatestMilliseconds = 9'000'000'000'000;  // A WallTime ends soon after.

class Fields {
 public:
  Fields&& Number(std::uint32_t tag, std::int64_t value) && {
    protozero::pbf_writer(bytes_).add_int64(tag, value);
    return std::move(*this);
  }
  Fields&& Flag(std::uint32_t tag) && { return std::move(*this).Number(tag, 1); }
  Fields&& Text(std::uint32_t tag, std::string_view value) && {
    protozero::pbf_writer(bytes_).add_bytes(tag, value.data(), value.size());
    return std::move(*this);
  }
  Fields&& Nested(std::uint32_t tag, const Fields& value) && {
    return std::move(*this).Text(tag, value.bytes_);
  }
  std::string Take() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

Rpc To(std::string_view service, std::string_view method, Fields request) {
  return {fmt::format("/com.qcloud.cos.goosefs.grpc.{}/{}", service, method),
          std::move(request).Take()};
}

Rpc ToMaster(std::string_view method, Fields request) {
  return To("file.FileSystemMasterClientService", method, std::move(request));
}

Rpc ToWorker(std::string_view method, Fields request) {
  return To("block.BlockWorker", method, std::move(request));
}

Fields Common(OperationId operation) {
  return Fields().Nested(4, Fields().Number(1, operation.high).Number(2, operation.low));
}

constexpr std::uint32_t Varint(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t Delimited(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited);
}

// Calls `take` with each length-delimited field `tag`.
template <class Take>
void ForEach(pbf_reader reader, std::uint32_t tag, Take take) {
  while (reader.next(tag, protozero::pbf_wire_type::length_delimited)) take(reader.get_view());
}

std::int64_t NumberAt(pbf_reader reader, std::uint32_t tag, std::int64_t otherwise) {
  while (reader.next(tag, protozero::pbf_wire_type::varint)) otherwise = reader.get_int64();
  return otherwise;
}

protozero::data_view BytesAt(pbf_reader reader, std::uint32_t tag) {
  protozero::data_view last("", 0);
  ForEach(reader, tag, [&last](protozero::data_view value) { last = value; });
  return last;
}

// protozero reports a malformed message by throwing.
template <class Read>
std::invoke_result_t<Read, pbf_reader> Decode(std::string_view message, Read read) {
  try {
    return read(pbf_reader(message.data(), message.size()));
  } catch (const protozero::exception&) {
    return MalformedReply("it is no protobuf message");
  }
}

// Empty if it is no address.
std::string AddressAt(pbf_reader reader, std::uint32_t tag) {
  const pbf_reader address(BytesAt(reader, tag));
  std::string name = BytesAt(address, 1).to_string();
  if (name.find(':') != std::string::npos && !name.starts_with('[')) name = '[' + name + ']';
  const auto host = ParseHost(name);
  const std::int64_t port = NumberAt(address, 2, 0);
  return host && port > 0 && port <= 65535 ? fmt::format("{}:{}", *host, port) : "";
}

void AddLocations(pbf_reader file_block, File& file) {
  const pbf_reader block(BytesAt(file_block, 1));
  std::vector<std::string>& workers = file.locations[NumberAt(block, 1, 0)];
  ForEach(block, 4, [&workers](protozero::data_view location) {
    std::string address = AddressAt(pbf_reader(location), 2);
    if (!address.empty()) workers.push_back(std::move(address));
  });
}

File FileOf(pbf_reader reader) {
  File file;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      // clang-format off
      case Varint(1): file.id = reader.get_int64(); break;
      case Delimited(2): file.name = reader.get_string(); break;
      case Delimited(3): file.path = reader.get_string(); break;
      case Delimited(4): file.backing_path = reader.get_string(); break;
      case Varint(5): file.length = reader.get_uint64(); break;
      case Varint(6): file.block_size = reader.get_uint64(); break;
      case Varint(8): file.completed = reader.get_uint64() != 0; break;
      case Varint(9): file.folder = reader.get_uint64() != 0; break;
      case Varint(11): file.persisted = reader.get_uint64() != 0; break;
      case Varint(12): file.block_ids.push_back(reader.get_int64()); break;
      case Delimited(14): file.owner = reader.get_string(); break;
      case Delimited(15): file.group = reader.get_string(); break;
      case Varint(16): file.mode = reader.get_int64(); break;
      case Delimited(19): AddLocations(reader.get_message(), file); break;
      case Varint(20): file.mount_id = reader.get_int64(); break;
      // clang-format on
      case Delimited(12):
        for (const std::int64_t id : reader.get_packed_int64()) file.block_ids.push_back(id);
        break;
      case Varint(13):
        file.modified = WallTime(std::chrono::milliseconds(
            std::clamp<std::int64_t>(reader.get_int64(), 0, kLatestMilliseconds)));
        break;
      default:
        reader.skip();
    }
  }
  return file;
}

}  // namespace

Error MalformedReply(std::string_view problem) {
  return MakeError(Code::kFailed, "GooseFS sent a malformed reply: {}", problem);
}

Rpc GetServiceVersion() {
  constexpr std::int64_t kMetaMasterClientService = 7;
  return To("version.ServiceVersionClientService", "getServiceVersion",
            Fields().Number(1, kMetaMasterClientService).Number(2, 0));
}

// SASL PLAIN, with the password that the scheme "simple" expects.
Rpc Authenticate(std::string_view channel_id, std::string_view user) {
  const std::string plain = fmt::format("{0}{1}{0}noPassword", '\0', user);
  return To(
      "sasl.SaslAuthenticationService", "authenticate",
      Fields().Number(1, 0).Text(2, plain).Text(3, channel_id).Number(4, 1).Text(5, "tidegate"));
}

Status ReadLoginReply(std::string_view message) {
  return Decode(message, [](pbf_reader reader) -> Status {
    if (NumberAt(reader, 1, 0) == 1) return {};
    return Error(Code::kUnauthenticated, "the server wants more than a simple login");
  });
}

Rpc GetWorkerInfoList() {
  return To("block.WorkerManagerMasterClientService", "GetWorkerInfoList", {});
}

Result<std::vector<Worker>> ReadWorkers(std::string_view message) {
  return Decode(message, [](pbf_reader reader) -> Result<std::vector<Worker>> {
    std::vector<Worker> workers;
    ForEach(reader, 1, [&workers](protozero::data_view bytes) {
      const pbf_reader fields(bytes);
      Worker worker{.id = NumberAt(fields, 1, 0),
                    .address = AddressAt(fields, 2),
                    .active = NumberAt(fields, 4, 1) == 1 && NumberAt(fields, 11, 1) != 0,
                    .writable = NumberAt(fields, 13, 0) == 0};
      const auto points = static_cast<std::int32_t>(NumberAt(fields, 10, 0));
      if (points > 0) worker.ring_points = points;
      if (!worker.address.empty()) workers.push_back(std::move(worker));
    });
    return workers;
  });
}

Rpc GetStatus(std::string_view path) {
  return ToMaster("GetStatus", Fields().Text(1, path).Nested(2, Fields().Number(1, kLoadOnce)));
}

// The load type is field 1 in some releases and 2 in others. Where it is 2, field 1 is a flag of
// the same meaning; where it is 1, field 2 has another wire type, and so is skipped.
Rpc ListStatus(std::string_view path) {
  const Fields options = Fields().Number(1, kLoadOnce).Number(2, kLoadOnce);
  return ToMaster("ListStatus", Fields().Text(1, path).Nested(2, options));
}

Rpc CreateFile(std::string_view path, const GooseFsSettings& settings, OperationId operation) {
  // Each is a digit of 0644, plus one.
  const Fields mode = Fields().Number(1, 7).Number(2, 5).Number(3, 5);
  const Fields options = Fields()
                             .Number(1, settings.block_size)
                             .Flag(2)
                             .Nested(3, mode)
                             .Number(4, static_cast<int>(settings.write_type) + 1)
                             .Nested(5, Common(operation));
  return ToMaster("CreateFile", Fields().Text(1, path).Nested(2, options));
}

Result<std::vector<File>> ReadFiles(std::string_view message) {
  return Decode(message, [](pbf_reader reader) -> Result<std::vector<File>> {
    std::vector<File> files;
    while (reader.next(1, protozero::pbf_wire_type::length_delimited)) {
      const File& file = files.emplace_back(FileOf(reader.get_message()));
      if (file.name.empty() && file.path.empty()) return MalformedReply("a file has no name");
      if (file.is_object() && file.length > std::numeric_limits<std::int64_t>::max()) {
        return MalformedReply("a file's length is negative");
      }
    }
    return files;
  });
}

Rpc CompleteFile(std::string_view path, std::int64_t id, std::uint64_t length, std::uint32_t crc32c,
                 OperationId operation) {
  constexpr std::int64_t kCrc32c = 2;
  const Fields options =
      Fields().Number(1, length).Nested(3, Common(operation)).Number(4, kCrc32c).Number(5, crc32c);
  return ToMaster("CompleteFile", Fields().Text(1, path).Nested(2, options).Number(3, id));
}

Rpc ScheduleAsyncPersistence(std::string_view path) {
  return ToMaster("ScheduleAsyncPersistence", Fields().Text(1, path).Nested(2, {}));
}

Rpc Rename(std::string_view from, std::string_view to, OperationId operation) {
  return ToMaster("Rename", Fields().Text(1, from).Text(2, to).Nested(
                                3, Fields().Nested(1, Common(operation))));
}

Rpc Remove(std::string_view path, bool unchecked, OperationId operation) {
  return ToMaster("Remove",
                  Fields().Text(1, path).Nested(
                      2, Fields().Number(3, unchecked ? 1 : 0).Nested(4, Common(operation))));
}

Rpc ReadBlock(const File& file, std::size_t index, Span span, std::uint64_t chunk_size,
              bool from_backing_store) {
  Fields read = Fields()
                    .Number(1, file.block_ids.at(index))
                    .Number(2, span.begin)
                    .Number(3, span.size())
                    .Number(4, chunk_size)
                    .Number(11, kChunksInFlight);
  if (!from_backing_store) return ToWorker("ReadBlock", std::move(read));
  const std::uint64_t offset = index * file.block_size;
  const Fields open = Fields()
                          .Text(1, file.backing_path)
                          .Number(2, offset)
                          .Number(3, std::min(file.block_size, file.length - offset))
                          .Number(4, kMostBackingReaders)
                          .Number(5, file.mount_id)
                          .Number(9, file.length);
  return ToWorker("ReadBlock", std::move(read).Nested(5, open));
}

std::string ReadAcknowledgement(std::uint64_t offset_received) {
  return Fields().Number(6, offset_received).Take();
}

Result<std::string_view> ReadChunk(std::string_view message) {
  return Decode(message, [](pbf_reader reader) -> Result<std::string_view> {
    const protozero::data_view data = BytesAt(pbf_reader(BytesAt(reader, 1)), 1);
    return std::string_view(data.data(), data.size());
  });
}

// Field 9, for a block that is persisted later, is left out: with it, the client has to tell the
// master where the block is.
Rpc WriteCacheBlock(std::int64_t block_id, std::uint64_t block_size) {
  const Fields command =
      Fields().Number(1, 0).Number(2, block_id).Number(3, 0).Number(6, block_size);
  return ToWorker("WriteBlock", Fields().Nested(1, command));
}

Rpc WriteBackingFile(const File& file) {
  const Fields create = Fields()
                            .Text(1, file.backing_path)
                            .Text(2, file.owner)
                            .Text(3, file.group)
                            .Number(4, file.mode)
                            .Number(5, file.mount_id);
  const Fields command = Fields().Number(1, 1).Number(2, -1).Number(3, 0).Nested(5, create).Number(
      6, std::numeric_limits<std::int64_t>::max());
  return ToWorker("WriteBlock", Fields().Nested(1, command));
}

std::string WriteChunk(std::string_view data) {
  std::string message;
  protozero::pbf_writer request(message);
  const std::size_t size = 1 + protozero::length_of_varint(data.size()) + data.size();
  protozero::pbf_writer(request, 2, size).add_bytes(1, data.data(), data.size());
  return message;
}

std::string WriteFlush() { return Fields().Nested(1, Fields().Flag(4)).Take(); }

Result<std::uint64_t> ReadFlushedOffset(std::string_view message) {
  return Decode(message, [](pbf_reader reader) -> Result<std::uint64_t> {
    return static_cast<std::uint64_t>(NumberAt(reader, 1, 0));
  });
}

}  // namespace tidegate::internal::goosefs
