#include "store/ranged_download.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/checksum.h"
#include "base/text.h"
#include "store/reads.h"
#include "store/upload_session.h"

namespace tidegate::internal {
namespace {

// The time that a range takes to bring this much is the measure of the link.
constexpr std::uint64_t kMeasuredBytes = 2 * kMiB;
constexpr std::uint64_t kLeasedBlock = 2 * kMiB;  // Buffer reuses memory of this size.
// With this much of a file waiting for the disk, more ranges would not help.
constexpr std::uint64_t kLargeBacklog = 2 * kLeasedBlock;

class RangedDownload {
 public:
  // `upload` has begun, and outlives this.
  RangedDownload(StoreRef source, ObjectInfo object, FileAccess& files, const Upload& upload,
                 ResumeJournal* journal, std::function<void(std::uint64_t)> on_arrived,
                 const Cancellation& cancel)
      : source_(std::move(source)),
        object_(std::move(object)),
        files_(files),
        upload_(upload),
        journal_(journal),
        on_arrived_(std::move(on_arrived)),
        stop_(cancel),
        tasks_(source_->runtime.loop),
        range_written_(source_->runtime.loop) {}

  Task<Status> Run() {
    TG_AWAIT_ASSIGN(const std::vector<Span> missing, FindMissing());
    tasks_.Spawn(StopIfFails(Verify()));
    for (const Span& span : missing) TG_AWAIT_VOID(StopIfFails(StartRanges(span)));
    TG_AWAIT_VOID(tasks_.Join());
    co_return stop_.token().Check();
  }

 private:
  class Sink;
  // Of a block that is not yet written.
  struct Owner {
    Sink* sink;
    std::uint64_t size;
    BufferBudget::Lease lease;
  };

  // Cuts one range into blocks for the file. While the disk is behind, they wait in the store's
  // buffer, since pausing a reply costs more. It is full once that has no room.
  class Sink final : public ReadSink {
   public:
    Sink(RangedDownload& download, Span span, LinkWindow::Slot& slot)
        : download_(download), span_(span), slot_(slot), drained_(download.source_->runtime.loop) {
      ++download_.source_->runtime.buffers.streams;
    }
    Sink(const Sink&) = delete;
    Sink& operator=(const Sink&) = delete;
    ~Sink() override { --download_.source_->runtime.buffers.streams; }

    void OnStart(const ObjectInfo& info) override {
      const Status same = CheckSameRevision(info, download_.object_);
      if (!same) download_.stop_.Cancel(same.error());
    }

    void OnData(std::string_view data) override {
      download_.source_->downlink.NoteMovement();
      while (!data.empty() && queued_ < span_.size()) {
        if (block_.empty()) OpenBlock();
        const std::string_view part = data.substr(0, block_size_ - block_.size());
        block_.Append(part);
        data.remove_prefix(part.size());
        download_.on_arrived_(part.size());
        if (block_.size() == block_size_) Queue(block_.Take());
      }
    }

    bool full() const override { return queued_ - written_ - leased_ >= window(); }

    Task<Status> WaitForRoom(Cancellation cancel) override {
      while (full()) TG_AWAIT_CHECK(drained_.Wait(cancel));
      co_return Status();
    }

    void Queue(Bytes block) {
      const std::uint64_t offset = span_.begin + std::exchange(queued_, queued_ + block.size());
      const std::uint64_t measured =
          std::min(kMeasuredBytes, download_.source_->settings.part_size);
      if (download_.backlog_ >= kLargeBacklog) slot_.OnBacklog();
      if (queued_ >= measured) slot_.Measure(queued_);
      if (lease_) leased_ += block.size();
      Owner owner{this, block.size(), std::move(lease_)};
      download_.Write({offset, std::move(block)}, std::move(owner));
    }

    void OnWritten(const Owner& block) {
      written_ += block.size;
      if (block.lease) leased_ -= block.size;
      if (!full()) drained_.NotifyAll();
    }

    // Waits until the writer holds nothing of it, and says whether that was the whole range.
    Task<bool> Flush() {
      while (written_ < queued_) TG_AWAIT_VOID(drained_.Wait({}));
      co_return written_ == span_.size();
    }

   private:
    std::uint64_t window() const { return download_.source_->buffers.WindowWithoutLease(); }

    void OpenBlock() {
      lease_ = download_.source_->buffers.ForReadAhead(kLeasedBlock);
      block_size_ = std::min(lease_ ? kLeasedBlock : window() / 2, span_.size() - queued_);
      block_.Reserve(block_size_);
    }

