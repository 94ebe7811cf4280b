#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "cli/arguments.h"
#include "cli/settings_builder.h"
#include "cli/value_flag.h"

namespace tidegate::cli {

// The flags of `run` and `serve`. It describes them as data, so that only the parser needs CLI11.
class GatewayFlags {
 public:
  using Words = std::vector<std::string>;

  // In the order of the help. `ports` is the parser's, since another verb has that flag too.
  std::vector<ValueFlag> Of(Verb verb, Words& ports);

  // Checks what was given, and fills in `arguments.gateway`.
  internal::Status Take(const SettingsBuilder& settings, Arguments& arguments) const;

 private:
  Words buckets_;
  Words addresses_;
  Words certificates_;
  Words tls_keys_;
};

}  // namespace tidegate::cli
