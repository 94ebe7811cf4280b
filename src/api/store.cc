#include "tidegate/store.h"

#include "api/handles.h"
#include "store/copy_from.h"
#include "store/probe.h"
#include "store/put_from.h"
#include "store/reads.h"
#include "store/writes.h"

namespace tidegate {
namespace internal {
namespace {

// From PutOptions or WriterOptions.
template <class Options>
WriteTarget TakeTarget(std::string key, Options& options) {
  return {std::move(key),
          std::move(options.condition),
          std::move(options.content_type),
          std::move(options.metadata),
          std::move(options.content_headers),
          std::move(options.tags),
          std::move(options.storage_class),
          options.file_options,
          std::move(options.acl)};
}

Task<Result<PutResult>> CheckAndPut(StoreRef store, WriteTarget given, Bytes data,
                                    Cancellation cancel) {
  TG_CO_ASSIGN(WriteTarget target, CheckWriteTarget(*store, std::move(given)));
  TG_AWAIT_RETURN(PutObject(store, std::move(target), std::move(data), std::move(cancel)));
}

Task<Result<Reader>> OpenReaderHandle(StoreRef store, std::weak_ptr<Engine> weak_engine,
                                      std::string key, GetOptions options, Cancellation cancel) {
  CallSetup setup = SetUp(*store, "read", key, /*timeout=*/{});
  setup.caller = cancel.caller();
  TG_AWAIT_ASSIGN(auto reader,
                  ObjectReader::Open(store, std::move(key), std::move(options), std::move(cancel)));
  auto engine = weak_engine.lock();
  if (!engine) co_return Error(Code::kCancelled, "the client was closed");
  co_return Access::MakeWithState<Reader>(std::move(engine), std::move(reader), std::move(setup));
}

Task<Result<bool>> HasFeature(StoreRef store, Feature feature, Cancellation cancel) {
  if (feature == Feature::kMetadata) {
    const ProviderTraits& traits = store->provider->traits();
    if (!traits.probe_metadata) co_return traits.keeps_metadata;
    TG_AWAIT_ASSIGN(const Answer kept,
                    store->probes->Ask(store, Question::kKeepsMetadata, store->prefix, cancel));
    co_return kept != Answer::kNo;
  }
  if (feature == Feature::kDeleteIfUnchanged) {
    TG_AWAIT_RETURN(EnforcesOnDelete(store, store->prefix, cancel));
  }
  const auto kind =
      feature == Feature::kPutIfAbsent ? Condition::Kind::kAbsent : Condition::Kind::kUnchanged;
  TG_AWAIT_ASSIGN(const Answer enforced,
                  Enforcement(store, kind, Publisher::kPut, store->prefix, cancel));
  co_return enforced != Answer::kNo;
}

Task<Status> MakeOwnBucket(StoreRef store, Cancellation cancel) {
  TG_AWAIT_RETURN(store->provider->CreateBucket(std::move(cancel)));
}

Task<Status> RemoveOwnBucket(StoreRef store, Cancellation cancel) {
  TG_AWAIT_RETURN(store->provider->DeleteBucket(std::move(cancel)));
}

Task<Result<bool>> FindVersioning(StoreRef store, Cancellation cancel) {
  TG_AWAIT_RETURN(store->provider->HasVersions(std::move(cancel)));
}

Task<Result<std::vector<BucketInfo>>> FindBuckets(StoreRef store, Cancellation cancel) {
  TG_AWAIT_RETURN(store->provider->ListBuckets(std::move(cancel)));
}

Task<Result<std::string>> PresignObject(StoreRef store, std::string key, PresignOptions options,
                                        Cancellation cancel) {
  // The limit of S3 and GCS. Azure has none, but its URLs cannot be revoked one by one either.
  constexpr std::chrono::days kLongest(7);
  if (options.expires_in < std::chrono::seconds(1) || options.expires_in > kLongest) {
    co_return InvalidArgument("a presigned URL lasts from 1 second to 7 days (604800 seconds)");
  }
  TG_CO_ASSIGN(std::string whole, store->WholeKey(key));
  TG_AWAIT_RETURN(store->provider->Presign(std::move(whole), options, std::move(cancel)));
}

Task<Result<std::string>> FindCredentials(StoreRef store, Cancellation cancel) {
  TG_AWAIT_RETURN(store->provider->CredentialSource(std::move(cancel)));
}

}  // namespace

}  // namespace internal

using internal::RunVerb;
using internal::SetUp;

const std::string& Store::url() const { return state_->object()->url; }

const StoreIdentity& Store::identity() const { return state_->object()->identity; }

StoreTraits Store::traits() const {
  const internal::ProviderTraits& traits = state_->object()->provider->traits();
  const internal::StoreSettings& settings = state_->object()->settings;
  return {.takes_metadata = traits.keeps_metadata,
          .content_headers = {traits.content_headers.begin(), traits.content_headers.end()},
          .takes_tags = traits.takes_tags,
          .takes_storage_class = traits.takes_storage_class,
          .lists_in_order = traits.lists_in_order,
          .holds_folder_markers = traits.holds_folder_markers,
          .groups_writes = traits.groups_writes,
          .keeps_empty_directories = traits.keeps_empty_directories,
          .own_key = std::string(traits.own_key),
          .on_local_disk = traits.on_local_disk,
          .persistent = traits.persistent,
          .revisions_are_etags = traits.revisions_are_etags,
          .revisions_recur = traits.revisions_recur,
          .max_parts = traits.max_resumable_parts(),
          .min_part_size =
              traits.resumable == internal::Resumable::kAsObjects ? 1 : traits.min_part_size,
          .equal_parts = traits.equal_parts,
          .max_concurrency = settings.pace.max_concurrency.value_or(internal::kMostConcurrency),
          .max_buffer_bytes = settings.max_buffer_bytes,
          .part_size = settings.part_size,
          .client_retry_timeout = settings.retry.timeout,
          .takes_acl = traits.takes_acl,
          .lists_all_uploads = traits.resumable == internal::Resumable::kNatively,
          .manages_buckets = traits.manages_buckets};
}

Store Store::WithBufferLimit(std::uint64_t bytes) const {
  return internal::Access::MakeWithState<Store>(
      state_->engine(), state_->engine()->WithBufferLimit(state_->object(), bytes),
      state_->caller());
}

Store Store::ForCaller(Caller caller) const {
  return internal::Access::MakeWithState<Store>(state_, caller);
}

Future<GetResult> Store::Get(std::string key, GetOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "get", key, options.timeout),
                 internal::GetObject, std::move(key), std::move(options));
}