    RangedDownload& download_;
    Span span_;
    LinkWindow::Slot& slot_;
    Buffer block_;
    std::uint64_t block_size_ = 0;
    BufferBudget::Lease lease_;  // Of `block_`.
    std::uint64_t queued_ = 0;
    std::uint64_t written_ = 0;
    std::uint64_t leased_ = 0;  // Of the bytes that are queued and not written.
    Notifier drained_;
  };

  Task<void> StopIfFails(Task<Status> work) {
    const Status done = co_await work;
    if (!done) stop_.Cancel(done.error());
  }

  // Counts the blocks in the journal as arrived, if they are intact, and gives what lies between.
  Task<Result<std::vector<Span>>> FindMissing() {
    std::multimap<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> blocks;
    for (std::size_t i = 0; journal_ != nullptr && i < journal_->records().size(); ++i) {
      const ResumeJournal::Fields& record = journal_->records()[i];
      if (record.size() != 3) continue;
      const auto begin = ParseUnsigned(record[0]);
      const auto end = ParseUnsigned(record[1]);
      const auto crc = ParseUnsigned(record[2]);
      if (!begin || !end || !crc || *begin >= *end || *end > object_.size) continue;
      blocks.emplace(*begin, std::pair(*end, *crc));
    }
    std::vector<Span> missing;
    std::uint64_t at = 0;
    std::uint64_t held = 0;
    for (const auto& [begin, rest] : blocks) {
      if (begin < at) continue;
      const Span block{begin, rest.first};
      std::uint32_t crc = 0;
      const auto add = [&crc](std::string_view piece) { crc = Crc32c(piece, crc); };
      TG_AWAIT(const Status scanned, files_.ScanWritten(upload_, block, add, stop_.token()));
      TG_CO_CHECK(stop_.token().Check());
      const bool intact = scanned && crc == rest.second;
      on_arrived_(intact ? block.size() : 0);
      if (!intact) continue;
      missing.push_back({std::exchange(at, block.end), block.begin});
      unverified_.emplace(block.begin, block);
      held += block.size();
    }
    missing.push_back({at, object_.size});
    if (held > 0) journal_->ReportResumed(held);
    co_return missing;
  }

  Task<Status> StartRanges(Span whole) {
    const Callback on_queue_moved = [this] { on_arrived_(0); };
    for (std::uint64_t at = whole.begin; at < whole.end; at += source_->settings.part_size) {
      TG_AWAIT_ASSIGN(auto slot, source_->downlink.Enter(on_queue_moved, stop_.token()));
      const Span span{at, std::min(whole.end, at + source_->settings.part_size)};
      tasks_.Spawn(StopIfFails(Fetch(span, std::move(slot))));
    }
    co_return Status();
  }

  Task<Status> Fetch(Span span, std::unique_ptr<LinkWindow::Slot> slot) {
    Sink sink(*this, span, *slot);
    TG_AWAIT(auto got,
             GetPiece(source_, object_.key, span.range(), Pinned(object_), stop_.token(), &sink));
    if (got) sink.OnStart(got->info);
    // A short reply comes whole.
    if (got && !got->bytes.empty()) {
      on_arrived_(got->bytes.size());
      sink.Queue(std::move(got->bytes));
    }
    TG_AWAIT(const bool whole, sink.Flush());
    TG_CO_CHECK(got);
    if (!whole) co_return Error(Code::kFailed, "the store sent fewer bytes than were asked for");
    unverified_.emplace(span.begin, span);
    range_written_.NotifyAll();
    co_return Status();
  }

  void Write(PlacedBytes block, Owner owner) {
    if (journal_ != nullptr) {
      unrecorded_.push_back({std::to_string(block.offset),
                             std::to_string(block.offset + owner.size),
                             std::to_string(Crc32c(block.bytes.view()))});
    }
    backlog_ += owner.size;
    owners_.push_back(std::move(owner));
    unwritten_.push_back(std::move(block));
    if (!std::exchange(writing_, true)) tasks_.Spawn(WriteBlocks());
  }

