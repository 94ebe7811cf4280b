#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "store/object_reader.h"

namespace tidegate::internal {

// Writes what `reader` has yet to give, through the stores' buffers. `target` has been checked.
// `on_moved`, which may be empty, is told the size of each piece.
Task<Result<PutResult>> WriteRest(StoreRef store, WriteTarget target, ObjectReader& reader,
                                  std::function<void(std::uint64_t)> on_moved, Cancellation cancel);

enum class PutPath { kRangesIntoFile, kPartsFromFile, kBuffered };

// How PutFrom moves an object of `size` bytes. For any thread.
PutPath ChoosePutPath(const StoreContext& store, const StoreContext& source, std::uint64_t size);

// For any thread.
bool CanResume(const StoreContext& store, const StoreContext& source, std::uint64_t size);

// The work of Store::PutFrom. `source` is null if it belongs to another client. `object` and
// `target` have the user's keys, and `progress` may be null.
Task<Result<PutResult>> PutFrom(StoreRef store, StoreRef source, ObjectInfo object,
                                WriteTarget target, Timeout longest_silence,
                                std::shared_ptr<std::atomic<std::uint64_t>> progress,
                                ResumeOptions resume, Cancellation cancel);

}  // namespace tidegate::internal
