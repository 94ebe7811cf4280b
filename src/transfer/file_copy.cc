#include "transfer/file_copy.h"

#include <algorithm>
#include <utility>

#include "base/range.h"
#include "transfer/properties.h"
#include "transfer/stream.h"

namespace tidegate::transfer {
namespace {

constexpr std::uint64_t kLargestPrintedWhole = internal::kMiB;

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
Task<Result<GetResult>> GetWhole(Job& job, const FileCopy& file) {
  for (bool ranged = false;; ranged = !ranged) {
    GetOptions options;
    if (ranged) options.range = {0, file.size().value_or(0) + 1};
    TG_AWAIT_ASSIGN(GetResult got, job.Await(file.from->root->store.Get(file.from_key, options)));
    if (job.stopped()) co_return Stopped();
    const Status sized = CheckSize(file, got.info);
    if (!sized && ranged) co_return sized.error();
    // A range falls short of an object that was replaced by a larger one meanwhile.
    if (sized && (!ranged || got.bytes.size() >= got.info.size)) co_return got;
  }
}

Task<Result<PutResult>> PutMetered(Job& job, const FileCopy& file, const ObjectInfo& source,
                                   PutOptions write) {
  Job::Meter meter(job);
  const PutFromOptions options{std::move(write), meter.bytes(), job.resume()};
  TG_AWAIT(auto put, job.Await(file.to->root->store.PutFrom(file.from->root->store, source,
                                                            file.to_key, options)));
  meter.Settle(put ? source.size : 0);
  co_return put;
}

// One attempt to copy a piece at a time. A Reader fetches ahead and a Writer sends behind, so that
// is enough to keep both sides busy.
class Pump {
 public:
  Pump(Job& job, const FileCopy& file, Properties& properties)
      : job_(job), file_(file), properties_(properties) {}

  Task<Result<Copied>> Run(const std::function<void()>& on_spooled) {
    TG_AWAIT(auto copied, Copy(on_spooled));
    if (copied) co_return copied;
    Count(0);
    reader_.reset();
    if (writer_) TG_AWAIT_VOID(job_.AwaitCleanUp(writer_->Abort()));
    co_return copied;
  }

 private:
  Task<Result<Copied>> Copy(const std::function<void()>& on_spooled) {
    TG_AWAIT_CHECK(OpenInput());
    if (file_.to->root) TG_AWAIT_CHECK(properties_.Gather(reader_ ? reader_->info() : no_info_));
    while (true) {
      TG_AWAIT_ASSIGN(const Bytes piece, Read());
      // The signal that stops this job may also have ended the input early.
      if (job_.stopped()) co_return Stopped();
      TG_CO_CHECK(OpenOutput());
      if (piece.empty()) break;
      TG_AWAIT_CHECK(Write(piece));
      moved_ += piece.size();
      // What an upload has taken may only be in its buffer. Counting that would show a slow link as
      // a fast one.
      const bool buffered = reader_ && writer_ && !file_.to->is_local();
      Count(moved_ - (buffered ? std::min(moved_, file_.to->root->traits.max_buffer_bytes) : 0));
    }
    if (output_) {
      TG_AWAIT_CHECK(output_->Close());
      co_return Copied{moved_};
    }
    // A Finish that fails aborts the upload by itself.
    const Future<PutResult> finished = writer_->Finish();
    writer_.reset();
    reader_.reset();
    // Such a store spools a large file, which then waits for a commit that it shares with others.
    const StoreTraits& traits = file_.to->root->traits;
    if (traits.groups_writes && moved_ > traits.part_size) on_spooled();
    TG_AWAIT_ASSIGN(PutResult put, job_.Await(finished));
    Count(moved_);
    co_return Copied{moved_, std::move(put.revision)};
  }

  Task<Status> OpenInput() {
    if (!file_.from->root) {
      input_.emplace(job_, *file_.from);
      co_return Status();
    }
    const Store& store = file_.from->root->store;
    // One request, where a Reader may need a second for the checksum.
    if (!file_.to->root && file_.seen && file_.seen->size <= kLargestPrintedWhole) {
      TG_AWAIT_ASSIGN(const GetResult got, job_.Await(store.Get(file_.from_key)));
      whole_ = got.bytes;
      if (CheckSize(file_, got.info)) co_return Status();
    }
    TG_AWAIT_ASSIGN(reader_, job_.Await(store.OpenReader(file_.from_key)));
    co_return CheckSize(file_, reader_->info());
  }

