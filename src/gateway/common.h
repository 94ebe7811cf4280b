#pragma once

#include "async/quota.h"
#include "async/wait.h"
#include "base/range.h"
#include "base/status.h"
#include "base/text.h"
#include "http/message.h"

// The helpers that all of the gateway uses, and its errors.

namespace tidegate::gateway {

using internal::Cancellation;
using internal::CancelSource;
using internal::CancelWatch;
using internal::Duration;
using internal::Headers;
using internal::kGiB;
using internal::kMiB;
using internal::Loop;
using internal::MakeError;
using internal::NameValue;
using internal::Notifier;
using internal::Quota;
using internal::Status;
using internal::Task;
using internal::TimePoint;
using internal::Timer;
using internal::WallTime;

// Takes the next bytes of a body.
using Sink = std::function<Status(std::string_view)>;

// A refusal that reaches the caller with this status, from 400 to 499, and this code of S3's.
inline Error S3Error(int status, std::string code, std::string_view message) {
  return {Code::kFailed, message, {.http_status = status, .provider_code = std::move(code)}};
}

inline Error NotOffered(std::string_view what) {
  return MakeError(Code::kUnsupported, "the Tidegate gateway does not offer {}", what);
}

}  // namespace tidegate::gateway
