#pragma once

#include <string>
#include <vector>

#include "store/context.h"

// These take the user's key.

namespace tidegate::internal {

// For one of several pieces: a range is not checked, even if it turns out to be the whole object.
// `sink` is as for Provider::Get.
Task<Result<GetResult>> GetPiece(StoreRef store, std::string key, Range range, Condition condition,
                                 Cancellation cancel, ReadSink* sink = nullptr);

// A range that covers the whole object is checked against the store's checksum.
Task<Result<GetResult>> GetObject(StoreRef store, std::string key, GetOptions options,
                                  Cancellation cancel);

Task<Result<ObjectInfo>> HeadObject(StoreRef store, std::string key, Cancellation cancel);

Task<Result<Tags>> GetObjectTags(StoreRef store, std::string key, Cancellation cancel);

// Ranges that together cover the whole object are checked likewise.
Task<Result<std::vector<Bytes>>> GetRanges(StoreRef store, std::string key,
                                           std::vector<Range> ranges, GetRangesOptions options,
                                           Cancellation cancel);

// One page, with the user's keys. Empty pages are passed over, and a store that goes round in
// circles gives an error.
Task<Result<ListPage>> ListObjects(StoreRef store, ListOptions options, Cancellation cancel);

// The checksum of `object`, which may take a request. Empty if the store states none.
Task<Result<std::string>> LearnChecksum(StoreRef store, ObjectInfo object, Cancellation cancel);

// The condition that keeps a read to the revision of `object`, if it has one.
Condition Pinned(const ObjectInfo& object);

// Fails with Code::kPreconditionFailed unless the two are of one revision.
Status CheckSameRevision(const ObjectInfo& a, const ObjectInfo& b);

// Whether `got` is a whole object that the provider could not check, because the reply to a range
// stated no checksum.
bool NeedsCheck(const Range& asked, const GetResult& got);

}  // namespace tidegate::internal
