#include <algorithm>
#include <map>
#include <utility>

#include "async/wait.h"
#include "auth/token_service.h"
#include "base/checksum.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/xml.h"
#include "providers/azure/auth/azure_plan.h"
#include "providers/azure/azure_container.h"
#include "providers/azure/azure_deletes.h"
#include "providers/azure/azure_digest.h"
#include "providers/azure/azure_names.h"
#include "providers/azure/azure_namespace.h"
#include "providers/azure/azure_scheme.h"
#include "providers/object_headers.h"
#include "providers/remote.h"

namespace tidegate::internal {
namespace azure {
namespace {

// A smaller body is hashed in less time than it takes to hand it to a worker.
constexpr std::size_t kHashedInline = std::size_t{32} * 1024;
constexpr std::uint64_t kRelayedBlock = 16 * kMiB;
constexpr std::uint64_t kLargestSyncCopy = 256 * kMiB;
constexpr std::uint64_t kMostBlocksInAPart = 9999;
constexpr int kMostTailReads = 4;
constexpr Duration kLongestCopyPoll = std::chrono::seconds(5);

// All writers of a blob share its uncommitted blocks, so an id starts with that of its upload. The
// ids must also agree in length: these have 36 bytes, as a GUID does.
std::string BlockId(const Upload& upload, int part, int piece) {
  return Base64(fmt::format("{:.27}{:05}{:04}", upload.id, part, piece));
}

// The parts of `upload` among a blob's uncommitted blocks. Each is one block, as none was copied.
std::vector<PartReceipt> PartsAmong(const Upload& upload, const XmlElement& blocks) {
  std::vector<PartReceipt> parts;
  for (const XmlElement& block : blocks.children) {
    const std::string id = DecodeBase64(block["Name"].text).value_or("");
    const auto number = static_cast<int>(
        ParseUnsigned(id.substr(std::min<std::size_t>(id.size(), 27), 5)).value_or(0));
    if (block["Name"].text != BlockId(upload, number, 0)) continue;
    parts.push_back(
        {.tag = "1", .number = number, .size = ParseUnsigned(block["Size"].text).value_or(0)});
  }
  return parts;
}

Outcome HideDirectory(const Response& response, const Outcome& outcome) {
  if (outcome.error || !IsDirectory(response.headers)) return outcome;
  return {.verdict = Verdict::kNotFound,
          .error = Error(Code::kNotFound, "no such object; it is a directory",
                         {.http_status = response.status})};
}

// A blob is empty, or all zeros, until an asynchronous copy into it has ended.
Outcome AwaitPendingCopy(const Response& response, const Outcome& outcome) {
  if (outcome.error || response.headers.Get("x-ms-copy-status") != "pending") {
    return HideDirectory(response, outcome);
  }
  return FailedAttempt(Verdict::kTransient, "a copy into this blob has not ended yet");
}

// Azurite cannot fetch a block, and an account's firewall may keep the store itself out.
bool CannotFetchSource(const Error& error) {
  return error.code() == Code::kUnsupported ||
         (error.provider_code() == "CannotVerifyCopySource" && error.http_status() == 403);
}

// The store says only that it cannot read a copy's source.
Error ExplainCopyFailure(const Error& error, const ObjectInfo& source) {
  const bool archived =
      error.provider_code() == "CannotVerifyCopySource" && source.storage_class == "Archive";
  return archived ? CausedBy(Code::kFailed, std::string(kArchived), error) : error;
}

PutResult ResultOf(const Response& reply) { return {RevisionOfEtag(reply.headers.Get("etag"))}; }

class BlobProvider : public Provider {
 public:
  BlobProvider(Container container, bool keys_are_paths)
      : traits_{.writes_in_doubt = true,
                .streams_parts = true,
                .uploads_outlive_process = true,
                .max_part_size = 4000 * kMiB,
                .max_parts = 50000,
                .max_copy_size = kLargestSyncCopy,
                .max_delete_batch = Deleter::kLargestBatch,
                .content_headers = kCommonContentHeaderNames,
                .takes_tags = true,
                .takes_storage_class = true,
                .manages_buckets = true,
                .lists_in_order = false,  // A hierarchical account does not.
                .holds_folder_markers = !keys_are_paths,
                .keeps_empty_directories = true,
                .resumable = Resumable::kAsBlocks},
        container_(std::move(container)),
        deleter_(container_),
        guard_(container_),
        keys_are_paths_(keys_are_paths),
        relay_turn_(container_.loop()) {}

