#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tidegate {

// Why a call failed. Later releases may add codes, so give a switch a default.
enum class Code {
  kInvalidArgument,     // A bad URL, setting, key or option.
  kNotFound,            // The store said that the object does not exist.
  kBucketNotFound,      // The bucket itself does not exist.
  kAlreadyExists,       // Condition::Absent() did not hold.
  kPreconditionFailed,  // Condition::Unchanged() did not hold, or a read's object was replaced.
  kNotModified,         // Condition::Changed() did not hold.
  kUnauthenticated,     // There are no credentials, or the store does not accept them.
  kPermissionDenied,    // The credentials do not allow this.
  kUnsupported,         // The store cannot do this, or would ignore the condition.
  kThrottled,           // The store kept asking to slow down, and no more retries were allowed.
  kUnavailable,         // Temporary errors outlasted the retries.
  kUnreachable,         // The endpoint has never answered: a wrong name, port or certificate.
  kTimeout,             // `timeout` or `client_retry_timeout` ran out.
  kCancelled,           // Future::Cancel was called, or the client was closed.
  kOutcomeUnknown,      // A write may have landed, and reading back could not tell.
  kConflict,            // Another writer's commit rules this one out.
  kFailed,              // Any other refusal, bad reply or local I/O error.
};

// The code in lower case with underscores, such as "not_found".
std::string_view CodeName(Code code);

// A failure. Immutable and cheap to copy. No field ever holds a secret.
class Error {
 public:
  // Details, the constructor that takes it and details() are not for users: they may change or go
  // in any release. Make an Error from a code and a message, and read it by the other accessors.
  struct Details {
    int http_status = 0;
    std::string provider_code{};
    std::string request_id{};
    int attempts = 0;
    std::optional<std::chrono::milliseconds> retry_after{};
    bool maybe_applied = false;
    std::shared_ptr<const Error> cause{};
    std::string commit_id{};
    std::optional<std::int64_t> read_version{};
    std::optional<std::int64_t> winning_version{};
    std::string write_id{};
  };

  Error(Code code, std::string_view message);
  Error(Code code, std::string_view message, Details details);  // Not for users.

  Code code() const { return state_->code; }
  // One line that names the cause. Control characters in it are escaped. The wording may change.
  const std::string& message() const { return state_->message; }
  const Details& details() const { return state_->details; }  // Not for users.

  // Of the last reply; zero or empty if there was none.
  int http_status() const { return details().http_status; }
  const std::string& provider_code() const { return details().provider_code; }
  const std::string& request_id() const { return details().request_id; }
  // How often the failed request was sent.
  int attempts() const { return details().attempts; }
  // The delay that the store last asked for.
  std::optional<std::chrono::milliseconds> retry_after() const { return details().retry_after; }
  // True if a write or delete may have taken effect, or may still do so, despite this error.
  bool maybe_applied() const { return details().maybe_applied; }
  // With maybe_applied(), the token of a write that has one, as conditional writes do. If the write
  // has landed and still stands, the object has it as ObjectInfo::write_id. Otherwise empty.
  const std::string& write_id() const { return details().write_id; }
  // The error behind this one, such as the last throttle before a timeout, or null.
  const Error* cause() const { return details().cause.get(); }

  // Of a CommitLog::Append whose outcome is unknown: these two resume it.
  const std::string& commit_id() const { return details().commit_id; }
  std::optional<std::int64_t> read_version() const { return details().read_version; }
  // Of a conflict: the commit that caused it, unless the log no longer has that.
  std::optional<std::int64_t> winning_version() const { return details().winning_version; }

 private:
  struct State {
    Code code;
    std::string message;
    Details details;
  };
  std::shared_ptr<const State> state_;
};

}  // namespace tidegate
