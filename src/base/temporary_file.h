#pragma once

#include <string>
#include <string_view>

// The temporary files in which local files are written. The writer holds a lock (flock) on each
// until it is renamed, so one with no lock was left by a process that has died.

namespace tidegate::internal {

// `id` is a Loop::RandomId.
std::string TemporaryName(std::string_view id);
bool IsTemporaryName(std::string_view name);

// Locks a file that has just been created, until `fd` is closed. False if RemoveIfAbandoned came
// first, so that the file must be created again.
bool MarkInUse(int fd);

// Removes the temporary file at `path` if its writer has certainly gone, and says whether it did.
bool RemoveIfAbandoned(const std::string& path);

}  // namespace tidegate::internal
