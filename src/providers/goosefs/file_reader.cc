#include "providers/goosefs/file_reader.h"

#include <algorithm>
#include <utility>

#include "base/buffer.h"
#include "providers/goosefs/verdict.h"
#include "retry/time_budget.h"

namespace tidegate::internal::goosefs {
namespace {

constexpr int kMostRestartsOfRead = 3;

// Reads a span of one file, block by block. A retry goes on where the bytes stopped.
class SpanReader {
 public:
  SpanReader(Cluster& cluster, const std::string& key, const File& file, Span span)
      : cluster_(cluster), key_(key), file_(file), span_(span) {}

  Task<Status> Run(Cancellation cancel) {
    if (file_.block_size == 0 || (file_.length - 1) / file_.block_size >= file_.block_ids.size()) {
      co_return MalformedReply("a file has too few blocks for its length");
    }
    bytes_.Reserve(std::min(span_.size(), kMaxReplyBytes));
    while (position() < span_.end) {
      index_ = position() / file_.block_size;
      block_end_ = position() + std::min(span_.end - position(),
                                         file_.block_size - position() % file_.block_size);
      TG_AWAIT_CHECK(ReadFromBlock(cancel));
    }
    co_return Status();
  }

  bool used_backing_store() const { return used_backing_store_; }
  Bytes Take() { return bytes_.Take(); }

 private:
  std::uint64_t position() const { return span_.begin + bytes_.size(); }
  std::uint64_t InBlock(std::uint64_t offset) const { return offset - index_ * file_.block_size; }

  // A worker that lacks the block has given a final answer, so the next one gets a new request.
  Task<Status> ReadFromBlock(Cancellation cancel) {
    search_ = {.block_id = file_.block_ids[index_]};
    if (const auto listed = file_.locations.find(search_.block_id);
        listed != file_.locations.end()) {
      search_.locations = listed->second;
    }
    const auto read_once = [this](Attempt attempt) { return ReadOnce(std::move(attempt)); };
    while (true) {
      const std::size_t misses = misses_;
      RequestPlan plan{.admission = Admission{RequestClass::kRead, key_, block_end_ - position()},
                       .is_read = true};
      TG_AWAIT(Status read, cluster_.Run("get", key_, std::move(plan), read_once, cancel));
      if (read || read.error().code() != Code::kNotFound || misses_ == misses) co_return read;
    }
  }

  // A first attempt and its hedge may run at once. Only the one that claims the reply adds bytes.
  Task<Outcome> ReadOnce(Attempt attempt) {
    std::string address;
    std::shared_ptr<Link> link;
    TG_AWAIT(Outcome outcome, cluster_.ChooseWorker(search_, address, link, attempt));
    if (!Succeeded(outcome)) co_return outcome;
    const bool backed = file_.is_backed() && std::ranges::count(search_.locations, address) == 0;
    const std::uint64_t start = position();
    Rpc rpc = ReadBlock(file_, index_, {InBlock(start), InBlock(block_end_)},
                        cluster_.settings().chunk_size, backed);
    TG_AWAIT(const OpenCall open, Start(link, std::move(rpc), /*only=*/false, attempt.cancel));
    bool claimed = false;
    while (true) {
      TG_AWAIT(const auto message, open.call->Read(attempt.cancel));
      if (!message) break;
      claimed = attempt.claim_reply(block_end_ - start >= kMiB);
      if (!claimed) co_return Final({Code::kCancelled, "another attempt was answered first"});
      used_backing_store_ = used_backing_store_ || backed;
      if (const Status added = Add(*message, attempt); !added) co_return Final(added.error());
      TG_AWAIT_VOID(open.call->Write(ReadAcknowledgement(InBlock(position())),
                                     /*last=*/position() == block_end_, attempt.cancel));
    }
    if (claimed && position() == block_end_) co_return Outcome();
    // A hedge that fails leaves the first attempt to run on.
    if (!attempt.is_hedge && !attempt.cancel.cancelled()) attempt.claim_reply(false);
    outcome = JudgeShortRead(address, open, backed);
    outcome.advanced = claimed && position() > start;
    co_return outcome;
  }

