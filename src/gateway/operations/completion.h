#pragma once

#include <string>
#include <vector>

#include "gateway/open_uploads.h"

// S3's rules for the parts of an upload, and for its checksum.

namespace tidegate::gateway {

// Of any part but the last. So a first part that is smaller is the whole object.
inline constexpr std::uint64_t kLeastPart = 5 * kMiB;

// The parts that a completion names, if they are there and may make an object.
Result<std::vector<const Part*>> PartsChosen(const OpenUpload& upload,
                                             const std::vector<ChosenPart>& chosen);

// Only CRCs can be joined into that of the whole object, and S3 joins CRC64NVME in no other way.
Result<std::string> ChecksumTypeFor(std::string_view algorithm, std::string_view asked);

// That of the whole object, or else that of the parts' checksums, with their count. Empty if a
// part has none of this algorithm.
std::string JoinChecksums(const std::vector<const Part*>& parts, const std::string& algorithm,
                          bool of_whole);

// Holds the parts to the size and the checksum that a completion states of the object.
Status CheckWhole(const Headers& headers, const std::vector<const Part*>& parts);

}  // namespace tidegate::gateway
