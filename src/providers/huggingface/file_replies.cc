#include "providers/huggingface/file_replies.h"

#include "base/text.h"
#include "providers/huggingface/tree.h"
#include "providers/object_headers.h"

namespace tidegate::internal::hub {
namespace {

std::string NamedRevision(const Headers& headers) {
  std::string_view tag = headers.Find("x-linked-etag").value_or(headers.Get("etag"));
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  return RevisionOfEtag(tag);
}

// A web page may have an ETag too, but not a hash of these lengths.
bool NamesAFile(const Headers& headers) {
  const std::string revision = NamedRevision(headers);
  return !ChecksumOfRevision(revision, 0).empty() ||
         (!revision.empty() && headers.Find("x-repo-commit"));
}

// The storage has ETags of its own, so there the size has to agree.
bool IsTheLinkedFile(const Headers& headers, const Headers& linked) {
  const auto size = ParseUnsigned(linked.Get("x-linked-size"));
  if (size && StatedSize(headers)) return size == StatedSize(headers);
  return size ? headers.Find("etag").has_value() : NamedRevision(headers) == NamedRevision(linked);
}

}  // namespace

std::optional<std::uint64_t> StatedSize(const Headers& headers) {
  if (const auto range = headers.Find("content-range")) {
    return ParseUnsigned(range->substr(range->find('/') + 1));
  }
  return ParseUnsigned(headers.Find("x-linked-size").value_or(headers.Get("content-length")));
}

ObjectInfo ReadFileInfo(const Headers& headers, const Headers& linked) {
  ObjectInfo info{.revision = NamedRevision(linked.Find("x-linked-etag") ? linked : headers)};
  const auto size = StatedSize(headers);
  if (size || IsLfsRevision(info.revision)) {
    info.checksum = ChecksumOfRevision(info.revision, size.value_or(0));
  }
  return info;
}

Outcome JudgeFileReply(const Response& response, const Headers& linked, Outcome by_status) {
  if (by_status.verdict != Verdict::kOk) return by_status;
  const bool redirected = linked.Find("x-linked-etag").has_value();
  if (redirected ? IsTheLinkedFile(response.headers, linked) : NamesAFile(response.headers)) {
    return by_status;
  }
  return {.verdict = Verdict::kPermanent,
          .error = Error(Code::kFailed,
                         redirected ? "the Hub's storage sent something other than the file"
                                    : "the reply is not the Hub's; check the endpoint",
                         {.http_status = response.status})};
}

}  // namespace tidegate::internal::hub
