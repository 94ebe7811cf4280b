#include "gateway/operations/completion.h"

#include <algorithm>

namespace tidegate::gateway {

Result<std::vector<const Part*>> PartsChosen(const OpenUpload& upload,
                                             const std::vector<ChosenPart>& chosen) {
  std::vector<const Part*> parts;
  for (const ChosenPart& named : chosen) {
    const auto found = upload.parts.find(named.number);
    if (found == upload.parts.end() || named.etag != internal::Hex(found->second.md5) ||
        (!named.checksum.algorithm.empty() &&
         named.checksum.element() != found->second.checksum.element())) {
      return S3Error(400, "InvalidPart",
                     fmt::format("there is no part {} with that ETag and checksum", named.number));
    }
    parts.push_back(&found->second);
  }
  if (std::any_of(parts.begin(), parts.end() - 1,
                  [](const Part* part) { return part->size < kLeastPart; })) {
    return S3Error(400, "EntityTooSmall", "each part but the last needs 5 MiB");
  }
  return parts;
}

Result<std::string> ChecksumTypeFor(std::string_view algorithm, std::string_view asked) {
  const std::string usual = algorithm == "crc64nvme" ? "FULL_OBJECT" : "COMPOSITE";
  if (asked.empty() || asked == usual) return usual;
  if (asked == "FULL_OBJECT" && algorithm.starts_with("crc")) return std::string(asked);
  return S3Error(400, "InvalidRequest", "x-amz-checksum-type does not suit the algorithm");
}

std::string JoinChecksums(const std::vector<const Part*>& parts, const std::string& algorithm,
                          bool of_whole) {
  std::optional<internal::Digester> digester = internal::Digester::Of(algorithm);
  if (!digester) return "";
  for (const Part* part : parts) {
    const std::string digest = internal::DecodeBase64(part->checksum.value).value_or("");
    if (part->checksum.algorithm != algorithm) return "";
    if (!of_whole) digester->Add(digest);
    if (of_whole && !digester->AddByDigest(digest, part->size)) return "";
  }
  return internal::Base64(digester->Finish()) + (of_whole ? "" : fmt::format("-{}", parts.size()));
}

Status CheckWhole(const Headers& headers, const std::vector<const Part*>& parts) {
  std::uint64_t size = 0;
  for (const Part* part : parts) size += part->size;
  const auto stated_size = headers.Find("x-amz-mp-object-size");
  if (stated_size && internal::ParseUnsigned(*stated_size) != size) {
    return S3Error(400, "InvalidRequest", "x-amz-mp-object-size is not the size of the parts");
  }
  TG_ASSIGN(const Checksum stated, ChecksumIn(headers));
  if (stated.algorithm.empty()) return {};
  const std::string of_parts = JoinChecksums(parts, stated.algorithm, /*of_whole=*/false);
  if (of_parts.empty()) {
    return S3Error(400, "InvalidRequest",
                   fmt::format("the upload did not announce {}", stated.header()));
  }
  if (stated.value == of_parts || stated.value == of_parts.substr(0, of_parts.find('-')) ||
      (!stated.value.empty() &&
       stated.value == JoinChecksums(parts, stated.algorithm, /*of_whole=*/true))) {
    return {};
  }
  return S3Error(400, "BadDigest", fmt::format("the parts do not match {}", stated.header()));
}

}  // namespace tidegate::gateway
