#include <map>
#include <utility>

#include "providers/batch_delete.h"
#include "providers/huggingface/committer.h"
#include "providers/huggingface/hub_scheme.h"
#include "providers/huggingface/stager.h"
#include "providers/huggingface/tree.h"
#include "providers/huggingface/verdict.h"
#include "providers/remote.h"

namespace tidegate::internal::hub {
namespace {

// While this many spools are on their way up, no further one is begun. That bounds the disk they
// take.
constexpr int kMostSpoolsGoingUp = 4;
constexpr std::size_t kLongestPath = 4096;  // No checkout could hold a longer one.
// A writer that has just handed over a part is likely to finish soon.
constexpr Duration kActiveWriter = std::chrono::seconds(1);

// The Hub refuses a whole commit for one such path, and finding it would take many more. The rule
// is that of huggingface_hub's FORBIDDEN_FOLDERS. A file that git has put there can still be read.
Status CheckWritable(const WriteTarget& target) {
  if (('/' + target.key + '/').find("/.cache/") != std::string::npos) {
    return InvalidArgument(
        "the Hub forbids writing a path that has '.cache' as a part; leave it out");
  }
  if (target.metadata.empty() && target.content_type.empty()) return {};
  return MakeError(Code::kUnsupported, "the Hugging Face Hub keeps no {} with a file",
                   target.metadata.empty() ? "content type" : "metadata");
}

// The Hub ignores the case of a repository's name, and Git has several names for a branch.
std::string IdentityOf(const Address& address) {
  constexpr std::string_view kBranches = "refs/heads/";
  std::string_view revision = address.revision;
  if (revision == "HEAD") revision = "main";
  if (revision.starts_with(kBranches)) revision.remove_prefix(kBranches.size());
  return fmt::format("{}@{}", Lower(address.repository), revision);
}

// An upload in parts. They are gathered here, as LFS needs the whole file's hash first.
struct Gathering {
  UploadContent spool;
  std::uint64_t size = 0;
  Committer::Notice notice{};
};

class HubProvider final : public Provider {
 public:
  HubProvider(const std::shared_ptr<Session>& session, const StoreSettings& settings,
              std::string spool_folder)
      : session_(session),
        stager_(std::make_shared<Stager>(session, settings)),
        committer_(std::make_shared<Committer>(session, settings.retry)),
        spool_folder_(std::move(spool_folder)),
        spool_gone_(session->loop()) {}

  // A commit is settled here, by its message, so the store adds no token to a write.
  const ProviderTraits& traits() const override {
    static constexpr ProviderTraits kTraits{
        .writes_in_doubt = false,
        .keeps_metadata = false,
        .copies_whole = true,
        .holds_folder_markers = false,
        .groups_writes = true,
        // The Hub needs it to tell which other files are in LFS.
        .own_key = ".gitattributes",
        .revisions_recur = true,
        .resumable = Resumable::kNever};
    return kTraits;
  }

  Status CheckKey(std::string_view key) const override {
    if (key.size() > kLongestPath) {
      return InvalidArgument("the path has {} bytes, over the limit of {}", key.size(),
                             kLongestPath);
    }
    if (!IsUtf8(key) || key.find('\0') != std::string_view::npos) {
      return InvalidArgument("a path on the Hub is UTF-8, with no NUL");
    }
    for (const std::string_view part : Split(key, '/')) {
      if (part.empty() || part == "." || part == ".." || EqualsIgnoreCase(part, ".git")) {
        return InvalidArgument("a path on the Hub has no part that is empty, '.', '..' or '.git'");
      }
    }
    return {};
  }

