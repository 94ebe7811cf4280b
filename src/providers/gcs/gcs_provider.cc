#include <algorithm>
#include <set>
#include <utility>

#include "async/wait.h"
#include "base/text.h"
#include "providers/gcs/auth/google_plan.h"
#include "providers/gcs/gcs_objects.h"
#include "providers/gcs/gcs_presign.h"
#include "providers/gcs/gcs_scheme.h"
#include "providers/gcs/gcs_session.h"
#include "providers/gcs/gcs_uploads.h"
#include "providers/remote.h"

namespace tidegate::internal {
namespace gcs {
namespace {

constexpr std::size_t kLongestName = 1024;
constexpr std::size_t kLargestPage = 1000;

// Entries prove as much as `kind` does, which an emulator may leave out.
bool IsListing(const JsonValue& reply) {
  const auto& items = reply["items"].children;
  return reply["kind"].text == "storage#objects" || !reply["prefixes"].children.empty() ||
         (!items.empty() && IsObjectResource(items.front()));
}

bool IsRewriteReply(const JsonValue& reply) {
  return reply["done"].text == "true" ? IsObjectResource(reply["resource"])
                                      : !reply["rewriteToken"].text.empty();
}

// GCS has no error code for a class that it lacks, or that the bucket cannot have.
template <class T>
Task<Result<T>> ExplainRefusedClass(std::string storage_class, Task<Result<T>> write) {
  Result<T> result = co_await write;
  if (result || storage_class.empty() || result.error().http_status() != 400 ||
      result.error().provider_code() != "invalid") {
    co_return result;
  }
  co_return CausedBy(Code::kUnsupported,
                     fmt::format("the store refused the storage class '{}': {}", storage_class,
                                 result.error().message()),
                     result.error());
}

class GcsProvider : public Provider {
 public:
  GcsProvider(Session session, std::string project, std::optional<google::ServiceKey> signer)
      : session_(std::move(session)), project_(std::move(project)), signer_(std::move(signer)) {}

  const ProviderTraits& traits() const override {
    static constexpr ProviderTraits kTraits{.writes_in_doubt = true,
                                            .parts_in_order = true,
                                            .uploads_outlive_process = true,
                                            .copies_whole = true,
                                            .min_part_size = kChunkUnit,
                                            .max_delete_batch = kLargestBatch,
                                            .content_headers = kCommonContentHeaderNames,
                                            .takes_storage_class = true,
                                            .takes_acl = true,
                                            .manages_buckets = true,
                                            .max_composed = 32};
    return kTraits;
  }

  Status CheckKey(std::string_view key) const override {
    const char* problem = nullptr;
    if (key.size() > kLongestName) {
      problem = "a key of more than 1024 bytes";
    } else if (!IsUtf8(key)) {
      problem = "a key that is not UTF-8";
    } else if (key.find_first_of("\r\n") != std::string_view::npos) {
      problem = "a line break in a key";
    } else if (key == "." || key == ".." || key.starts_with(".well-known/acme-challenge/")) {
      problem = "this key";
    }
    if (problem == nullptr) return {};
    return InvalidArgument("GCS does not allow {}", problem);
  }

