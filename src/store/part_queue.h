#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "async/cleanup.h"
#include "store/context.h"
#include "store/upload_session.h"

namespace tidegate::internal {

// The size of the equal parts of an object of `size` bytes: `preferred`, or more if there would be
// too many. Some stores refuse parts of unequal size.
std::uint64_t ChoosePartSize(const ProviderTraits& traits, std::uint64_t preferred,
                             std::uint64_t size);

// Feeds an UploadSession with parts that come in order. They go in the background, side by side if
// the store allows, and the first failure stops them all. It must end in Complete, Suspend or
// Abort. Calls do not overlap, except for Abort.
class PartQueue : public std::enable_shared_from_this<PartQueue> {
 public:
  // Keeps a record of an upload. What depends on a step waits until the step has been noted.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual Task<void> OnBegun(const Upload& upload) = 0;
    virtual Task<void> OnPart(const PartReceipt& part) = 0;
  };

  PartQueue(StoreRef store, WriteTarget target);

  // These three come before any part. `observer` must last until Complete succeeds or Suspend ends.
  void Observe(Observer& observer) { observer_ = &observer; }
  void LimitPartsAtOnce(std::size_t most) { most_at_once_ = std::min(most_at_once_, most); }
  // Goes on with an upload that has begun, with that write token.
  void Resume(std::string id, std::string write_id);

  // Each ends once the part is under way. This one waits for room in the store's buffer.
  Task<Status> AddPart(Bytes data, Cancellation cancel);
  // This one waits for room on the store's uplink instead. `on_sent` is called if it succeeds
  // before any Abort. `on_queue_moved` is as for LinkWindow.
  Task<Status> AddStreamedPart(Body data, Callback on_sent, Callback on_queue_moved,
                               Cancellation cancel);
  Task<Status> AddCopiedPart(ObjectInfo source, Span span, Cancellation cancel);
  // For a part that the store has from an earlier process.
  Task<Status> AddHeldPart(Body data, PartReceipt receipt, Cancellation cancel);

  Task<Result<PutResult>> Complete(Cancellation cancel);
  // Stops the parts, and leaves those that have arrived. Abort may follow.
  Task<void> Suspend();

  // Stops the parts and removes them from the store, in the background. May be called again.
  std::shared_ptr<Cleanup> Abort();
  // Aborts because of `error`, and waits for that unless the caller is out of time.
  Task<Error> Fail(Error error, Cancellation cancel);

  // The first failure of a part, if there has been one.
  Status status() const { return stop_.token().Check(); }

 private:
  using SendPart = std::function<Task<Result<PartReceipt>>(PartPlace)>;

  Task<Status> Add(std::uint64_t size, std::uint64_t buffered, SendPart send, Cancellation cancel);
  Task<Result<PartReceipt>> Stream(PartPlace place, Body data, LinkWindow::Slot& slot,
                                   Callback on_sent);
  Task<void> Begin();
  void Stop();
  Task<void> RunPart(PartPlace place, SendPart send, BufferBudget::Lease lease);
  Task<Status> Remove(Cancellation cancel);

  StoreRef store_;
  WriteTarget target_;
  UploadSession session_;
  CancelSource stop_;
  CancelSource stop_begin_;
  TaskGroup tasks_;
  Notifier changed_;
  std::vector<PartReceipt> receipts_;
  std::size_t parts_done_ = 0;
  std::uint64_t size_ = 0;
  std::shared_ptr<Cleanup> cleanup_;
  std::size_t most_at_once_ = store_->provider->traits().most_parts_at_once;
  Observer* observer_ = nullptr;
  bool begun_ = false;
  bool stopped_ = false;
};

}  // namespace tidegate::internal