  Task<Result<std::string>> CredentialSource(Cancellation cancel) override {
    return SourceOf(session_->credentials(), std::move(cancel));
  }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* sink) override {
    Headers linked;
    const auto read_info = [&linked](const Headers& headers) {
      return ReadFileInfo(headers, linked);
    };
    const auto send = [&](RestCall call) {
      return StatusOf(SendForFile(std::move(call), linked, cancel));
    };
    const RestCall get{"get", key, session_->address().File(key)};
    Download download(range, std::move(condition), read_info);
    download.StreamTo(sink);
    TG_AWAIT_ASSIGN(GetResult got, download.Run(*this, get, send, cancel));
    if (!got.info.checksum.empty()) co_return got;
    // Git's hash starts with the size, which a chunked reply shows only at its end.
    got.info.checksum = ChecksumOfRevision(got.info.revision, got.info.size);
    if (got.bytes.size() != got.info.size) co_return got;
    const auto verify = [&got] {
      ChecksumCheck check(got.info.checksum);
      check.Add(got.bytes.view());
      return check.Finish();
    };
    TG_AWAIT_CHECK(RunIfLarge(session_->loop(), got.info.size, verify));
    co_return got;
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool urgent, Cancellation cancel) override {
    RestCall call = MakeCall("head", key, RequestClass::kRead, session_->address().File(key));
    call.request.method = "HEAD";
    call.admission.urgent = urgent;
    Headers linked;
    TG_AWAIT_ASSIGN(const Response reply, SendForFile(std::move(call), linked, cancel));
    const auto size = StatedSize(reply.headers);
    if (!size) co_return Error(Code::kFailed, "the Hub did not state the file's size");
    ObjectInfo info = ReadFileInfo(reply.headers, linked);
    info.size = *size;
    co_return info;
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    return lister_.List(*session_, std::move(options), std::move(cancel));
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle /*settle*/,
                              Cancellation cancel) override {
    TG_CO_CHECK(CheckWritable(target));
    Committer::Notice notice = committer_->GiveNotice();
    const std::uint64_t size = data.size();
    TG_AWAIT_ASSIGN(Change change,
                    stager_->Stage({target.key, size, UploadContent(std::move(data))}, cancel));
    change.condition = target.condition;
    notice.reset();
    TG_AWAIT_RETURN(committer_->Submit(std::move(change), std::move(cancel)));
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    Committer::Notice notice = committer_->GiveNotice();
    TG_AWAIT_ASSIGN(ObjectInfo source, Head(from, /*urgent=*/false, cancel));
    source.key = std::move(from);
    notice.reset();
    TG_AWAIT_RETURN(CopyFile(std::move(source), std::move(to), {}, std::move(cancel)));
  }