  Task<Result<std::string>> CredentialSource(Cancellation cancel) override {
    return SourceOf(session_.credentials(), std::move(cancel));
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* sink) override {
    std::string cache_control;
    const auto read_info = [&cache_control](const Headers& headers) {
      cache_control = headers.Get("cache-control");
      return ReadDownloadHeaders(headers);
    };
    const auto send = [&](RestCall call) {
      return StatusOf(session_.Send(std::move(call), cancel));
    };
    RestCall get =
        session_.Call("get", RequestClass::kRead, key, "GET", session_.DownloadPath(key));
    const auto needs_head = [&] {
      return range.offset == 0 && stored_defaults_.contains(cache_control);
    };
    Download download(range, std::move(condition), read_info);
    download.StreamTo(sink, [&](const Response&, std::string_view) { return !needs_head(); });
    TG_AWAIT_ASSIGN(GetResult got, download.Run(*this, get, send, cancel));
    if (download.streaming() || !needs_head()) co_return got;
    TG_AWAIT(auto stored, Head(key, /*urgent=*/false, cancel));
    if (!stored && stored.error().code() != Code::kNotFound) co_return stored.error();
    if (stored && stored->revision == got.info.revision) {
      got.info.content_headers = std::move(stored->content_headers);
    }
    co_return got;
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(ObjectInfo info, session_.Head(std::move(key), urgent, std::move(cancel)));
    NoteStored(info.content_headers);
    co_return info;
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    RestCall call = session_.Call("list", RequestClass::kList, "", "GET", session_.ListPath());
    call.admission.key = options.prefix;
    call.on_failure = TreatAsMissingBucket;
    // `startOffset` is inclusive; the caller drops that key.
    call.request.query = {
        {"fields",
         "kind,nextPageToken,prefixes,"
         "items(name,size,updated,generation,md5Hash,crc32c,storageClass,cacheControl)"},
        {"maxResults", std::to_string(std::min(options.page_size, kLargestPage))},
        {"prefix", options.prefix},
        {"delimiter", options.delimiter},
        {"startOffset", options.start_after},
        {"pageToken", options.page}};
    std::erase_if(call.request.query, [](const NameValue& field) { return field.second.empty(); });
    TG_AWAIT_ASSIGN(const JsonValue reply,
                    session_.SendForJson(std::move(call), IsListing, std::move(cancel)));
    co_return ReadListing(reply);
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                              Cancellation cancel) override {
    NoteStored(target.content_headers);
    std::string storage_class = target.storage_class;
    return ExplainRefusedClass(std::move(storage_class),
                               UploadWhole(session_, std::move(target), std::move(data),
                                           std::move(settle), std::move(cancel)));
  }

  // A bucket's name is unique in all of GCS.
  Task<Result<bool>> CopiesFrom(Provider& /*source*/, Cancellation /*cancel*/) override {
    co_return true;
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    if (to.storage_class.empty() && !to.foreign) {
      TG_AWAIT_RETURN(Rewrite(RewriteCall(from, to), cancel));
    }
    // A rewrite that gives a class inherits nothing from its source.
    TG_AWAIT_ASSIGN(ObjectInfo source, HeadSource(from, to, cancel));
    Inherit(to, source);
    TG_AWAIT_RETURN(CopyWhole(std::move(source), std::move(to), {}, std::move(cancel)));
  }

  Task<Result<PutResult>> CopyWhole(ObjectInfo source, WriteTarget target, Settle settle,
                                    Cancellation cancel) override {
    NoteStored(target.content_headers);
    RestCall call = RewriteCall(source.key, target);
    call.settle = std::move(settle);
    call.condition = target.condition;
    TG_CO_CHECK(SetCondition(call.request, target.condition));
    // Unlike a condition on the source, this fails in a way of its own.
    call.request.query.emplace_back("sourceGeneration", source.revision);
    call.request.headers.Set("content-type", "application/json");
    call.request.body = WriteResource(target);
    TG_AWAIT(auto copied, ExplainRefusedClass(target.storage_class,
                                              Rewrite(std::move(call), std::move(cancel))));
    if (copied || copied.error().code() != Code::kNotFound) co_return copied;
    co_return CausedBy(Code::kPreconditionFailed,
                       "the source was changed or deleted while it was being copied",
                       copied.error());
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    return DeleteOne(session_, std::move(target), std::move(cancel));
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    return DeleteInBatches(session_, std::move(keys), batch_support_, std::move(cancel));
  }

  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    NoteStored(target.content_headers);
    return ExplainRefusedClass(target.storage_class,
                               OpenUpload(session_, target, std::move(cancel)));
  }

  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override {
    return ExtendUpload(session_, upload, std::move(place.progress), data.bytes(),
                        std::move(cancel));
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> parts,
                                         Settle settle, Cancellation cancel) override {
    return CloseUpload(session_, upload, std::move(parts.back().progress), std::move(settle),
                       std::move(cancel));
  }

