#pragma once

#include <string>
#include <vector>

namespace tidegate::cli {

// A flag with a value, which the parser appends to `given`.
struct ValueFlag {
  const char* name;
  const char* value;
  const char* help;
  std::vector<std::string>* given;
};

}  // namespace tidegate::cli
