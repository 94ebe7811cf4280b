#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace tidegate::cli {

struct SmallVerb;

// Whether the operands of ls ask for the buckets: there is none, or a scheme alone, such as
// "gs://". They then become the URL of a stand-in bucket, through which the service is reached.
bool TakeServiceUrl(std::vector<std::string>& operands);

internal::Status ListBuckets(const SmallVerb& run);
internal::Status MakeBucket(const SmallVerb& run);
internal::Status RemoveBucket(const SmallVerb& run);

}  // namespace tidegate::cli
