#include "store/resumed_upload.h"

#include <map>
#include <set>
#include <utility>

#include "base/checksum.h"
#include "base/text.h"
#include "store/part_queue.h"

namespace tidegate::internal {
namespace {

// Each sends the whole file again.
constexpr int kMostFreshUploads = 2;
// A kill loses the parts in flight, so they are at most a twelfth of the file, or else so many.
constexpr std::uint64_t kPartsPerPartAtRisk = 12;
constexpr std::uint64_t kPartsAlwaysAllowed = 20;

ResumeJournal::Fields RecordOf(const PartReceipt& part) {
  return {std::to_string(part.number),
          part.tag,
          part.checksum,
          part.proof,
          std::to_string(part.progress.sent),
          std::to_string(part.progress.crc32c)};
}

std::optional<PartReceipt> ReceiptOf(const ResumeJournal::Fields& record) {
  if (record.size() != 6 || record[3].empty()) return std::nullopt;
  const auto number = ParseUnsigned(record[0]);
  const auto sent = ParseUnsigned(record[4]);
  const auto crc32c = ParseUnsigned(record[5]);
  if (!number || !sent || !crc32c || !std::in_range<int>(*number)) return std::nullopt;
  return PartReceipt{.tag = record[1],
                     .checksum = record[2],
                     .progress = {.sent = *sent, .crc32c = static_cast<std::uint32_t>(*crc32c)},
                     .number = static_cast<int>(*number),
                     .proof = record[3]};
}

class ResumedUpload : public PartQueue::Observer {
 public:
  ResumedUpload(StoreRef store, WriteTarget target, std::shared_ptr<const OpenFile> file,
                std::uint64_t size, ResumeJournal& journal,
                std::function<void(std::uint64_t)> on_sent)
      : store_(std::move(store)),
        target_(std::move(target)),
        file_(std::move(file)),
        size_(size),
        part_size_(ChoosePartSize(store_->provider->traits(), store_->settings.part_size, size)),
        journal_(journal),
        on_sent_(std::move(on_sent)) {}

  Task<Result<PutResult>> Run(Cancellation cancel) {
    TG_AWAIT(const Status checked, FindHeldParts(cancel));
    if (!checked) {
      if (journal_.KeepsAfter(checked.error())) co_return checked.error();
      AbortEarlier();
      TG_AWAIT_VOID(journal_.Remove());
      co_return checked.error();
    }
    if (held_.empty()) AbortEarlier();
    for (int fresh = 0;; held_.clear()) {
      const bool resumes = !held_.empty();
      const auto queue = std::make_shared<PartQueue>(store_, target_);
      queue->Observe(*this);
      if (!journal_.gives_up()) {
        queue->LimitPartsAtOnce(
            std::max(kPartsAlwaysAllowed, size_ / part_size_ / kPartsPerPartAtRisk));
      }
      if (resumes) queue->Resume(journal_.unfinished()[0], journal_.unfinished()[1]);
      TG_AWAIT(Result<PutResult> result, SendParts(*queue, cancel));
      // An earlier process may have completed it, and GCS then repeats its answer of that time.
      if (result && resumes && SpanOf(static_cast<int>(held_.size()) + 1).size() == 0) {
        TG_AWAIT(const auto now, store_->provider->Head(target_.key, /*urgent=*/true, cancel));
        if (!now || now->revision != result->revision) continue;
      }
      if (!result) {
        TG_AWAIT_VOID(queue->Suspend());
        const Error& error = result.error();
        const bool raced = store_->provider->NeedsNewUpload(error);
        // This is how stores say that an upload has expired, or lacks a part.
        const bool lost =
            resumes && (raced || (error.code() == Code::kFailed && !error.maybe_applied()));
        if (!raced && journal_.KeepsAfter(error)) co_return result;
        if (lost)
          store_->runtime.Warn(
              fmt::format("cannot resume the copy to {}{}, so it starts afresh: {}", store_->root,
                          target_.key, error.message()));
        TG_AWAIT(result, queue->Fail(error, cancel));
        const int most = std::min(kMostFreshUploads, store_->settings.retry.max_retries);
        if (lost || (raced && fresh++ < most)) continue;
      }
      TG_AWAIT_VOID(journal_.Remove());
      co_return result;
    }
  }

 private:
  Task<void> OnBegun(const Upload& upload) override {
    const auto token = upload.target.metadata.find(std::string(kWriteIdKey));
    return journal_.Restart(
        {upload.id, token == upload.target.metadata.end() ? "" : token->second});
  }

  Task<void> OnPart(const PartReceipt& part) override {
    return journal_.Add(std::vector(held_.contains(part.number) ? 0 : 1, RecordOf(part)));
  }

