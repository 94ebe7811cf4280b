#pragma once

#include <string>

#include "async/quota.h"
#include "providers/goosefs/cluster.h"

namespace tidegate::internal::goosefs {

// The revision is the file's id.
ObjectInfo InfoOf(const File& file);

// As Cluster::Stat, but a directory or a file that is still being written is Code::kNotFound.
Task<Result<File>> StatObject(Cluster& cluster, std::string key, bool urgent, Cancellation cancel);

// Provider::Get. The bytes count against `memory` until they are returned.
//
// A worker that has not cached a block reads it from the backing store by path, so it may give the
// bytes of a file that has taken that path since. Such a read is therefore followed by a second
// look at the file's id, and no byte is handed on before that.
Task<Result<GetResult>> ReadFile(Cluster& cluster, Quota& memory, std::string key, Range range,
                                 Condition condition, Cancellation cancel);

}  // namespace tidegate::internal::goosefs
