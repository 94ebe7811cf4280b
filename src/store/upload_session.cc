#include "store/upload_session.h"

#include <utility>

#include "base/text.h"
#include "store/part_objects.h"
#include "store/probe.h"
#include "store/write_token.h"

namespace tidegate::internal {
namespace {

// Whether `text` can be a Loop::RandomId.
bool IsRandomId(std::string_view text) {
  constexpr std::size_t kDigits = 32;
  return text.size() == kDigits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string WriteIdOf(const WriteTarget& target) {
  const auto found = target.metadata.find(std::string(kWriteIdKey));
  return found == target.metadata.end() ? "" : found->second;
}

}  // namespace

Task<Result<std::string>> BeginUpload(StoreRef store, Uploader& uploader, WriteTarget target,
                                      Cancellation cancel) {
  TG_AWAIT(auto id, uploader.BeginUpload(target, std::move(cancel)));
  if (id || !id.error().maybe_applied()) co_return id;
  store->runtime.Warn(fmt::format(
      "the store did not confirm the start of the upload of {}{}, so an empty upload may remain",
      store->root, target.key));
  // The object itself has certainly not been written.
  co_return WithDoubt(id.error(), false);
}

std::shared_ptr<Uploader> ResumableUploader(const StoreRef& store) {
  if (store->provider->traits().resumable == Resumable::kAsObjects) return MakePartObjects(store);
  return store->provider;
}

UploadSession::UploadSession(StoreRef store, Upload upload)
    : store_(std::move(store)),
      uploader_(upload.resumable ? ResumableUploader(store_) : store_->provider),
      upload_(std::move(upload)) {}

Task<Status> UploadSession::Begin(Cancellation cancel) {
  const WriteToken token(*store_, upload_.target);
  TG_AWAIT_ASSIGN(upload_.id, BeginUpload(store_, *uploader_, upload_.target, std::move(cancel)));
  co_return Status();
}

Task<Result<PartReceipt>> UploadSession::PutPart(PartPlace place, Body data, Cancellation cancel) {
  const int number = place.number;
  const std::uint64_t size = data.size();
  TG_AWAIT_ASSIGN(PartReceipt receipt,
                  uploader_->UploadPart(upload_, std::move(place), std::move(data), cancel));
  receipt.number = number;
  receipt.size = size;
  co_return receipt;
}

Task<Result<PartReceipt>> UploadSession::CopyPart(PartPlace place, ObjectInfo source, Span span,
                                                  Cancellation cancel) {
  TG_AWAIT_ASSIGN(PartReceipt receipt,
                  store_->provider->CopyPart(upload_, place, std::move(source), span, cancel));
  receipt.number = place.number;
  receipt.size = span.size();
  co_return receipt;
}

Task<Result<std::vector<PartReceipt>>> UploadSession::ListParts(Cancellation cancel) {
  return uploader_->ListParts(upload_, std::move(cancel));
}

Task<Result<PutResult>> UploadSession::Complete(std::vector<PartReceipt> parts, Condition condition,
                                                Cancellation cancel) {
  Upload upload = upload_;
  upload.target.condition = std::move(condition);
  TG_AWAIT_CHECK(RequireEnforcement(store_, upload.target, Publisher::kCompletion, cancel));
  WriteToken token(*store_, upload.target, WriteIdOf(upload.target));
  if (upload.resumable) {
    std::uint64_t size = 0;
    for (const PartReceipt& part : parts) size += part.size;
    token.ExpectSize(size);
  }
  const Settle settle = token.settle();
  TG_AWAIT(auto result, uploader_->CompleteUpload(upload, parts, settle, cancel));
  TG_AWAIT(const bool corrected, CorrectEtagForm(store_, upload.target, result, cancel));
  if (corrected || GoesOnWithout(std::exchange(upload.target.condition, {}), result)) {
    TG_AWAIT(result, uploader_->CompleteUpload(upload, parts, settle, cancel));
  }
  // An earlier call, perhaps of another process, may have published it.
  if (!result && upload.resumable && settle.read &&
      result.error().code() != Code::kOutcomeUnknown) {
    TG_AWAIT_VOID(settle.read(cancel));
  }
  co_return token.Conclude(std::move(result));
}

Task<Status> UploadSession::Abort(Cancellation cancel) {
  if (upload_.id.empty()) return Ready(Status());
  return uploader_->AbortUpload(upload_, std::move(cancel));
}

// Fields with commas between them: the provider's id, the write token, and then "KIND:NAME:VALUE"
// for each property, unless the store keeps those itself. Each piece is percent-encoded.
std::string EncodeUploadId(const StoreContext& store, const Upload& upload) {
  const WriteTarget& target = upload.target;
  std::string id = fmt::format("{},{}", PercentEncode(upload.id), WriteIdOf(target));
  if (store.provider->traits().resumable == Resumable::kNatively) return id;
  const auto add = [&id](char kind, std::string_view name, std::string_view value) {
    id += fmt::format(",{}:{}:{}", kind, PercentEncode(name), PercentEncode(value));
  };
  if (!target.content_type.empty()) add('c', "", target.content_type);
  if (!target.storage_class.empty()) add('s', "", target.storage_class);
  if (!target.acl.empty()) add('a', "", target.acl);
  for (const auto& [name, value] : target.metadata) {
    if (name != kWriteIdKey) add('m', name, value);
  }
  for (const auto& [name, value] : target.content_headers) add('h', name, value);
  for (const auto& [name, value] : target.tags) add('t', name, value);
  return id;
}

Result<Upload> DecodeUploadId(const StoreContext& store, std::string key, std::string_view id) {
  const Error malformed(Code::kInvalidArgument,
                        "the id is not one that BeginUpload or ListUploads gave for this store");
  const ProviderTraits& traits = store.provider->traits();
  const auto fields = Split(id, ',');
  Upload upload{{std::move(key)}, PercentDecode(fields[0]), /*resumable=*/true};
  const std::string_view token = fields.size() > 1 ? fields[1] : "";
  // The store's own id is the first line. An abort with a blank one may pass for a delete.
  const bool named = !Trim(Split(upload.id, '\n')[0]).empty();
  const bool well_formed =
      traits.resumable == Resumable::kNatively
          ? named && fields.size() <= 2 && (fields.size() == 1 || IsRandomId(token))
          : IsRandomId(upload.id) && (traits.writes_in_doubt ? IsRandomId(token) : token.empty());
  if (!well_formed) return malformed;
  WriteTarget& target = upload.target;
  for (std::size_t i = 2; i < fields.size(); ++i) {
    const auto pieces = Split(fields[i], ':');
    if (pieces.size() != 3) return malformed;
    const std::string name = PercentDecode(pieces[1]);
    std::string* const value = pieces[0] == "c"   ? &target.content_type
                               : pieces[0] == "s" ? &target.storage_class
                               : pieces[0] == "a" ? &target.acl
                               : pieces[0] == "m" ? &target.metadata[name]
                               : pieces[0] == "h" ? &target.content_headers[name]
                               : pieces[0] == "t" ? &target.tags[name]
                                                  : nullptr;
    if (value == nullptr) return malformed;
    *value = PercentDecode(pieces[2]);
  }
  TG_ASSIGN(target, CheckWriteTarget(store, std::move(target)));
  if (!token.empty()) target.metadata.emplace(kWriteIdKey, token);
  return upload;
}

}  // namespace tidegate::internal
