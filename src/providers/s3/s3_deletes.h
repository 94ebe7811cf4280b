#pragma once

#include <string>
#include <vector>

#include "providers/s3/s3_session.h"

namespace tidegate::internal {

Task<Status> DeleteS3(S3Session& session, DeleteTarget target, Cancellation cancel);

// Deletes in batches as large as the pacer allows. Only the keys that were throttled, or met a
// temporary error, are sent again.
Task<std::vector<Status>> DeleteS3Batch(S3Session& session, std::vector<std::string> keys,
                                        Cancellation cancel);

}  // namespace tidegate::internal
