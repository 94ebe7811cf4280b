#pragma once

#include <string>

#include "tidegate/store.h"

namespace tidegate::internal {

// As Store::Delete, but an object that is no longer at `revision` stays, with
// Code::kPreconditionFailed. Not public, since only AWS, GCS and Azure have the condition: any
// other store deletes whatever is there.
Future<void> DeleteRevision(const Store& store, std::string key, std::string revision);

}  // namespace tidegate::internal
