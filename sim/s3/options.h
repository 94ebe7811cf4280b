#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/range.h"
#include "base/time.h"
#include "sim/call.h"

namespace tidegate::sim {

struct AccessKey {
  std::string id;
  std::string secret;
  std::string session_token;                  // Must come with each request, if set.
  std::optional<internal::WallTime> expires;  // From then on: 400 ExpiredToken.
  // Any other bucket gets 403 AccessDenied, also as the source of a copy. Empty means all.
  std::vector<std::string> buckets{};
};

// Ways in which stores that call themselves S3-compatible are not.
struct Quirks {
  // The first five concern writes: puts, copies and completions.
  bool ignores_if_none_match = false;
  bool ignores_if_match = false;
  bool ignores_conditions_on_completion = false;
  bool ignores_if_match_on_missing_key = false;
  bool refuses_conditions = false;  // 501 NotImplemented.
  // On a write or a delete, If-Match is compared with the bare ETag, so one in quotes never holds.
  bool wants_unquoted_if_match = false;
  bool ignores_if_match_on_delete = false;
  bool drops_metadata = false;
  bool refuses_tags = false;  // 501 NotImplemented.
  bool ignores_checksum_headers = false;
  bool refuses_checksum_headers = false;  // 400 InvalidArgument, for any x-amz-checksum-*.
  bool refuses_copied_parts_with_checksums = false;  // In an upload that has announced one.
  bool hides_region_from_head = false;               // Of an object, in the wrong region.
  bool ignores_range = false;
  bool lists_out_of_order = false;    // Descending, within and across pages; each entry once.
  bool lists_by_marker_only = false;  // Overlooks `list-type=2` and what goes with it.
  bool omits_failed_keys = false;     // From the reply to a batch delete.
  bool refuses_list_type = false;     // 400 InvalidArgument, for `list-type=2`.
  bool misses_empty_listing = false;  // 404 NoSuchKey, if a listing's prefix matches nothing.
  bool refuses_batch_delete = false;  // 400 InvalidArgument.
  bool refuses_part_copies = false;   // 501 NotImplemented.
  bool refuses_copies_between_buckets = false;  // 501 NotImplemented, also for a part.
  bool omits_completed_etag = false;            // From the reply to a completion.
  bool ignores_conditions_on_part_source = false;
  bool refuses_underscored_metadata = false;
  bool refuses_conditions_on_part_source = false;
};

// The headers and words that a vendor has of its own. An empty field is not used.
struct Vendor {
  std::string server;
  std::string request_id_header = "x-amz-request-id";
  // So that a reply to HEAD can name its error: the code, or the whole body in base64.
  std::string error_code_header;
  std::string encoded_error_header;
  std::optional<int> retry_after;         // Seconds, with every 429 and 503.
  std::map<std::string, Refusal> errors;  // What it says in the place of S3's code.

  std::string domain_start;     // Of its endpoints, as "s3." is of Amazon's.
  std::string path_style_code;  // Of the 403 for a bucket in the path, if the host name has a dot.

  // If this is "true", a write or the start of an upload gets 409 where the key exists.
  std::string forbid_overwrite_header;
  // Unless this is "standard", a range that is not wholly within the object is overlooked.
  std::string range_behavior_header;
};

struct S3Options {
  // With no keys, any request is let in. With some, each needs a valid SigV4 Authorization header
  // whose time is within 15 minutes of the store's.
  std::vector<AccessKey> keys;

  // A request is virtual-hosted if its host is BUCKET.s3.*, BUCKET.s3-*, BUCKET.DOMAIN for one of
  // these domains, or an existing bucket's name before two or more labels. Otherwise the path
  // names the bucket.
  std::vector<std::string> domains = {"localhost"};

  // For a bucket with a region: a request to another region's amazonaws.com host gets 301
  // PermanentRedirect, and one that is only signed for another region gets 400
  // AuthorizationHeaderMalformed, or with this switch the 301 too.
  bool always_redirects = false;

  // As in a bucket with a default retention: a put or a part needs Content-MD5, or a checksum
  // header that the store does not ignore.
  bool object_lock = false;

  std::uint64_t min_part_size = 5 * internal::kMiB;  // Of all parts but the last.
  int max_parts = 10000;
  bool equal_parts = false;  // As on R2: all of one size, but the last, which may be smaller.
  std::size_t max_page_keys = 1000;
  std::size_t max_batch_keys = 1000;
  std::size_t max_key_bytes = 1024;
  std::size_t max_metadata_bytes = 2048;
  // Besides STANDARD.
  std::vector<std::string> storage_classes = {"REDUCED_REDUNDANCY",  "STANDARD_IA", "ONEZONE_IA",
                                              "INTELLIGENT_TIERING", "GLACIER_IR",  "GLACIER",
                                              "DEEP_ARCHIVE"};

  Quirks quirks;
  Vendor vendor;
};

}  // namespace tidegate::sim
