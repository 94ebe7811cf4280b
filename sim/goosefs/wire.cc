#include "sim/goosefs/wire.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <array>

#include "sim/codec.h"

namespace tidegate::sim::goosefs {
namespace {

constexpr std::string_view kPackage = "/com.qcloud.cos.goosefs.grpc.";

constexpr auto kMethods = std::to_array<Method>({
    {"version.ServiceVersionClientService/getServiceVersion", Rpc::kVersion},
    {"sasl.SaslAuthenticationService/authenticate", Rpc::kAuthenticate},
    {"block.WorkerManagerMasterClientService/GetWorkerInfoList", Rpc::kWorkerList},
    {"file.FileSystemMasterClientService/GetStatus", Rpc::kGetStatus, Op::kHead},
    {"file.FileSystemMasterClientService/ListStatus", Rpc::kListStatus, Op::kList},
    {"file.FileSystemMasterClientService/CreateFile", Rpc::kCreateFile, Op::kBeginUpload},
    {"file.FileSystemMasterClientService/CompleteFile", Rpc::kCompleteFile, Op::kCompleteUpload},
    {"file.FileSystemMasterClientService/CommitLocation", Rpc::kCommitLocation},
    {"file.FileSystemMasterClientService/CreateDirectory", Rpc::kCreateDirectory},
    {"file.FileSystemMasterClientService/Rename", Rpc::kRename, Op::kPut},
    {"file.FileSystemMasterClientService/Remove", Rpc::kRemove, Op::kDelete},
    {"file.FileSystemMasterClientService/RemoveBlocks", Rpc::kRemoveBlocks},
    {"file.FileSystemMasterClientService/ScheduleAsyncPersistence", Rpc::kPersist},
    {"block.BlockWorker/ReadBlock", Rpc::kReadBlock, Op::kGet},
    {"block.BlockWorker/WriteBlock", Rpc::kWriteBlock, Op::kUploadPart},
});

struct StatusName {
  std::string_view name;
  int http;
};

// By gRPC's number.
constexpr auto kStatuses = std::to_array<StatusName>({
    {"OK", 200},
    {"CANCELLED", 499},
    {"UNKNOWN", 500},
    {"INVALID_ARGUMENT", 400},
    {"DEADLINE_EXCEEDED", 504},
    {"NOT_FOUND", 404},
    {"ALREADY_EXISTS", 409},
    {"PERMISSION_DENIED", 403},
    {"RESOURCE_EXHAUSTED", 429},
    {"FAILED_PRECONDITION", 412},
    {"ABORTED", 409},
    {"OUT_OF_RANGE", 416},
    {"UNIMPLEMENTED", 501},
    {"INTERNAL", 500},
    {"UNAVAILABLE", 503},
    {"DATA_LOSS", 500},
    {"UNAUTHENTICATED", 401},
});

GrpcStatus StatusOf(const Refusal& refusal) {
  const auto* named = std::ranges::find(kStatuses, refusal.code, &StatusName::name);
  if (named != kStatuses.end()) return static_cast<GrpcStatus>(named - kStatuses.begin());
  switch (refusal.status) {
    case 401:
      return GrpcStatus::kUnauthenticated;
    case 403:
      return GrpcStatus::kPermissionDenied;
    case 404:
      return GrpcStatus::kNotFound;
    case 409:
      return GrpcStatus::kAborted;
    case 412:
      return GrpcStatus::kFailedPrecondition;
    case 429:
    case 503:
      return GrpcStatus::kResourceExhausted;
    case 200:
    case 500:
      return GrpcStatus::kInternal;
    case 501:
      return GrpcStatus::kUnimplemented;
    case 504:
      return GrpcStatus::kDeadlineExceeded;
    default:
      return refusal.status > 500 ? GrpcStatus::kUnavailable : GrpcStatus::kInvalidArgument;
  }
}

Answer Failed(int http, GrpcStatus status, std::string_view message) {
  return {http,
          {{"grpc-status", std::to_string(static_cast<int>(status))},
           {"grpc-message", codec::Escape(message, " /:,'()")}}};
}

const StatusName& NameOf(GrpcStatus status) {
  return kStatuses.at(static_cast<std::size_t>(status));
}

[[noreturn]] void RejectMalformed() {
  throw Rejection(GrpcStatus::kInternal, "Invalid protobuf byte sequence");
}

}  // namespace

const Method* FindMethod(std::string_view path) {
  if (!path.starts_with(kPackage)) return nullptr;
  const auto* found = std::ranges::find(kMethods, path.substr(kPackage.size()), &Method::name);
  return found == kMethods.end() ? nullptr : found;
}

Answer Succeed(std::string frames) { return {200, {{"grpc-status", "0"}}, std::move(frames)}; }

Answer AnswerOf(const Rejection& rejection) {
  return Failed(NameOf(rejection.status).http, rejection.status, rejection.what());
}

Answer AnswerOf(const Refusal& refusal) {
  const GrpcStatus status = StatusOf(refusal);
  return Failed(refusal.status, status,
                refusal.message.empty() ? NameOf(status).name : refusal.message);
}

std::string Framed(std::string_view message) {
  std::string frame(1, '\0');
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    frame += static_cast<char>(message.size() >> shift);
  }
  return frame.append(message);
}

std::size_t FramedLength(std::string_view frames) {
  std::size_t length = 0;
  for (const char byte : frames.substr(1, 4)) {
    length = length << 8U | static_cast<unsigned char>(byte);
  }
  return length;
}

Fields::Fields(std::string_view message) try {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next()) {
    const auto tag = static_cast<int>(reader.tag());
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      fields_.push_back({tag, reader.get_int64()});
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const auto view = reader.get_view();
      fields_.push_back({tag, std::nullopt, {view.data(), view.size()}});
    } else {
      reader.skip();
    }
  }
} catch (const protozero::exception&) {
  RejectMalformed();
}

std::optional<std::int64_t> Fields::FindNumber(int tag) const {
  std::optional<std::int64_t> last;
  for (const Field& field : fields_) {
    if (field.tag == tag && field.number) last = field.number;
  }
  return last;
}

std::optional<std::string_view> Fields::FindText(int tag) const {
  std::optional<std::string_view> last;
  for (const Field& field : fields_) {
    if (field.tag == tag && !field.number) last = field.text;
  }
  return last;
}

std::vector<std::int64_t> Fields::Numbers(int tag) const try {
  std::vector<std::int64_t> numbers;
  for (const Field& field : fields_) {
    if (field.tag != tag) continue;
    if (field.number) numbers.push_back(*field.number);
    const char* const end = field.text.data() + field.text.size();
    for (const char* at = field.text.data(); at != end;) {
      numbers.push_back(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
    }
  }
  return numbers;
} catch (const protozero::exception&) {
  RejectMalformed();
}

Message& Message::Number(int tag, std::int64_t value) {
  protozero::pbf_writer(bytes_).add_int64(tag, value);
  return *this;
}

Message& Message::Text(int tag, std::string_view value) {
  protozero::pbf_writer(bytes_).add_bytes(tag, value.data(), value.size());
  return *this;
}

}  // namespace tidegate::sim::goosefs
