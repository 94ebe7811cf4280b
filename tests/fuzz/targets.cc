#include "tests/fuzz/targets.h"

#include <stdexcept>
#include <utility>

#include "base/text.h"

namespace tidegate::fuzz {

std::vector<Target> AllTargets() {
  std::vector<Target> all = TextTargets();
  for (Target& target : ReplyTargets()) all.push_back(std::move(target));
  for (Target& target : GatewayTargets()) all.push_back(std::move(target));
  for (Target& target : GrpcTargets()) all.push_back(std::move(target));
  return all;
}

void Require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error("it does not hold that " + std::string(property));
}

void RequirePrintable(const Error& error) {
  const std::string& message = error.message();
  Require(!message.empty() && internal::Printable(message) == message, "an error is printable");
}

}  // namespace tidegate::fuzz
