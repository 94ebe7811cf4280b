#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "store/resume_journal.h"

namespace tidegate::internal {

// As PutFile, but it takes up the upload in `journal`, and leaves one there if it fails. Before a
// part is skipped, the file must still match the checksum with which the store took that part. If
// it does not, or the store no longer has the upload, all is sent afresh. It needs
// ProviderTraits::uploads_outlive_process.
Task<Result<PutResult>> PutFileResumably(StoreRef store, WriteTarget target,
                                         std::shared_ptr<const OpenFile> file, std::uint64_t size,
                                         ResumeJournal& journal,
                                         std::function<void(std::uint64_t)> on_sent,
                                         Cancellation cancel);

}  // namespace tidegate::internal