  Span SpanOf(int number) const {
    const std::uint64_t begin = std::min(size_, (number - 1) * part_size_);
    return {begin, std::min(size_, begin + part_size_)};
  }

  Task<Result<Bytes>> Read(Span span) const {
    const auto read = [&]() -> Result<Bytes> {
      std::string data(span.size(), '\0');
      TG_CHECK(file_->Read(span.begin, data));
      return Bytes(std::move(data));
    };
    TG_AWAIT_RETURN(RunBlocking(store_->runtime.loop, read));
  }

  Task<Status> FindHeldParts(Cancellation cancel) {
    if (journal_.unfinished().size() != 2) co_return Status();
    std::uint64_t bytes = 0;
    for (const auto& record : journal_.records()) {
      const auto part = ReceiptOf(record);
      if (!part || part->number < 1) continue;
      TG_CO_CHECK(cancel.Check());
      const Body body(file_, SpanOf(part->number));
      const auto matches = [&] {
        ChecksumCheck check(part->proof);
        body.Scan([&check](std::string_view piece) { check.Add(piece); });
        return check.active() && check.Finish();
      };
      TG_AWAIT(const bool same, RunBlocking(store_->runtime.loop, matches));
      on_sent_(0);
      if (!same) {
        held_.clear();
        co_return Status();
      }
      if (held_.emplace(part->number, *part).second) bytes += body.size();
    }
    if (!held_.empty()) journal_.ReportResumed(bytes);
    co_return Status();
  }

  void AbortEarlier() const {
    if (journal_.unfinished().empty() || Trim(journal_.unfinished()[0]).empty()) return;
    const auto earlier = std::make_shared<Upload>(Upload{{target_.key}, journal_.unfinished()[0]});
    Cleanup::Start(store_->runtime, "abort the earlier upload of " + store_->root + target_.key,
                   [store = store_, earlier](Cancellation limit) {
                     return store->provider->AbortUpload(*earlier, std::move(limit));
                   });
  }

  Task<Result<PutResult>> SendParts(PartQueue& queue, Cancellation cancel) {
    for (int number = 1; SpanOf(number).size() > 0; ++number) {
      TG_AWAIT_CHECK(SendPart(queue, number, cancel));
    }
    TG_AWAIT_RETURN(queue.Complete(std::move(cancel)));
  }

  Task<Status> SendPart(PartQueue& queue, int number, Cancellation cancel) {
    const Span span = SpanOf(number);
    const Body body(file_, span);
    const Callback count = [this, span] {
      on_sent_(counted_.insert(span.begin).second ? span.size() : 0);
    };
    if (const auto held = held_.find(number); held != held_.end()) {
      PartReceipt part = held->second;
      if (store_->provider->traits().parts_in_order && part.progress.sent < span.end) {
        const Span rest{std::max(part.progress.sent, span.begin), span.end};
        TG_AWAIT_ASSIGN(const Bytes unsent, Read(rest));
        part.progress.unsent = unsent.view();
      }
      TG_AWAIT_CHECK(queue.AddHeldPart(body, std::move(part), cancel));
    } else if (store_->provider->traits().streams_parts) {
      const Callback on_queue_moved = [this] { on_sent_(0); };
      TG_AWAIT_RETURN(queue.AddStreamedPart(body, count, on_queue_moved, cancel));
    } else {
      TG_AWAIT_ASSIGN(Bytes data, Read(span));
      TG_AWAIT_CHECK(queue.AddPart(std::move(data), cancel));
    }
    count();
    co_return Status();
  }

  StoreRef store_;
  WriteTarget target_;
  std::shared_ptr<const OpenFile> file_;
  std::uint64_t size_;
  std::uint64_t part_size_;
  ResumeJournal& journal_;
  std::function<void(std::uint64_t)> on_sent_;
  std::map<int, PartReceipt> held_;  // By the store, from an earlier process.
  std::set<std::uint64_t> counted_;  // The offsets of the parts that `on_sent_` was told of.
};

}  // namespace

Task<Result<PutResult>> PutFileResumably(StoreRef store, WriteTarget target,
                                         std::shared_ptr<const OpenFile> file, std::uint64_t size,
                                         ResumeJournal& journal,
                                         std::function<void(std::uint64_t)> on_sent,
                                         Cancellation cancel) {
  ResumedUpload upload(std::move(store), std::move(target), std::move(file), size, journal,
                       std::move(on_sent));
  TG_AWAIT_RETURN(upload.Run(std::move(cancel)));
}

}  // namespace tidegate::internal
