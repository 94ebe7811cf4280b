#include "store/put_from.h"

#include <utility>

#include "store/object_writer.h"
#include "store/ranged_download.h"
#include "store/reads.h"
#include "store/resumed_upload.h"
#include "store/writes.h"

namespace tidegate::internal {
namespace {

// Less is soon sent again, and not worth leaving behind.
constexpr std::uint64_t kSmallestResumed = 64 * kMiB;

// Counts the bytes that have moved, and cancels the copy if none has for too long.
class Watchdog {
 public:
  Watchdog(Loop& loop, Timeout longest_silence,
           std::shared_ptr<std::atomic<std::uint64_t>> progress, const Cancellation& cancel)
      : loop_(loop),
        progress_(std::move(progress)),
        scope_(cancel),
        timer_(loop),
        moved_at_(loop.Now()) {
    if (longest_silence) Watch(*longest_silence);
  }

  const Cancellation& token() const { return scope_.token(); }

  void OnMoved(std::uint64_t bytes) {
    moved_at_ = loop_.Now();
    if (progress_) *progress_ += bytes;
  }

 private:
  void Watch(Duration limit) {
    const Duration left = limit - (loop_.Now() - moved_at_);
    if (left > Duration::zero()) {
      timer_.Set(loop_.Now() + std::min(left, kLongestWait), [this, limit] { Watch(limit); });
    } else {
      scope_.Cancel(MakeError(Code::kTimeout, "the timeout of {} ran out", FormatDuration(limit)));
    }
  }

  Loop& loop_;
  std::shared_ptr<std::atomic<std::uint64_t>> progress_;
  CancelSource scope_;
  Timer timer_;
  TimePoint moved_at_;
};

Task<Status> PassOn(ObjectReader& reader, ObjectWriter& writer,
                    const std::function<void(std::uint64_t)>& on_moved, Cancellation cancel) {
  while (true) {
    TG_AWAIT_ASSIGN(const Bytes piece, reader.Read(cancel));
    if (piece.empty()) co_return Status();
    TG_AWAIT_CHECK(writer.Write(piece, cancel));
    if (on_moved) on_moved(piece.size());
  }
}

}  // namespace

Task<Result<PutResult>> WriteRest(StoreRef store, WriteTarget target, ObjectReader& reader,
                                  std::function<void(std::uint64_t)> on_moved,
                                  Cancellation cancel) {
  ObjectWriter writer(std::move(store), std::move(target), reader.info().size);
  TG_AWAIT(const Status passed, PassOn(reader, writer, on_moved, cancel));
  if (passed) TG_AWAIT_RETURN(writer.Finish(std::move(cancel)));
  TG_AWAIT_VOID(writer.Abort(std::move(cancel)));
  co_return passed.error();
}

PutPath ChoosePutPath(const StoreContext& store, const StoreContext& source, std::uint64_t size) {
  if (source.provider->files() != nullptr) {
    const bool streams = store.provider->traits().streams_parts && size > store.settings.part_size;
    return streams ? PutPath::kPartsFromFile : PutPath::kBuffered;
  }
  const bool streams = store.provider->files() != nullptr && size > source.settings.part_size;
  return streams ? PutPath::kRangesIntoFile : PutPath::kBuffered;
}

bool CanResume(const StoreContext& store, const StoreContext& source, std::uint64_t size) {
  if (size < kSmallestResumed) return false;
  if (source.provider->files() == nullptr) {
    return ChoosePutPath(store, source, size) == PutPath::kRangesIntoFile;
  }
  return store.provider->traits().uploads_outlive_process && size > store.settings.part_size;
}

Task<Result<PutResult>> PutFrom(StoreRef store, StoreRef source, ObjectInfo object,
                                WriteTarget target, Timeout longest_silence,
                                std::shared_ptr<std::atomic<std::uint64_t>> progress,
                                ResumeOptions resume, Cancellation cancel) {
  if (!source) co_return Error(Code::kUnsupported, "the source was opened by another client");
  TG_CO_ASSIGN(target, CheckWriteTarget(*store, std::move(target)));
  TG_CO_ASSIGN(std::string source_key, source->WholeKey(object.key));
  Watchdog watchdog(store->runtime.loop, longest_silence, std::move(progress), cancel);
  const std::function<void(std::uint64_t)> on_moved = [&watchdog](std::uint64_t bytes) {
    watchdog.OnMoved(bytes);
  };
  const PutPath path = ChoosePutPath(*store, *source, object.size);
  std::shared_ptr<const OpenFile> file;
  const bool resumes =
      !resume.folder.empty() && !object.revision.empty() && CanResume(*store, *source, object.size);
  if (path == PutPath::kPartsFromFile || (resumes && path == PutPath::kBuffered)) {
    TG_AWAIT_ASSIGN(file, source->provider->files()->Open(std::move(source_key), object.revision,
                                                          watchdog.token()));
  }
  std::unique_ptr<ResumeJournal> journal;
  if (resumes) {
    TG_AWAIT(journal, ResumeJournal::Open(resume, *store, target, *source, object));
  }
  if (path == PutPath::kRangesIntoFile) {
    TG_AWAIT_RETURN(DownloadRanges(std::move(source), std::move(object), std::move(store),
                                   std::move(target), journal.get(), on_moved, watchdog.token()));
  }
  if (journal) {
    TG_AWAIT_RETURN(PutFileResumably(std::move(store), std::move(target), std::move(file),
                                     object.size, *journal, on_moved, watchdog.token()));
  }
  if (path == PutPath::kPartsFromFile) {
    TG_AWAIT_RETURN(PutFile(std::move(store), std::move(target), std::move(file), object.size,
                            on_moved, watchdog.token()));
  }
  GetOptions options{.condition = Pinned(object)};
  TG_AWAIT_ASSIGN(const auto reader, ObjectReader::Open(std::move(source), object.key,
                                                        std::move(options), watchdog.token()));
  TG_CO_CHECK(CheckSameRevision(reader->info(), object));
  TG_AWAIT_RETURN(
      WriteRest(std::move(store), std::move(target), *reader, on_moved, watchdog.token()));
}

}  // namespace tidegate::internal
