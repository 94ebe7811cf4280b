#pragma once

#include "transfer/filter.h"

namespace tidegate::transfer {

// The flags of the verbs that change things. Each verb reads those that apply to it.
struct Options {
  bool recursive = false;
  bool dry_run = false;  // Report what would be done, and change nothing.
  bool no_clobber = false;
  bool checksum = false;      // Sync compares contents, and not times.
  bool delete_extra = false;  // Sync deletes what the source lacks.
  Filter filter{};
};

}  // namespace tidegate::transfer
