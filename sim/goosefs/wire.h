#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sim/call.h"

// The methods, statuses and messages of GooseFS's gRPC.

namespace tidegate::sim::goosefs {

enum class Rpc {
  kVersion,
  kAuthenticate,
  kWorkerList,
  kGetStatus,
  kListStatus,
  kCreateFile,
  kCommitLocation,
  kCompleteFile,
  kCreateDirectory,
  kRename,
  kRemove,
  kRemoveBlocks,
  kPersist,
  kReadBlock,
  kWriteBlock,
};

struct Method {
  std::string_view name;
  Rpc rpc;
  Op op = Op::kOther;
};

// By the path of a request. Null if there is none.
const Method* FindMethod(std::string_view path);

// gRPC's numbers.
enum class GrpcStatus {
  kOk = 0,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kUnauthenticated = 16,
};

// Thrown to end a call with a status.
struct Rejection : std::runtime_error {
  Rejection(GrpcStatus code, const std::string& message) : runtime_error(message), status(code) {}
  GrpcStatus status;
};

// An Answer holds framed messages as its body, and the trailers among its headers. Its HTTP status
// is for the log alone.
Answer Succeed(std::string frames);
Answer AnswerOf(const Rejection& rejection);
Answer AnswerOf(const Refusal& refusal);

inline constexpr std::size_t kFramePrefix = 5;
std::string Framed(std::string_view message);
// Of the message whose whole prefix starts `frames`.
std::size_t FramedLength(std::string_view frames);

// A protobuf message that has been read. It refers to the bytes that it was given. A field of the
// wrong wire type counts as missing, as it does in protobuf's own parsers.
class Fields {
 public:
  // Throws a Rejection if `message` is malformed.
  explicit Fields(std::string_view message);

  std::optional<std::int64_t> FindNumber(int tag) const;
  std::optional<std::string_view> FindText(int tag) const;
  std::int64_t Number(int tag) const { return FindNumber(tag).value_or(0); }
  bool Flag(int tag) const { return Number(tag) != 0; }
  std::string_view Text(int tag) const { return FindText(tag).value_or(""); }
  Fields Child(int tag) const { return Fields(Text(tag)); }
  // Packed or not.
  std::vector<std::int64_t> Numbers(int tag) const;

 private:
  struct Field {
    int tag = 0;
    std::optional<std::int64_t> number;
    std::string_view text;
  };
  std::vector<Field> fields_;
};

// A protobuf message that is being written.
class Message {
 public:
  Message& Number(int tag, std::int64_t value);
  Message& Text(int tag, std::string_view value);
  Message& Child(int tag, const Message& value) { return Text(tag, value.bytes_); }
  std::string Frame() const { return Framed(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace tidegate::sim::goosefs