Future<std::vector<Bytes>> Store::GetRanges(std::string key, std::vector<Range> ranges,
                                            GetRangesOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "get", key, options.timeout),
                 internal::GetRanges, std::move(key), std::move(ranges), std::move(options));
}

Future<ObjectInfo> Store::Head(std::string key, HeadOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "stat", key, options.timeout),
                 internal::HeadObject, std::move(key));
}

Future<Tags> Store::GetTags(std::string key, CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "get the tags of", key, options.timeout),
                 internal::GetObjectTags, std::move(key));
}

Future<PutResult> Store::Put(std::string key, Bytes data, PutOptions options) const {
  internal::CallSetup setup = SetUp(*state_->object(), "put", key, options.timeout);
  return RunVerb(*state_, std::move(setup), internal::CheckAndPut,
                 internal::TakeTarget(std::move(key), options), std::move(data));
}

Future<PutResult> Store::PutFrom(const Store& source, ObjectInfo object, std::string to,
                                 PutFromOptions options) const {
  const internal::StoreRef& from = source.state_->object();
  const std::string verb = fmt::format("copy {}{}{} to", from->root, from->prefix, object.key);
  internal::CallSetup setup = SetUp(*state_->object(), verb, to, options.write.timeout);
  const Timeout longest_silence = from->TimeoutOf(std::exchange(setup.timeout, {}));
  return RunVerb(*state_, std::move(setup), internal::PutFrom,
                 source.state_->engine() == state_->engine() ? from : nullptr, std::move(object),
                 internal::TakeTarget(std::move(to), options.write), longest_silence,
                 std::move(options.progress), std::move(options.resume));
}

