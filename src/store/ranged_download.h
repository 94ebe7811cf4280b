#pragma once

#include <cstdint>
#include <functional>

#include "store/resume_journal.h"

namespace tidegate::internal {

// Makes the local file `target` of `disk` from `object` of `source`, which has the user's key.
// Ranges are fetched side by side, as many as the source's downlink carries, and each streams to
// its place in the file. The file is published once it matches the store's checksum. `on_arrived`
// is told the size of each piece, and zero for other signs of progress.
//
// With a `journal`, which may be null, it takes up the file of an earlier download, and may leave
// one. It keeps each block of that file which still has the CRC that it arrived with.
Task<Result<PutResult>> DownloadRanges(StoreRef source, ObjectInfo object, StoreRef disk,
                                       WriteTarget target, ResumeJournal* journal,
                                       std::function<void(std::uint64_t)> on_arrived,
                                       Cancellation cancel);

}  // namespace tidegate::internal
