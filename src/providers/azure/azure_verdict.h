#pragma once

#include "http/message.h"
#include "retry/outcome.h"
#include "tidegate/object.h"

namespace tidegate::internal::azure {

// Judges a reply, or one part of a batch's, by its status and error code. `condition` is the one
// that a write stated.
Outcome JudgeReply(const Response& response, const Condition& condition);

// For a success that Azure would not have worded so.
Outcome NotFromAzure(const Response& response);

// Rewords the failure of a `request` whose tags or access tier were refused, as Code::kUnsupported.
Outcome ExplainRefusedProperty(const Request& request, Outcome outcome);

}  // namespace tidegate::internal::azure
