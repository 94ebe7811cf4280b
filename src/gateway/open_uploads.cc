#include "gateway/open_uploads.h"

#include "async/user_code.h"
#include "gateway/s3/conditions.h"

namespace tidegate::gateway {
namespace {

constexpr std::size_t kMostOpenUploads = 16384;
// A job that has died never aborts its uploads.
constexpr Duration kLongestUnused = std::chrono::hours(24);
constexpr Duration kLongestUnusedWhenFull = std::chrono::hours(1);
constexpr Duration kUploadSweep = std::chrono::minutes(1);
constexpr Duration kCompletionMemory = std::chrono::minutes(15);
constexpr Duration kLongestDiscard = std::chrono::seconds(4);

}  // namespace

std::string Part::etag() const { return EtagOf(internal::Hex(md5)); }

Error NoSuchUpload() {
  return S3Error(404, "NoSuchUpload",
                 "there is no such upload: it was completed or aborted, or begun through another "
                 "gateway");
}

OpenUploads::OpenUploads(std::shared_ptr<Loop> loop, internal::TaskGroup& tasks)
    : loop_(std::move(loop)),
      tasks_(tasks),
      sweep_(*loop_),
      locks_(*loop_),
      completed_(*loop_, kCompletionMemory, kMostOpenUploads / 2) {}

void OpenUploads::Sweep() {
  const TimePoint now = loop_->Now();
  const Duration limit = open_.size() < kMostOpenUploads ? kLongestUnused : kLongestUnusedWhenFull;
  for (const auto& [id, upload] : Map(open_)) {
    if (now - upload->last_used > limit) Close(*upload);
  }
  sweep_.Set(now + kUploadSweep, [this] { Sweep(); });
}

Result<std::shared_ptr<OpenUpload>> OpenUploads::Add(OpenUpload upload) {
  if (added_ == 0) Sweep();
  if (open_.size() >= kMostOpenUploads) {
    return MakeError(Code::kThrottled, "{} uploads are open; complete or abort some", open_.size());
  }
  upload.id = fmt::format("{:012x}{}", ++added_, loop_->RandomId());
  upload.started = loop_->WallNow();
  upload.last_used = loop_->Now();
  const auto added = std::make_shared<OpenUpload>(std::move(upload));
  return open_[added->id] = added;
}

Result<std::shared_ptr<OpenUpload>> OpenUploads::Find(const std::string& id,
                                                      std::string_view bucket,
                                                      std::string_view key) {
  const auto found = open_.find(id);
  if (found == open_.end() || found->second->bucket_name != bucket || found->second->key != key) {
    return NoSuchUpload();
  }
  found->second->last_used = loop_->Now();
  return found->second;
}

void OpenUploads::Close(OpenUpload& upload) {
  upload.closed = true;
  upload.parts.clear();
  if (upload.in_store) tasks_.Spawn(Discard(*upload.in_store));
  open_.erase(std::string(upload.id));
}

void OpenUploads::CloseAll() {
  for (const auto& [id, upload] : Map(open_)) Close(*upload);
}

Task<void> OpenUploads::Discard(MultipartUpload upload) {
  TG_AWAIT_VOID(internal::AwaitFuture(loop_, upload.Abort({kLongestDiscard}), {}));
}

}  // namespace tidegate::gateway
