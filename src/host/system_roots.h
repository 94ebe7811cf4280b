#pragma once

#include <string>

#include "base/status.h"

namespace tidegate::internal {

// The path of the file in which this machine keeps its trusted certificates. `built_in` is the one
// that libcurl was built to use. It comes first, but a libcurl from a wheel was built elsewhere.
//
// Finding none is an error, unless `built_in` is null: such a libcurl has other ways to its roots,
// and the path is empty. `top` goes before every path.
Result<std::string> FindSystemRoots(const char* built_in, const std::string& top = "");

}  // namespace tidegate::internal
