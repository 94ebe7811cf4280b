#include "tidegate/upload.h"

#include <algorithm>
#include <tuple>

#include "api/handles.h"
#include "base/text.h"
#include "store/upload_session.h"

namespace tidegate {

struct MultipartUpload::State : internal::LoopHandle<internal::StoreContext> {
  State(std::shared_ptr<internal::Engine> engine, internal::StoreRef store, std::string user_key,
        std::string user_id, internal::Upload begun, Caller caller)
      : LoopHandle(std::move(engine), std::move(store), caller),
        key(std::move(user_key)),
        id(std::move(user_id)),
        upload(std::move(begun)) {}

  // Runs `step(store, upload, args..., cancel)` on the loop.
  template <class T, class Step, class... Args>
  Future<T> Run(std::string_view verb, Timeout timeout, Step step, Args... args) const {
    return internal::RunVerb(*this, internal::SetUp(*object(), verb, key, timeout), step, upload,
                             std::move(args)...);
  }

  const std::string key;
  const std::string id;
  const internal::Upload upload;
};

namespace internal {
namespace {

Status CheckResumable(const StoreContext& store) {
  if (store.provider->traits().resumable != Resumable::kNever) return {};
  return Error(Code::kUnsupported,
               "this store cannot keep the parts of an unfinished upload; use a Writer");
}

// Without its write token, a completion whose reply is lost could not be settled.
Status CheckHasToken(const StoreContext& store, const Upload& upload) {
  if (!store.provider->traits().writes_in_doubt ||
      upload.target.metadata.contains(std::string(kWriteIdKey))) {
    return {};
  }
  return Error(Code::kUnsupported,
               "an id from a listing serves only to list the parts and to abort; resume the upload "
               "by the id that it began with");
}

// The tag repeats the size, which a completion that is settled by reading back relies on.
UploadedPart PartForUser(const PartReceipt& receipt) {
  return {receipt.number, receipt.size,
          fmt::format("{},{},{}", PercentEncode(receipt.tag), PercentEncode(receipt.checksum),
                      receipt.size)};
}

Task<Result<MultipartUpload>> BeginResumable(StoreRef store, std::weak_ptr<Engine> weak_engine,
                                             WriteTarget given, Cancellation cancel) {
  TG_CO_CHECK(CheckResumable(*store));
  Upload upload{.resumable = true};
  TG_CO_ASSIGN(upload.target, CheckWriteTarget(*store, given));
  UploadSession session(store, std::move(upload));
  TG_AWAIT_CHECK(session.Begin(cancel));
  auto engine = weak_engine.lock();
  if (!engine) co_return Error(Code::kCancelled, "the client was closed");
  co_return Access::MakeWithState<MultipartUpload>(std::move(engine), store, std::move(given.key),
                                                   EncodeUploadId(*store, session.upload()),
                                                   session.upload(), cancel.caller());
}

Task<Result<std::vector<UploadInfo>>> ListResumable(StoreRef store, std::string prefix,
                                                    Cancellation cancel) {
  TG_CO_CHECK(CheckResumable(*store));
  prefix.insert(0, store->prefix);
  const auto uploader = ResumableUploader(store);
  TG_AWAIT_ASSIGN(auto uploads, uploader->ListUploads(prefix, std::move(cancel)));
  std::erase_if(uploads, [&](const UploadInfo& one) { return !one.key.starts_with(prefix); });
  for (UploadInfo& one : uploads) one.key.erase(0, store->prefix.size());
  std::ranges::sort(uploads, {},
                    [](const UploadInfo& one) { return std::tie(one.key, one.started); });
  co_return uploads;
}

Task<Result<UploadedPart>> PutUserPart(StoreRef store, Upload upload, int number, Bytes data,
                                       Cancellation cancel) {
  TG_CO_CHECK(CheckHasToken(*store, upload));
  const ProviderTraits& traits = store->provider->traits();
  if (number < 1 || std::cmp_greater(number, traits.max_resumable_parts())) {
    co_return InvalidArgument("a part's number is from 1 to {}, not {}",
                              traits.max_resumable_parts(), number);
  }
  if (data.size() > traits.max_part_size) {
    co_return InvalidArgument("a part has {} bytes at most", traits.max_part_size);
  }
  UploadSession session(std::move(store), std::move(upload));
  TG_AWAIT_ASSIGN(const PartReceipt receipt, session.PutPart({number}, std::move(data), cancel));
  co_return PartForUser(receipt);
}

Task<Result<std::vector<UploadedPart>>> ListUserParts(StoreRef store, Upload upload,
                                                      Cancellation cancel) {
  UploadSession session(std::move(store), std::move(upload));
  TG_AWAIT_ASSIGN(const auto receipts, session.ListParts(std::move(cancel)));
  std::vector<UploadedPart> parts;
  for (const PartReceipt& receipt : receipts) parts.push_back(PartForUser(receipt));
  std::ranges::sort(parts, {}, &UploadedPart::number);
  co_return parts;
}

Task<Result<PutResult>> CompleteUserParts(StoreRef store, Upload upload,
                                          std::vector<UploadedPart> parts, Condition condition,
                                          Cancellation cancel) {
  TG_CO_CHECK(CheckHasToken(*store, upload));
  TG_CO_CHECK(CheckWriteCondition(condition));
  if (parts.empty()) co_return Error(Code::kInvalidArgument, "give at least one part");
  std::ranges::sort(parts, {}, &UploadedPart::number);
  std::vector<PartReceipt> receipts;
  for (const UploadedPart& part : parts) {
    const auto fields = Split(part.tag, ',');
    if (fields.size() != 3 || ParseUnsigned(fields[2]) != part.size ||
        part.number <= (receipts.empty() ? 0 : receipts.back().number)) {
      co_return InvalidArgument("part {} is given twice, or not as PutPart or ListParts gave it",
                                part.number);
    }
    receipts.push_back(
        {PercentDecode(fields[0]), PercentDecode(fields[1]), {}, part.number, part.size});
  }
  UploadSession session(std::move(store), std::move(upload));
  TG_AWAIT_RETURN(session.Complete(std::move(receipts), std::move(condition), std::move(cancel)));
}

Task<Status> AbortResumable(StoreRef store, Upload upload, Cancellation cancel) {
  UploadSession session(std::move(store), std::move(upload));
  TG_AWAIT_RETURN(session.Abort(std::move(cancel)));
}

}  // namespace
}  // namespace internal

Future<MultipartUpload> Store::BeginUpload(std::string key, UploadOptions options) const {
  internal::CallSetup setup =
      internal::SetUp(*state_->object(), "begin the upload of", key, options.timeout);
  internal::WriteTarget target{.key = std::move(key),
                               .content_type = std::move(options.content_type),
                               .metadata = std::move(options.metadata),
                               .content_headers = std::move(options.content_headers),
                               .tags = std::move(options.tags),
                               .storage_class = std::move(options.storage_class),
                               .acl = std::move(options.acl)};
  return internal::RunVerb(*state_, std::move(setup), internal::BeginResumable,
                           std::weak_ptr(state_->engine()), std::move(target));
}

Result<MultipartUpload> Store::ResumeUpload(std::string key, std::string id) const {
  const internal::StoreRef& store = state_->object();
  const internal::Status offered = internal::CheckResumable(*store);
  auto upload = offered ? internal::DecodeUploadId(*store, key, id) : offered.error();
  if (!upload) {
    return internal::WithContext(internal::SetUp(*store, "resume the upload of", key, {}).what,
                                 upload.error());
  }
  return internal::Access::MakeWithState<MultipartUpload>(
      state_->engine(), store, std::move(key), std::move(id), *std::move(upload), state_->caller());
}

Future<std::vector<UploadInfo>> Store::ListUploads(std::string prefix, CallOptions options) const {
  internal::CallSetup setup =
      internal::SetUp(*state_->object(), "list the uploads in", prefix, options.timeout);
  return internal::RunVerb(*state_, std::move(setup), internal::ListResumable, std::move(prefix));
}

const std::string& MultipartUpload::key() const { return state_->key; }

const std::string& MultipartUpload::id() const { return state_->id; }

Future<UploadedPart> MultipartUpload::PutPart(int number, Bytes data, CallOptions options) const {
  return state_->Run<UploadedPart>("put a part of", options.timeout, internal::PutUserPart, number,
                                   std::move(data));
}

Future<std::vector<UploadedPart>> MultipartUpload::ListParts(CallOptions options) const {
  return state_->Run<std::vector<UploadedPart>>("list the parts of", options.timeout,
                                                internal::ListUserParts);
}

Future<PutResult> MultipartUpload::Complete(std::vector<UploadedPart> parts,
                                            CompleteOptions options) const {
  return state_->Run<PutResult>("complete the upload of", options.timeout,
                                internal::CompleteUserParts, std::move(parts),
                                std::move(options.condition));
}

Future<void> MultipartUpload::Abort(CallOptions options) const {
  return state_->Run<void>("abort the upload of", options.timeout, internal::AbortResumable);
}

}  // namespace tidegate
