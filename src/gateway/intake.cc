#include "gateway/intake.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace tidegate::gateway {
namespace {

// This much is read before any memory is asked for, so a caller that sends nothing holds none.
constexpr std::uint64_t kFreeBytes = 16 << 10;
constexpr std::uint64_t kLargestSmallBody = kMiB;
constexpr std::uint64_t kPieceBytes = 2 * kMiB;

constexpr Duration kLongestSilence = std::chrono::seconds(60);
// While others wait for the memory, a caller that holds some may fall this far behind this rate.
constexpr Duration kMostAllowance = std::chrono::seconds(2);
constexpr double kLeastBytesASecond = 64 << 10;

constexpr Duration kPageOutInterval = std::chrono::milliseconds(20);

Error SpoolFailure() {
  return MakeError(Code::kFailed, "cannot keep a large part in a temporary file: {}",
                   std::generic_category().message(errno));
}

Status WriteAll(int file, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = write(file, data.data(), data.size());
    if (count < 0) return SpoolFailure();
    data.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Error DocumentTooLarge() {
  return S3Error(400, "MaxMessageLengthExceeded",
                 fmt::format("a document has {} bytes at most", kLargestDocument));
}

}  // namespace

class PageOutTimer {
 public:
  PageOutTimer(Loop& loop, Bytes mapped) : loop_(loop), mapped_(std::move(mapped)), timer_(loop) {
    PageOut();
  }
  ~PageOutTimer() { PageOut(); }

 private:
  void PageOut() {
    madvise(const_cast<char*>(mapped_.data()), mapped_.size(), MADV_DONTNEED);
    timer_.Set(loop_.Now() + kPageOutInterval, [this] { PageOut(); });
  }

  Loop& loop_;
  Bytes mapped_;
  Timer timer_;
};

std::shared_ptr<PageOutTimer> KeepPagedOut(Loop& loop, Bytes spooled) {
  return std::make_shared<PageOutTimer>(loop, std::move(spooled));
}

Task<Result<Body>> SpoolAll(const Call& call, Source source) {
  Loop& loop = *call.service.loop;
  std::string path = std::filesystem::temp_directory_path() / "tidegate-part-XXXXXX";
  std::size_t size = 0;
  internal::Descriptor file;
  while (true) {
    TG_AWAIT_ASSIGN(const Bytes piece, source());
    if (piece.empty()) break;
    if (!file.valid()) {
      file = internal::Descriptor(mkostemp(path.data(), O_CLOEXEC));
      if (!file.valid()) co_return SpoolFailure();
      unlink(path.c_str());
    }
    TG_AWAIT_CHECK(internal::RunBlocking(loop, [&] { return WriteAll(file.get(), piece.view()); }));
    size += piece.size();
  }
  if (size == 0) co_return Body();
  void* const memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) co_return SpoolFailure();
  const Bytes mapped({static_cast<const char*>(memory), size},
                     std::shared_ptr<void>(memory, [size](void* start) { munmap(start, size); }));
  co_return Body{.bytes = mapped, .page_out = KeepPagedOut(loop, mapped)};
}

Intake::Intake(Call& call) : call_(call), loop_(*call.service.loop), allowance_(kMostAllowance) {}

Task<Status> Intake::ReadUntil(std::uint64_t size) {
  const Sink keep = [this](std::string_view data) {
    buffer_.Append(data);
    const Duration earned =
        internal::FromSeconds(static_cast<double>(data.size()) / kLeastBytesASecond);
    allowance_ = std::min(allowance_ + earned, kMostAllowance);
    return Status();
  };
  const Sink decode = [&](std::string_view framed) { return call_.payload.Add(framed, keep); };
  Connection& connection = call_.connection;
  for (TimePoint heard = loop_.Now(); !connection.body_ended() && buffer_.size() < size;) {
    const TimePoint start = loop_.Now();
    TG_AWAIT(const Status read,
             connection.ReadBody(decode, size - buffer_.size(), start + kMostAllowance / 2));
    if (!read && read.error().code() != Code::kTimeout) co_return read;
    if (read) heard = loop_.Now();
    const bool in_the_way = lease_ && lease_->is_wanted();
    allowance_ = in_the_way ? allowance_ - (loop_.Now() - start) : kMostAllowance;
    if (allowance_ < Duration::zero() || loop_.Now() - heard > kLongestSilence) {
      co_return S3Error(400, "RequestTimeout", "the body came too slowly");
    }
  }
  if (!connection.body_ended() || std::exchange(ended_, true)) co_return Status();
  co_return call_.payload.Finish();
}

Task<Status> Intake::Reserve(std::uint64_t bytes) {
  if (lease_) co_return Status();
  TG_AWAIT_CHECK(ReadUntil(kFreeBytes));
  if (ended_ && buffer_.size() <= kFreeBytes) co_return Status();
  Service& service = call_.service;
  Quota& quota = bytes <= kLargestSmallBody ? service.small_bodies : service.large_bodies;
  TG_AWAIT_ASSIGN(lease_, quota.Take(bytes, call_.cancel()));
  co_return Status();
}

// Stops after `limit` + 1 bytes.
Task<Result<Body>> Intake::ReadInMemory(std::uint64_t limit) {
  const std::uint64_t size = call_.payload.size().value_or(limit);
  TG_AWAIT_CHECK(Reserve(size));
  // Buffer uses whole pieces again.
  if (!ended_)
    buffer_.Reserve(
        size <= kLargestSmallBody ? size : (size + kPieceBytes - 1) / kPieceBytes * kPieceBytes);
  TG_AWAIT_CHECK(ReadUntil(limit + 1));
  co_return Body{buffer_.Take(), std::move(lease_)};
}

Task<Result<Body>> Intake::ReadDocument() {
  if (call_.payload.size() > kLargestDocument) co_return DocumentTooLarge();
  TG_AWAIT_ASSIGN(Body body, ReadInMemory(kLargestDocument));
  if (body.bytes.size() > kLargestDocument) co_return DocumentTooLarge();
  co_return body;
}

Task<Result<Body>> Intake::ReadAll() {
  const std::uint64_t capacity = call_.service.large_bodies.capacity();
  if (call_.payload.size().value_or(kLargestBody) <= capacity)
    TG_AWAIT_RETURN(ReadInMemory(kLargestBody));
  TG_AWAIT_ASSIGN(Body body, SpoolAll(call_, [this, capacity] { return ReadPiece(capacity / 2); }));
  body.lease = std::move(lease_);
  co_return body;
}

Task<Result<Bytes>> Intake::ReadPiece(std::uint64_t held) {
  TG_AWAIT_CHECK(Reserve(held));
  if (!ended_) buffer_.Reserve(kPieceBytes);
  TG_AWAIT_CHECK(ReadUntil(kPieceBytes));
  co_return buffer_.Take();
}

}  // namespace tidegate::gateway
