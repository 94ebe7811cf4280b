#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "async/task_group.h"
#include "gateway/common.h"
#include "gateway/named_locks.h"
#include "gateway/recent.h"
#include "gateway/s3/documents.h"
#include "tidegate/upload.h"

namespace tidegate::gateway {

struct Part {
  std::string etag() const;

  std::uint64_t size = 0;
  std::string md5;  // The raw bytes.
  Checksum checksum;
  WallTime time;
  // The store's. Without one, the part is `held` here: in memory, or with no lease in a file.
  std::optional<UploadedPart> receipt{};
  Bytes held{};
  Quota::Lease lease{};
};

// A caller's upload in parts. The store hears of it only when it has more than a small first part.
struct OpenUpload {
  std::string id;
  std::string bucket_name;
  std::string key;
  UploadOptions properties;
  std::string algorithm;  // Of the checksum that it announced, or empty.
  std::string checksum_type;
  WallTime started;
  TimePoint last_used;
  std::map<int, Part> parts{};
  std::optional<MultipartUpload> in_store{};
  bool closed = false;
};

// What a repeat of a completion is answered with.
struct CompletedUpload {
  std::string identity;  // Of the object and its parts.
  Reply reply;
};

// The uploads that have been neither completed nor aborted. They end with the gateway.
class OpenUploads {
 public:
  using Map = std::map<std::string, std::shared_ptr<OpenUpload>>;

  OpenUploads(std::shared_ptr<Loop> loop, internal::TaskGroup& tasks);

  // Gives `upload` its id and its times. Ids sort by age.
  Result<std::shared_ptr<OpenUpload>> Add(OpenUpload upload);
  Result<std::shared_ptr<OpenUpload>> Find(const std::string& id, std::string_view bucket,
                                           std::string_view key);
  const Map& all() const { return open_; }
  // Forgets it. What the store still has of it is removed in the background.
  void Close(OpenUpload& upload);
  void CloseAll();

  // For changes to one upload, by its id, and for sending one of its parts.
  NamedLocks& locks() { return locks_; }
  Recent<CompletedUpload>& completed() { return completed_; }

 private:
  void Sweep();
  Task<void> Discard(MultipartUpload upload);

  std::shared_ptr<Loop> loop_;
  internal::TaskGroup& tasks_;
  Map open_;
  std::uint64_t added_ = 0;
  Timer sweep_;
  NamedLocks locks_;
  Recent<CompletedUpload> completed_;  // By id.
};

Error NoSuchUpload();

}  // namespace tidegate::gateway
