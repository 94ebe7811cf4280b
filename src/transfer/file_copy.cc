#include "transfer/file_copy.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/range.h"
#include "transfer/properties.h"
#include "transfer/stream.h"

namespace tidegate::transfer {
namespace {

constexpr std::uint64_t kLargestPrintedWhole = internal::kMiB;

using Carried = std::shared_ptr<Properties>;

void PutWhole(Job& job, const FileCopy& file, const Carried& properties, const GetResult& got,
              const Then<Copied>& then) {
  const auto on_put = [&job, &file, properties, got, then](const Result<PutResult>& put) {
    if (!put && properties->Relax(put.error())) return PutWhole(job, file, properties, got, then);
    if (!put) return then(put.error());
    job.progress().bytes_done += got.bytes.size();
    properties->Conclude({got.bytes.size(), put->revision}, then);
  };
  properties->Gather(
      got.info, [&job, &file, properties, bytes = got.bytes, then, on_put](const Status& gathered) {
        if (!gathered) return then(gathered.error());
        job.Await(file.to->root->store.Put(file.to_key, bytes, properties->put_options()), on_put);
      });
}

// One revision has one size, unless the server has unpacked what is stored as gzip.
Status CheckSize(const FileCopy& file, const ObjectInfo& read) {
  const bool same_revision = file.seen && !read.file && !read.revision.empty() &&
                             (read.revision == file.seen->revision ||
                              read.revision == fmt::format("W/\"{}\"", file.seen->revision));
  if (!same_revision || file.seen->size == read.size) return {};
  return MakeError(Code::kFailed, "{} came with {} bytes, but the store lists it with {}",
                   file.source_url(), read.size, file.seen->size);
}

// A server that unpacks an object cannot serve a range of it, which makes the client accept gzip.
void GetAndPut(Job& job, const FileCopy& file, bool ranged, Then<Copied> then) {
  GetOptions options;
  if (ranged) options.range = {0, file.size().value_or(0) + 1};
  job.Await(file.from->root->store.Get(file.from_key, options),
            [&job, &file, ranged, then = std::move(then)](const Result<GetResult>& got) {
              if (!got) return then(got.error());
              if (job.stopped()) return then(Stopped());
              const Status sized = CheckSize(file, got->info);
              if (!sized) return ranged ? then(sized.error()) : GetAndPut(job, file, true, then);
              // It was replaced by a larger one meanwhile.
              if (got->bytes.size() < got->info.size && ranged) {
                return GetAndPut(job, file, false, then);
              }
              PutWhole(job, file, std::make_shared<Properties>(job, file), *got, then);
            });
}

// Moves one piece at a time. A Reader fetches ahead and a Writer sends behind, so that is enough
// to keep both sides busy. The pending continuation owns the pump.
class Pump : public std::enable_shared_from_this<Pump> {
 public:
  Pump(Job& job, const FileCopy& file, Carried properties, Then<Copied> then,
       std::function<void()> on_spooled)
      : job_(job),
        file_(file),
        properties_(std::move(properties)),
        then_(std::move(then)),
        on_spooled_(std::move(on_spooled)) {}

  void Start() {
    // One request, where a Reader may need a second for the checksum.
    if (file_.from->root && !file_.to->root && file_.seen &&
        file_.seen->size <= kLargestPrintedWhole) {
      return job_.Await(file_.from->root->store.Get(file_.from_key), Next(&Pump::OnWhole));
    }
    if (file_.from->root) return OpenReader();
    input_ = std::make_unique<Stream>(job_, *file_.from);
    Prepare({});
  }

 private:
  // A continuation that goes on to `step`, or gives up at an error.
  template <class T>
  Then<T> Next(void (Pump::*step)(const T&)) {
    return [self = shared_from_this(), step](const Result<T>& result) {
      if (!result) return self->GiveUp(result.error());
      ((*self).*step)(*result);
    };
  }
  Then<void> Next(void (Pump::*step)()) {
    return [self = shared_from_this(), step](const Status& status) {
      if (!status) return self->GiveUp(status.error());
      ((*self).*step)();
    };
  }

  void OpenReader() {
    job_.Await(file_.from->root->store.OpenReader(file_.from_key), Next(&Pump::OnReader));
  }

  void OnReader(const Reader& reader) {
    if (const Status sized = CheckSize(file_, reader.info()); !sized) return GiveUp(sized.error());
    reader_ = std::make_unique<Reader>(reader);
    Prepare(reader.info());
  }

  void Prepare(const ObjectInfo& source) {
    if (!file_.to->root) return Read();
    properties_->Gather(source, Next(&Pump::Read));
  }

