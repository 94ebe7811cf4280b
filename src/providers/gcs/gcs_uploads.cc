#include "providers/gcs/gcs_uploads.h"

#include <algorithm>
#include <array>
#include <utility>

#include "async/wait.h"
#include "auth/token_service.h"
#include "base/checksum.h"
#include "base/text.h"
#include "providers/gcs/gcs_objects.h"

namespace tidegate::internal::gcs {
namespace {

constexpr int kResumeIncomplete = 308;
// A smaller body is summed in less time than it takes to hand it to a worker.
constexpr std::size_t kLargestSummedInline = std::size_t{128} * 1024;
constexpr std::string_view kJsonType = "application/json; charset=UTF-8";

Result<RestCall> StartingCall(const Session& session, std::string_view verb,
                              const WriteTarget& target, std::string upload_type) {
  RestCall call =
      session.Call(verb, RequestClass::kWrite, target.key, "POST", session.UploadPath());
  call.request.query = {{"uploadType", std::move(upload_type)}, {"name", target.key}};
  SetAcl(call.request, "predefinedAcl", target);
  call.condition = target.condition;
  call.on_failure = TreatAsMissingBucket;
  TG_CHECK(SetCondition(call.request, target.condition));
  return call;
}

std::vector<NameValue> SessionQuery(std::string id) {
  std::replace(id.begin(), id.end(), '+', ' ');
  std::vector<NameValue> query;
  for (const std::string_view field : Split(id, '&')) {
    const std::size_t equals = field.find('=');
    if (equals == std::string_view::npos) continue;
    query.emplace_back(PercentDecode(field.substr(0, equals)),
                       PercentDecode(field.substr(equals + 1)));
  }
  return query;
}

std::string SessionKey(const std::string& id) {
  for (const auto& [name, value] : SessionQuery(id)) {
    if (name == "upload_id") return value;
  }
  return {};
}

// What GCS gives as the id of a session's request is the session's own key.
Outcome WithoutSessionKey(Outcome outcome, std::string_view key) {
  if (!outcome.error) return outcome;
  Error::Details details = outcome.error->details();
  details.request_id.clear();
  std::string text = SafeMessage(outcome.error->message(), key);
  if (text != outcome.error->message()) text += fmt::format(" (HTTP {})", details.http_status);
  outcome.error = Error(outcome.error->code(), text, details);
  return outcome;
}

// Only the query of the session's URL is used, so data never goes to another host than the
// endpoint.
RestCall SessionCall(const Session& session, std::string_view verb, const Upload& upload) {
  RestCall call =
      session.Call(verb, RequestClass::kWrite, upload.target.key, "PUT", session.UploadPath());
  call.request.query = SessionQuery(upload.id);
  call.condition = upload.target.condition;
  call.anonymous = true;
  return call;
}

Outcome JudgeInSession(const Upload& upload, const Response& response, Outcome outcome) {
  if (outcome.error && (response.status == 404 || response.status == 410)) {
    outcome.verdict = Verdict::kPermanent;
    outcome.error = Error(
        Code::kFailed, fmt::format("the store no longer has the upload (HTTP {})", response.status),
        outcome.error->details());
  }
  return WithoutSessionKey(std::move(outcome), SessionKey(upload.id));
}

// How many bytes a 308 says that the store holds.
std::optional<std::uint64_t> HeldBytes(const Response& response) {
  constexpr std::string_view kLead = "bytes=0-";
  const auto range = response.headers.Find("range");
  if (!range) return 0;
  const auto last =
      range->starts_with(kLead) ? ParseUnsigned(range->substr(kLead.size())) : std::nullopt;
  if (!last) return std::nullopt;
  return *last + 1;
}

Outcome Unfinished(Verdict verdict, std::string_view text) {
  return FailedAttempt(verdict, text, kResumeIncomplete);
}

// Gets one run of bytes into a session. The store may keep any part of a request, whether or not
// it answers, so each request starts where the store last said that it was.
class Chunk {
 public:
  Chunk(const Upload& upload, std::uint64_t offset, Bytes data)
      : upload_(upload), held_(offset), rest_(std::move(data)) {}

