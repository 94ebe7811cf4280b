#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "tidegate/options.h"

namespace tidegate::transfer {

// The --include and --exclude rules. The last that matches a key decides; with none, it is taken.
class Filter {
 public:
  enum class Kind { kInclude, kExclude };

  // `pattern` has the shell's wildcards, but they match a slash too. A slash at its end stands for
  // all that is in that folder.
  internal::Status Add(Kind kind, std::string_view pattern);

  // `key` is relative to the folder that is worked on.
  bool Takes(const std::string& key) const;

  bool empty() const { return rules_.empty(); }
  // Such a rule has no effect, since all is taken to begin with.
  bool starts_with_include() const { return !empty() && rules_.front().kind == Kind::kInclude; }

 private:
  struct Rule {
    Kind kind;
    std::string pattern;
  };

  std::vector<Rule> rules_;
};

// How sync treats a destination of the same size as its source.
enum class Comparison {
  kDigests,   // It stays if digests or the index prove it equal. Nothing is downloaded to compare.
  kContents,  // The same without the index, and both sides are read where digests cannot tell.
  kTimes,     // It stays unless the source is newer.
  kSizes,     // It stays.
};

// The flags of the verbs that change things. Each verb reads those that apply to it.
struct Options {
  bool recursive = false;
  bool dry_run = false;  // Report what would be done, and change nothing.
  bool no_clobber = false;
  Comparison comparison = Comparison::kDigests;
  bool delete_extra = false;  // Sync deletes what the source lacks.
  Filter filter{};
  std::string index_folder{};  // Where sync keeps its indexes. Empty for none.
  // What every copy is written with. It wins over what the source has.
  std::optional<WriterOptions> write{};

  // The rest are the conventions of fsspec, where they differ from the command's.

  // Without `recursive`, a folder among the sources is left out, and not refused.
  bool passes_over_folders = false;
  bool passes_over_missing = false;
  // A name stands for a folder itself, and not only for what is inside it. So it also takes an
  // object of the very same name, a marker becomes a local folder, and a folder that is emptied
  // goes.
  bool takes_folders_themselves = false;
  bool local_metadata = false;  // Local files give and take a content type and metadata too.
};

}  // namespace tidegate::transfer