  const ProviderTraits& traits() const override { return traits_; }

  Status CheckKey(std::string_view key) const override {
    return CheckBlobName(key, keys_are_paths_);
  }

  Task<Result<std::string>> CredentialSource(Cancellation cancel) override {
    return SourceOf(container_.credentials(), std::move(cancel));
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* sink) override {
    TG_AWAIT_CHECK(guard_.CheckRead(key, cancel));
    if (!range.from_end) TG_AWAIT_RETURN(GetFromStart(key, range, condition, cancel, sink));
    // Azure cannot count from the end, so the size has to be known first.
    TG_AWAIT_ASSIGN(ObjectInfo info, Head(key, /*urgent=*/false, cancel));
    for (int i = 0; i < kMostTailReads; ++i) {
      const Range absolute = Clip(range, info.size).range();
      TG_AWAIT_ASSIGN(GetResult got, GetFromStart(key, absolute, condition, cancel));
      if (got.info.size == info.size) co_return got;
      info = std::move(got.info);
    }
    co_return Error(Code::kUnavailable, "the object kept being replaced while it was being read");
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(const Response reply, SendHead(key, urgent, std::move(cancel)));
    co_return WithStatedSize(ReadBlobInfo(reply.headers), reply.headers);
  }

  Task<Result<Tags>> GetTags(std::string key, Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.CheckRead(key, cancel));
    RestCall call = container_.Call("get the tags of", "GET", key);
    call.request.query.emplace_back("comp", "tags");
    TG_AWAIT_ASSIGN(const Response reply, container_.Send(std::move(call), std::move(cancel)));
    const auto document = ParseXml(reply.body);
    if (!document || document->name != "Tags") co_return *NotFromAzure(reply).error;
    Tags tags;
    for (const XmlElement& tag : (*document)["TagSet"].children) {
      tags[tag["Key"].text] = tag["Value"].text;
    }
    co_return tags;
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.Check(options.prefix + "name", cancel));
    TG_AWAIT_RETURN(ListBlobs(container_, std::move(options), std::move(cancel)));
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                              Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.Check(target.key, cancel));
    RestCall call = Publishing("put", target, std::move(settle));
    call.request.headers.Set("x-ms-blob-type", "BlockBlob");
    TG_AWAIT_ASSIGN(const Response reply, SendBody(std::move(call), data, cancel));
    co_return ResultOf(reply);
  }

  Task<Result<bool>> CopiesFrom(Provider& source, Cancellation /*cancel*/) override {
    co_return static_cast<BlobProvider&>(source).container_.account() == container_.account();
  }

