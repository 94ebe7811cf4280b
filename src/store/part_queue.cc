#include "store/part_queue.h"

#include <algorithm>
#include <utility>

#include "store/probe.h"

namespace tidegate::internal {
namespace {

// An upload can be aborted only by its id, so the request that fetches it is not cut off at once.
constexpr Duration kBeginGrace = std::chrono::milliseconds(500);

}  // namespace

std::uint64_t ChoosePartSize(const ProviderTraits& traits, std::uint64_t preferred,
                             std::uint64_t size) {
  const std::uint64_t least = size / traits.max_parts + (size % traits.max_parts == 0 ? 0 : 1);
  const std::uint64_t chosen = least <= preferred ? preferred : (least / kMiB + 1) * kMiB;
  return std::clamp(chosen, traits.min_part_size, traits.max_part_size);
}

PartQueue::PartQueue(StoreRef store, WriteTarget target)
    : store_(std::move(store)),
      target_(std::move(target)),
      session_(store_, {target_}),
      stop_(store_->runtime.closing.token()),
      tasks_(store_->runtime.loop),
      changed_(store_->runtime.loop) {}

void PartQueue::Resume(std::string id, std::string write_id) {
  Upload upload{target_, std::move(id)};
  if (!write_id.empty()) upload.target.metadata[std::string(kWriteIdKey)] = std::move(write_id);
  session_ = UploadSession(store_, std::move(upload));
  begun_ = true;
}

Task<Status> PartQueue::AddHeldPart(Body data, PartReceipt receipt, Cancellation cancel) {
  const CancelSource scope(cancel, stop_.token());
  const PartPlace place{receipt.number, size_};
  TG_AWAIT_CHECK(store_->provider->SkipPart(session_.upload(), place, data, scope.token()));
  receipt.size = data.size();
  SendPart send = [receipt = std::move(receipt)](const PartPlace& /*place*/) {
    return Ready<Result<PartReceipt>>(receipt);
  };
  TG_AWAIT_RETURN(Add(data.size(), 0, std::move(send), std::move(cancel)));
}

Task<Status> PartQueue::AddPart(Bytes data, Cancellation cancel) {
  const std::uint64_t size = data.size();
  SendPart send = [this, data = std::move(data)](PartPlace place) {
    return session_.PutPart(std::move(place), data, stop_.token());
  };
  return Add(size, size, std::move(send), std::move(cancel));
}

Task<Status> PartQueue::AddStreamedPart(Body data, Callback on_sent, Callback on_queue_moved,
                                        Cancellation cancel) {
  const CancelSource scope(cancel, stop_.token());
  // Slots are better left to uploads that have their ids.
  while (!receipts_.empty() && !begun_) {
    TG_AWAIT_CHECK(changed_.Wait(scope.token()));
  }
  TG_AWAIT_ASSIGN(const std::shared_ptr<LinkWindow::Slot> slot,
                  store_->uplink.Enter(std::move(on_queue_moved), scope.token()));
  SendPart send = [this, data, slot, on_sent = std::move(on_sent)](PartPlace place) {
    return Stream(std::move(place), data, *slot, on_sent);
  };
  TG_AWAIT_RETURN(Add(data.size(), 0, std::move(send), std::move(cancel)));
}

// The kernel takes the first megabytes at once, so only a whole part shows the link's speed.
Task<Result<PartReceipt>> PartQueue::Stream(PartPlace place, Body data, LinkWindow::Slot& slot,
                                            Callback on_sent) {
  slot.RestartClock();
  TG_AWAIT_ASSIGN(PartReceipt receipt, session_.PutPart(std::move(place), data, stop_.token()));
  if (data.size() >= store_->settings.part_size) slot.Measure(data.size());
  if (status()) on_sent();
  co_return receipt;
}

Task<Status> PartQueue::AddCopiedPart(ObjectInfo source, Span span, Cancellation cancel) {
  SendPart send = [this, source = std::move(source), span](PartPlace place) {
    return session_.CopyPart(std::move(place), source, span, stop_.token());
  };
  return Add(span.size(), 0, std::move(send), std::move(cancel));
}

Task<Status> PartQueue::Add(std::uint64_t size, std::uint64_t buffered, SendPart send,
                            Cancellation cancel) {
  const CancelSource scope(cancel, stop_.token());
  stop_.SetCaller(cancel.caller());
  stop_begin_.SetCaller(cancel.caller());
  const std::uint64_t max_parts = store_->provider->traits().max_parts;
  if (receipts_.size() >= max_parts) {
    co_return InvalidArgument(
        "the object outgrows the store's limit of {} parts at {} bytes; raise "
        "part_size",
        max_parts, size_);
  }
  if (receipts_.empty()) {
    TG_AWAIT_CHECK(RequireEnforcement(store_, target_, Publisher::kCompletion, scope.token()));
  }
  while (receipts_.size() - parts_done_ >= most_at_once_) {
    TG_AWAIT_CHECK(changed_.Wait(scope.token()));
  }
  TG_AWAIT_ASSIGN(BufferBudget::Lease lease, store_->buffers.ForUpload(buffered, scope.token()));
  TG_CO_CHECK(scope.token().Check());
  if (receipts_.empty() && !begun_) tasks_.Spawn(Begin());
  receipts_.emplace_back();
  const PartPlace place{static_cast<int>(receipts_.size()), size_};
  size_ += size;
  tasks_.Spawn(RunPart(place, std::move(send), std::move(lease)));
  co_return Status();
}

Task<void> PartQueue::Begin() {
  TG_AWAIT(const Status begun, session_.Begin(stop_begin_.token()));
  if (begun) {
    if (observer_ != nullptr) TG_AWAIT_VOID(observer_->OnBegun(session_.upload()));
    begun_ = true;
    changed_.NotifyAll();
  } else {
    stop_.Cancel(begun.error());
  }
}

Task<void> PartQueue::RunPart(PartPlace place, SendPart send,
                              [[maybe_unused]] BufferBudget::Lease lease) {
  const auto index = static_cast<std::size_t>(place.number - 1);
  const bool in_order = store_->provider->traits().parts_in_order;
  while ((!begun_ || (in_order && parts_done_ < index)) && status()) {
    TG_AWAIT_VOID(changed_.Wait(stop_.token()));
  }
  if (!status()) co_return;
  if (in_order && index > 0) place.progress = std::move(receipts_[index - 1].progress);
  TG_AWAIT(auto receipt, send(std::move(place)));
  if (!receipt) {
    stop_.Cancel(receipt.error());
    co_return;
  }
  if (observer_ != nullptr) TG_AWAIT_VOID(observer_->OnPart(*receipt));
  receipts_[index] = std::move(*receipt);
  ++parts_done_;
  changed_.NotifyAll();
}

Task<Result<PutResult>> PartQueue::Complete(Cancellation cancel) {
  {
    const CancelSource scope(cancel, stop_.token());
    while (parts_done_ < receipts_.size()) TG_AWAIT_CHECK(changed_.Wait(scope.token()));
  }
  TG_AWAIT_VOID(tasks_.Join());
  TG_CO_CHECK(status());
  TG_AWAIT_RETURN(session_.Complete(receipts_, target_.condition, std::move(cancel)));
}

void PartQueue::Stop() {
  if (std::exchange(stopped_, true)) return;
  stop_.Cancel(Error(Code::kCancelled, "the upload was aborted"));
  stop_begin_.CancelAfter(store_->runtime.loop, kBeginGrace);
}

Task<void> PartQueue::Suspend() {
  Stop();
  TG_AWAIT_VOID(tasks_.Join());
  store_->provider->LeaveUpload(session_.upload());
}

std::shared_ptr<Cleanup> PartQueue::Abort() {
  if (cleanup_) return cleanup_;
  Stop();
  cleanup_ = Cleanup::Start(
      store_->runtime, "abort the upload of " + store_->root + target_.key,
      [self = shared_from_this()](Cancellation limit) { return self->Remove(std::move(limit)); });
  return cleanup_;
}

Task<Status> PartQueue::Remove(Cancellation cancel) {
  TG_AWAIT_VOID(tasks_.Join());
  TG_AWAIT_RETURN(session_.Abort(std::move(cancel)));
}

Task<Error> PartQueue::Fail(Error error, Cancellation cancel) {
  const auto cleanup = Abort();
  // After these the store is in trouble, and the abort would only hold up the bad news.
  const Code code = error.code();
  const bool store_answers = code != Code::kTimeout && code != Code::kOutcomeUnknown;
  if (store_answers) TG_AWAIT_VOID(cleanup->Wait(std::move(cancel)));
  co_return error;
}

}  // namespace tidegate::internal
