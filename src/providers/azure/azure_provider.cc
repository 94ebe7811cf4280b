#include "providers/azure/azure_provider.h"

#include <algorithm>
#include <utility>

#include "async/mutex.h"
#include "async/wait.h"
#include "auth/azure_chain.h"
#include "auth/token_service.h"
#include "base/hash.h"
#include "base/text.h"
#include "providers/azure/azure_deletes.h"
#include "providers/azure/azure_listing.h"
#include "providers/azure/azure_names.h"
#include "providers/object_headers.h"
#include "providers/ranged_get.h"

namespace tidegate::internal {
namespace azure {
namespace {

// A smaller body is hashed in less time than it takes to hand it to a worker.
constexpr std::size_t kHashedInline = std::size_t{32} * 1024;
constexpr std::uint64_t kRelayedBlock = 16 * kMiB;
constexpr int kMostTailReads = 4;
constexpr Duration kLongestCopyPoll = std::chrono::seconds(5);

// All writers of a blob share its uncommitted blocks, so an id starts with that of its upload. The
// ids must also agree in length: these have 36 bytes, as a GUID does.
std::string BlockId(const Upload& upload, int part, int piece) {
  return Base64(fmt::format("{:.27}{:05}{:04}", upload.id, part, piece));
}

std::string BlockEntry(std::string_view id) { return fmt::format("<Latest>{}</Latest>", id); }

Outcome HideDirectory(const Response& response, const Outcome& outcome) {
  if (outcome.error || !IsDirectory(response.headers)) return outcome;
  return {.verdict = Verdict::kNotFound,
          .error = Error(Code::kNotFound, "no such object; it is a directory",
                         {.http_status = response.status})};
}

PutResult ResultOf(const Response& reply) { return {RevisionOfEtag(reply.headers.Get("etag"))}; }

class BlobProvider : public Provider {
 public:
  BlobProvider(Container container, bool keys_are_paths)
      : container_(std::move(container)),
        deleter_(container_),
        keys_are_paths_(keys_are_paths),
        relay_turn_(container_.loop()) {}

  const ProviderTraits& traits() const override { return traits_; }

  Status CheckKey(std::string_view key) const override {
    return CheckBlobName(key, keys_are_paths_);
  }

  Task<Result<std::string>> CredentialSource(Cancellation cancel) override {
    return SourceOf(container_.session().credentials(), std::move(cancel));
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel) override {
    if (!range.from_end) TG_AWAIT_RETURN(GetFromStart(key, range, condition, cancel));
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

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    return ListBlobs(container_, std::move(options), std::move(cancel));
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                              Cancellation cancel) override {
    RestCall call = Publishing("put", target, std::move(settle));
    call.request.headers.Set("x-ms-blob-type", "BlockBlob");
    TG_AWAIT_ASSIGN(const Response reply, SendBody(std::move(call), data, cancel));
    co_return ResultOf(reply);
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    // The store would copy a directory's marker, and so make another directory.
    TG_AWAIT_CHECK(Head(from, /*urgent=*/false, cancel));
    RestCall call = container_.Call("copy to", "PUT", to.key);
    call.mutates = true;
    call.request.headers.Set("x-ms-copy-source", container_.UrlOf(from));
    TG_AWAIT_ASSIGN(Response reply, container_.Send(std::move(call), cancel));
    TG_AWAIT(auto copied, AwaitCopy(to.key, std::move(reply), cancel));
    if (!copied) co_return WithDoubt(copied.error(), true);
    co_return copied;
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    return deleter_.Delete(std::move(target), std::move(cancel));
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    return deleter_.DeleteBatch(std::move(keys), std::move(cancel));
  }

  // The store knows no uploads, only blocks.
  Task<Result<std::string>> BeginUpload(WriteTarget /*target*/, Cancellation /*cancel*/) override {
    return Ready<Result<std::string>>(container_.loop().RandomId());
  }

