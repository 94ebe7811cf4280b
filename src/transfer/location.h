#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "config/scheme.h"
#include "tidegate/client.h"

namespace tidegate::transfer {

// An open bucket or local folder. Locations that were opened alike share one.
struct Root {
  // `job_buffer_bytes` is `max_buffer_bytes` for the whole job, of which the store has a share.
  Root(Store opened, std::uint64_t job_buffer_bytes);

  const std::string& provider() const { return store.identity().provider; }

  Store store;
  StoreTraits traits;
  bool local;
  // Ends in a slash. With a key after it, it is the same for every spelling of one object. For a
  // local folder, it is the path with no link in it.
  std::string id;
  std::uint64_t max_buffer_bytes;
};

// What one argument names: a key in a store, or a stream.
struct Location {
  enum class Kind {
    kUnknown,  // Only the store can tell which of the next three it is.
    kFile,
    kFolder,
    kMissing,
    kStream,  // `-`, a device or a FIFO.
  };

  // Whether it is a folder by its spelling or, if local, on the disk.
  bool names_folder() const { return root && (key.empty() || key.ends_with('/')); }
  // What the keys inside it start with, if it is taken as a folder.
  std::string prefix() const { return key.empty() || key.ends_with('/') ? key : key + '/'; }
  bool is_local() const { return root && root->local; }
  // What Root::id says of `key`.
  std::string id() const { return root->id + key; }
  bool is_stdout() const { return descriptor == 1; }
  // The URL or path of a key of the same root, in the user's spelling.
  std::string Url(const std::string& of_key) const { return of_key == key ? text : base + of_key; }

  Kind kind = Kind::kStream;
  std::string text{};
  std::string name{};                  // The last part of the path; empty if it has none.
  std::shared_ptr<const Root> root{};  // Null for a stream.
  std::string base{};                  // The root in the user's spelling.
  std::string key{};
  std::uint64_t size = 0;           // Of a kFile.
  std::optional<int> descriptor{};  // Of a stream that is open already.
  // The end of `key`, if a pattern or a listing gave that and not the user. A local key may then
  // lead through links, and may be no path at all.
  std::optional<std::string> derived{};
};

// The location `relative` inside `folder`.
Location Within(const Location& folder, const std::string& relative);

// A source and where it goes.
struct Transfer {
  Location from;
  Location to;
  // A file keeps its name, inside `to`. The contents of a folder go inside `to` in any case.
  bool into_folder = false;
};

enum class Use {
  kRead,    // `-` is stdin.
  kWrite,   // `-` is stdout.
  kManage,  // A stream is refused.
};

// Whether `text`, as a destination, is the process's standard output.
bool NamesStdout(std::string_view text);

// Turns arguments into locations. It sends nothing.
class Locator {
 public:
  explicit Locator(Client client) : client_(std::move(client)) {}

  Result<Location> Locate(std::string_view text, const Settings& settings, Use use);
  // The same for what is a path, even if it looks like a URL.
  Result<Location> LocatePath(const std::string& path, const Settings& settings, Use use);
  // `key` of a bucket that is open already, at its root, which the user spells `base`.
  Location Locate(const Store& bucket, const std::string& base, const std::string& key);

 private:
  Result<Location> LocateLocal(const std::string& path, const Settings& settings, Use use);
  Result<std::shared_ptr<const Root>> OpenRoot(const internal::StoreUrl& url,
                                               const Settings& settings, Use use);

  Client client_;
  std::map<std::pair<std::string, Settings>, std::shared_ptr<const Root>> roots_;
};

}  // namespace tidegate::transfer