  Status Add(std::string_view message, const Attempt& attempt) {
    TG_ASSIGN(const std::string_view data, ReadChunk(message));
    if (data.size() > block_end_ - position()) {
      return MalformedReply("a worker sent more bytes than were asked for");
    }
    bytes_.Append(data);
    attempt.budget->ReportProgress(data.size(), bytes_.size());
    return {};
  }

  Outcome JudgeShortRead(const std::string& address, const OpenCall& open, bool backed) {
    Outcome outcome = cluster_.JudgeWorker(address, open);
    if (Succeeded(outcome)) {
      // The backing store may hold a shorter file by now, which another attempt would not mend.
      return FailedAttempt(backed ? Verdict::kPermanent : Verdict::kTransient,
                           open.link->server + " sent fewer bytes than were asked for");
    }
    if (outcome.verdict != Verdict::kNotFound || backed) return outcome;
    // This worker has not cached the block.
    ++misses_;
    if (file_.is_backed()) {
      search_.locations.clear();
    } else {
      search_.ruled_out.insert(address);
    }
    return outcome;
  }

  Cluster& cluster_;
  const std::string& key_;
  const File& file_;
  Span span_;
  Buffer bytes_;
  bool used_backing_store_ = false;

  // Of the block that is being read.
  std::size_t index_ = 0;
  std::uint64_t block_end_ = 0;  // In the file, and no further than the span.
  WorkerSearch search_;
  std::size_t misses_ = 0;
};

// Whether the cause may be that the file was replaced or deleted.
bool MayBeStale(const Error& error) {
  return error.code() == Code::kNotFound || error.code() == Code::kFailed ||
         error.code() == Code::kUnavailable;
}

}  // namespace

ObjectInfo InfoOf(const File& file) {
  ObjectInfo info;
  info.size = file.length;
  info.revision = std::to_string(file.id);
  info.modified = file.modified;
  return info;
}

Task<Result<File>> StatObject(Cluster& cluster, std::string key, bool urgent, Cancellation cancel) {
  TG_AWAIT(Result<File> file, cluster.Stat(std::move(key), urgent, std::move(cancel)));
  if (file ? file->is_object() : file.error().code() != Code::kNotFound) co_return file;
  if (!file) co_return Error(Code::kNotFound, "not found", file.error().details());
  if (!file->folder) co_return Error(Code::kNotFound, "not found: it is still being written");
  // As on Azure, this status tells a directory from nothing.
  co_return Error(Code::kNotFound, "not found: it is a directory", {.http_status = 200});
}

Task<Result<GetResult>> ReadFile(Cluster& cluster, Quota& memory, std::string key, Range range,
                                 Condition condition, Cancellation cancel) {
  TG_AWAIT_ASSIGN(File file, StatObject(cluster, key, /*urgent=*/false, cancel));
  for (int restarts = 0; restarts <= kMostRestartsOfRead; ++restarts) {
    GetResult got;
    got.info = InfoOf(file);
    TG_CO_CHECK(CheckCondition(condition, &got.info.revision));
    const Span span = Clip(range, file.length);
    if (span.size() == 0) co_return got;

    TG_AWAIT_ASSIGN(const Quota::Lease lease, memory.Take(span.size(), cancel));
    SpanReader reader(cluster, key, file, span);
    TG_AWAIT(const Status read, reader.Run(cancel));
    got.bytes = reader.Take();
    if (read && !reader.used_backing_store()) co_return got;
    if (!read && !MayBeStale(read.error())) co_return read.error();

    TG_AWAIT(Result<File> now, StatObject(cluster, key, /*urgent=*/true, cancel));
    if (!now) co_return read || now.error().code() == Code::kNotFound ? now.error() : read.error();
    const bool same = now->id == file.id && now->length == file.length;
    if (same && read) co_return got;
    if (same && now->is_backed() == file.is_backed()) {
      if (read.error().code() != Code::kNotFound) co_return read.error();
      co_return CausedBy(
          Code::kFailed,
          fmt::format("the file's bytes are missing from the {}: {}",
                      file.is_backed() ? "backing store" : "cache, and it was never persisted",
                      read.error().message()),
          read.error());
    }
    file = *std::move(now);
  }
  co_return Error(Code::kPreconditionFailed, "the file kept being replaced while it was read");
}

}  // namespace tidegate::internal::goosefs
