#include "store/copy_from.h"

#include <memory>
#include <utility>

#include "store/copy_route.h"
#include "store/object_reader.h"
#include "store/put_from.h"
#include "store/writes.h"

namespace tidegate::internal {
namespace {

CopyRoute& RouteInto(StoreContext& store, const std::string& source_bucket) {
  if (store.origin) return RouteInto(*store.origin, source_bucket);
  std::shared_ptr<CopyRoute>& route = store.copy_routes[source_bucket];
  if (!route) route = std::make_shared<CopyRoute>(store.runtime.loop);
  return *route;
}

// Whether the store may have refused only to make the copy itself, so that a read and a write could
// still work. Stores word that in many ways: as a denial, as a missing source, as a bad request, or
// by a reply that makes no sense.
bool MayWorkThroughClient(const Error& error, const Condition& condition) {
  if (error.maybe_applied() && condition.kind() != Condition::Kind::kNone) return false;
  switch (error.code()) {
    case Code::kPreconditionFailed:  // Unless it can be the caller's, it is the source's.
      return condition.kind() != Condition::Kind::kUnchanged;
    case Code::kUnavailable:
      return error.http_status() == 500;
    case Code::kFailed:
      return error.message().find(kArchived) == std::string::npos;
    case Code::kBucketNotFound:
    case Code::kInvalidArgument:
    case Code::kNotFound:
    case Code::kPermissionDenied:
    case Code::kUnauthenticated:
    case Code::kUnsupported:
      return true;
    default:
      return false;
  }
}

// Code::kUnsupported if the bytes have to pass through the client.
Task<Result<CopyResult>> CopyServerSide(StoreRef store, StoreRef source, std::string from,
                                        WriteTarget target, Cancellation cancel) {
  TG_CO_ASSIGN(const std::string source_key, source->WholeKey(from));
  const StoreIdentity& theirs = source->identity;
  bool reachable = false;
  if (theirs.provider == store->identity.provider && theirs.endpoint == store->identity.endpoint) {
    TG_AWAIT_ASSIGN(reachable, store->provider->CopiesFrom(*source->provider, cancel));
  }
  if (!reachable) {
    co_return Error(Code::kUnsupported,
                    "the store cannot make this copy itself, as the source may be at another "
                    "endpoint or in another account");
  }
  CopyRoute& route = RouteInto(*store, theirs.bucket);
  TG_AWAIT_ASSIGN(const Mutex::Turn trial, route.Admit(cancel));
  TG_AWAIT_ASSIGN(ObjectInfo info, source->provider->Head(source_key, /*urgent=*/false, cancel));
  CopyResult result{.source = source->ForUser(std::move(info), std::move(from))};

  // A provider needs its context, and the clean-up of an upload may outlive this call.
  ForeignSource foreign{theirs.bucket, {source, source->provider.get()}, result.source};
  foreign.object.key = source_key;
  target.foreign = std::make_shared<const ForeignSource>(std::move(foreign));
  TG_AWAIT(auto copied, CopyInStore(store, source_key, target, cancel));
  if (copied) {
    // An empty object may have been put, and not copied.
    if (result.source.size > 0) route.NoteSuccess();
    result.revision = std::move(copied->revision);
    co_return result;
  }
  const Error& error = copied.error();
  if (!MayWorkThroughClient(error, target.condition)) co_return error;
  const Error refusal = CausedBy(
      Code::kUnsupported, "the store does not make this copy itself: " + error.message(), error);
  // A source that has just been replaced says nothing of the next.
  if (error.http_status() != 0 && error.code() != Code::kPreconditionFailed)
    route.NoteRefusal(refusal);
  co_return refusal;
}

// `to` has the user's key.
Task<Result<CopyResult>> CopyThroughClient(StoreRef store, StoreRef source, std::string from,
                                           WriteTarget to, Cancellation cancel) {
  TG_CO_ASSIGN(const std::string source_key, source->WholeKey(from));
  TG_AWAIT_ASSIGN(const auto reader, ObjectReader::Open(source, std::move(from), {}, cancel));
  const ObjectInfo& info = reader->info();
  const ProviderTraits& traits = store->provider->traits();
  // A store gives that type to an object that was written with none.
  ObjectInfo inherited = info;
  if (!traits.keeps_metadata && info.content_type.ends_with("/octet-stream")) {
    inherited.content_type.clear();
  }
  Inherit(to, inherited);
  if (info.file && traits.on_local_disk) to.file_options = FileOptions{info.file->permissions};
  if (info.has_tags) {
    TG_AWAIT_ASSIGN(to.tags, source->provider->GetTags(source_key, cancel));
  }
  TG_CO_ASSIGN(to, CheckWriteTarget(*store, std::move(to)));
  TG_AWAIT_ASSIGN(PutResult written,
                  WriteRest(store, std::move(to), *reader, {}, std::move(cancel)));
  co_return CopyResult{std::move(written.revision), info};
}

}  // namespace

Task<Result<CopyResult>> CopyFromStore(StoreRef store, StoreRef source, std::string from,
                                       std::string to, CopyFromOptions options,
                                       Cancellation cancel) {
  if (!source) co_return Error(Code::kUnsupported, "the source was opened by another client");
  TG_CO_ASSIGN(WriteTarget target, CheckWriteTarget(*store, TargetOfCopy(to, options)));
  WriteTarget given = target;
  given.key = std::move(to);
  TG_AWAIT(auto copied, CopyServerSide(store, source, from, std::move(target), cancel));
  if (copied || copied.error().code() != Code::kUnsupported || options.server_side_only) {
    co_return copied;
  }
  const bool in_doubt = copied.error().maybe_applied();
  TG_AWAIT(copied, CopyThroughClient(store, source, std::move(from), given, std::move(cancel)));
  if (!copied && in_doubt) co_return WithDoubt(copied.error(), true);
  co_return copied;
}

}  // namespace tidegate::internal
