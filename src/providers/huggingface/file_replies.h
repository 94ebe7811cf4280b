#pragma once

#include <cstdint>
#include <optional>

#include "http/message.h"
#include "retry/outcome.h"
#include "tidegate/object.h"

// Replies to a GET or HEAD of a file. `linked` is as Session::Send gives it.

namespace tidegate::internal::hub {

// Of the whole file, if the reply states it.
std::optional<std::uint64_t> StatedSize(const Headers& headers);

// The revision and, if the size is stated, the checksum. The Hub has no metadata, and states no
// time of change where it serves a file.
ObjectInfo ReadFileInfo(const Headers& headers, const Headers& linked);

// Turns a success into a failure unless it is about the file that the Hub named.
Outcome JudgeFileReply(const Response& response, const Headers& linked, Outcome by_status);

}  // namespace tidegate::internal::hub