  Task<Result<PutResult>> CopyWhole(ObjectInfo source, WriteTarget target, Settle /*settle*/,
                                    Cancellation cancel) override {
    Condition unchanged = Condition::Unchanged(source.revision);
    return CopyFile(std::move(source), std::move(target), std::move(unchanged), std::move(cancel));
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    Change change{Change::Kind::kDelete, std::move(target.key)};
    change.condition = std::move(target.condition);
    TG_AWAIT_CHECK(committer_->Submit(std::move(change), std::move(cancel)));
    co_return Status();
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    return DeleteEach(session_->loop(), *this, std::move(keys), std::move(cancel));
  }

  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    TG_CO_CHECK(CheckWritable(target));
    while (spools_going_up_ >= kMostSpoolsGoingUp) TG_AWAIT_CHECK(spool_gone_.Wait(cancel));
    Loop& loop = session_->loop();
    TG_AWAIT_ASSIGN(UploadContent spool,
                    RunBlocking(loop, [this] { return UploadContent::Spool(spool_folder_); }));
    std::string id = std::to_string(++uploads_begun_);
    gatherings_[id] = {.spool = std::move(spool),
                       .notice = committer_->GiveNotice(loop.Now() + kActiveWriter)};
    co_return id;
  }

  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    Gathering& gathering = gatherings_.at(upload.id);
    Loop& loop = session_->loop();
    TG_AWAIT_CHECK(
        RunBlocking(loop, [&] { return gathering.spool.Write(place.offset, data.view()); }));
    gathering.size += data.size();
    *gathering.notice = loop.Now() + kActiveWriter;
    co_return PartReceipt();
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> /*parts*/,
                                         Settle /*settle*/, Cancellation cancel) override {
    Gathering gathering = std::move(gatherings_.at(upload.id));
    gatherings_.erase(upload.id);
    TG_AWAIT_ASSIGN(Change change, Stage(upload.target.key, std::move(gathering), cancel));
    change.condition = upload.target.condition;
    TG_AWAIT_RETURN(committer_->Submit(std::move(change), std::move(cancel)));
  }

  Task<Status> AbortUpload(const Upload& upload, Cancellation /*cancel*/) override {
    gatherings_.erase(upload.id);
    co_return Status();
  }

 private:
  Task<Result<Response>> SendForFile(RestCall call, Headers& linked, Cancellation cancel) {
    call.inspect = [&linked](const Response& response, Outcome outcome) {
      return JudgeFileReply(response, linked, std::move(outcome));
    };
    return session_->Send(std::move(call), std::move(cancel), &linked);
  }

  // A file in LFS is copied by its hash. Any other is small, and passes through here.
  Task<Result<PutResult>> CopyFile(ObjectInfo source, WriteTarget target, Condition on_source,
                                   Cancellation cancel) {
    TG_CO_CHECK(CheckWritable({target.key}));
    if (IsLfsRevision(source.revision)) {
      Change change{Change::Kind::kLfs, target.key, target.condition, source.revision, source.size};
      TG_AWAIT_RETURN(committer_->Submit(std::move(change), std::move(cancel)));
    }
    Committer::Notice notice = committer_->GiveNotice();
    TG_AWAIT_ASSIGN(GetResult got, Get(source.key, {}, std::move(on_source), cancel, nullptr));
    notice.reset();
    TG_AWAIT_RETURN(Put(std::move(target), std::move(got.bytes), {}, std::move(cancel)));
  }

  // Lets go of the spool and the notice, so that neither lasts while the commit is waited for.
  Task<Result<Change>> Stage(std::string key, Gathering gathering, Cancellation cancel) {
    const Committer::Notice notice = std::move(gathering.notice);
    *notice = TimePoint::max();
    ++spools_going_up_;
    TG_AWAIT(Result<Change> change,
             stager_->Stage({key, gathering.size, std::move(gathering.spool)}, std::move(cancel)));
    --spools_going_up_;
    spool_gone_.NotifyAll();
    co_return change;
  }

  std::shared_ptr<Session> session_;
  std::shared_ptr<Stager> stager_;
  std::shared_ptr<Committer> committer_;
  Lister lister_;

  std::string spool_folder_;
  std::map<std::string, Gathering> gatherings_;  // By the upload's id.
  std::uint64_t uploads_begun_ = 0;
  int spools_going_up_ = 0;
  Notifier spool_gone_;
};

}  // namespace
}  // namespace tidegate::internal::hub

namespace tidegate::internal {

Result<RemotePlan> PlanHuggingFace(const RemoteRequest& request) {
  const StoreSettings& settings = request.settings;
  hub::Address address{settings.endpoint.value_or(Endpoint{.host = std::string(hub::kHubHost)}),
                       request.url.bucket, request.url.revision};
  if (address.revision.empty()) address.revision = settings.own<HubSettings>().revision;
  if (address.revision.empty()) address.revision = "main";
  if (address.revision == "." || address.revision == "..") {
    return InvalidArgument("'{}' is not a branch, tag or commit", address.revision);
  }
  StoreUrl root = request.url;
  root.path.clear();
  std::string root_text = root.ToString();
  if (!root_text.ends_with('/')) root_text += '/';

  const auto make = [address, root_text, environment = request.environment](
                        const RemoteParts& parts) -> std::shared_ptr<Provider> {
    auto credentials = parts.settings.skip_signature
                           ? nullptr
                           : MakeHubCredentials(parts.runtime, parts.settings.bearer_token,
                                                environment, parts.callback, parts.url);
    return std::make_shared<hub::HubProvider>(
        std::make_shared<hub::Session>(parts.http, address, root_text, std::move(credentials)),
        parts.settings, environment.Get("TMPDIR").value_or(""));
  };
  return RemotePlan{address.endpoint.ToString(), request.url.bucket, make,
                    hub::IdentityOf(address)};
}

}  // namespace tidegate::internal