  // One write at a time, since several to one file would only contend for its lock.
  Task<void> WriteBlocks() {
    while (!unwritten_.empty()) {
      const auto owners = std::exchange(owners_, {});
      auto records = std::exchange(unrecorded_, {});
      TG_AWAIT_VOID(
          StopIfFails(files_.WriteAt(upload_, std::exchange(unwritten_, {}), stop_.token())));
      if (journal_ != nullptr && !stop_.token().cancelled()) {
        tasks_.Spawn(journal_->Add(std::move(records)));
      }
      for (const Owner& owner : owners) {
        backlog_ -= owner.size;
        owner.sink->OnWritten(owner);
      }
    }
    writing_ = false;
  }

  // Most checksums need the bytes in order, so they are read back, while they are still cached.
  Task<Status> Verify() {
    TG_AWAIT_ASSIGN(std::string checksum, LearnChecksum(source_, object_, stop_.token()));
    ChecksumCheck check(std::move(checksum));
    const std::function<void(std::string_view)> add = [&check](std::string_view piece) {
      check.Add(piece);
    };
    for (std::uint64_t at = 0; at < object_.size;) {
      while (!unverified_.contains(at)) TG_AWAIT_CHECK(range_written_.Wait(stop_.token()));
      const Span span = unverified_.extract(at).mapped();
      if (check.active()) TG_AWAIT_CHECK(files_.ScanWritten(upload_, span, add, stop_.token()));
      on_arrived_(0);
      at = span.end;
    }
    co_return check.Finish();
  }

  StoreRef source_;
  const ObjectInfo object_;
  FileAccess& files_;
  const Upload& upload_;
  ResumeJournal* journal_;
  std::function<void(std::uint64_t)> on_arrived_;
  CancelSource stop_;  // By the first failure.
  TaskGroup tasks_;

  std::vector<PlacedBytes> unwritten_;
  std::vector<Owner> owners_;                      // Of each of those.
  std::vector<ResumeJournal::Fields> unrecorded_;  // Likewise, if there is a journal.
  std::uint64_t backlog_ = 0;                      // Their bytes, and those that are being written.
  bool writing_ = false;
  std::map<std::uint64_t, Span> unverified_;  // Ranges that are in the file, by their offsets.
  Notifier range_written_;
};

// Opens the file that `journal` names, or else a new one.
Task<Result<UploadSession>> OpenTarget(StoreRef disk, WriteTarget target, std::uint64_t size,
                                       ResumeJournal* journal, Cancellation cancel) {
  if (journal != nullptr && !journal->unfinished().empty()) {
    Upload upload{target, journal->unfinished().front()};
    UploadSession earlier(disk, std::move(upload));
    TG_AWAIT(const Status found, disk->provider->files()->TakeUp(earlier.upload(), size, cancel));
    if (found && !journal->records().empty()) co_return earlier;
    if (found) TG_AWAIT_VOID(earlier.Abort({}));
  }
  Upload upload{std::move(target)};
  UploadSession file(std::move(disk), std::move(upload));
  TG_AWAIT(const Status begun, file.Begin(cancel));
  if (!begun) {
    if (journal != nullptr && !cancel.cancelled()) TG_AWAIT_VOID(journal->Remove());
    co_return begun.error();
  }
  if (journal != nullptr) {
    ResumeJournal::Fields name(1, file.upload().id);
    TG_AWAIT_VOID(journal->Restart(std::move(name)));
  }
  co_return file;
}

}  // namespace

Task<Result<PutResult>> DownloadRanges(StoreRef source, ObjectInfo object, StoreRef disk,
                                       WriteTarget target, ResumeJournal* journal,
                                       std::function<void(std::uint64_t)> on_arrived,
                                       Cancellation cancel) {
  TG_AWAIT_ASSIGN(UploadSession file, OpenTarget(disk, target, object.size, journal, cancel));
  RangedDownload download(std::move(source), std::move(object), *disk->provider->files(),
                          file.upload(), journal, std::move(on_arrived), cancel);
  TG_AWAIT(const Status filled, download.Run());
  Result<PutResult> published = filled ? Result<PutResult>(PutResult()) : filled.error();
  if (filled) {
    std::vector<PartReceipt> no_parts;
    TG_AWAIT(published, file.Complete(std::move(no_parts), target.condition, cancel));
  }
  if (!published && journal != nullptr && journal->KeepsAfter(published.error())) {
    disk->provider->LeaveUpload(file.upload());
    co_return published;
  }
  if (!published) TG_AWAIT_VOID(file.Abort({}));
  if (journal != nullptr) TG_AWAIT_VOID(journal->Remove());
  co_return published;
}

}  // namespace tidegate::internal