  void OnWhole(const GetResult& whole) {
    if (!CheckSize(file_, whole.info)) return OpenReader();
    OnPiece(whole.bytes);
  }

  void Read() {
    if (input_) return input_->Read(Next(&Pump::OnPiece));
    if (!reader_) return OnPiece({});
    job_.Await(reader_->Read(), Next(&Pump::OnPiece));
  }

  void OnPiece(const Bytes& piece) {
    // The signal that stops this job may also have ended the input early.
    if (job_.stopped()) return GiveUp(Stopped());
    if (const Status opened = OpenOutput(); !opened) return GiveUp(opened.error());
    if (piece.empty()) return Finish();
    piece_size_ = piece.size();
    if (output_) return output_->Write(piece, Next(&Pump::OnWritten));
    job_.Await(writer_->Write(piece), Next(&Pump::OnWritten));
  }

  Status OpenOutput() {
    if (output_ || writer_) return {};
    if (!file_.to->root) {
      output_ = std::make_unique<Stream>(job_, *file_.to);
      return {};
    }
    WriterOptions options = properties_->options();
    if (reader_) options.expected_size = reader_->info().size;
    TG_ASSIGN(Writer writer, file_.to->root->store.OpenWriter(file_.to_key, std::move(options)));
    writer_ = std::make_unique<Writer>(std::move(writer));
    return {};
  }

  void OnWritten() {
    moved_ += piece_size_;
    // What an upload has taken may only be in its buffer. Counting that would show a slow link as
    // a fast one.
    const bool buffered = reader_ && writer_ && !file_.to->is_local();
    Count(moved_ - (buffered ? std::min(moved_, file_.to->root->traits.max_buffer_bytes) : 0));
    Read();
  }

  void Count(std::uint64_t bytes) {
    job_.progress().bytes_done += bytes - std::exchange(counted_, bytes);
  }

  void Finish() {
    if (output_) return output_->Close(Next(&Pump::OnClosed));
    // A Finish that fails aborts the upload by itself.
    job_.Await(writer_->Finish(), Next(&Pump::OnPublished));
    writer_.reset();
    reader_.reset();
    // Such a store spools a large file, which then waits for a commit that it shares with others.
    const StoreTraits& traits = file_.to->root->traits;
    if (traits.groups_writes && moved_ > traits.part_size) on_spooled_();
  }

  void OnClosed() { then_(Copied{moved_}); }
  void OnPublished(const PutResult& put) {
    Count(moved_);
    properties_->Conclude({moved_, put.revision}, then_);
  }

  void GiveUp(const Error& error) {
    job_.progress().bytes_done -= counted_;
    reader_.reset();
    if (!writer_) return End(error);
    job_.AwaitCleanUp(writer_->Abort(),
                      [self = shared_from_this(), error](const Status&) { self->End(error); });
  }

  void End(const Error& error) {
    if (!properties_->Relax(error)) return then_(error);
    std::make_shared<Pump>(job_, file_, properties_, then_, on_spooled_)->Start();
  }

  Job& job_;
  const FileCopy& file_;
  Carried properties_;
  Then<Copied> then_;
  std::function<void()> on_spooled_;
  // One of each pair is used.
  std::unique_ptr<Reader> reader_;
  std::unique_ptr<Stream> input_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<Stream> output_;
  std::uint64_t piece_size_ = 0;
  std::uint64_t moved_ = 0;
  std::uint64_t counted_ = 0;  // In the job's progress.
};

}  // namespace

void CopyInsideStore(Job& job, const FileCopy& file, Then<Copied> then) {
  const CopyOptions options{.condition = file.condition,
                            .storage_class = file.verb == Verb::kMove ? file.storage_class : ""};
  job.Await(file.to->root->store.Copy(file.from_key, file.to_key, options),
            [&job, size = file.size().value_or(0), then = std::move(then)](Result<PutResult> put) {
              if (!put) return then(put.error());
              job.progress().bytes_done += size;
              then(Copied{size, std::move(put->revision)});
            });
}

void CopyWhole(Job& job, const FileCopy& file, Then<Copied> then) {
  GetAndPut(job, file, /*ranged=*/false, std::move(then));
}

void CopyInPieces(Job& job, const FileCopy& file, Then<Copied> then,
                  std::function<void()> on_spooled) {
  std::make_shared<Pump>(job, file, std::make_shared<Properties>(job, file), std::move(then),
                         std::move(on_spooled))
      ->Start();
}

}  // namespace tidegate::transfer
