#pragma once

#include <string>
#include <vector>

namespace tidegate::sim {

struct GooseFsOptions {
  // A ModelServer reads these two only at its start.
  int masters = 2;  // At most 3. The first leads, and the others stand by.
  int workers = 3;

  bool nosasl = false;             // No login is asked for, and none is offered.
  std::vector<std::string> users;  // Who may log in. Empty means all.
  bool ignores_operation_ids = false;
  bool omits_block_locations = false;
};

}  // namespace tidegate::sim
