#include "providers/goosefs/file_writer.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "providers/goosefs/publish.h"
#include "providers/goosefs/scratch_names.h"
#include "providers/goosefs/verdict.h"
#include "retry/time_budget.h"

namespace tidegate::internal::goosefs {
namespace {

using WriteType = GooseFsSettings::WriteType;

// A block's id is that of its file, with its index in these bits.
constexpr std::uint64_t kBlockIndexMask = (std::uint64_t{1} << 24U) - 1;

constexpr std::uint64_t kLargestBlock =
    512 * kGiB;  // So that the largest file's size fits 63 bits.

bool WritesCache(WriteType type) { return type != WriteType::kThrough; }
bool WritesBackingStore(WriteType type) {
  return type == WriteType::kThrough || type == WriteType::kCacheThrough;
}

}  // namespace

FileWriter::FileWriter(std::shared_ptr<Cluster> cluster, std::string target,
                       std::string spool_folder)
    : cluster_(std::move(cluster)),
      target_(std::move(target)),
      key_(ScratchKey(cluster_->loop(), target_, Scratch::kNew)),
      bytes_(cluster_->loop(), std::move(spool_folder)) {}

MasterCall FileWriter::CreateCall(const std::string& key) const {
  return {"create", target_,
          CreateFile(cluster_->PathOf(key), cluster_->settings(), cluster_->NewOperation())};
}

// The master has the last word.
std::uint64_t FileWriter::block_size() const {
  return file_.block_size > 0 ? std::min(file_.block_size, kLargestBlock)
                              : cluster_->settings().block_size;
}

Task<Status> FileWriter::Create(Cancellation cancel) {
  MasterCall call = CreateCall(key_);
  TG_AWAIT(Result<File> created, cluster_->SendForFile(std::move(call), cancel));
  // An attempt whose reply was lost has made it.
  if (!created && created.error().code() == Code::kAlreadyExists &&
      created.error().maybe_applied()) {
    TG_AWAIT(created, cluster_->Stat(key_, /*urgent=*/true, cancel));
    if (!created) co_return WithDoubt(created.error(), true);
  }
  TG_CO_ASSIGN(file_, std::move(created));
  if (WritesBackingStore(cluster_->settings().write_type)) {
    backing_ = {WriteBackingFile(file_), {.block_id = file_.id, .writes = true}};
  }
  co_return Status();
}

Task<Status> FileWriter::Append(Body data, Cancellation cancel) {
  bytes_.Append(std::move(data));
  TG_AWAIT_CHECK(SendAll(/*closes=*/false, std::move(cancel)));
  const std::uint64_t sent =
      std::min(backing_ ? backing_->sent : size(), block_ ? block_->sent : size());
  TG_AWAIT_VOID(bytes_.Retire(sent));
  co_return Status();
}

Task<Status> FileWriter::Complete(Body last, Cancellation cancel) {
  bytes_.Append(std::move(last));
  TG_AWAIT_CHECK(SendAll(/*closes=*/true, cancel));
  const std::string path = cluster_->PathOf(key_);
  MasterCall complete{"complete", target_,
                      CompleteFile(path, file_.id, size(), crc32c_, cluster_->NewOperation())};
  TG_AWAIT(const Status completed, cluster_->Send(std::move(complete), cancel));
  if (!completed) {
    // A master refuses the repeat of a completion whose reply was lost.
    const Code code = completed.error().code();
    const bool refused = code == Code::kFailed || code == Code::kAlreadyExists;
    if (!refused || !completed.error().maybe_applied()) co_return completed;
    TG_AWAIT_ASSIGN(const File now, cluster_->Stat(key_, /*urgent=*/true, cancel));
    if (!now.completed || now.length != size()) co_return completed;
  }
  if (cluster_->settings().write_type != WriteType::kAsyncThrough) co_return Status();
  MasterCall persist{"persist", target_, ScheduleAsyncPersistence(path)};
  TG_AWAIT_RETURN(cluster_->Send(std::move(persist), std::move(cancel)));
}

Task<Status> FileWriter::SendAll(bool closes, Cancellation cancel) {
  if (size() > (kBlockIndexMask + 1) * block_size()) {
    co_return InvalidArgument("the file outgrows the limit of {} blocks; raise block_size",
                              kBlockIndexMask + 1);
  }
  // First, as it may move on to a new file. An empty stream makes an empty file there.
  if (backing_) TG_AWAIT_CHECK(Advance(*backing_, size(), closes, cancel));
  if (WritesCache(cluster_->settings().write_type)) TG_AWAIT_CHECK(SendBlocks(closes, cancel));
  co_return Status();
}

Task<Status> FileWriter::SendBlocks(bool closes, Cancellation cancel) {
  while (cached_ < size()) {
    if (!block_) {
      const auto id =
          static_cast<std::int64_t>((file_.id & ~kBlockIndexMask) | (cached_ / block_size()));
      block_ = {WriteCacheBlock(id, block_size()), {.block_id = id, .writes = true}, cached_};
    }
    const std::uint64_t end = std::min(size(), cached_ + block_size());
    const bool whole = closes || end == cached_ + block_size();
    TG_AWAIT_CHECK(Advance(*block_, end, whole, cancel));
    if (!whole) break;
    block_.reset();
    cached_ = end;
  }
  co_return Status();
}

Task<Status> FileWriter::Advance(Stream& stream, std::uint64_t end, bool closes,
                                 Cancellation cancel) {
  // A short chunk before the last one sets off a race in the server.
  if (!closes) end -= (end - stream.begin) % cluster_->settings().chunk_size;
  if (!closes && end == stream.sent) co_return Status();
  stream.search.tries.clear();
  RequestPlan plan{.admission = Admission{RequestClass::kWrite, target_, end - stream.sent}};
  const auto once = [&](Attempt attempt) {
    return AdvanceOnce(stream, end, closes, std::move(attempt));
  };
  TG_AWAIT_RETURN(cluster_->Run("write", target_, std::move(plan), once, std::move(cancel)));
}

Task<Outcome> FileWriter::AdvanceOnce(Stream& stream, std::uint64_t end, bool closes,
                                      Attempt attempt) {
  if (!stream.open.call || stream.open.call->end() != nullptr) {
    std::shared_ptr<Link> link;
    TG_AWAIT(Outcome linked, cluster_->ChooseWorker(stream.search, stream.worker, link, attempt));
    if (!Succeeded(linked)) co_return linked;
    if (backing_ && &stream == &*backing_) {
      if (backing_path_is_used_) {
        TG_AWAIT(Outcome created, Recreate(attempt));
        if (!Succeeded(created)) co_return created;
      }
      backing_path_is_used_ = true;
    }
    TG_AWAIT(stream.open, Start(link, stream.rpc, /*only=*/false, attempt.cancel));
    stream.sent = stream.begin;
  }
  while (stream.sent < end && stream.open.call->end() == nullptr) {
    const Span chunk{stream.sent, std::min(end, stream.sent + cluster_->settings().chunk_size)};
    TG_AWAIT(const Result<Bytes> data, bytes_.Read(chunk));
    if (!data) co_return Final(data.error());
    AddToChecksum(chunk.begin, data->view());
    TG_AWAIT(const bool written,
             stream.open.call->Write(WriteChunk(data->view()), /*last=*/false, attempt.cancel));
    if (!written) break;
    stream.sent = chunk.end;
    attempt.budget->ReportProgress(chunk.size(), stream.resent + stream.sent - stream.begin);
  }
  // Never close a short stream: that would commit it.
  TG_AWAIT(Outcome outcome, Confirm(stream, closes && stream.sent == end, attempt));
  if (!Succeeded(outcome)) stream.open = {};
  // Sending them again then counts as progress. Throttles are left out, as only time limits those.
  if (outcome.verdict == Verdict::kTransient) stream.resent += stream.sent - stream.begin;
  co_return outcome;
}

Task<Outcome> FileWriter::Recreate(const Attempt& attempt) {
  std::string key = ScratchKey(cluster_->loop(), target_, Scratch::kNew);
  File file;
  MasterCall call = CreateCall(key);
  call.on_reply = TakeFile(file);
  TG_AWAIT(Outcome outcome, cluster_->SendOnce(call, attempt));
  if (!Succeeded(outcome)) {
    if (outcome.maybe_applied) Discard(cluster_, key);
    co_return outcome;
  }
  Discard(cluster_, std::exchange(key_, std::move(key)));
  file_ = std::move(file);
  backing_->rpc = WriteBackingFile(file_);
  block_.reset();
  cached_ = 0;
  co_return outcome;
}

// Learns whether the worker has all that was sent.
Task<Outcome> FileWriter::Confirm(Stream& stream, bool closes, const Attempt& attempt) {
  GrpcCall& call = *stream.open.call;
  const Cancellation& cancel = attempt.cancel;
  closes = closes && call.end() == nullptr;
  if (closes) {
    call.EndWrites();
  } else if (call.end() == nullptr) {
    TG_AWAIT_VOID(call.Write(WriteFlush(), /*last=*/false, cancel));
    TG_AWAIT(const auto reply, call.Read(cancel));
    if (reply) {
      const auto offset = ReadFlushedOffset(*reply);
      if (!offset) co_return Final(offset.error());
      if (*offset == stream.sent - stream.begin) co_return Outcome();
      co_return FailedAttempt(
          Verdict::kTransient,
          fmt::format("{} has {} of the {} bytes that it was sent", stream.open.link->server,
                      *offset, stream.sent - stream.begin));
    }
  }
  // A worker may upload the whole file only now.
  const AwaitingCopy awaiting(call, attempt, closes ? stream.sent - stream.begin : 0);
  TG_AWAIT_VOID(Drain(call, cancel));
  Outcome outcome = cluster_->JudgeWorker(stream.worker, stream.open);
  if (Succeeded(outcome) && !closes) {
    co_return FailedAttempt(Verdict::kTransient,
                            stream.open.link->server + " ended the stream early");
  }
  if (outcome.verdict != Verdict::kConflict) co_return outcome;
  // An earlier attempt has left this block there, whole or not. Another worker can take it.
  co_return FailedAttempt(Verdict::kTransient, outcome.error->message());
}

void FileWriter::AddToChecksum(std::uint64_t offset, std::string_view data) {
  if (offset > checked_ || offset + data.size() <= checked_) return;
  crc32c_ = Crc32c(data.substr(checked_ - offset), crc32c_);
  checked_ = offset + data.size();
}

}  // namespace tidegate::internal::goosefs
