#pragma once

#include <string>
#include <vector>

#include "store/context.h"

// These take the user's key.

namespace tidegate::internal {

Task<Result<GetResult>> GetObject(StoreRef store, std::string key, Range range, Condition condition,
                                  Cancellation cancel);

Task<Result<ObjectInfo>> HeadObject(StoreRef store, std::string key, Cancellation cancel);

Task<Result<Tags>> GetObjectTags(StoreRef store, std::string key, Cancellation cancel);

Task<Result<std::vector<Bytes>>> GetRanges(StoreRef store, std::string key,
                                           std::vector<Range> ranges, GetRangesOptions options,
                                           Cancellation cancel);

// Fails with Code::kPreconditionFailed unless the two are of one revision.
Status CheckSameRevision(const ObjectInfo& a, const ObjectInfo& b);

}  // namespace tidegate::internal
