#include "store/part_objects.h"

#include <algorithm>
#include <utility>

#include "async/cleanup.h"
#include "base/hash.h"
#include "base/text.h"
#include "store/upload_session.h"

namespace tidegate::internal {
namespace {

constexpr std::string_view kFolderStart = ".tidegate-upload-";
constexpr std::size_t kFolderHashDigits = 32;
constexpr std::string_view kMarkerName = "upload";

// The hash ties the id to its key, and keeps whatever a user gives as an id out of the path.
std::string FolderOf(const Upload& upload) {
  const std::string& key = upload.target.key;
  const std::size_t name = key.rfind('/') + 1;
  return fmt::format("{}{}{}/", key.substr(0, name), kFolderStart,
                     Hex(Sha256(upload.id + key.substr(name))).substr(0, kFolderHashDigits));
}

std::string MarkerOf(const Upload& upload) { return FolderOf(upload).append(kMarkerName); }

Error NoOpenUpload() { return {Code::kNotFound, "the store no longer has the upload"}; }

class PartObjects final : public Uploader, public std::enable_shared_from_this<PartObjects> {
 public:
  explicit PartObjects(StoreRef store) : store_(std::move(store)), provider_(*store_->provider) {}

  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    const Upload upload{std::move(target), store_->runtime.loop.RandomId()};
    TG_CO_CHECK(provider_.CheckKey(Scratch(upload, "joined-" + upload.id).key));
    // With these, a store that cannot keep them says so now, and not after the last part.
    WriteTarget marker = Scratch(upload, kMarkerName);
    marker.content_type = upload.target.content_type;
    marker.metadata = upload.target.metadata;
    Bytes content = EncodeUploadId(*store_, upload) + '\n' + upload.target.key;
    TG_AWAIT_CHECK(provider_.Put(std::move(marker), std::move(content), {}, cancel));
    co_return upload.id;
  }

  // It looks afterwards, so that a part which races an abort is removed by one of the two.
  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override {
    const WriteTarget part = Scratch(upload, fmt::format("{:05}", place.number));
    TG_AWAIT(auto put, provider_.Put(part, data.bytes(), {}, cancel));
    if (!put) co_return WithDoubt(put.error(), false);
    TG_AWAIT(const auto marker, provider_.Head(MarkerOf(upload), /*urgent=*/false, cancel));
    if (marker) co_return PartReceipt{std::move(put->revision)};
    if (marker.error().code() != Code::kNotFound) co_return marker.error();
    TG_AWAIT_CHECK(provider_.Delete({part.key}, cancel));
    co_return NoOpenUpload();
  }

  Task<Result<std::vector<PartReceipt>>> ListParts(const Upload& upload,
                                                   Cancellation cancel) override {
    const std::string folder = FolderOf(upload);
    TG_AWAIT_ASSIGN(const auto objects, ListAll(folder, cancel));
    bool open = false;
    std::vector<PartReceipt> parts;
    for (const ObjectInfo& object : objects) {
      const std::string name = object.key.substr(folder.size());
      open = open || name == kMarkerName;
      if (const auto number = ParseUnsigned(name)) {
        parts.push_back(
            {.tag = object.revision, .number = static_cast<int>(*number), .size = object.size});
      }
    }
    if (!open) co_return NoOpenUpload();
    co_return parts;
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> parts,
                                         Settle settle, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(const auto held, ListParts(upload, cancel));
    const std::string folder = FolderOf(upload);
    std::vector<ObjectInfo> sources;
    for (const PartReceipt& part : parts) {
      const auto found = std::ranges::lower_bound(held, part.number, {}, &PartReceipt::number);
      if (found == held.end() || found->number != part.number || found->tag != part.tag) {
        co_return MakeError(Code::kFailed, "the store holds no part {} with that tag", part.number);
      }
      ObjectInfo& source = sources.emplace_back();
      source.key = fmt::format("{}{:05}", folder, part.number);
      source.size = found->size;
      source.revision = part.tag;
    }
    while (sources.size() > provider_.traits().max_composed) {
      TG_AWAIT_ASSIGN(sources, ComposeGroups(upload, std::move(sources), cancel));
    }
    TG_AWAIT_ASSIGN(PutResult published, provider_.Compose(std::move(sources), upload.target,
                                                           std::move(settle), cancel));
    Cleanup::Work remove = [self = shared_from_this(), upload](Cancellation limit) {
      return self->AbortUpload(upload, std::move(limit));
    };
    const auto cleanup =
        Cleanup::Start(store_->runtime, "remove the parts in " + store_->root + folder, remove);
    TG_AWAIT_VOID(cleanup->Wait(cancel));
    co_return published;
  }

  // The marker outlasts the parts, so that ListUploads finds what a failure leaves. The second
  // sweep takes the parts that came meanwhile.
  Task<Status> AbortUpload(const Upload& upload, Cancellation cancel) override {
    TG_AWAIT_CHECK(RemoveParts(upload, cancel));
    TG_AWAIT_CHECK(provider_.Delete({MarkerOf(upload)}, cancel));
    TG_AWAIT_CHECK(RemoveParts(upload, cancel));
    if (!provider_.traits().keeps_empty_directories) co_return Status();
    const std::string folder = FolderOf(upload);
    TG_AWAIT_RETURN(provider_.Delete({folder.substr(0, folder.size() - 1)}, cancel));
  }

