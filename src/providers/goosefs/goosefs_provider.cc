#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <map>
#include <utility>

#include "providers/batch_delete.h"
#include "providers/goosefs/file_reader.h"
#include "providers/goosefs/file_writer.h"
#include "providers/goosefs/lister.h"
#include "providers/goosefs/publish.h"

namespace tidegate::internal::goosefs {
namespace {

// GooseFS cannot copy, so the bytes pass through here in pieces of this size.
constexpr std::uint64_t kCopiedPiece = 8 * kMiB;

Status CheckWritable(const WriteTarget& target) {
  if (!target.content_type.empty() || !target.metadata.empty()) {
    return Error(Code::kUnsupported, "GooseFS keeps no content type or metadata");
  }
  return {};
}

// An error about the scratch file, as one about the object, which is untouched.
Error OfScratchFile(const Error& error) {
  const bool misleads = error.code() == Code::kNotFound || error.code() == Code::kAlreadyExists;
  return WithDoubt(misleads ? CausedBy(Code::kFailed, error.message(), error) : error, false);
}

class GooseFsProvider final : public Provider {
 public:
  GooseFsProvider(std::shared_ptr<Cluster> cluster, std::string user, std::uint64_t buffer_bytes,
                  std::string spool_folder)
      : cluster_(std::move(cluster)),
        user_(std::move(user)),
        spool_folder_(std::move(spool_folder)),
        read_memory_(cluster_->loop(), buffer_bytes),
        copy_memory_(cluster_->loop(), buffer_bytes / 2) {}

  // A rename is settled here, by the file's id, so the store adds no token to a write.
  const ProviderTraits& traits() const override {
    static constexpr ProviderTraits kTraits{
        .if_unchanged = {.put = Enforced::kNever, .caveat = "GooseFS has no compare-and-swap"},
        .delete_if_unchanged = Enforced::kNever,
        .writes_in_doubt = false,
        .keeps_metadata = false,
        .parts_in_order = true,
        .most_parts_at_once = 2,
        .streams_parts = true,
        .copies_whole = true,
        .max_delete_batch = 64,
        .holds_folder_markers = false,
        .keeps_empty_directories = true};
    return kTraits;
  }

  Status CheckKey(std::string_view key) const override { return CheckPath(key); }

  Task<Result<std::string>> CredentialSource(Cancellation /*cancel*/) override {
    return Ready<Result<std::string>>(user_.empty() ? "" : "a simple login as " + user_);
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* /*sink*/) override {
    return ReadFile(*cluster_, read_memory_, std::move(key), range, std::move(condition),
                    std::move(cancel));
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(const File file, StatObject(*cluster_, std::move(key), urgent, cancel));
    co_return InfoOf(file);
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    return lister_.List(*cluster_, std::move(options), std::move(cancel));
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle settle,
                              Cancellation cancel) override {
    TG_AWAIT_ASSIGN(auto writer, Create(target, cancel));
    TG_AWAIT_RETURN(Finish(std::move(writer), std::move(data), std::move(target), settle.goes_first,
                           std::move(cancel)));
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(ObjectInfo source, Head(from, /*urgent=*/false, cancel));
    source.key = std::move(from);
    TG_AWAIT_RETURN(CopyWhole(std::move(source), std::move(to), {}, std::move(cancel)));
  }

  Task<Result<PutResult>> CopyWhole(ObjectInfo source, WriteTarget target, Settle settle,
                                    Cancellation cancel) override {
    return Compose({std::move(source)}, std::move(target), std::move(settle), std::move(cancel));
  }

  Task<Result<PutResult>> Compose(std::vector<ObjectInfo> sources, WriteTarget target,
                                  Settle /*settle*/, Cancellation cancel) override {
    std::uint64_t size = 0;
    for (const ObjectInfo& source : sources) size += source.size;
    TG_AWAIT_ASSIGN(const Quota::Lease lease,
                    copy_memory_.Take(std::min(size, kCopiedPiece), cancel));
    TG_AWAIT_ASSIGN(auto writer, Create(target, cancel));
    for (const ObjectInfo& source : sources) {
      TG_AWAIT(const Status copied, CopyInto(*writer, source, cancel));
      if (copied) continue;
      Abandon(std::move(writer));
      co_return copied.error();
    }
    TG_AWAIT_RETURN(Finish(std::move(writer), {}, std::move(target), false, std::move(cancel)));
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    TG_AWAIT(Status removed, cluster_->Remove(target.key, std::move(target.settle), cancel));
    if (removed || removed.error().provider_code() != "FAILED_PRECONDITION") co_return removed;
    // A directory that holds something is no object, so there is none to delete.
    TG_AWAIT(const auto file, cluster_->Stat(target.key, /*urgent=*/false, cancel));
    co_return file && file->folder ? Status() : removed;
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    return DeleteEach(cluster_->loop(), *this, std::move(keys), std::move(cancel));
  }

  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(auto writer, Create(std::move(target), std::move(cancel)));
    std::string id = writer->key();
    uploads_[id] = std::move(writer);
    co_return id;
  }

  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace /*place*/, Body data,
                                       Cancellation cancel) override {
    TG_AWAIT(const Status sent, uploads_.at(upload.id)->Append(std::move(data), std::move(cancel)));
    if (!sent) co_return OfScratchFile(sent.error());
    co_return PartReceipt();
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> /*parts*/,
                                         Settle /*settle*/, Cancellation cancel) override {
    auto open = uploads_.extract(upload.id);
    if (!open) co_return Error(Code::kFailed, "the upload has already ended");
    TG_AWAIT_RETURN(Finish(std::move(open.mapped()), {}, upload.target, false, std::move(cancel)));
  }

