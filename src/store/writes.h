#pragma once

#include <string>
#include <utility>
#include <vector>

#include "store/context.h"

namespace tidegate::internal {

// Writes the object with one request or in parts, as its size needs.
Task<Result<PutResult>> PutObject(StoreRef store, WriteTarget target, Bytes data,
                                  Cancellation cancel);

// Writes the object with one request, and settles a lost reply by reading back.
Task<Result<PutResult>> PutSettled(StoreRef store, WriteTarget target, Bytes data,
                                   Cancellation cancel);

// Writes the `size` bytes of `file` in parts, which are read as they are sent. `on_sent` is told
// the size of each, and zero for other signs of progress. It needs ProviderTraits::streams_parts.
Task<Result<PutResult>> PutFile(StoreRef store, WriteTarget target,
                                std::shared_ptr<const OpenFile> file, std::uint64_t size,
                                std::function<void(std::uint64_t)> on_sent, Cancellation cancel);

// From CopyOptions or CopyFromOptions. It has not been checked.
template <class Options>
WriteTarget TargetOfCopy(std::string key, Options options) {
  return {.key = std::move(key),
          .condition = std::move(options.condition),
          .content_type = std::move(options.content_type),
          .metadata = std::move(options.metadata),
          .content_headers = std::move(options.content_headers),
          .storage_class = std::move(options.storage_class),
          .acl = std::move(options.acl)};
}

// Takes the user's keys.
Task<Result<PutResult>> CopyObject(StoreRef store, std::string from, std::string to,
                                   CopyOptions options, Cancellation cancel);

// The same with whole keys, for a target that has been checked.
Task<Result<PutResult>> CopyInStore(StoreRef store, std::string source_key, WriteTarget target,
                                    Cancellation cancel);

Task<Status> DeleteObject(StoreRef store, std::string key, DeleteOptions options,
                          Cancellation cancel);

Task<Result<std::vector<DeleteResult>>> DeleteObjects(StoreRef store, std::vector<std::string> keys,
                                                      Cancellation cancel);

}  // namespace tidegate::internal
