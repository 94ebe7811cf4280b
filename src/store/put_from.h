#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "store/context.h"

namespace tidegate::internal {

// The work of Store::PutFrom. `target` and `object` have the user's keys, and `progress` may be
// null.
Task<Result<PutResult>> PutFrom(StoreRef store, WriteTarget target, StoreRef source,
                                ObjectInfo object, Timeout longest_silence,
                                std::shared_ptr<std::atomic<std::uint64_t>> progress,
                                Cancellation cancel);

}  // namespace tidegate::internal