  // https://cloud.google.com/storage/docs/json_api/v1/objects/compose
  Task<Result<PutResult>> Compose(std::vector<ObjectInfo> sources, WriteTarget target,
                                  Settle settle, Cancellation cancel) override {
    NoteStored(target.content_headers);
    RestCall call = session_.Call("complete the upload of", RequestClass::kWrite, target.key,
                                  "POST", session_.ObjectPath(target.key) + "/compose");
    SetAcl(call.request, "destinationPredefinedAcl", target);
    call.condition = target.condition;
    TG_CO_CHECK(SetCondition(call.request, target.condition));
    std::string list;
    for (const ObjectInfo& source : sources) {
      list += fmt::format(R"({}{{"name":{},"generation":{}}})", list.empty() ? "" : ",",
                          QuoteJson(source.key), QuoteJson(source.revision));
    }
    call.request.headers.Set("content-type", "application/json");
    call.request.body =
        fmt::format(R"({{"sourceObjects":[{}],"destination":{}}})", list, WriteResource(target));
    TG_AWAIT_RETURN(session_.Publish(std::move(call), std::move(settle), std::move(cancel)));
  }

  bool NeedsNewUpload(const Error& error) const override {
    return IsSessionLost(error) && !error.maybe_applied();
  }

  Task<Status> AbortUpload(const Upload& upload, Cancellation cancel) override {
    return CancelUpload(session_, upload, std::move(cancel));
  }

  Task<Status> CreateBucket(Cancellation cancel) override {
    return CreateGcsBucket(session_, project_, std::move(cancel));
  }

  Task<Status> DeleteBucket(Cancellation cancel) override {
    return DeleteGcsBucket(session_, std::move(cancel));
  }

  Task<Result<std::vector<BucketInfo>>> ListBuckets(Cancellation cancel) override {
    return ListGcsBuckets(session_, project_, std::move(cancel));
  }

  Task<Result<std::string>> Presign(std::string key, PresignOptions options,
                                    Cancellation /*cancel*/) override {
    if (!signer_) {
      co_return Error(Code::kUnsupported,
                      "on GCS only a service account's key can sign a URL; give its file as the "
                      "setting service_account, or in GOOGLE_APPLICATION_CREDENTIALS");
    }
    const google::ServiceKey& signer = *signer_;
    const WallTime now = session_.loop().WallNow();
    const auto sign = [&] { return SignUrl(session_, signer, key, options, now); };
    TG_AWAIT_RETURN(RunBlocking(session_.loop(), sign));
  }

 private:
  void NoteStored(const ContentHeaders& headers) {
    const auto found = headers.find("cache-control");
    if (found != headers.end() && IsDefaultCacheControl(found->second)) {
      stored_defaults_.insert(found->second);
    }
  }

  Result<ListPage> ReadListing(const JsonValue& reply) {
    ListPage page{.next_page = reply["nextPageToken"].text};
    for (const JsonValue& prefix : reply["prefixes"].children) page.prefixes.push_back(prefix.text);
    for (const JsonValue& item : reply["items"].children) {
      auto info = ReadResource(item);
      if (!info) return Error(Code::kFailed, "the store listed an object with no name or no size");
      NoteStored(info->content_headers);
      page.objects.push_back({.key = std::move(info->key),
                              .size = info->size,
                              .modified = info->modified,
                              .revision = std::move(info->revision),
                              .checksum = std::move(info->checksum),
                              .storage_class = std::move(info->storage_class)});
    }
    return page;
  }

  RestCall RewriteCall(std::string_view from, const WriteTarget& to) const {
    RestCall call = session_.Call("copy to", RequestClass::kWrite, to.key, "POST",
                                  session_.RewritePath(from, to));
    SetAcl(call.request, "destinationPredefinedAcl", to);
    call.mutates = true;
    return call;
  }

