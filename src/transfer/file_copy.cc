#include "transfer/file_copy.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/range.h"
#include "transfer/content_type.h"
#include "transfer/stream.h"

namespace tidegate::transfer {
namespace {

constexpr std::uint64_t kLargestPrintedWhole = internal::kMiB;

// Local files neither give nor take a content type and metadata.
template <class Options>
Options WithAttributes(const FileCopy& file, const ObjectInfo& source) {
  Options options{.condition = file.condition()};
  if (file.to->is_local() || !file.to->root->takes_metadata) return options;
  if (!file.from->is_local()) {
    options.content_type = source.content_type;
    options.metadata = source.metadata;
  }
  if (options.content_type.empty()) options.content_type = ContentTypeOf(file.to_key);
  if (options.content_type.empty()) options.content_type = ContentTypeOf(file.from_key);
  return options;
}

void Publish(Job& job, Future<PutResult> write, std::uint64_t size, Then<Copied> then) {
  job.Await(std::move(write), [&job, size, then = std::move(then)](Result<PutResult> put) {
    if (!put) return then(put.error());
    job.progress().bytes_done += size;
    then(Copied{size, std::move(put->revision)});
  });
}

// Moves one piece at a time. A Reader fetches ahead and a Writer sends behind, so that is enough
// to keep both sides busy. The pending continuation owns the pump.
class Pump : public std::enable_shared_from_this<Pump> {
 public:
  Pump(Job& job, const FileCopy& file, Then<Copied> then, std::function<void()> on_spooled)
      : job_(job), file_(file), then_(std::move(then)), on_spooled_(std::move(on_spooled)) {}

  void Start() {
    // One request, where a Reader may need a second for the checksum.
    if (file_.from->root && !file_.to->root && file_.size && *file_.size <= kLargestPrintedWhole) {
      return job_.Await(file_.from->root->store.Get(file_.from_key), Next(&Pump::OnWhole));
    }
    if (file_.from->root) {
      return job_.Await(file_.from->root->store.OpenReader(file_.from_key), Next(&Pump::OnReader));
    }
    input_ = std::make_unique<Stream>(job_, *file_.from);
    Read();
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

  void OnReader(const Reader& reader) {
    reader_ = std::make_unique<Reader>(reader);
    Read();
  }

  void OnWhole(const GetResult& whole) { OnPiece(whole.bytes); }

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
    auto options = WithAttributes<WriterOptions>(file_, reader_ ? reader_->info() : ObjectInfo());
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
    Count(moved_ - (buffered ? std::min(moved_, file_.to->root->store_buffer_bytes) : 0));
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
    if (moved_ > file_.to->root->spools_above.value_or(moved_)) on_spooled_();
  }

  void OnClosed() { then_(Copied{moved_}); }
  void OnPublished(const PutResult& put) {
    Count(moved_);
    then_(Copied{moved_, put.revision});
  }

  void GiveUp(const Error& error) {
    job_.progress().bytes_done -= counted_;
    reader_.reset();
    if (!writer_) return then_(error);
    job_.AwaitCleanUp(writer_->Abort(),
                      [self = shared_from_this(), error](const Status&) { self->then_(error); });
  }

  Job& job_;
  const FileCopy& file_;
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
  Publish(job,
          file.to->root->store.Copy(file.from_key, file.to_key, {.condition = file.condition()}),
          file.size.value_or(0), std::move(then));
}

void CopyWhole(Job& job, const FileCopy& file, Then<Copied> then) {
  job.Await(file.from->root->store.Get(file.from_key),
            [&job, &file, then = std::move(then)](const Result<GetResult>& got) {
              if (!got) return then(got.error());
              if (job.stopped()) return then(Stopped());
              auto options = WithAttributes<PutOptions>(file, got->info);
              Publish(job, file.to->root->store.Put(file.to_key, got->bytes, std::move(options)),
                      got->bytes.size(), then);
            });
}

void CopyInPieces(Job& job, const FileCopy& file, Then<Copied> then,
                  std::function<void()> on_spooled) {
  std::make_shared<Pump>(job, file, std::move(then), std::move(on_spooled))->Start();
}

}  // namespace tidegate::transfer