  Task<Status> Send(Session& session, Cancellation cancel) {
    while (!rest_.empty()) {
      RestCall call = SessionCall(session, "put a part of", upload_);
      call.admission.bytes = rest_.size();
      call.adjust = [this](Exchange& exchange) { Fill(exchange.request); };
      call.inspect = [this](const Response& response, Outcome outcome) {
        return Judge(response, std::move(outcome));
      };
      // After a throttle, a question would only add to the load. Sending bytes twice is safe.
      call.on_failure = [this](const Outcome& outcome) {
        const bool cut_off = outcome.maybe_applied || outcome.error->http_status() == 408;
        if (outcome.verdict == Verdict::kTransient && cut_off) must_ask_ = true;
      };
      TG_AWAIT_CHECK(session.Send(std::move(call), cancel));
    }
    co_return Status();
  }

 private:
  void Fill(Request& request) const {
    request.headers.Set(
        "content-range",
        must_ask_ ? "bytes */*" : fmt::format("bytes {}-{}/*", held_, held_ + rest_.size() - 1));
    if (!must_ask_) request.body = rest_;
  }

  // A success means that the store holds more than before.
  Outcome Judge(const Response& response, Outcome outcome) {
    if (response.ok()) {
      return FailedAttempt(Verdict::kPermanent,
                           "the store ended the upload early; check the endpoint");
    }
    if (response.status != kResumeIncomplete) {
      return JudgeInSession(upload_, response, std::move(outcome));
    }
    const bool asked = std::exchange(must_ask_, false);
    const auto held = HeldBytes(response);
    if (!held || *held < held_ || *held > held_ + rest_.size()) {
      return Unfinished(Verdict::kPermanent, "the store holds other bytes than were sent");
    }
    if (*held == held_) {
      return Unfinished(asked ? Verdict::kRedirected : Verdict::kTransient,
                        "the store kept nothing of the part");
    }
    rest_ = rest_.Slice(*held - held_);
    held_ = *held;
    return {};
  }

