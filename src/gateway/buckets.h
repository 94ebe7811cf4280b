#pragma once

#include <map>
#include <string>
#include <vector>

#include "gateway/common.h"
#include "gateway/gateway.h"

namespace tidegate::gateway {

// The store behind one of the callers' buckets.
struct Bucket {
  // Refuses a key, or a path to a folder, that could lead out of a mapped folder or prefix.
  Status CheckInside(std::string_view key) const;
  // For a disk: whether a file stands where `key` needs a folder.
  bool HasFileForFolder(std::string_view key) const;
  // Whether `key` would mark a folder, on a store whose folders exist through their objects alone.
  bool IsImpliedFolder(std::string_view key) const {
    return !traits.holds_folder_markers && key.ends_with('/');
  }

  Store store;
  StoreTraits traits;
  bool is_mapped = false;
};

// The buckets that are served: the mapped ones, or with none of those, all of S3's.
class Buckets {
 public:
  // Checks every URL and setting, and sends nothing.
  static Result<Buckets> Open(Client client, const Options& options);

  // The bucket stays as long as this does.
  Result<const Bucket*> Find(const std::string& name);
  // A store for an unmapped bucket, in `region` unless that is empty.
  Result<Store> OpenS3(const std::string& name, const std::string& region) const;

  bool are_mapped() const { return mapped_; }
  // All that are mapped. Otherwise those that have been asked for, and a stand-in.
  const std::map<std::string, Bucket>& opened() const { return opened_; }

 private:
  Buckets(Client client, const Options& options)
      : client_(std::move(client)),
        settings_(options.settings),
        mapped_(!options.buckets.empty()) {}

  Client client_;
  Settings settings_;
  bool mapped_;
  std::map<std::string, Bucket> opened_;
};

// A name under which S3 itself is asked for its buckets. That bucket need not exist.
inline constexpr const char* kStandInBucket = "all-buckets";

}  // namespace tidegate::gateway
