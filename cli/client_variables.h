#pragma once

#include <string>
#include <vector>

#include "cli/child.h"
#include "tidegate/credentials.h"

namespace tidegate::cli {

// The change to an environment that points S3 clients at a gateway.
struct ClientVariables {
  // `current` is the environment that it is for.
  static ClientVariables For(const std::string& endpoint, const Credentials& keys,
                             const Variables& current);

  // Also unsets those of `current` that hold a secret for the provider of `url`.
  void HideSecretsOf(const std::string& url, const Variables& current);

  Variables AppliedTo(Variables current) const;

  Variables set;
  std::vector<std::string> unset;
};

}  // namespace tidegate::cli
