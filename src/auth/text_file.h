#pragma once

#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/range.h"
#include "base/status.h"

namespace tidegate::internal {

inline constexpr std::uint64_t kMaxTextBytes = 4 * kMiB;

// Reads and decodes a file of at most kMaxTextBytes. It blocks. An error names the path, and is
// Code::kNotFound if there is no such file.
Result<std::string> ReadTextFile(const std::string& path);

// Puts HOME in place of a leading "~/".
std::string ExpandHome(std::string_view path, const Environment& environment);

}  // namespace tidegate::internal
