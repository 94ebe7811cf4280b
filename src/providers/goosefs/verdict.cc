#include "providers/goosefs/verdict.h"

#include <array>

#include "retry/http_client.h"

namespace tidegate::internal::goosefs {
namespace {

struct Meaning {
  std::string_view name;
  int http_status;
  Verdict verdict;
  Code code;
};

// By GrpcCode. No release is known to throttle, but RESOURCE_EXHAUSTED is how gRPC does, and a
// worker whose cache is full is helped by a slower pace too.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"OK", 200, Verdict::kOk, Code::kFailed},
    {"CANCELLED", 499, Verdict::kTransient, Code::kUnavailable},
    {"UNKNOWN", 500, Verdict::kTransient, Code::kUnavailable},
    {"INVALID_ARGUMENT", 400, Verdict::kPermanent, Code::kFailed},
    {"DEADLINE_EXCEEDED", 504, Verdict::kTransient, Code::kUnavailable},
    {"NOT_FOUND", 404, Verdict::kNotFound, Code::kNotFound},
    {"ALREADY_EXISTS", 409, Verdict::kConflict, Code::kAlreadyExists},
    {"PERMISSION_DENIED", 403, Verdict::kPermanent, Code::kPermissionDenied},
    {"RESOURCE_EXHAUSTED", 429, Verdict::kThrottled, Code::kThrottled},
    {"FAILED_PRECONDITION", 400, Verdict::kPermanent, Code::kFailed},
    {"ABORTED", 409, Verdict::kTransient, Code::kUnavailable},
    {"OUT_OF_RANGE", 400, Verdict::kPermanent, Code::kFailed},
    {"UNIMPLEMENTED", 501, Verdict::kPermanent, Code::kUnsupported},
    {"INTERNAL", 500, Verdict::kTransient, Code::kUnavailable},
    {"UNAVAILABLE", 503, Verdict::kTransient, Code::kUnavailable},
    {"DATA_LOSS", 500, Verdict::kPermanent, Code::kFailed},
    {"UNAUTHENTICATED", 401, Verdict::kAuthExpired, Code::kUnauthenticated},
});

Outcome JudgeBrokenCall(const GrpcEnd& end, std::string_view server, bool ever_answered) {
  const std::string message = fmt::format("{}: {}", server, end.message);
  const auto outcome = [&end](Verdict verdict, Code code, const std::string& text) {
    return Outcome{.verdict = verdict, .error = Error(code, text), .maybe_applied = end.sent};
  };
  switch (end.failure) {
    case Failure::kCancelled:
      return outcome(Verdict::kPermanent, Code::kCancelled, "cancelled");
    case Failure::kRejected:
      if (!ever_answered) {
        return outcome(Verdict::kPermanent, Code::kUnreachable, "cannot reach " + message);
      }
      [[fallthrough]];
    case Failure::kTooLarge:
      return outcome(Verdict::kPermanent, Code::kFailed, message);
    case Failure::kUnreachable:
    case Failure::kConnectTimeout:
      if (!ever_answered) {
        return outcome(Verdict::kUnreachable, Code::kUnreachable, "cannot reach " + message);
      }
      [[fallthrough]];
    default:
      return outcome(Verdict::kTransient, Code::kUnavailable, message);
  }
}

}  // namespace

Outcome Judge(const GrpcEnd& end, std::string_view server, bool ever_answered) {
  if (end.ok()) return {};
  if (end.failure != Failure::kNone) return JudgeBrokenCall(end, server, ever_answered);
  if (end.http_status != 0) {
    // This comes from something in between, so its 404 says nothing about a file.
    const Verdict usual = MeaningOfStatus(end.http_status).verdict;
    if (usual == Verdict::kThrottled || usual == Verdict::kTransient) {
      return JudgeStatus({.status = end.http_status});
    }
    return FailedAttempt(Verdict::kPermanent,
                         fmt::format("{} answered HTTP {}, not gRPC", server, end.http_status),
                         end.http_status);
  }
  const Meaning& meaning = kMeanings.at(static_cast<std::size_t>(end.code));
  Outcome outcome{.verdict = meaning.verdict,
                  .error = Error(meaning.code,
                                 fmt::format("{}: {}{}{}", server, meaning.name,
                                             end.message.empty() ? "" : ": ", end.message),
                                 {.http_status = meaning.http_status,
                                  .provider_code = std::string(meaning.name)})};
  outcome.maybe_applied =
      meaning.verdict == Verdict::kTransient || meaning.verdict == Verdict::kThrottled;
  return outcome;
}

}  // namespace tidegate::internal::goosefs
