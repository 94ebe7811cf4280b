#pragma once

#include <vector>

#include "transfer/file_copy.h"

namespace tidegate::transfer {

// One bucket can go by two names that no identity shows to be one: `localhost` and `127.0.0.1`, or
// an access point. Where that would let a transfer write over a source, this finds it out and gives
// both the same root id, so that the other guards see the truth. It runs the job.
//
// The sign is an object of the source that is there under the other name too, with the same
// revision and time. A mirror can look the same, so where even the buckets' names differ, a move
// makes sure with a scratch object.
Status ResolveAliases(Job& job, std::vector<Transfer>& transfers, Verb verb, bool dry_run);

}  // namespace tidegate::transfer
