#include "providers/download.h"

#include <algorithm>
#include <limits>
#include <new>
#include <utility>

#include "base/text.h"
#include "providers/rest_session.h"
#include "retry/time_budget.h"

namespace tidegate::internal {
namespace {

// Past any real object, and within the signed 64 bits that servers parse.
constexpr std::uint64_t kFarthestByte = std::uint64_t{1} << 61U;

// A stated size is believed only this far before the bytes have come.
constexpr std::uint64_t kMostReserved = kGiB;

// A shorter reply comes in a moment, and keeps its second try after damage or a replacement.
constexpr std::uint64_t kShortestStreamed = 256 << 10;
// Enough of a body to tell a web page from an object.
constexpr std::size_t kTellingStart = 1024;

// Servers drop a connection that is not read: S3 after about 20 seconds.
constexpr Duration kLongestPause = std::chrono::seconds(2);
// A reader that is at work makes room sooner than this.
constexpr Duration kLongestPauseInTheWay = std::chrono::milliseconds(100);

std::string RangeHeader(const Range& range) {
  const std::uint64_t offset = std::min(range.offset, kFarthestByte);
  if (range.from_end) return fmt::format("bytes=-{}", offset);
  if (!range.length) return offset == 0 ? "" : fmt::format("bytes={}-", offset);
  return fmt::format("bytes={}-{}", offset, offset + std::min(*range.length, kFarthestByte) - 1);
}

struct ContentRange {
  Span span;
  std::uint64_t size;
};

std::optional<ContentRange> ParseContentRange(std::string_view text) {
  constexpr std::string_view kUnit = "bytes ";
  if (!text.starts_with(kUnit)) return std::nullopt;
  // MinIO's answer when it is asked for the last bytes of an empty object.
  if (text == "bytes 0--1/0") return ContentRange{{}, 0};
  const auto halves = Split(text.substr(kUnit.size()), '/');
  const auto ends = Split(halves[0], '-');
  if (halves.size() != 2 || ends.size() != 2) return std::nullopt;
  const auto first = ParseUnsigned(ends[0]);
  const auto last = ParseUnsigned(ends[1]);
  const auto size = ParseUnsigned(halves[1]);
  if (!first || !last || !size || *last >= *size) return std::nullopt;
  // Azurite answers "10-9/10" when it is asked for what follows the last byte.
  if (*first > *last && (*first != *size || *last + 1 != *size)) return std::nullopt;
  return ContentRange{{*first, *last + 1}, *size};
}

constexpr std::string_view kReplaced = "the object was replaced while it was being read";

Outcome TryAgain(std::string_view problem, int status = 0) {
  return FailedAttempt(Verdict::kTransient, problem, status);
}

}  // namespace

Download::Download(Range range, Condition condition, InfoReader read_info)
    : range_(range), condition_(std::move(condition)), read_info_(std::move(read_info)) {}

void Download::StreamTo(ReadSink* sink, Vouch vouch) {
  sink_ = sink;
  vouch_ = std::move(vouch);
}

Task<Result<GetResult>> Download::Run(Provider& provider, const RestCall& call,
                                      std::function<Task<Status>(RestCall)> send,
                                      Cancellation cancel) {
  while (range_.length != 0U && !(range_.from_end && range_.offset == 0)) {
    RestCall get = call;
    get.admission.bytes = std::min(range_.length.value_or(received_) - received_, 64 * kMiB);
    get.download = this;
    TG_AWAIT(const Status sent, send(std::move(get)));
    if (!sent && (streaming_ || sent.error().http_status() != 416)) co_return sent.error();
    if (!sent) break;
    if (!streaming_ || received_ == wanted_->size()) co_return Take();
    TG_AWAIT_CHECK(sink_->WaitForRoom(cancel));
  }
  TG_AWAIT_ASSIGN(ObjectInfo info, provider.Head(call.key, /*urgent=*/false, std::move(cancel)));
  TG_CO_CHECK(CheckCondition(condition_, &info.revision));
  if (Clip(range_, info.size).size() > 0) co_return Error(Code::kPreconditionFailed, kReplaced);
  co_return GetResult{.info = std::move(info)};
}

bool Download::CanResume() const {
  return wanted_ && received_ > 0 && (streaming_ || !info_->revision.empty());
}

// Where a store gives no revision, the time is the best there is.
bool Download::Continues(const ObjectInfo& info, std::optional<std::uint64_t> size) const {
  return CanResume() && info.revision == info_->revision &&
         size.value_or(info_->size) == info_->size &&
         (!info.revision.empty() || info.modified == info_->modified);
}

// The revision that was being read is gone.
Outcome Download::LoseRevision() {
  if (streaming_) {
    return {.verdict = Verdict::kConflict, .error = Error(Code::kPreconditionFailed, kReplaced)};
  }
  Restart();
  return TryAgain(kReplaced);
}

void Download::Restart() {
  ++pass_;
  info_.reset();
  wanted_.reset();
  furthest_ = std::max(furthest_, std::exchange(received_, 0));
  data_.Clear();
}

void Download::Begin(ObjectInfo info, std::optional<std::uint64_t> size) {
  Restart();
  if (size) {
    info.size = *size;
    wanted_ = Clip(range_, *size);
  }
  info_ = std::move(info);
  check_ = ChecksumCheck(!wanted_ || wanted_->size() == info_->size ? info_->checksum : "");
  may_stream_ = sink_ != nullptr && wanted_ && wanted_->size() >= kShortestStreamed;
}

void Download::Append(std::string_view piece, const Response& head) {
  received_ += piece.size();
  if (streaming_) return sink_->OnData(piece);
  if (wanted_ && !may_stream_) data_.Reserve(std::min(wanted_->size(), kMostReserved));
  data_.Append(piece);
  check_.Add(piece);
  if (!may_stream_ || received_ < kTellingStart) return;
  may_stream_ = false;
  if (vouch_ && !vouch_(head, data_.view())) return;
  streaming_ = true;
  check_ = ChecksumCheck();
  sink_->OnStart(*info_);
  sink_->OnData(data_.Take().view());
}

// Damage on the way is worth one more try. Damage that comes again lies in the store.
Outcome Download::Verify() {
  const Status sound = std::exchange(check_, ChecksumCheck()).Finish();
  if (sound) return {};
  Restart();
  const bool again = std::exchange(was_damaged_, true);
  return {.verdict = again ? Verdict::kPermanent : Verdict::kTransient, .error = sound.error()};
}

GetResult Download::Take() {
  if (wanted_) return {data_.Take(), std::move(*info_)};
  info_->size = data_.size();
  const Span span = Clip(range_, info_->size);
  return {data_.Take().Slice(span.begin, span.size()), std::move(*info_)};
}

Download::Receiver::Receiver(Download& download, const Attempt& attempt, ReplyJudge judge)
    : download_(download),
      attempt_(attempt),
      judge_(std::move(judge)),
      furthest_(std::max(download.furthest_, download.received_)),
      skipped_(download.CanResume() && download.received_ < download.wanted_->size()
                   ? download.received_
                   : 0),
      pass_(download.pass_) {}

Download::Ask Download::Receiver::ask() const {
  if (skipped_ == 0) return {RangeHeader(download_.range_), download_.condition_};
  const Span rest{download_.wanted_->begin + skipped_, download_.wanted_->end};
  const std::string& revision = download_.info_->revision;
  return {RangeHeader(rest.range()),
          revision.empty() ? Condition() : Condition::Unchanged(revision)};
}

bool Download::Receiver::Refuse(Outcome outcome) {
  cut_off_ = std::move(outcome);
  return false;
}

// Finds which bytes the reply holds, and the object's size if the reply tells it.
bool Download::Receiver::Locate(const Response& response, std::optional<std::uint64_t>& size) {
  const auto length = ParseUnsigned(response.headers.Get("content-length"));
  if (response.status != 206 && !response.headers.Find("content-range")) {
    size = length;
    body_ = {0, length.value_or(std::numeric_limits<std::uint64_t>::max())};
    return true;
  }
  const auto stated = ParseContentRange(response.headers.Get("content-range"));
  if (!stated || (length && *length != stated->span.size())) return false;
  size = stated->size;
  body_ = stated->span;
  return body_.begin == Clip(download_.range_, *size).begin + skipped_ || body_.size() == size;
}

bool Download::Receiver::OnHeaders(const Response& response) {
  const bool is_long = ParseUnsigned(response.headers.Get("content-length")) >= kMiB;
  if (attempt_.claim_reply && !attempt_.claim_reply(is_long)) return false;
  if (Outcome judged = judge_(response); judged.error) return Refuse(std::move(judged));
  ObjectInfo info = download_.read_info_(response.headers);
  if (const Status holds = CheckCondition(download_.condition_, &info.revision); !holds) {
    return Refuse({.verdict = Verdict::kConflict, .error = holds.error()});
  }
  if (skipped_ > 0 && outdated()) return Refuse(TryAgain(kReplaced));
  std::optional<std::uint64_t> size;
  const bool located = Locate(response, size);
  const bool continues = download_.Continues(info, size);
  if (!continues && (skipped_ > 0 || download_.streaming_)) return Refuse(download_.LoseRevision());
  if (!located) {
    return Refuse(TryAgain("the server sent another range than was asked for", response.status));
  }
  if (!continues) download_.Begin(std::move(info), size);
  pass_ = download_.pass_;
  head_ = &response;
  return true;
}

bool Download::Receiver::OnData(std::string_view data) {
  if (outdated()) return Refuse(TryAgain(kReplaced));
  // With no stated size the whole object is kept, and cut to the range at its end.
  const Span wanted =
      download_.wanted_.value_or(Span{0, std::numeric_limits<std::uint64_t>::max()});
  const std::uint64_t next = wanted.begin + download_.received_;
  const std::uint64_t skip =
      std::min<std::uint64_t>(next - std::min(next, body_.begin), data.size());
  try {
    download_.Append(data.substr(skip, wanted.end - next), *head_);
  } catch (const std::bad_alloc&) {
    const Error error(Code::kFailed, "the object does not fit into memory; use a Reader");
    return Refuse({.verdict = Verdict::kPermanent, .error = error});
  }
  body_.begin += data.size();
  attempt_.budget->ReportProgress(data.size(), body_.begin);
  // Stopping costs the connection, so only a surplus is cut off.
  return download_.received_ < wanted.size() || body_.begin >= body_.end;
}

Task<bool> Download::Receiver::WaitForRoom() {
  TimeBudget& budget = *attempt_.budget;
  budget.Pause();
  for (Duration paused{}; paused < kLongestPause; paused += kLongestPauseInTheWay) {
    CancelSource limit(attempt_.cancel);
    limit.CancelAfter(budget.loop(), kLongestPauseInTheWay);
    TG_AWAIT(const Status room, download_.sink_->WaitForRoom(limit.token()));
    if (room || attempt_.cancel.cancelled() || budget.slot_is_wanted()) break;
  }
  budget.Resume();
  // The request ends as a success, and Run sends another for the rest.
  co_return !full() || Refuse({});
}

Outcome Download::Receiver::Judge(const Response& response) {
  if (cut_off_) return *cut_off_;
  if (response.ok()) {
    if (outdated()) return TryAgain(kReplaced);
    const std::optional<Span>& wanted = download_.wanted_;
    if (!wanted || download_.received_ == wanted->size()) return download_.Verify();
    return TryAgain("the server sent fewer bytes than were asked for");
  }
  Outcome outcome = judge_(response);
  // When resuming, the revision and the range that were refused are ours, not the caller's.
  if (skipped_ > 0 && (outcome.verdict == Verdict::kConflict || response.status == 416)) {
    Outcome lost = outdated() ? TryAgain(kReplaced) : download_.LoseRevision();
    if (download_.condition_.kind() != Condition::Kind::kUnchanged) return lost;
  }
  return outcome;
}

}  // namespace tidegate::internal