bool Store::StreamsFrom(const Store& source, std::uint64_t size) const {
  return source.state_->engine() == state_->engine() &&
         internal::ChoosePutPath(*state_->object(), *source.state_->object(), size) !=
             internal::PutPath::kBuffered;
}

bool Store::ResumesFrom(const Store& source, std::uint64_t size) const {
  return source.state_->engine() == state_->engine() &&
         internal::CanResume(*state_->object(), *source.state_->object(), size);
}

Future<PutResult> Store::Copy(std::string from, std::string to, CopyOptions options) const {
  const internal::StoreContext& store = *state_->object();
  const std::string verb = fmt::format("copy {}{}{} to", store.root, store.prefix, from);
  return RunVerb(*state_, SetUp(store, verb, to, options.timeout), internal::CopyObject,
                 std::move(from), std::move(to), std::move(options));
}

Future<CopyResult> Store::CopyFrom(const Store& source, std::string from, std::string to,
                                   CopyFromOptions options) const {
  const internal::StoreRef& theirs = source.state_->object();
  const std::string verb = fmt::format("copy {}{}{} to", theirs->root, theirs->prefix, from);
  // Another client's context belongs to another loop.
  internal::StoreRef usable = source.state_->engine() == state_->engine() ? theirs : nullptr;
  return RunVerb(*state_, SetUp(*state_->object(), verb, to, options.timeout),
                 internal::CopyFromStore, std::move(usable), std::move(from), std::move(to),
                 std::move(options));
}

Future<void> Store::Delete(std::string key, DeleteOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "delete", key, options.timeout),
                 internal::DeleteObject, std::move(key), std::move(options));
}

Future<std::vector<DeleteResult>> Store::DeleteMany(std::vector<std::string> keys,
                                                    CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "delete in", "", options.timeout),
                 internal::DeleteObjects, std::move(keys));
}

Future<ListPage> Store::List(ListOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "list", options.prefix, options.timeout),
                 internal::ListObjects, std::move(options));
}

Future<Reader> Store::OpenReader(std::string key, GetOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "read", key, options.timeout),
                 internal::OpenReaderHandle, std::weak_ptr(state_->engine()), std::move(key),
                 std::move(options));
}

Result<Writer> Store::OpenWriter(std::string key, WriterOptions options) const {
  const internal::StoreRef& store = state_->object();
  internal::CallSetup setup = SetUp(*store, "write", key, options.timeout);
  setup.caller = state_->caller();
  auto target = internal::CheckWriteTarget(*store, internal::TakeTarget(std::move(key), options));
  if (!target) return internal::WithContext(setup.what, target.error());
  return internal::Access::MakeWithState<Writer>(
      state_->engine(),
      std::make_shared<internal::ObjectWriter>(store, std::move(*target), options.expected_size),
      std::move(setup));
}

Future<std::string> Store::Presign(std::string key, PresignOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "presign", key, options.timeout),
                 internal::PresignObject, std::move(key), options);
}

Future<void> Store::CreateBucket(CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "create the bucket of", "", options.timeout),
                 internal::MakeOwnBucket);
}

Future<void> Store::DeleteBucket(CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "delete the bucket of", "", options.timeout),
                 internal::RemoveOwnBucket);
}

Future<bool> Store::HasVersions(CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "get the versioning of", "", options.timeout),
                 internal::FindVersioning);
}

Future<std::vector<BucketInfo>> Store::ListBuckets(CallOptions options) const {
  return RunVerb(*state_, {"list the buckets", state_->object()->TimeoutOf(options.timeout)},
                 internal::FindBuckets);
}

Future<bool> Store::Supports(Feature feature, CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "probe", "", options.timeout),
                 internal::HasFeature, feature);
}

Future<std::string> Store::CredentialSource(CallOptions options) const {
  return RunVerb(*state_, SetUp(*state_->object(), "find credentials for", "", options.timeout),
                 internal::FindCredentials);
}

}  // namespace tidegate
