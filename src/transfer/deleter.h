#pragma once

#include <functional>
#include <string>
#include <vector>

#include "transfer/job.h"
#include "transfer/location.h"
#include "transfer/object_spool.h"
#include "transfer/options.h"

// What rm, mv and sync --delete share: deleting no more than was meant.

namespace tidegate::transfer {

bool IsLink(const std::string& path);

// Refuses the root of the file system, which `"$dir/"` is when the variable is unset.
Status CheckNotRoot(const Location& folder);
// Also refuses a link to a folder, unless it is followed by `/.`.
Status CheckMayBeEmptied(const Location& folder);

// Removes what a store does not see, such as a link itself, and reports it as `url`.
void Unlink(Job& job, const std::string& path, const std::string& url, bool dry_run);

// Deletes objects of one root in batches, and reports each. A local listing follows links to
// folders; nothing behind such a link is ever deleted.
class Deleter {
 public:
  struct Rules {
    bool dry_run = false;
    // Whether a link to a folder goes in place of what is behind it. Otherwise it stays.
    bool removes_links = false;
    // Keeps, as a failure, an object that is no longer as it was given.
    bool only_unchanged = false;
  };

  // `on_room` is called whenever a batch has ended.
  Deleter(Job& job, const Location& place, Rules rules, std::function<void()> on_room);

  void Add(std::vector<ObjectInfo> batch);
  // Whether the caller should hold back further batches.
  bool full() const;
  // The best size for a batch.
  std::size_t batch_size() const;

 private:
  bool StopAtLink(const std::string& key);
  void DeleteUnchanged(std::vector<ObjectInfo> batch);
  void Delete(std::vector<ObjectInfo> objects);
  void DeleteAlone(const ObjectInfo& object);
  void Report(const std::string& key, const Status& deleted);
  void EndBatch();

  Job& job_;
  const Location& place_;
  Rules rules_;
  std::function<void()> on_room_;
  std::size_t batches_ = 0;
  // Each with a slash after it.
  std::string last_link_;
  std::string last_plain_folder_;
};

// Whether `now` is still the object that `seen` described.
Status CheckUnchanged(const ObjectInfo& seen, const ObjectInfo& now);

// Deletes all of `objects`, and runs the job to its end. If anything in the job has failed, it
// deletes nothing, and says so.
void DeleteAfterSuccess(Job& job, const Location& place, ObjectSpool& objects,
                        Deleter::Rules rules);

}  // namespace tidegate::transfer