  // Copy Blob may end later, and leaves an empty blob until then, or for good if it fails. So it
  // is kept for page and append blobs, whose type nothing else keeps. A foreign one is refused.
  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.Check(to.key, cancel));
    ObjectInfo source;
    bool at_once = true;
    if (to.foreign) {
      source = to.foreign->object;
    } else {
      TG_AWAIT_ASSIGN(const Response head, SendHead(from, /*urgent=*/false, cancel));
      TG_CO_ASSIGN(source, WithStatedSize(ReadBlobInfo(head.headers), head.headers));
      source.key = from;
      at_once = head.headers.Find("x-ms-blob-type").value_or("BlockBlob") == "BlockBlob";
    }
    if (at_once && source.size > kLargestSyncCopy) {
      // The status has store/ copy it in parts.
      co_return Error(Code::kFailed, "the blob is too large for one request", {.http_status = 400});
    }
    if (source.has_tags) {
      TG_AWAIT_ASSIGN(to.tags, SourceProvider(to).GetTags(from, cancel));
    }
    RestCall call = container_.Call("copy to", "PUT", to.key);
    call.mutates = true;
    call.request.headers.Set("x-ms-copy-source", container_.SourceUrl(from, to));
    if (to.foreign)
      call.request.headers.Set("x-ms-source-if-match", EtagOfRevision(source.revision));
    if (at_once) call.request.headers.Set("x-ms-requires-sync", "true");
    if (at_once) call.copied_bytes = source.size;
    SetTagsAndTier(call.request.headers, to);
    TG_AWAIT(auto reply, container_.Send(std::move(call), cancel));
    if (!reply && at_once && !to.foreign && CannotFetchSource(reply.error())) {
      TG_AWAIT_RETURN(CopyAsOnePart(std::move(source), std::move(to), cancel));
    }
    if (!reply) co_return ExplainCopyFailure(reply.error(), source);
    TG_AWAIT(auto copied, AwaitCopy(to.key, std::move(*reply), cancel));
    if (!copied) co_return WithDoubt(copied.error(), true);
    co_return copied;
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.Check(target.key, cancel));
    TG_AWAIT_RETURN(deleter_.Delete(std::move(target), std::move(cancel)));
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    // The guard has one answer for all keys with an empty segment.
    const auto odd = std::find_if(keys.begin(), keys.end(), HasEmptySegment);
    Status allowed;
    if (odd != keys.end()) {
      TG_AWAIT(allowed, guard_.Check(*odd, cancel));
    }
    if (allowed) TG_AWAIT_RETURN(deleter_.DeleteBatch(std::move(keys), std::move(cancel)));
    std::vector<std::string> sound = keys;
    std::erase_if(sound, HasEmptySegment);
    TG_AWAIT(const auto deleted, deleter_.DeleteBatch(std::move(sound), std::move(cancel)));
    std::vector<Status> statuses;
    auto next = deleted.begin();
    for (const std::string& key : keys) {
      statuses.push_back(HasEmptySegment(key) ? allowed : *next++);
    }
    co_return statuses;
  }

  // The store knows no uploads, only blocks.
  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.Check(target.key, std::move(cancel)));
    co_return container_.loop().RandomId();
  }

  // A receipt's tag is the number of the part's blocks. Azure takes no empty block.
  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override {
    if (data.empty() && upload.resumable) {
      // ListParts would go on showing the earlier part, and a completion would publish it.
      TG_AWAIT_ASSIGN(const auto held, ListParts(upload, cancel));
      if (std::ranges::find(held, place.number, &PartReceipt::number) != held.end()) {
        co_return Error(
            Code::kUnsupported,
            "Azure cannot replace a part with an empty one; leave it out of the completion");
      }
    }
    if (data.empty()) co_return PartReceipt{"0"};
    if (!upload.resumable) TG_AWAIT_CHECK(DigestOf(upload).Add(place.offset, data, cancel));
    const std::string id = BlockId(upload, place.number, 0);
    PartReceipt receipt{"1"};
    TG_AWAIT_CHECK(SendBody(BlockCall("put a part of", upload, id), data, cancel, &receipt.proof));
    co_return receipt;
  }

  Task<Status> SkipPart(const Upload& upload, PartPlace place, Body data,
                        Cancellation cancel) override {
    return DigestOf(upload).Add(place.offset, std::move(data), std::move(cancel));
  }

  void LeaveUpload(const Upload& upload) override { digests_.erase(upload.id); }

  Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                     Span span, Cancellation cancel) override {
    DigestOf(upload).Expect(source.checksum);
    // A foreign source is never read with our credentials by this process.
    const bool may_relay = !upload.target.foreign;
    if (!may_relay || !relays_copies_) {
      const std::string id = BlockId(upload, place.number, 0);
      RestCall call = BlockCall("copy a part to", upload, id);
      call.copied_bytes = span.size();
      Headers& headers = call.request.headers;
      headers.Set("x-ms-copy-source", container_.SourceUrl(source.key, upload.target));
      headers.Set("x-ms-source-range", fmt::format("bytes={}-{}", span.begin, span.end - 1));
      headers.Set("x-ms-source-if-match", EtagOfRevision(source.revision));
      TG_AWAIT(const auto reply, container_.Send(std::move(call), cancel));
      if (reply) {
        DigestOf(upload).Skip();
        co_return PartReceipt{"1"};
      }
      if (!may_relay || !CannotFetchSource(reply.error())) {
        co_return ExplainCopyFailure(reply.error(), source);
      }
      relays_copies_ = true;
    }
    TG_AWAIT_RETURN(RelayPart(upload, place, source, span, cancel));
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> parts,
                                         Settle settle, Cancellation cancel) override {
    std::string list = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (const PartReceipt& part : parts) {
      const auto blocks = ParseUnsigned(part.tag);
      if (!blocks || *blocks > (upload.resumable ? 1 : kMostBlocksInAPart)) {
        co_return MakeError(Code::kFailed, "the store holds no part {} with that tag", part.number);
      }
      for (int block = 0; std::cmp_less(block, *blocks); ++block)
        list += fmt::format("<Latest>{}</Latest>", BlockId(upload, part.number, block));
    }
    RestCall call = Publishing("complete the upload of", upload.target, std::move(settle));
    call.request.query.emplace_back("comp", "blocklist");
    call.request.headers.Set("content-type", "application/xml");
    if (!upload.resumable) {
      TG_CO_ASSIGN(std::string md5, DigestOf(upload).Finish());
      if (!md5.empty()) call.request.headers.Set("x-ms-blob-content-md5", std::move(md5));
    }
    TG_AWAIT_ASSIGN(const Response reply, SendBody(std::move(call), list + "</BlockList>", cancel));
    digests_.erase(upload.id);
    co_return ResultOf(reply);
  }

  bool NeedsNewUpload(const Error& error) const override {
    return error.provider_code() == "InvalidBlockList" && !error.maybe_applied();
  }

  // No request drops just one writer's blocks. The store does, at the blob's next write or in a
  // week.
  Task<Status> AbortUpload(const Upload& upload, Cancellation /*cancel*/) override {
    digests_.erase(upload.id);
    if (!upload.resumable) co_return Status();
    co_return Error(Code::kUnsupported,
                    "Azure cannot remove the parts of one upload; it drops them at the next write "
                    "to this key, or after a week");
  }

  Task<Result<std::vector<PartReceipt>>> ListParts(const Upload& upload,
                                                   Cancellation cancel) override {
    RestCall call = container_.Call("list the parts of", "GET", upload.target.key);
    call.request.query.emplace_back("comp", "blocklist");
    call.request.query.emplace_back("blocklisttype", "uncommitted");
    TG_AWAIT(const auto reply, container_.Send(std::move(call), std::move(cancel)));
    if (!reply && reply.error().code() == Code::kNotFound) co_return std::vector<PartReceipt>();
    if (!reply) co_return reply.error();
    const auto document = ParseXml(reply->body);
    if (!document || document->name != "BlockList") co_return *NotFromAzure(*reply).error;
    co_return PartsAmong(upload, (*document)["UncommittedBlocks"]);
  }

  Task<Result<std::vector<UploadInfo>>> ListUploads(std::string /*prefix*/,
                                                    Cancellation /*cancel*/) override {
    co_return Error(Code::kUnsupported,
                    "Azure has no list of unfinished uploads; it drops their blocks at the next "
                    "write to the key, or after a week");
  }

  Task<Status> CreateBucket(Cancellation cancel) override {
    return CreateContainer(container_, std::move(cancel));
  }

  Task<Status> DeleteBucket(Cancellation cancel) override {
    return DeleteContainer(container_, std::move(cancel));
  }

  Task<Result<std::vector<BucketInfo>>> ListBuckets(Cancellation cancel) override {
    return ListContainers(container_, std::move(cancel));
  }

  Task<Result<std::string>> Presign(std::string key, PresignOptions options,
                                    Cancellation cancel) override {
    TG_AWAIT_CHECK(guard_.Check(key, cancel));
    TG_AWAIT_RETURN(container_.Presign(std::move(key), options, std::move(cancel)));
  }

 private:
  // A read-back does not wait for a copy, which cannot be the write that it looks for.
  Task<Result<Response>> SendHead(std::string key, bool urgent, Cancellation cancel) {
    TG_AWAIT_CHECK(guard_.CheckRead(key, cancel));
    RestCall call = container_.Call("head", "HEAD", key);
    call.admission.urgent = urgent;
    call.inspect = urgent ? HideDirectory : AwaitPendingCopy;
    TG_AWAIT_RETURN(container_.Send(std::move(call), std::move(cancel)));
  }

  BlobDigest& DigestOf(const Upload& upload) {
    return digests_.try_emplace(upload.id, container_.loop()).first->second;
  }

  Task<Result<PutResult>> CopyAsOnePart(ObjectInfo source, WriteTarget to, Cancellation cancel) {
    to.content_type = source.content_type;
    to.content_headers = source.content_headers;
    to.metadata = source.metadata;
    if (source.size == 0) TG_AWAIT_RETURN(Put(std::move(to), {}, {}, cancel));
    const Upload upload{std::move(to), container_.loop().RandomId()};
    TG_AWAIT(const auto part, CopyPart(upload, {}, source, {0, source.size}, cancel));
    Result<PutResult> copied = PutResult();
    if (part) {
      TG_AWAIT(copied, CompleteUpload(upload, {*part}, {}, cancel));
    }
    digests_.erase(upload.id);
    if (!part) co_return part.error();
    co_return copied;
  }

  Task<Result<GetResult>> GetFromStart(std::string key, Range range, Condition condition,
                                       Cancellation cancel, ReadSink* sink = nullptr) {
    RestCall get = container_.Call("get", "GET", key);
    get.inspect = AwaitPendingCopy;
    const auto send = [&](RestCall call) {
      return StatusOf(container_.Send(std::move(call), cancel));
    };
    Download download(range, condition, ReadBlobInfo);
    download.StreamTo(sink);
    TG_AWAIT(auto got, download.Run(*this, get, send, cancel));
    if (!got && got.error().code() == Code::kPreconditionFailed && !download.streaming() &&
        condition.kind() != Condition::Kind::kUnchanged) {
      // The blob has grown into the range, as it does when a pending copy ends.
      TG_AWAIT(got, download.Run(*this, get, send, cancel));
    }
    if (got || got.error().http_status() != 412) co_return got;
    // A missing blob fails the condition too.
    TG_AWAIT(const auto info, Head(key, /*urgent=*/false, cancel));
    co_return !info && info.error().code() == Code::kNotFound ? info.error() : got.error();
  }

  RestCall Publishing(std::string_view verb, const WriteTarget& target, Settle settle) const {
    RestCall call = container_.Call(verb, "PUT", target.key);
    call.mutates = true;
    call.settle = std::move(settle);
    call.condition = target.condition;
    Describe(call.request.headers, target);
    return call;
  }

  RestCall BlockCall(std::string_view verb, const Upload& upload, const std::string& id) const {
    RestCall call = container_.Call(verb, "PUT", upload.target.key);
    call.request.query = {{"comp", "block"}, {"blockid", id}};
    return call;
  }

  // The store checks the body against its MD5, which is also put into any `proof`.
  Task<Result<Response>> SendBody(RestCall call, Body data, Cancellation cancel,
                                  std::string* proof = nullptr) {
    call.request.body = std::move(data);
    const auto add_digest = [&request = call.request] {
      request.headers.Set("content-md5", Base64(request.body.Hash(Hasher::Algorithm::kMd5)));
      return request.body.status();
    };
    if (call.request.body.size() <= kHashedInline) {
      TG_CO_CHECK(add_digest());
    } else {
      TG_AWAIT_CHECK(RunBlocking(container_.loop(), add_digest));
    }
    if (proof != nullptr) *proof = ChecksumOfBase64("md5", call.request.headers.Get("content-md5"));
    TG_AWAIT_RETURN(container_.Send(std::move(call), std::move(cancel)));
  }

  // Copies through this process. A copied part has no share of the buffer, so parts take turns.
  Task<Result<PartReceipt>> RelayPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                      Span span, Cancellation cancel) {
    BlobDigest& digest = DigestOf(upload);
    TG_AWAIT_CHECK(digest.AwaitTurn(place.offset, cancel));
    TG_AWAIT_ASSIGN(const Mutex::Turn turn, relay_turn_.Lock(cancel));
    const Condition unchanged = Condition::Unchanged(source.revision);
    PartReceipt receipt;
    for (int piece = 0; span.size() > 0; ++piece) {
      const Span block{span.begin, std::min(span.end, span.begin + kRelayedBlock)};
      const std::string id = BlockId(upload, place.number, piece);
      TG_AWAIT_ASSIGN(const GetResult got,
                      GetFromStart(source.key, block.range(), unchanged, cancel));
      TG_AWAIT_CHECK(digest.Add(place.offset, got.bytes, cancel));
      TG_AWAIT_CHECK(SendBody(BlockCall("put a part of", upload, id), got.bytes, cancel));
      place.offset += block.size();
      receipt.tag = std::to_string(piece + 1);
      span.begin = block.end;
    }
    co_return receipt;
  }

  // Within an account a copy is usually done at once, but the store may finish it later.
  Task<Result<PutResult>> AwaitCopy(std::string key, Response reply, Cancellation cancel) {
    const std::string id(reply.headers.Get("x-ms-copy-id"));
    Duration pause = std::chrono::milliseconds(100);
    while (reply.headers.Get("x-ms-copy-status") == "pending") {
      TG_AWAIT_CHECK(Sleep(container_.loop(), pause, cancel));
      pause = std::min(2 * pause, kLongestCopyPoll);
      TG_AWAIT_ASSIGN(reply, container_.Send(container_.Call("head", "HEAD", key), cancel));
      if (reply.headers.Get("x-ms-copy-id") != id) {
        co_return Error(Code::kFailed, "another write replaced the copy before it was seen to end");
      }
    }
    const Headers& headers = reply.headers;
    if (headers.Get("x-ms-copy-status") == "success") co_return ResultOf(reply);
    co_return MakeError(Code::kFailed, "the store ended the copy as '{}': {}",
                        SafeMessage(headers.Get("x-ms-copy-status"), ""),
                        SafeMessage(headers.Get("x-ms-copy-status-description"), "sig="));
  }

  const ProviderTraits traits_;
  Container container_;
  Deleter deleter_;
  NamespaceGuard guard_;
  std::map<std::string, BlobDigest> digests_;  // By the upload's id.
  bool keys_are_paths_;
  bool relays_copies_ = false;
  Mutex relay_turn_;
};

}  // namespace
}  // namespace azure

Result<RemotePlan> PlanAzure(const RemoteRequest& request) {
  TG_ASSIGN(const azure::Plan plan, azure::MakePlan(request.url, request.settings,
                                                    request.environment, request.has_callback));
  const auto make = [plan, url = request.url](const RemoteParts& parts) {
    auto credentials =
        parts.settings.skip_signature ? nullptr : azure::MakeCredentials(parts, plan);
    return std::make_shared<azure::BlobProvider>(
        azure::Container(parts, plan.endpoint, plan.account, url.bucket, std::move(credentials)),
        /*keys_are_paths=*/!url.host.empty());
  };
  return RemotePlan{.endpoint = plan.endpoint.ToString(),
                    .bucket = request.url.bucket,
                    .make = make,
                    .has_published_limits = true};
}

}  // namespace tidegate::internal
