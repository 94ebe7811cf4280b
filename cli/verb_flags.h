#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "cli/arguments.h"
#include "cli/value_flag.h"

namespace tidegate::cli {

// The flags with values that say what a copy is written with, and those of `presign`, `uploads`
// and `commit`. It describes them as data, so that only the parser needs CLI11.
class VerbFlags {
 public:
  using Words = std::vector<std::string>;

  // In the order of the help.
  std::vector<ValueFlag> Of(Verb verb);

  // Checks what was given, and puts it into `arguments`.
  internal::Status Take(Arguments& arguments) const;

 private:
  internal::Status TakeWrite(Arguments& arguments) const;
  internal::Status TakePresign(PresignOptions& options) const;
  internal::Status TakeUploads(Arguments& arguments) const;
  internal::Status TakeCommit(AppendOptions& options) const;

  Words content_types_;
  Words cache_controls_;
  Words encodings_;
  Words dispositions_;
  Words metadata_;
  Words storage_classes_;
  Words acls_;
  Words lifetimes_;
  Words methods_;
  Words ages_;
  Words read_versions_;
  Words ids_;
};

}  // namespace tidegate::cli
