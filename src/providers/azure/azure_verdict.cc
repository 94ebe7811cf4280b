#include "providers/azure/azure_container.h"

#include <algorithm>
#include <array>

#include "auth/token_service.h"
#include "base/json.h"
#include "base/text.h"
#include "base/xml.h"
#include "providers/provider.h"
#include "retry/http_client.h"

namespace tidegate::internal::azure {
namespace {

struct Meaning {
  std::string_view name;
  Verdict verdict;
  Code code;
  std::string_view text{};  // Replaces the server's message.
};

constexpr auto kMeanings = std::to_array<Meaning>({
    // Azure's scalability targets name this 500 beside the 503 as the sign of a limit.
    {"OperationTimedOut", Verdict::kThrottled, Code::kThrottled},
    {"Md5Mismatch", Verdict::kTransient, Code::kUnavailable},  // Damaged on its way.
    {"PendingCopyOperation", Verdict::kTransient, Code::kUnavailable},

    {"InvalidAuthenticationInfo", Verdict::kAuthExpired, Code::kUnauthenticated,
     "the store refused the token; it has expired, or is for another tenant"},
    {"AuthenticationFailed", Verdict::kPermanent, Code::kUnauthenticated,
     "the store refused the signature; check the account's name and its key or SAS"},
    {"AuthorizationPermissionMismatch", Verdict::kPermanent, Code::kPermissionDenied,
     "the credentials do not allow this; a SAS needs the permission, and an identity a role such "
     "as Storage Blob Data Contributor"},
    {"PublicAccessNotPermitted", Verdict::kPermanent, Code::kUnauthenticated},

    {"ContainerNotFound", Verdict::kPermanent, Code::kBucketNotFound,
     "the container does not exist; check its name and the account, or create it"},
    {"ContainerAlreadyExists", Verdict::kPermanent, Code::kAlreadyExists},
    {"ContainerBeingDeleted", Verdict::kPermanent, Code::kFailed},
    {"BlobAlreadyExists", Verdict::kConflict, Code::kAlreadyExists},
    {"PathAlreadyExists", Verdict::kConflict, Code::kAlreadyExists},
    {"BlobArchived", Verdict::kPermanent, Code::kFailed, kArchived},
    {"BlobBeingRehydrated", Verdict::kPermanent, Code::kFailed, kArchived},
    {"LeaseIdMissing", Verdict::kPermanent, Code::kFailed, "someone holds a lease on the blob"},
    {"SourceConditionNotMet", Verdict::kConflict, Code::kPreconditionFailed},
    {"InvalidBlockList", Verdict::kPermanent, Code::kUnavailable,
     "another write to this blob finished first, and the store dropped this upload's blocks; write "
     "the object again"},
    {"InvalidBlobOrBlock", Verdict::kPermanent, Code::kFailed,
     "the store refused a block, as it does while the blob has unfinished blocks of another tool; "
     "write an empty object there to drop them"},
    {"PathConflict", Verdict::kPermanent, Code::kFailed,
     "the path is a directory, or leads through a file"},
    {"FeatureNotYetSupportedForHierarchicalNamespaceAccounts", Verdict::kPermanent,
     Code::kUnsupported},
    {"InvalidResourceName", Verdict::kPermanent, Code::kInvalidArgument},
    {"InvalidQueryParameterValue", Verdict::kPermanent, Code::kInvalidArgument},
    {"InvalidMetadata", Verdict::kPermanent, Code::kInvalidArgument},
    {"MetadataTooLarge", Verdict::kPermanent, Code::kInvalidArgument},
});

struct ErrorBody {
  std::string code;
  std::string message;
  std::string detail{};  // Why authentication failed. It may quote the request.
};

ErrorBody ReadErrorBody(const Response& response) {
  if (const auto xml = ParseXml(response.body); xml && xml->name == "Error") {
    return {(*xml)["Code"].text, (*xml)["Message"].text, (*xml)["AuthenticationErrorDetail"].text};
  }
  const JsonValue json = ParseJson(response.body).value_or(JsonValue());
  return {json["error"]["code"].text, json["error"]["message"].text};
}

Meaning MeaningOf(const Response& response, std::string_view code, std::string_view detail) {
  const StatusMeaning by_status = MeaningOfStatus(response.status);
  if (code == "AuthenticationFailed" && detail.starts_with("Request date header too old")) {
    return {code, Verdict::kClockSkew, Code::kUnauthenticated,
            "this machine's clock differs too much from the store's; set the clock"};
  }
  if (code == "AuthenticationFailed" &&
      (detail.starts_with("Signature not valid in the specified time frame") ||
       detail.starts_with("Signed expiry time"))) {
    return {code, Verdict::kAuthExpired, Code::kUnauthenticated,
            "the shared access signature has expired, or is not valid yet"};
  }
  const auto* known = std::find_if(kMeanings.begin(), kMeanings.end(),
                                   [code](const Meaning& one) { return one.name == code; });
  if (known != kMeanings.end() && by_status.verdict != Verdict::kThrottled) return *known;
  return {code, by_status.verdict, by_status.code,
          by_status.verdict == Verdict::kNotFound ? "no such object" : ""};
}

// Any web server would answer 200, as if it had stored the object.
Outcome JudgeSuccess(const Response& response) {
  if (response.headers.Find("x-ms-request-id") || response.headers.Find("x-ms-version")) return {};
  return NotFromAzure(response);
}

}  // namespace

Outcome NotFromAzure(const Response& response) {
  return FailedAttempt(Verdict::kPermanent, "the reply is not Azure's; check the endpoint",
                       response.status, /*maybe_applied=*/true);
}

Outcome ExplainRefusedProperty(const Request& request, Outcome outcome) {
  if (outcome.verdict != Verdict::kPermanent) return outcome;
  const bool tier = request.headers.Find("x-ms-access-tier").has_value();
  const bool tags =
      request.headers.Find("x-ms-tags") ||
      std::count(request.query.begin(), request.query.end(), NameValue("comp", "tags")) > 0;
  const Error& error = *outcome.error;
  const std::string& code = error.provider_code();
  // The code differs by the kind of account, and by what is wrong with the value.
  constexpr std::array kSigns = {"Tag", "Tier", "Feature", "Header", "QueryParameter"};
  const bool refused = std::any_of(kSigns.begin(), kSigns.end(), [&code](const char* sign) {
    return code.find(sign) != std::string::npos;
  });
  std::string text;
  if (tags && code == "AuthorizationPermissionMismatch") {
    text = fmt::format(
        "the credentials do not allow this with tags, for which a SAS needs the "
        "permission 't', and an identity a role such as Storage Blob Data Owner (HTTP 403 {})",
        code);
  } else if (refused && (tags || tier)) {
    text = fmt::format("the account refused the {}{}{}: {}", tags ? "tags" : "",
                       tags && tier ? " or the " : "", tier ? "access tier" : "", error.message());
  }
  if (!text.empty()) outcome.error = CausedBy(Code::kUnsupported, text, error);
  return outcome;
}

Outcome JudgeReply(const Response& response, const Condition& condition) {
  if (response.ok()) return JudgeSuccess(response);
  const ErrorBody body = ReadErrorBody(response);
  const std::string code =
      SafeMessage(response.headers.Find("x-ms-error-code").value_or(body.code), "");
  Meaning meaning = MeaningOf(response, code, body.detail);
  std::string text =
      meaning.text.empty() ? SafeMessage(body.message, "sig=") : std::string(meaning.text);
  if (text.ends_with('.')) text.pop_back();
  if (text.empty()) text = MeaningOfStatus(response.status).text;

  const bool gone =
      meaning.verdict == Verdict::kNotFound && condition.kind() == Condition::Kind::kUnchanged;
  if (gone || (meaning.verdict == Verdict::kConflict && response.status != 304)) {
    const Error failed = ConditionFailed(condition);
    meaning = {code, Verdict::kConflict, failed.code()};
    text = failed.message();
  }
  return {.verdict = meaning.verdict,
          .error = Error(
              meaning.code,
              fmt::format("{} (HTTP {}{}{})", text, response.status, code.empty() ? "" : " ", code),
              {.http_status = response.status,
               .provider_code = code,
               .request_id = SafeMessage(response.headers.Get("x-ms-request-id"), ""),
               .retry_after = DelayHint(response)}),
          .maybe_applied = response.status >= 500 && meaning.verdict != Verdict::kPermanent};
}

}  // namespace tidegate::internal::azure