  Task<Status> AbortUpload(const Upload& upload, Cancellation cancel) override {
    const auto open = uploads_.extract(upload.id);
    if (!open) return Ready(Status());
    return cluster_->RemoveScratch(open.mapped()->key(), std::move(cancel));
  }

 private:
  using Writer = std::unique_ptr<FileWriter>;

  Task<Result<Writer>> Create(WriteTarget target, Cancellation cancel) {
    TG_CO_CHECK(CheckWritable(target));
    auto writer = std::make_unique<FileWriter>(cluster_, target.key, spool_folder_);
    TG_AWAIT(const Status created, writer->Create(std::move(cancel)));
    if (created) co_return writer;
    if (created.error().maybe_applied()) Abandon(std::move(writer));
    co_return OfScratchFile(created.error());
  }

  // Its streams are reset, so the workers drop what they hold.
  void Abandon(Writer writer) { Discard(cluster_, writer->key()); }

  Task<Result<PutResult>> Finish(Writer writer, Body last, WriteTarget target, bool goes_first,
                                 Cancellation cancel) {
    TG_AWAIT(const Status completed, writer->Complete(std::move(last), cancel));
    if (!completed) {
      Abandon(std::move(writer));
      co_return OfScratchFile(completed.error());
    }
    const Publication file{writer->key(), writer->id(),     writer->size(),
                           target.key,    target.condition, goes_first};
    writer.reset();
    TG_AWAIT_CHECK(Publish(cluster_, file, std::move(cancel)));
    co_return PutResult{std::to_string(file.id)};
  }

  Task<Status> CopyInto(FileWriter& writer, const ObjectInfo& source, Cancellation cancel) {
    const Condition pinned = Condition::Unchanged(source.revision);
    for (std::uint64_t at = 0; at < source.size; at += kCopiedPiece) {
      const Span span{at, std::min(source.size, at + kCopiedPiece)};
      TG_AWAIT_ASSIGN(GetResult got, Get(source.key, span.range(), pinned, cancel, nullptr));
      if (got.info.size != source.size) co_return ConditionFailed(pinned);
      TG_AWAIT(const Status sent, writer.Append(std::move(got.bytes), cancel));
      if (!sent) co_return OfScratchFile(sent.error());
    }
    co_return Status();
  }

  std::shared_ptr<Cluster> cluster_;
  std::string user_;
  std::string spool_folder_;
  Quota read_memory_;
  Quota copy_memory_;
  Lister lister_;
  std::map<std::string, Writer> uploads_;  // By their ids.
};

// Empty if nobody is to log in.
Result<std::string> UserOf(const GooseFsSettings& settings, const Environment& environment) {
  if (settings.auth_type == GooseFsSettings::AuthType::kNoSasl) return std::string();
  if (!settings.auth_username.empty()) return settings.auth_username;
  if (auto user = environment.Get("USER")) return *std::move(user);
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
  if (found != nullptr) return std::string(found->pw_name);
  return Error(Code::kUnauthenticated,
               "this process has no user name to log in with; set auth_username");
}

}  // namespace
}  // namespace tidegate::internal::goosefs

namespace tidegate::internal {

Result<RemotePlan> PlanGooseFs(const RemoteRequest& request) {
  const auto& own = std::as_const(request.settings).own<GooseFsSettings>();
  TG_ASSIGN(const auto masters, goosefs::MastersOf(request.url, own));
  TG_ASSIGN(const std::string user, goosefs::UserOf(own, request.environment));
  const auto make = [masters, user, url = fmt::format("goosefs://{}/", request.url.host),
                     spool_folder = request.environment.Get("TMPDIR").value_or("")](
                        const RemoteParts& parts) -> std::shared_ptr<Provider> {
    return std::make_shared<goosefs::GooseFsProvider>(
        std::make_shared<goosefs::Cluster>(parts, masters, user, url), user,
        parts.settings.max_buffer_bytes, spool_folder);
  };
  const std::string cluster = fmt::to_string(fmt::join(masters, ","));
  // Two lists of masters may name one cluster, which one name for all lets a transfer notice.
  return RemotePlan{.endpoint = "goosefs://" + cluster,
                    .bucket = cluster,
                    .make = make,
                    .bucket_identity = "/",
                    .root = own.root};
}

}  // namespace tidegate::internal
