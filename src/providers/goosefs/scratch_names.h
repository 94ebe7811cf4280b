#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "async/loop.h"

// A write uses two files beside its target: `.NAME.tidegate-TIME-ID.new` for the new bytes, and for
// an overwrite `.NAME.tidegate-TIME-ID.old`. NAME tells a person what a dead writer has left, and
// TIME lets listings tell that from the files of a writer at work.

namespace tidegate::internal::goosefs {

enum class Scratch { kNew, kOld };

std::string ScratchKey(Loop& loop, std::string_view key, Scratch kind);

struct ScratchName {
  std::string target;  // The key that it is for, or the start of a long one.
  WallTime time;
  Scratch kind;
};
// Absent for any other key.
std::optional<ScratchName> ParseScratchKey(std::string_view key);

}  // namespace tidegate::internal::goosefs
