#pragma once

#include <vector>

#include "transfer/job.h"
#include "transfer/location.h"
#include "transfer/options.h"

// The verbs of the command and of fsspec; docs/command.md gives their rules. Each runs its job to
// the end, on the calling thread, and reports every result and failure to it.

namespace tidegate::transfer {

// There is at least one source.
void Copy(Job& job, const std::vector<Location>& sources, const Location& destination,
          const Options& options);

void CopyEach(Job& job, std::vector<Transfer> transfers, const Options& options);

// These take no stream.
void MoveEach(Job& job, std::vector<Transfer> transfers, const Options& options);
void RemoveEach(Job& job, const std::vector<Location>& locations, const Options& options);
void Move(Job& job, const Location& source, const Location& destination, const Options& options);
void Sync(Job& job, const Location& source, const Location& destination, const Options& options);
void Remove(Job& job, const Location& location, const Options& options);
void List(Job& job, const Location& location, bool recursive, const Filter& filter = {});
void Stat(Job& job, const Location& location);

}  // namespace tidegate::transfer
