#include "store/object_writer.h"

#include <algorithm>
#include <utility>

#include "store/writes.h"

namespace tidegate::internal {
namespace {

// How often the part size doubles on the way to the part limit. From 8 MiB, S3's lasts for 7.8 TiB.
constexpr std::uint64_t kDoublings = 10;
// Less is quicker to copy than to hand to a worker.
constexpr std::uint64_t kLeastFreePart = kMiB / 2;

Error AlreadyFinished() { return {Code::kInvalidArgument, "Finish has already been called"}; }
Error Aborted() { return {Code::kCancelled, "the upload was aborted"}; }

}  // namespace

ObjectWriter::ObjectWriter(StoreRef store, WriteTarget target,
                           std::optional<std::uint64_t> expected_size)
    : store_(std::move(store)),
      target_(std::move(target)),
      part_size_(ChoosePartSize(store_->provider->traits(), store_->settings.part_size,
                                expected_size.value_or(0))),
      expected_size_(expected_size.value_or(0)),
      grows_(!expected_size && !store_->provider->traits().equal_parts),
      turn_(store_->runtime.loop) {}

Task<Status> ObjectWriter::Write(Bytes data, Cancellation cancel) {
  if (finishing_) co_return AlreadyFinished();
  const CancelSource scope(cancel, stop_.token());
  TG_AWAIT(const Status appended, Append(std::move(data), scope.token()));
  if (appended) co_return appended;
  TG_AWAIT_RETURN(Fail(appended.error(), std::move(cancel)));
}

Task<Status> ObjectWriter::Append(Bytes data, Cancellation cancel) {
  // A failure must stop the writer before the next call has its turn, or there would be a hole.
  const CancelWatch watch(cancel, [&] { Stop(cancel.reason()); });
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  Status status = upload_ ? upload_->status() : cancel.Check();
  while (status && !data.empty()) {
    if (held_size() == part_size_ ||
        (store_->provider->traits().parts_are_free && held_size() >= kLeastFreePart)) {
      TG_AWAIT(status, SendHeld(cancel));
      continue;
    }
    const Bytes next = data.Slice(0, part_size_ - held_size());
    data = data.Slice(next.size());
    if (held_size() == 0) {
      piece_ = next;
    } else {
      gathered_.Reserve(upload_ ? part_size_ : std::min(part_size_, expected_size_));
      gathered_.Append(std::exchange(piece_, {}).view());
      gathered_.Append(next.view());
    }
  }
  if (!status) Stop(status.error());
  co_return status;
}

Bytes ObjectWriter::TakeHeld() {
  return gathered_.empty() ? std::exchange(piece_, {}) : gathered_.Take();
}

Task<Status> ObjectWriter::SendHeld(Cancellation cancel) {
  TG_CO_CHECK(cancel.Check());
  if (!upload_) upload_ = std::make_shared<PartQueue>(store_, target_);
  const ProviderTraits& traits = store_->provider->traits();
  if (grows_ && ++parts_ % std::max<std::uint64_t>(traits.max_parts / kDoublings, 1) == 0) {
    part_size_ = std::min(part_size_ * 2, traits.max_part_size);
  }
  TG_AWAIT_RETURN(upload_->AddPart(TakeHeld(), std::move(cancel)));
}

Task<Result<PutResult>> ObjectWriter::Finish(Cancellation cancel) {
  if (std::exchange(finishing_, true)) co_return AlreadyFinished();
  const CancelSource scope(cancel, stop_.token());
  TG_AWAIT(auto result, Publish(scope.token()));
  if (!result) TG_AWAIT_RETURN(Fail(result.error(), std::move(cancel)));
  published_ = true;
  upload_.reset();
  co_return result;
}

Task<Result<PutResult>> ObjectWriter::Publish(Cancellation cancel) {
  TG_AWAIT_ASSIGN(const Mutex::Turn turn, turn_.Lock(cancel));
  TG_CO_CHECK(cancel.Check());
  if (!upload_) TG_AWAIT_RETURN(PutSettled(store_, target_, TakeHeld(), cancel));
  TG_AWAIT_CHECK(SendHeld(cancel));
  TG_AWAIT_RETURN(upload_->Complete(cancel));
}

void ObjectWriter::Stop(const Error& reason) {
  stop_.Cancel(reason);
  TakeHeld();
}

Task<Error> ObjectWriter::Fail(Error error, Cancellation cancel) {
  Stop(error);
  if (!upload_) co_return error;
  TG_AWAIT_RETURN(upload_->Fail(std::move(error), std::move(cancel)));
}

Task<Status> ObjectWriter::Abort(Cancellation cancel) {
  Stop(Aborted());
  // A call that is under way ends first, so that nothing is removed from under it.
  TG_AWAIT_VOID(turn_.Lock({}));
  if (published_) {
    co_return InvalidArgument("Finish has already published the object");
  }
  if (!upload_) co_return Status();
  const auto cleanup = upload_->Abort();
  TG_AWAIT_RETURN(cleanup->Wait(std::move(cancel)));
}

void ObjectWriter::Drop() {
  if (finishing_) return;
  Stop(Aborted());
  if (upload_) upload_->Abort();
}

}  // namespace tidegate::internal
