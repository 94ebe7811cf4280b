#pragma once

#include <string_view>

#include "http/grpc.h"
#include "retry/outcome.h"

namespace tidegate::internal::goosefs {

// What the end of a call means. `server` names who was asked, as in "master m:9200". A gRPC status
// becomes the error's provider code, and its usual counterpart the HTTP status. Unless
// `ever_answered`, a failure to connect is taken for a wrong address.
Outcome Judge(const GrpcEnd& end, std::string_view server, bool ever_answered);

// An attempt that ended for a reason that another one would not change.
inline Outcome Final(Error error) {
  return {.verdict = Verdict::kPermanent, .error = std::move(error)};
}

inline bool Succeeded(const Outcome& outcome) { return outcome.verdict == Verdict::kOk; }

}  // namespace tidegate::internal::goosefs
