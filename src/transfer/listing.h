#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/options.h"
#include "transfer/job.h"
#include "transfer/location.h"
#include "transfer/options.h"

namespace tidegate::transfer {

inline bool IsMarker(const ObjectInfo& object) {
  return object.size == 0 && object.key.ends_with('/');
}

// The pages of what is inside a folder. A local subfolder that cannot be read is one failed page,
// and the listing goes on; after any other failure it has ended.
class Listing {
 public:
  // Unless `recursive`, it lists one level. `first_page` is given if it has been fetched already.
  Listing(Job& job, const Location& folder, bool recursive,
          std::optional<ListPage> first_page = {});

  // Whether Next may be called: more is to come, no page is under way, and the job goes on.
  bool ready() const { return !under_way_ && !requests_.empty() && !job_.stopped(); }
  bool ended() const { return !under_way_ && requests_.empty(); }
  // Whether a failure has made it give up byte order.
  bool level_by_level() const { return level_by_level_; }
  const Location& folder() const { return folder_; }

  // A page may be empty.
  Task<Result<ListPage>> Next();

 private:
  Job& job_;
  const Location& folder_;
  bool recursive_;
  std::optional<ListPage> first_page_;
  std::vector<ListOptions> requests_;  // The next one last.
  bool under_way_ = false;
  bool level_by_level_ = false;
  std::string last_key_;  // The last one given before going level by level.
};

// One listing of a sync, as a line of the objects that take part, with keys relative to the folder.
class Side {
 public:
  // The arguments outlive it.
  Side(Job& job, const Location& folder, const Options& options, bool keeps_markers);

  // Asks for a page, if there is room for one.
  void Fetch();

  // Whether nothing can be said of the next object until a page has come.
  bool waiting() const { return line_.empty() && !listing_.ended(); }
  bool finished() const { return line_.empty() && listing_.ended(); }
  const std::string& next_key() const { return line_.front().key; }
  ObjectInfo Take() {
    ObjectInfo object = std::move(line_.front());
    line_.pop_front();
    return object;
  }

  bool failed() const { return failed_; }
  bool held_files() const { return held_files_; }
  // Whether it has come whole and in byte order so far.
  bool orderly() const { return in_order_ && !failed_ && !listing_.level_by_level(); }
  // Whether no later page can hold a key that sorts before those that have come.
  bool stays_orderly() const {
    return orderly() && (listing_.ended() || listing_.folder().root->traits.lists_in_order);
  }

 private:
  Task<Status> FetchPage();
  void Append(std::vector<ObjectInfo> objects);

  Job& job_;
  Listing listing_;
  const Filter& filter_;
  bool keeps_markers_;
  std::string index_prefix_;  // Of the keys of sync's own indexes, if this folder holds them.
  std::deque<ObjectInfo> line_;
  std::string last_key_;
  bool in_order_ = true;
  bool failed_ = false;
  bool held_files_ = false;
};

}  // namespace tidegate::transfer
