#pragma once

#include <memory>
#include <set>
#include <string>

#include "providers/huggingface/batcher.h"
#include "providers/huggingface/committer.h"
#include "providers/huggingface/session.h"
#include "providers/upload_content.h"

namespace tidegate::internal::hub {

// A file that is to be written.
struct NewFile {
  // The Hub is asked about 256 at once.
  static double share() { return 1.0 / 256; }

  std::string path;
  std::uint64_t size = 0;
  UploadContent content{};
  std::string sample{};  // The first bytes, by which the Hub tells text from other data.
  std::string sha256{};  // In hexadecimal.
};

// How the Hub wants a file.
struct Placement {
  bool lfs = false;
  JsonValue actions{};  // Null if LFS has the bytes already.
};

// Readies files for a commit: asks the Hub, for many at once, which of them belong in LFS, and
// uploads those. Nothing that it does shows in the repository.
class Stager final : public Batcher<NewFile, Placement> {
 public:
  Stager(std::shared_ptr<Session> session, const StoreSettings& settings);

  // `file` has its path, size and content.
  Task<Result<Change>> Stage(NewFile file, Cancellation cancel);

 private:
  Task<Status> Serve(Group group, Cancellation cancel) override;
  Task<Status> AskLfs(Group group, Cancellation cancel);
  Task<Result<Change>> Inline(const NewFile& file);

  std::shared_ptr<Session> session_;
  std::uint64_t buffer_bytes_;
  bool may_retry_;
  std::set<std::string> uploading_;  // By hash, so that equal files go up once.
  Notifier uploaded_;
};

}  // namespace tidegate::internal::hub
