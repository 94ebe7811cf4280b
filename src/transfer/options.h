#pragma once

#include <string>

#include "tidegate/store.h"
#include "transfer/filter.h"

namespace tidegate::transfer {

// Deletes an object, unless the store can tell that it is no longer at `revision`.
using RevisionDelete = Future<void> (*)(const Store& store, std::string key, std::string revision);

// The flags of the verbs that change things. Each verb reads those that apply to it.
struct Options {
  bool recursive = false;
  bool dry_run = false;  // Report what would be done, and change nothing.
  bool no_clobber = false;
  bool checksum = false;      // Sync compares contents, and not times.
  bool delete_extra = false;  // Sync deletes what the source lacks.
  Filter filter{};
  // For Move. The public API has no such call, so without this the delete has no condition.
  RevisionDelete delete_revision = nullptr;
};

}  // namespace tidegate::transfer