  Task<Result<std::vector<UploadInfo>>> ListUploads(std::string prefix,
                                                    Cancellation cancel) override {
    const std::string beside = prefix.substr(0, prefix.rfind('/') + 1).append(kFolderStart);
    TG_AWAIT_ASSIGN(auto objects, ListAll(prefix, cancel));
    if (!beside.starts_with(prefix)) {
      TG_AWAIT_ASSIGN(const auto more, ListAll(beside, cancel));
      objects.insert(objects.end(), more.begin(), more.end());
    }
    std::vector<UploadInfo> uploads;
    for (const ObjectInfo& object : objects) {
      if (object.key.substr(object.key.rfind('/') + 1) != kMarkerName) continue;
      TG_AWAIT(const auto marker, provider_.Get(object.key, {}, {}, cancel));
      if (!marker && marker.error().code() == Code::kNotFound) continue;
      if (!marker) co_return marker.error();
      const std::string_view text = marker->bytes.view();
      const std::size_t end = text.find('\n');
      if (end == std::string_view::npos) continue;
      // A store on a disk may have been opened at another folder than the one that began it.
      const std::string_view key = text.substr(end + 1);
      UploadInfo& upload = uploads.emplace_back();
      upload.key = object.key.substr(0, object.key.rfind(kFolderStart));
      upload.key += key.substr(key.rfind('/') + 1);
      upload.id = text.substr(0, end);
      upload.started = object.modified;
    }
    co_return uploads;
  }

 private:
  // GCS composes only objects of one class. On a disk, only the owner may read them.
  WriteTarget Scratch(const Upload& upload, std::string_view name) const {
    WriteTarget target{.key = FolderOf(upload).append(name),
                       .storage_class = upload.target.storage_class};
    if (provider_.traits().on_local_disk) target.file_options = FileOptions{0600, /*exact=*/true};
    return target;
  }

  // The objects of all uploads that start with `prefix`.
  Task<Result<std::vector<ObjectInfo>>> ListAll(std::string prefix, Cancellation cancel) {
    std::vector<ObjectInfo> objects;
    ListOptions options{.prefix = std::move(prefix)};
    do {
      TG_AWAIT_ASSIGN(ListPage page, provider_.List(options, cancel));
      for (ObjectInfo& object : page.objects) {
        if (object.key.starts_with(options.prefix) && IsPartObject(*store_, object.key))
          objects.push_back(std::move(object));
      }
      if (!page.next_page.empty() && page.next_page == options.page) {
        co_return Error(Code::kFailed, "the store repeated a page token");
      }
      options.page = std::move(page.next_page);
    } while (!options.page.empty());
    co_return objects;
  }

  // Joins each run of as many sources as one request takes.
  Task<Result<std::vector<ObjectInfo>>> ComposeGroups(const Upload& upload,
                                                      std::vector<ObjectInfo> sources,
                                                      Cancellation cancel) {
    const std::size_t most = provider_.traits().max_composed;
    std::vector<ObjectInfo> joined;
    for (std::size_t at = 0; at < sources.size(); at += most) {
      std::vector<ObjectInfo> group(sources.begin() + at,
                                    sources.begin() + std::min(at + most, sources.size()));
      const WriteTarget target = Scratch(upload, "joined-" + store_->runtime.loop.RandomId());
      TG_AWAIT(auto made, provider_.Compose(std::move(group), target, {}, cancel));
      if (!made) co_return WithDoubt(made.error(), false);
      joined.emplace_back().key = target.key;
      joined.back().revision = std::move(made->revision);
    }
    co_return joined;
  }

  Task<Status> RemoveParts(const Upload& upload, Cancellation cancel) {
    TG_AWAIT_ASSIGN(auto objects, ListAll(FolderOf(upload), cancel));
    const std::string marker = MarkerOf(upload);
    while (!objects.empty()) {
      std::vector<std::string> keys;
      for (; !objects.empty() && keys.size() < provider_.traits().max_delete_batch;
           objects.pop_back()) {
        if (objects.back().key != marker) keys.push_back(std::move(objects.back().key));
      }
      if (keys.empty()) break;
      TG_AWAIT(const auto statuses, provider_.DeleteBatch(std::move(keys), cancel));
      for (const Status& deleted : statuses) TG_CO_CHECK(deleted);
    }
    co_return Status();
  }

  StoreRef store_;
  Provider& provider_;
};

}  // namespace

std::shared_ptr<Uploader> MakePartObjects(StoreRef store) {
  return std::make_shared<PartObjects>(std::move(store));
}

bool IsPartObject(const StoreContext& store, std::string_view key) {
  if (store.provider->traits().resumable != Resumable::kAsObjects) return false;
  const std::size_t start = key.rfind(kFolderStart);
  return start != std::string_view::npos && (start == 0 || key[start - 1] == '/') &&
         key.find('/', start) == start + kFolderStart.size() + kFolderHashDigits;
}

}  // namespace tidegate::internal
