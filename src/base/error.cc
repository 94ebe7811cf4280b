#include "tidegate/error.h"

#include <utility>

#include "base/text.h"
#include "base/url_secrets.h"

namespace tidegate {

std::string_view CodeName(Code code) {
  switch (code) {
    case Code::kInvalidArgument:
      return "invalid_argument";
    case Code::kNotFound:
      return "not_found";
    case Code::kBucketNotFound:
      return "bucket_not_found";
    case Code::kAlreadyExists:
      return "already_exists";
    case Code::kPreconditionFailed:
      return "precondition_failed";
    case Code::kNotModified:
      return "not_modified";
    case Code::kUnauthenticated:
      return "unauthenticated";
    case Code::kPermissionDenied:
      return "permission_denied";
    case Code::kUnsupported:
      return "unsupported";
    case Code::kThrottled:
      return "throttled";
    case Code::kUnavailable:
      return "unavailable";
    case Code::kUnreachable:
      return "unreachable";
    case Code::kTimeout:
      return "timeout";
    case Code::kCancelled:
      return "cancelled";
    case Code::kOutcomeUnknown:
      return "outcome_unknown";
    case Code::kConflict:
      return "conflict";
    case Code::kFailed:
      break;
  }
  return "failed";
}

Error::Error(Code code, std::string_view message) : Error(code, message, Details{}) {}

Error::Error(Code code, std::string_view message, Details details)
    : state_(std::make_shared<State>(
          State{code, internal::Printable(internal::HideSecrets(message)), std::move(details)})) {}

}  // namespace tidegate
