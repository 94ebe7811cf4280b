#include "store/writes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "store/part_queue.h"
#include "store/probe.h"
#include "store/write_token.h"

namespace tidegate::internal {
namespace {

// The store moves these itself, so they can be large.
constexpr std::uint64_t kCopiedPartSize = 256 * kMiB;
// Each sends the whole object again.
constexpr int kMostRestarts = 2;

using AddPart = std::function<Task<Status>(PartQueue&, Span)>;

Task<Result<PutResult>> AddAndComplete(PartQueue& upload, std::uint64_t size,
                                       std::uint64_t part_size, AddPart add, Cancellation cancel) {
  for (std::uint64_t at = 0; at < size; at += part_size) {
    TG_AWAIT_CHECK(add(upload, {at, std::min(size, at + part_size)}));
  }
  TG_AWAIT_RETURN(upload.Complete(std::move(cancel)));
}

Task<Result<PutResult>> WriteInParts(StoreRef store, WriteTarget target, std::uint64_t size,
                                     std::uint64_t preferred_part_size, AddPart add,
                                     Cancellation cancel) {
  const std::uint64_t part_size =
      ChoosePartSize(store->provider->traits(), preferred_part_size, size);
  int restarts_left = std::min(kMostRestarts, store->settings.retry.max_retries);
  while (true) {
    const auto upload = std::make_shared<PartQueue>(store, target);
    TG_AWAIT(auto result, AddAndComplete(*upload, size, part_size, add, cancel));
    if (result) co_return result;
    TG_AWAIT(Error error, upload->Fail(result.error(), cancel));
    if (restarts_left-- == 0 || !store->provider->NeedsNewUpload(error)) co_return error;
  }
}

// On most stores a copy cannot be relied on to honour a condition, or to carry a token, so a
// conditional one is an upload whose parts are copied. So is one that is too large for one request.
Task<Result<PutResult>> CopySettled(StoreRef store, ObjectInfo source, WriteTarget target,
                                    Cancellation cancel) {
  Provider& reader = store->provider->SourceProvider(target);
  if (source.has_tags) {
    TG_AWAIT_ASSIGN(target.tags, reader.GetTags(source.key, cancel));
  }
  if (source.file) target.file_options = FileOptions{source.file->permissions};
  Inherit(target, source);
  if (source.size == 0) TG_AWAIT_RETURN(PutSettled(store, std::move(target), {}, cancel));
  if (store->provider->traits().copies_whole) {
    TG_AWAIT_CHECK(RequireEnforcement(store, target, Publisher::kPut, cancel));
    WriteToken token(*store, target);
    TG_AWAIT(auto result, store->provider->CopyWhole(source, target, token.settle(), cancel));
    co_return token.Conclude(std::move(result));
  }
  if (source.checksum.empty()) {
    TG_AWAIT_ASSIGN(source.checksum, reader.ChecksumOf(source, cancel));
  }
  target.copy_of = PartSource{source.size, source.checksum};
  AddPart add = [&](PartQueue& upload, Span span) {
    return upload.AddCopiedPart(source, span, cancel);
  };
  TG_AWAIT_RETURN(
      WriteInParts(store, std::move(target), source.size, kCopiedPartSize, std::move(add), cancel));
}

// A best-effort copy on a store that cannot copy parts, as GCS through its XML API.
Task<Result<PutResult>> LookAndCopy(Provider& provider, std::string from, WriteTarget to,
                                    Cancellation cancel) {
  TG_AWAIT(const auto there, provider.Head(to.key, /*urgent=*/false, cancel));
  if (!there && there.error().code() != Code::kNotFound) co_return there.error();
  TG_CO_CHECK(CheckCondition(std::exchange(to.condition, {}), there ? &there->revision : nullptr));
  TG_AWAIT_RETURN(provider.Copy(std::move(from), std::move(to), std::move(cancel)));
}

}  // namespace

Task<Result<PutResult>> PutSettled(StoreRef store, WriteTarget target, Bytes data,
                                   Cancellation cancel) {
  TG_AWAIT_CHECK(RequireEnforcement(store, target, Publisher::kPut, cancel));
  WriteToken token(*store, target);
  TG_AWAIT(auto result, store->provider->Put(target, data, token.settle(), cancel));
  TG_AWAIT(const bool corrected, CorrectEtagForm(store, target, result, cancel));
  if (corrected || GoesOnWithout(std::exchange(target.condition, {}), result)) {
    TG_AWAIT(result, store->provider->Put(target, data, token.settle(), cancel));
  }
  co_return token.Conclude(std::move(result));
}

Task<Result<PutResult>> PutObject(StoreRef store, WriteTarget target, Bytes data,
                                  Cancellation cancel) {
  if (data.size() > store->settings.part_size) {
    AddPart add = [&](PartQueue& upload, Span span) {
      return upload.AddPart(data.Slice(span.begin, span.size()), cancel);
    };
    TG_AWAIT_RETURN(WriteInParts(store, std::move(target), data.size(), store->settings.part_size,
                                 std::move(add), cancel));
  }
  if (target.condition.kind() != Condition::Kind::kNone) {
    TG_AWAIT_RETURN(PutSettled(store, std::move(target), std::move(data), cancel));
  }
  // Sending it again does no harm, so it needs no token.
  TG_AWAIT_RETURN(store->provider->Put(std::move(target), std::move(data), {}, cancel));
}

Task<Result<PutResult>> PutFile(StoreRef store, WriteTarget target,
                                std::shared_ptr<const OpenFile> file, std::uint64_t size,
                                std::function<void(std::uint64_t)> on_sent, Cancellation cancel) {
  // A new upload after a lost race sends the parts again, and they count once.
  std::set<std::uint64_t> counted;
  AddPart add = [&](PartQueue& upload, Span span) {
    const auto count = [&, span] { on_sent(counted.insert(span.begin).second ? span.size() : 0); };
    return upload.AddStreamedPart(
        {file, span}, count, [&on_sent] { on_sent(0); }, cancel);
  };
  TG_AWAIT_RETURN(WriteInParts(store, std::move(target), size, store->settings.part_size,
                               std::move(add), cancel));
}

Task<Result<PutResult>> CopyObject(StoreRef store, std::string from, std::string to,
                                   CopyOptions options, Cancellation cancel) {
  TG_CO_ASSIGN(std::string source_key, store->WholeKey(from));
  TG_CO_ASSIGN(WriteTarget target,
               CheckWriteTarget(*store, TargetOfCopy(std::move(to), std::move(options))));
  TG_AWAIT_RETURN(CopyInStore(store, std::move(source_key), std::move(target), std::move(cancel)));
}

Task<Result<PutResult>> CopyInStore(StoreRef store, std::string source_key, WriteTarget target,
                                    Cancellation cancel) {
  Provider& provider = *store->provider;
  const bool onto_itself = source_key == target.key &&
                           (!target.foreign || target.foreign->bucket == store->identity.bucket);
  const bool plain_will_do = !Restates(target) || provider.traits().restates_copies;

  std::optional<Error> refusal;
  if (target.condition.kind() == Condition::Kind::kNone && !onto_itself && plain_will_do) {
    TG_AWAIT(auto copied, provider.Copy(source_key, target, cancel));
    // A 400 may mean that the source is too large, or that the provider wants it copied in parts.
    if (copied || copied.error().http_status() != 400 || copied.error().maybe_applied()) {
      co_return copied;
    }
    refusal = copied.error();
  }
  TG_AWAIT(auto source, provider.HeadSource(source_key, target, cancel));
  if (refusal) {
    const bool asked = refusal->code() == Code::kUnsupported && refusal->provider_code().empty();
    // SeaweedFS refuses the copy of a missing object as malformed.
    if (!source && source.error().code() == Code::kNotFound) co_return source.error();
    if (!source || (!asked && source->size <= provider.traits().max_copy_size)) co_return *refusal;
  }
  TG_CO_CHECK(source);
  // Onto itself, a copy can only change the properties.
  if (onto_itself && !Restates(target) && target.acl.empty() &&
      (target.storage_class.empty() || target.storage_class == source->storage_class)) {
    TG_CO_CHECK(CheckCondition(target.condition, &source->revision));
    co_return PutResult{source->revision};
  }
  source->key = source_key;
  TG_AWAIT(auto copied, CopySettled(store, std::move(*source), target, cancel));
  if (refusal && !copied && !copied.error().maybe_applied()) {
    // If the failure has shown that the store cannot copy parts, the provider now copies it whole.
    const int status = copied.error().http_status();
    if (status != 400 && status != 405 && status != 501) co_return copied;
    TG_AWAIT(auto whole, provider.Copy(source_key, target, cancel));
    co_return whole || whole.error().http_status() != 400 ? whole : copied;
  }
  if (!plain_will_do || !GoesOnWithout(target.condition, copied)) co_return copied;
  TG_AWAIT_RETURN(LookAndCopy(provider, source_key, std::move(target), cancel));
}

}  // namespace tidegate::internal
