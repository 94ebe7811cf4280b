#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/result.h"

namespace tidegate::fuzz {

// One reader under test. It touches no network and no file of the user's.
struct Target {
  std::string name;
  // Takes any bytes, and says whether the reader accepted them. Throws if a property does not hold.
  std::function<bool(std::string_view)> run;
  // Inputs to start from, most of them valid.
  std::function<std::vector<std::string>()> seeds;
  int quick_runs = 1000;  // In the test suite.
};

std::vector<Target> TextTargets();
std::vector<Target> ReplyTargets();
std::vector<Target> GatewayTargets();
std::vector<Target> GrpcTargets();
std::vector<Target> AllTargets();

// For Target::seeds.
inline auto Seeds(std::vector<std::string> seeds) {
  return [seeds = std::move(seeds)] { return seeds; };
}

// Throws unless `holds`.
void Require(bool holds, std::string_view property);

void RequirePrintable(const Error& error);

// Says whether `result` is a value. Requires an error to have a message that is safe to print.
template <class T>
bool Accepted(const Result<T>& result) {
  if (!result) RequirePrintable(result.error());
  return result.has_value();
}

}  // namespace tidegate::fuzz