  Task<Result<Bytes>> Read() {
    if (input_) return input_->Read();
    if (reader_) return job_.Await(reader_->Read());
    return internal::Ready<Result<Bytes>>(std::exchange(whole_, {}));
  }

  Status OpenOutput() {
    if (output_ || writer_) return {};
    if (!file_.to->root) {
      output_.emplace(job_, *file_.to);
      return {};
    }
    WriterOptions options = properties_.options();
    if (reader_) options.expected_size = reader_->info().size;
    TG_ASSIGN(writer_, file_.to->root->store.OpenWriter(file_.to_key, std::move(options)));
    return {};
  }

  Task<Status> Write(const Bytes& piece) {
    return output_ ? output_->Write(piece) : job_.Await(writer_->Write(piece));
  }

  void Count(std::uint64_t bytes) {
    job_.progress().bytes_done += bytes - std::exchange(counted_, bytes);
  }

  Job& job_;
  const FileCopy& file_;
  Properties& properties_;
  const ObjectInfo no_info_{};  // Of a stream.
  // One of these three is the input, and one of the next two the output.
  std::optional<Reader> reader_;
  std::optional<Stream> input_;
  Bytes whole_;
  std::optional<Writer> writer_;
  std::optional<Stream> output_;
  std::uint64_t moved_ = 0;
  std::uint64_t counted_ = 0;  // In the job's progress.
};

}  // namespace

Task<Result<Copied>> CopyWhole(Job& job, const FileCopy& file) {
  TG_AWAIT_ASSIGN(const GetResult got, GetWhole(job, file));
  const Store& store = file.to->root->store;
  Properties properties(job, file);
  while (true) {
    TG_AWAIT_CHECK(properties.Gather(got.info));
    TG_AWAIT(auto put, job.Await(store.Put(file.to_key, got.bytes, properties.put_options())));
    if (put) {
      job.progress().bytes_done += got.bytes.size();
      TG_AWAIT_RETURN(properties.Conclude({got.bytes.size(), std::move(put->revision)}));
    }
    if (!properties.Relax(put.error())) co_return put.error();
  }
}

bool CanStream(const FileCopy& file) {
  return file.seen && file.from->root && file.to->root &&
         file.to->root->store.StreamsFrom(file.from->root->store, file.seen->size);
}

Task<Result<Copied>> CopyStreamed(Job& job, const FileCopy& file) {
  const Store& source = file.from->root->store;
  // A HEAD may be refused, or describe an object that the server has unpacked.
  const GetOptions first_byte{.range = {0, 1}, .skip_checksum_request = true};
  TG_AWAIT_ASSIGN(const GetResult got, job.Await(source.Get(file.from_key, first_byte)));
  const ObjectInfo& info = got.info;
  TG_CO_CHECK(CheckSize(file, info));
  Properties properties(job, file);
  while (true) {
    TG_AWAIT_CHECK(properties.Gather(info));
    TG_AWAIT(auto put, PutMetered(job, file, info, properties.put_options()));
    if (put) TG_AWAIT_RETURN(properties.Conclude({info.size, std::move(put->revision)}));
    if (!properties.Relax(put.error())) co_return put.error();
  }
}

Task<Result<Copied>> CopyInPieces(Job& job, const FileCopy& file,
                                  std::function<void()> on_spooled) {
  // PutFrom takes the same buffers, and only it can resume.
  if (!job.resume().folder.empty() && file.seen && file.from->root && file.to->root &&
      file.to->root->store.ResumesFrom(file.from->root->store, file.seen->size)) {
    TG_AWAIT_RETURN(CopyStreamed(job, file));
  }
  Properties properties(job, file);
  while (true) {
    Pump pump(job, file, properties);
    TG_AWAIT(auto copied, pump.Run(on_spooled));
    if (copied && file.to->root) TG_AWAIT_RETURN(properties.Conclude(*std::move(copied)));
    if (copied || !properties.Relax(copied.error())) co_return copied;
  }
}

}  // namespace tidegate::transfer
