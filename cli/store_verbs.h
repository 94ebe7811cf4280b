#pragma once

#include <vector>

#include "cli/arguments.h"
#include "cli/reporter.h"
#include "transfer/location.h"

namespace tidegate::cli {

// The operands. Of a verb that copies, the last is the destination.
Result<std::vector<transfer::Location>> LocateAll(const Arguments& arguments, const Client& client,
                                                  Reporter& reporter);

// Does the work of a verb on stores. Its failures are those of `job`.
void RunVerb(transfer::Job& job, const Arguments& arguments,
             std::vector<transfer::Location> locations, const Client& client, Reporter& reporter);

}  // namespace tidegate::cli
