#pragma once

#include <string>

#include "store/context.h"

namespace tidegate::internal {

// Store::CopyFrom. Takes the user's keys. `source` is null if it belongs to another client.
Task<Result<CopyResult>> CopyFromStore(StoreRef store, StoreRef source, std::string from,
                                       std::string to, CopyFromOptions options,
                                       Cancellation cancel);

}  // namespace tidegate::internal
