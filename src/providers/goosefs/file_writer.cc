#include "providers/goosefs/file_writer.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "providers/goosefs/verdict.h"
#include "retry/time_budget.h"

namespace tidegate::internal::goosefs {
namespace {

using WriteType = GooseFsSettings::WriteType;

// A block's id is that of its file, with its index in these bits.
constexpr std::uint64_t kBlockIndexMask = (std::uint64_t{1} << 24U) - 1;

bool WritesCache(WriteType type) { return type != WriteType::kThrough; }
bool WritesBackingStore(WriteType type) {
  return type == WriteType::kThrough || type == WriteType::kCacheThrough;
}

}  // namespace

FileWriter::FileWriter(Cluster& cluster, std::string key, std::string label,
                       std::string spool_folder)
    : cluster_(cluster),
      key_(std::move(key)),
      label_(std::move(label)),
      bytes_(cluster.loop(), std::move(spool_folder)) {}

Task<Status> FileWriter::Create(Cancellation cancel) {
  Rpc rpc = CreateFile(cluster_.PathOf(key_), cluster_.settings(), cluster_.NewOperation());
  MasterCall call{"create", label_, std::move(rpc)};
  TG_AWAIT(Result<File> created, cluster_.SendForFile(std::move(call), cancel));
  // An attempt whose reply was lost has made it.
  if (!created && created.error().code() == Code::kAlreadyExists &&
      created.error().maybe_applied()) {
    TG_AWAIT(created, cluster_.Stat(key_, /*urgent=*/true, cancel));
    if (!created) co_return WithDoubt(created.error(), true);
  }
  TG_CO_ASSIGN(file_, std::move(created));
  if (WritesBackingStore(cluster_.settings().write_type)) {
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
  const std::string path = cluster_.PathOf(key_);
  MasterCall complete{"complete", label_,
                      CompleteFile(path, file_.id, size(), crc32c_, cluster_.NewOperation())};
  TG_AWAIT(const Status completed, cluster_.Send(std::move(complete), cancel));
  if (!completed) {
    // A master refuses the repeat of a completion whose reply was lost.
    const Code code = completed.error().code();
    const bool refused = code == Code::kFailed || code == Code::kAlreadyExists;
    if (!refused || !completed.error().maybe_applied()) co_return completed;
    TG_AWAIT_ASSIGN(const File now, cluster_.Stat(key_, /*urgent=*/true, cancel));
    if (!now.completed || now.length != size()) co_return completed;
  }
  if (cluster_.settings().write_type != WriteType::kAsyncThrough) co_return Status();
  MasterCall persist{"persist", label_, ScheduleAsyncPersistence(path)};
  TG_AWAIT_RETURN(cluster_.Send(std::move(persist), std::move(cancel)));
}

Task<Status> FileWriter::SendAll(bool closes, Cancellation cancel) {
  const std::uint64_t block_size = cluster_.settings().block_size;
  if (size() > (kBlockIndexMask + 1) * block_size) {
    co_return InvalidArgument("the file outgrows the limit of {} blocks; raise block_size",
                              kBlockIndexMask + 1);
  }
  if (WritesCache(cluster_.settings().write_type)) TG_AWAIT_CHECK(SendBlocks(closes, cancel));
  if (backing_ && size() > 0) TG_AWAIT_CHECK(Advance(*backing_, size(), closes, cancel));
  co_return Status();
}

Task<Status> FileWriter::SendBlocks(bool closes, Cancellation cancel) {
  const std::uint64_t block_size = cluster_.settings().block_size;
  while (cached_ < size()) {
    if (!block_) {
      const auto id =
          static_cast<std::int64_t>((file_.id & ~kBlockIndexMask) | (cached_ / block_size));
      block_ = {
          WriteCacheBlock(id, cluster_.settings()), {.block_id = id, .writes = true}, cached_};
    }
    const std::uint64_t end = std::min(size(), cached_ + block_size);
    const bool whole = closes || end == cached_ + block_size;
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
  if (!closes) end -= (end - stream.begin) % cluster_.settings().chunk_size;
  if (!closes && end == stream.sent) co_return Status();
  stream.search.tries.clear();
  RequestPlan plan{.admission = Admission{RequestClass::kWrite, label_, end - stream.sent}};
  const auto once = [&](Attempt attempt) {
    return AdvanceOnce(stream, end, closes, std::move(attempt));
  };
  TG_AWAIT_RETURN(cluster_.Run("write", label_, std::move(plan), once, std::move(cancel)));
}

Task<Outcome> FileWriter::AdvanceOnce(Stream& stream, std::uint64_t end, bool closes,
                                      Attempt attempt) {
  if (!stream.open.call || stream.open.call->end() != nullptr) {
    std::shared_ptr<Link> link;
    TG_AWAIT(Outcome linked, cluster_.ChooseWorker(stream.search, stream.worker, link, attempt));
    if (!Succeeded(linked)) co_return linked;
    TG_AWAIT(stream.open, Start(link, stream.rpc, /*only=*/false, attempt.cancel));
    stream.sent = stream.begin;
  }
  while (stream.sent < end && stream.open.call->end() == nullptr) {
    const Span chunk{stream.sent, std::min(end, stream.sent + cluster_.settings().chunk_size)};
    TG_AWAIT(const Result<Bytes> data, bytes_.Read(chunk));
    if (!data) co_return Final(data.error());
    AddToChecksum(chunk.begin, data->view());
    TG_AWAIT(const bool written,
             stream.open.call->Write(WriteChunk(data->view()), /*last=*/false, attempt.cancel));
    if (!written) break;
    stream.sent = chunk.end;
    attempt.budget->ReportProgress(chunk.size(), stream.sent - stream.begin);
  }
  // Ending the writes would commit a stream that is short.
  TG_AWAIT(Outcome outcome, Confirm(stream, closes && stream.sent == end, attempt.cancel));
  if (!Succeeded(outcome)) stream.open = {};
  co_return outcome;
}

// Learns whether the worker has all that was sent.
Task<Outcome> FileWriter::Confirm(Stream& stream, bool closes, Cancellation cancel) {
  GrpcCall& call = *stream.open.call;
  const bool closed_before = stream.closed_at.contains(stream.worker);
  closes = closes && call.end() == nullptr;
  if (closes) {
    stream.closed_at.insert(stream.worker);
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
  TG_AWAIT_VOID(Drain(call, cancel));
  Outcome outcome = cluster_.JudgeWorker(stream.worker, stream.open);
  if (Succeeded(outcome) && !closes) {
    co_return FailedAttempt(Verdict::kTransient,
                            stream.open.link->server + " ended the stream early");
  }
  if (outcome.verdict != Verdict::kConflict) co_return outcome;
  // An earlier attempt has left this. If that did not commit the block, the completion will fail.
  if (closed_before && block_ && &stream == &*block_) co_return Outcome();
  co_return FailedAttempt(Verdict::kTransient, outcome.error->message());
}

void FileWriter::AddToChecksum(std::uint64_t offset, std::string_view data) {
  if (offset > checked_ || offset + data.size() <= checked_) return;
  crc32c_ = Crc32c(data.substr(checked_ - offset), crc32c_);
  checked_ = offset + data.size();
}

}  // namespace tidegate::internal::goosefs