  const Upload& upload_;
  std::uint64_t held_;
  Bytes rest_;
  bool must_ask_ = false;
};

}  // namespace

Task<Result<PutResult>> UploadWhole(Session& session, WriteTarget target, Bytes data, Settle settle,
                                    Cancellation cancel) {
  TG_CO_ASSIGN(RestCall call, StartingCall(session, "put", target, "multipart"));
  const std::string boundary = session.loop().RandomId();
  const auto wrap = [&]() -> Result<Bytes> {
    std::string body =
        fmt::format("--{0}\r\nContent-Type: {1}\r\n\r\n{2}\r\n--{0}\r\nContent-Type: {3}\r\n\r\n",
                    boundary, kJsonType, WriteResource(target, Base64OfCrc32(Crc32c(data.view()))),
                    ContentTypeOf(target));
    const std::string end = fmt::format("\r\n--{}--\r\n", boundary);
    body.reserve(body.size() + data.size() + end.size());
    return Bytes(std::move(body.append(data.view()).append(end)));
  };
  TG_AWAIT_ASSIGN(call.request.body,
                  RunBlockingIf(data.size() > kLargestSummedInline, session.loop(), wrap));
  data = {};
  call.request.headers.Set("content-type", "multipart/related; boundary=" + boundary);
  TG_AWAIT_RETURN(session.Publish(std::move(call), std::move(settle), std::move(cancel)));
}

Task<Result<std::string>> OpenUpload(Session& session, WriteTarget target, Cancellation cancel) {
  TG_CO_ASSIGN(RestCall call, StartingCall(session, "begin the upload of", target, "resumable"));
  call.request.headers.Set("content-type", std::string(kJsonType));
  call.request.body = WriteResource(target);
  TG_AWAIT_ASSIGN(const Response reply, session.Send(std::move(call), std::move(cancel)));
  const std::string_view url = reply.headers.Get("location");
  std::string id(url.substr(url.find('?') + 1));
  if (SessionKey(id).empty()) {
    co_return Error(Code::kFailed, "the store gave the upload no session; check the endpoint");
  }
  co_return id;
}

Task<Result<PartReceipt>> ExtendUpload(Session& session, const Upload& upload,
                                       UploadProgress before, Bytes data, Cancellation cancel) {
  PartReceipt receipt;
  const auto sum = [&]() -> Status {
    const std::uint32_t own = Crc32c(data.view());
    receipt.proof = ChecksumOfBase64("crc32c", Base64OfCrc32(own));
    receipt.progress.crc32c = CrcOfBoth(CrcKind::kCrc32c, before.crc32c, own, data.size());
    if (!before.unsent.empty()) data = std::move(before.unsent.append(data.view()));
    return {};
  };
  TG_AWAIT_CHECK(RunBlockingIf(data.size() > kLargestSummedInline, session.loop(), sum));
  const std::size_t whole = data.size() - data.size() % kChunkUnit;
  Chunk chunk(upload, before.sent, data.Slice(0, whole));
  TG_AWAIT_CHECK(chunk.Send(session, std::move(cancel)));
  receipt.progress.sent = before.sent + whole;
  receipt.progress.unsent = data.view().substr(whole);
  co_return receipt;
}

// The request is small, and a session that has ended answers it with its object, so a retry need
// not ask first.
Task<Result<PutResult>> CloseUpload(Session& session, const Upload& upload, UploadProgress progress,
                                    Settle settle, Cancellation cancel) {
  const std::uint64_t size = progress.sent + progress.unsent.size();
  RestCall call = SessionCall(session, "complete the upload of", upload);
  Headers& headers = call.request.headers;
  headers.Set("content-range", progress.unsent.empty()
                                   ? fmt::format("bytes */{}", size)
                                   : fmt::format("bytes {}-{}/{}", progress.sent, size - 1, size));
  headers.Set("x-goog-hash", "crc32c=" + Base64OfCrc32(progress.crc32c));
  call.request.body = std::move(progress.unsent);
  call.inspect = [&upload](const Response& response, Outcome outcome) {
    if (response.status == kResumeIncomplete) {
      return Unfinished(Verdict::kTransient, "the store did not keep the end of the upload");
    }
    // Bytes that the store holds cannot be sent again.
    if (outcome.error && IsSessionLost(*outcome.error)) outcome.verdict = Verdict::kPermanent;
    return JudgeInSession(upload, response, std::move(outcome));
  };
  TG_AWAIT_RETURN(session.Publish(std::move(call), std::move(settle), std::move(cancel)));
}

Task<Status> CancelUpload(Session& session, const Upload& upload, Cancellation cancel) {
  RestCall call = SessionCall(session, "abort the upload of", upload);
  call.request.method = "DELETE";
  call.request.headers.Set("content-length", "0");  // GCS asks for it here.
  call.admission = {.request_class = RequestClass::kDelete, .urgent = true};
  call.inspect = [&upload](const Response& response, Outcome outcome) {
    // 499 is how GCS says that it has cancelled the session. One that had ended may repeat why.
    constexpr std::array kEnded = {499, 400, 404, 410, 412};
    const bool ended = std::find(kEnded.begin(), kEnded.end(), response.status) != kEnded.end();
    return ended ? Outcome() : JudgeInSession(upload, response, std::move(outcome));
  };
  TG_AWAIT_CHECK(session.Send(std::move(call), std::move(cancel)));
  co_return Status();
}

bool IsSessionLost(const Error& error) {
  return error.http_status() == 410 || error.provider_code() == kBadChecksum;
}

}  // namespace tidegate::internal::gcs
