#pragma once

#include "commit/actions.h"
#include "store/context.h"

namespace tidegate::internal {

// For a table on a disk: flushes the files that the actions bring into it, and the folders that
// lead to them. Otherwise a power cut could leave a commit, which is flushed, without its data. A
// file that does not exist is passed over.
Task<Status> FlushLocalFiles(StoreRef store, const Proposal& proposal, Cancellation cancel);

// The path of the file that holds a deletion vector, in the form of a decoded `path`. Empty if the
// vector is inline, or malformed.
std::string PathOfDeletionVector(const JsonValue& vector);

}  // namespace tidegate::internal