  // A receipt's tag holds the part's entries of the block list.
  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Bytes data,
                                       Cancellation cancel) override {
    const std::string id = BlockId(upload, place.number, 0);
    TG_AWAIT_CHECK(SendBody(BlockCall("put a part of", upload, id), data, cancel));
    co_return PartReceipt{BlockEntry(id)};
  }

  Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                     Span span, Cancellation cancel) override {
    if (!relays_copies_) {
      const std::string id = BlockId(upload, place.number, 0);
      RestCall call = BlockCall("copy a part to", upload, id);
      Headers& headers = call.request.headers;
      headers.Set("x-ms-copy-source", container_.UrlOf(source.key));
      headers.Set("x-ms-source-range", fmt::format("bytes={}-{}", span.begin, span.end - 1));
      headers.Set("x-ms-source-if-match", EtagOfRevision(source.revision));
      TG_AWAIT(const auto reply, container_.Send(std::move(call), cancel));
      if (reply) co_return PartReceipt{BlockEntry(id)};
      // Azurite cannot fetch a block, and an account's firewall may keep the store itself out.
      const Error& error = reply.error();
      const bool shut_out =
          error.provider_code() == "CannotVerifyCopySource" && error.http_status() == 403;
      if (!shut_out && error.code() != Code::kUnsupported) co_return error;
      relays_copies_ = true;
    }
    TG_AWAIT_RETURN(RelayPart(upload, place, source, span, cancel));
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> parts,
                                         Settle settle, Cancellation cancel) override {
    std::string list = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (const PartReceipt& part : parts) list += part.tag;
    RestCall call = Publishing("complete the upload of", upload.target, std::move(settle));
    call.request.query.emplace_back("comp", "blocklist");
    call.request.headers.Set("content-type", "application/xml");
    TG_AWAIT_ASSIGN(const Response reply, SendBody(std::move(call), list + "</BlockList>", cancel));
    co_return ResultOf(reply);
  }

  bool NeedsNewUpload(const Error& error) const override {
    return error.provider_code() == "InvalidBlockList" && !error.maybe_applied();
  }

  // No request drops just one writer's blocks. The store does, at the blob's next write or in a
  // week.
  Task<Status> AbortUpload(const Upload& /*upload*/, Cancellation /*cancel*/) override {
    return Ready(Status());
  }

 private:
  Task<Result<Response>> SendHead(const std::string& key, bool urgent, Cancellation cancel) {
    RestCall call = container_.Call("head", "HEAD", key);
    call.admission.urgent = urgent;
    call.inspect = HideDirectory;
    return container_.Send(std::move(call), std::move(cancel));
  }

  Task<Result<GetResult>> GetFromStart(std::string key, Range range, Condition condition,
                                       Cancellation cancel) {
    const auto send = [&](Download& download, Admission admission) {
      RestCall call = container_.Call("get", "GET", key);
      call.admission = std::move(admission);
      call.download = &download;
      call.inspect = HideDirectory;
      return StatusOf(container_.Send(std::move(call), cancel));
    };
    TG_AWAIT(auto got, GetOverHttp(*this, key, range, condition, ReadBlobInfo, send, cancel));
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

  // The store checks the body against its MD5.
  Task<Result<Response>> SendBody(RestCall call, Bytes data, Cancellation cancel) {
    call.request.body = std::move(data);
    const auto add_digest = [&request = call.request] {
      request.headers.Set("content-md5", Base64(Md5(request.body.view())));
      return Status();
    };
    if (call.request.body.size() <= kHashedInline) {
      TG_CO_CHECK(add_digest());
    } else {
      TG_AWAIT_CHECK(RunBlocking(container_.loop(), add_digest));
    }
    TG_AWAIT_RETURN(container_.Send(std::move(call), std::move(cancel)));
  }

  // Copies through this process. A copied part has no share of the buffer, so parts take turns.
  Task<Result<PartReceipt>> RelayPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                      Span span, Cancellation cancel) {
    TG_AWAIT_ASSIGN(const Mutex::Turn turn, relay_turn_.Lock(cancel));
    const Condition unchanged = Condition::Unchanged(source.revision);
    PartReceipt receipt;
    for (int piece = 0; span.size() > 0; ++piece) {
      const Span block{span.begin, std::min(span.end, span.begin + kRelayedBlock)};
      const std::string id = BlockId(upload, place.number, piece);
      TG_AWAIT_ASSIGN(const GetResult got,
                      GetFromStart(source.key, block.range(), unchanged, cancel));
      TG_AWAIT_CHECK(SendBody(BlockCall("put a part of", upload, id), got.bytes, cancel));
      receipt.tag += BlockEntry(id);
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

  const ProviderTraits traits_{.writes_in_doubt = true,
                               .max_part_size = 4000 * kMiB,
                               .max_parts = 50000,
                               .max_delete_batch = Deleter::kLargestBatch,
                               .content_headers = kCommonContentHeaderNames,
                               // A hierarchical account does not.
                               .lists_in_order = false};
  Container container_;
  Deleter deleter_;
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
    auto credentials = parts.settings.skip_signature
                           ? nullptr
                           : azure::MakeCredentials(parts.runtime, parts.network, parts.settings,
                                                    plan, parts.callback, parts.url);
    return std::make_shared<azure::BlobProvider>(
        azure::Container(parts, plan.endpoint, plan.account, url.bucket, std::move(credentials)),
        /*keys_are_paths=*/!url.host.empty());
  };
  return RemotePlan{plan.endpoint.ToString(), request.url.bucket, make};
}

}  // namespace tidegate::internal
