#pragma once

#include <functional>

#include "transfer/copy_plan.h"
#include "transfer/options.h"

namespace tidegate::transfer {

// Hears of each source object that the destination now stands in for: one that was copied, or a
// folder's marker that has no place there.
using OnCopied = std::function<void(const FileCopy&, const Copied&)>;

// Copies the files of `plan` and what is inside its folders, and runs the job to its end.
void CarryOut(Job& job, const CopyPlan& plan, const Options& options, OnCopied on_copied);

}  // namespace tidegate::transfer