  // Where the bytes have to move, as to another storage class, a copy takes several requests.
  Task<Result<PutResult>> Rewrite(RestCall first, Cancellation cancel) {
    std::string token;
    std::string copied;
    while (true) {
      RestCall call = first;
      if (!token.empty()) call.request.query.emplace_back("rewriteToken", token);
      TG_AWAIT_ASSIGN(const JsonValue reply,
                      session_.SendForJson(std::move(call), IsRewriteReply, cancel));
      if (reply.kind == JsonValue::Kind::kNull || reply["done"].text == "true") {
        co_return PutResult{reply["resource"]["generation"].text};
      }
      if (reply["rewriteToken"].text == token && reply["totalBytesRewritten"].text == copied) {
        co_return Error(Code::kFailed, "the store repeated a step, so the copy would not end");
      }
      token = reply["rewriteToken"].text;
      copied = reply["totalBytesRewritten"].text;
    }
  }

  Session session_;
  std::string project_;
  std::optional<google::ServiceKey> signer_;
  BatchSupport batch_support_ = BatchSupport::kUnknown;
  // A download does not tell a stored Cache-Control from an equal default, and asking after each
  // would double the requests. So only the values that some object was seen to store are asked
  // about. A copy has always listed its source or looked at it first.
  std::set<std::string> stored_defaults_;
};

// As Google's libraries read it: with no scheme, plain HTTP is meant.
Result<std::optional<Endpoint>> FindEmulator(const Environment& environment) {
  std::string host(Trim(environment.Get("STORAGE_EMULATOR_HOST").value_or("")));
  if (host.empty()) return std::optional<Endpoint>();
  if (host.find("://") == std::string::npos) host.insert(0, "http://");
  auto endpoint = ParseEndpoint(host);
  if (!endpoint) return WithContext("variable STORAGE_EMULATOR_HOST", endpoint.error());
  return std::optional(*std::move(endpoint));
}

// Empty if nothing names one.
std::string FindProject(const RemoteRequest& request, const google::Plan& source) {
  const std::string& given = request.settings.own<GcsSettings>().project_id;
  if (!given.empty()) return given;
  std::string named(Trim(request.environment.Get("GOOGLE_CLOUD_PROJECT").value_or("")));
  const auto* account = std::get_if<google::Account>(&source.origin);
  return named.empty() && account != nullptr ? account->project : named;
}

// The key of the very account that requests are made as, if we hold it.
std::optional<google::ServiceKey> FindSigner(const RemoteRequest& request,
                                             const google::Plan& source) {
  const auto* account = std::get_if<google::Account>(&source.origin);
  if (account == nullptr || !account->impersonations.empty()) return std::nullopt;
  if (request.has_callback && !source.in_settings) return std::nullopt;
  const auto* key = std::get_if<google::ServiceKey>(&account->proof);
  return key == nullptr ? std::nullopt : std::optional(*key);
}

}  // namespace
}  // namespace gcs

Result<RemotePlan> PlanGcs(const RemoteRequest& request) {
  StoreSettings& settings = request.settings;
  bool emulated = false;
  if (!settings.endpoint) {
    TG_ASSIGN(settings.endpoint, gcs::FindEmulator(request.environment));
    emulated = settings.endpoint.has_value();
  }
  TG_ASSIGN(const google::Plan source, google::MakePlan(request, emulated));
  Endpoint endpoint = settings.endpoint.value_or(Endpoint{.host = "storage.googleapis.com"});
  // Some tools want the API's own path in the endpoint.
  constexpr std::string_view kApi = "/storage/v1";
  if (endpoint.path.ends_with(kApi)) endpoint.path.resize(endpoint.path.size() - kApi.size());

  const std::string& bucket = request.url.bucket;
  const std::string project = gcs::FindProject(request, source);
  const auto signer = gcs::FindSigner(request, source);
  const auto make = [=](const RemoteParts& parts) -> std::shared_ptr<Provider> {
    auto credentials =
        parts.settings.skip_signature ? nullptr : google::MakeCredentials(parts, source);
    return std::make_shared<gcs::GcsProvider>(
        gcs::Session(parts.http, endpoint, bucket, std::move(credentials)), project, signer);
  };
  return RemotePlan{.endpoint = endpoint.ToString(),
                    .bucket = bucket,
                    .make = make,
                    .has_published_limits = true};
}

}  // namespace tidegate::internal
