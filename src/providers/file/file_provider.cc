#include "providers/file/file_provider.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <list>
#include <map>
#include <mutex>
#include <type_traits>
#include <utility>

#include "async/descriptor_budget.h"
#include "async/wait.h"
#include "base/temporary_file.h"
#include "providers/file/file_info.h"
#include "providers/file/folder_walk.h"
#include "providers/file/staged_file.h"
#include "providers/local_listing.h"

namespace tidegate::internal {
namespace {

// The most descriptors that a step has open at once. A write has its file, and a duplicate or its
// folder; a listing has a folder and one below it.
constexpr int kToRead = 1;
constexpr int kToList = 2;
constexpr int kToWrite = 2;
constexpr int kToCopy = kToRead + kToWrite;
constexpr int kLeftForConnections = 64;

Status CheckRevision(const std::string& path, const Condition& condition) {
  FileStatus status{};
  if (stat(path.c_str(), &status) != 0) {
    return MeansAbsent(errno) ? Status() : SystemError("examine the file");
  }
  const std::string revision = DescribeFile(status, path).revision;
  return CheckCondition(condition, &revision);
}

// Other programs take no lock, so one could replace the file between a check and an unlink. So the
// file is first renamed out of their reach, and checked again under its new name.
Status RemoveIfUnchanged(const std::string& path, const Condition& condition,
                         const std::string& id) {
  TG_CHECK(CheckRevision(path, condition));
  const std::string aside = ParentOf(path) + '/' + TemporaryName(id);
  if (rename(path.c_str(), aside.c_str()) != 0) {
    return MeansAbsent(errno) ? Status() : SystemError("delete the file");
  }
  Status unchanged = CheckRevision(aside, condition);
  if (unchanged) {
    return unlink(aside.c_str()) == 0 || errno == ENOENT ? Status()
                                                         : SystemError("delete " + aside);
  }
  // If the name has been taken yet again, that write would have replaced this file too.
  if (RenameNoReplace(aside, path)) return unchanged;
  if (errno != EEXIST) return SystemError("put back the changed file, which is now " + aside);
  unlink(aside.c_str());
  return unchanged;
}

// Removes a symbolic link itself, never the file behind it. Folders that it leaves empty go too,
// or they would stand in the way of a file of their name.
Status RemoveFile(const std::string& root, const DeleteTarget& target, const std::string& id,
                  const StopFlag& stop) {
  const std::string path = root + target.key;
  FileStatus status{};
  // A link's file may have been deleted since both were listed.
  if (stat(path.c_str(), &status) != 0 && lstat(path.c_str(), &status) != 0) {
    return MeansAbsent(errno) ? Status() : SystemError("examine the file");
  }
  if (S_ISDIR(status.st_mode)) return {};
  if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) return NotRegularFile();
  FolderLock lock;
  TG_CHECK(lock.Acquire(ParentOf(path), FolderLock::Mode::kShared, stop));
  const bool conditional = target.condition.kind() != Condition::Kind::kNone;
  TG_CHECK(conditional ? RemoveIfUnchanged(path, target.condition, id) : lock.Unlink(path));
  RemoveEmptyParents(path, root.size());
  return {};
}

// The walks of listings that have more pages, so that no page reads its folders again. A page
// token works without its walk too, so old ones can be dropped.
class PausedWalks {
 public:
  void Add(std::string name, FolderWalk walk) {
    names_ += walk.names();
    walks_.emplace_back(std::move(name), std::move(walk));
    while (walks_.size() > kMost || (walks_.size() > kAlwaysKept && names_ > kMostNames)) {
      names_ -= walks_.front().second.names();
      walks_.pop_front();
    }
  }

  std::optional<FolderWalk> Take(const std::string& name) {
    const auto found = std::find_if(walks_.begin(), walks_.end(),
                                    [&name](const auto& entry) { return entry.first == name; });
    if (found == walks_.end()) return std::nullopt;
    FolderWalk walk = std::move(found->second);
    walks_.erase(found);
    names_ -= walk.names();
    return walk;
  }

 private:
  static constexpr std::size_t kMost = 256;
  static constexpr std::size_t kAlwaysKept = 4;
  static constexpr std::size_t kMostNames = 2'000'000;

  std::list<std::pair<std::string, FolderWalk>> walks_;  // Oldest first.
  std::size_t names_ = 0;
};

// Runs the steps that touch the disk on worker threads, within the budget of descriptors.
class Disk {
 public:
  explicit Disk(Loop& loop) : loop_(loop), line_(loop) {}

  Task<Result<DescriptorLease>> Lease(int descriptors, Cancellation cancel) {
    TG_AWAIT_ASSIGN(const Mutex::Turn turn, line_.Lock(cancel));
    TG_AWAIT_RETURN(LeaseDescriptors(loop_, descriptors, cancel));
  }

  // Runs `work(stop)`, and turns Stopped() into the reason of `cancel`.
  template <class Work>
  Task<std::invoke_result_t<Work&, const StopFlag&>> Run(int descriptors, Cancellation cancel,
                                                         Work work) {
    TG_AWAIT_ASSIGN(const DescriptorLease lease, Lease(descriptors, cancel));
    StopFlag stop = false;
    const CancelWatch watch(cancel, [&stop] { stop = true; });
    TG_CO_CHECK(cancel.Check());
    TG_AWAIT(auto result, RunBlocking(loop_, [&work, &stop] { return work(stop); }));
    if (!result && result.error().code() == Code::kCancelled) co_return cancel.reason();
    co_return std::move(result);
  }

 private:
  Loop& loop_;
  Mutex line_;
};

// Where no descriptor can be spared to hold the file open, each read opens it.
class HeldFile final : public OpenFile {
 public:
  HeldFile(std::string path, SourceFile file, bool holds_it)
      : path_(std::move(path)),
        pinned_(Condition::Unchanged(file.info().revision)),
        changed_(file.info().file.value_or(FileInfo()).changed) {
    if (!holds_it) return;
    kept_.emplace();
    file_ = std::move(file);
  }

  Status Read(std::uint64_t offset, std::span<char> into) const override {
    Status read = file_ ? ReadFrom(*file_, offset, into) : OpenAndRead(offset, into);
    const std::lock_guard lock(mutex_);
    if (status_) status_ = read;
    return read;
  }

  Status status() const override {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  Status OpenAndRead(std::uint64_t offset, std::span<char> into) const {
    TG_ASSIGN(const SourceFile file, SourceFile::Open(path_, pinned_));
    return ReadFrom(file, offset, into);
  }

  Status ReadFrom(const SourceFile& file, std::uint64_t offset, std::span<char> into) const {
    TG_CHECK(file.Read(offset, into, never_));
    return file.CheckUntouchedSince(changed_);
  }

  std::string path_;
  Condition pinned_;
  WallTime changed_;
  std::optional<KeptDescriptor> kept_;
  std::optional<SourceFile> file_;
  const StopFlag never_ = false;
  mutable std::mutex mutex_;
  mutable Status status_;
};

class FileProvider : public Provider, private FileAccess {
 public:
  FileProvider(Loop& loop, std::string root)
      : loop_(loop),
        disk_(loop),
        root_(std::move(root)),
        traits_{.keeps_metadata = HasAttributes(root_),
                .most_parts_at_once = 1,
                .parts_are_free = true,
                .on_local_disk = true,
                .holds_folder_markers = false} {}

  const ProviderTraits& traits() const override { return traits_; }
  Status CheckKey(std::string_view key) const override { return CheckFileKey(key); }
  FileAccess* files() override { return this; }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* /*sink*/) override {
    TG_AWAIT_RETURN(disk_.Run(kToRead, cancel, [&](const StopFlag& stop) -> Result<GetResult> {
      TG_ASSIGN(const SourceFile file, SourceFile::Open(root_ + key, condition));
      GetResult result{.info = file.info()};
      result.info.key = key;
      TG_ASSIGN(result.bytes, file.Read(Clip(range, result.info.size), stop));
      return result;
    }));
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool /*urgent*/, Cancellation cancel) override {
    TG_AWAIT_ASSIGN(GetResult result, Get(std::move(key), {.length = 0}, {}, cancel, nullptr));
    co_return std::move(result.info);
  }

  // A page token is the place to go on from, a dot, and the id of the paused walk.
  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    const auto walk_name = [&options](const std::string& token) {
      return token + '\0' + options.delimiter + '\0' + options.prefix;
    };
    std::optional<FolderWalk> paused = paused_.Take(walk_name(options.page));
    FolderWalk walk =
        paused ? *std::move(paused) : FolderWalk(root_, options.prefix, options.delimiter == "/");
    options.page = options.page.substr(0, options.page.find('.'));
    TG_AWAIT_ASSIGN(ListPage page, disk_.Run(kToList, cancel, [&](const StopFlag& stop) {
      return MakeListPage(options, [&](const std::string& from) { return walk.Seek(from, stop); });
    }));
    if (!page.next_page.empty()) {
      page.next_page += '.' + loop_.RandomId();
      paused_.Add(walk_name(page.next_page), std::move(walk));
    }
    co_return std::move(page);
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle /*settle*/,
                              Cancellation cancel) override {
    const std::string id = loop_.RandomId();
    TG_AWAIT_RETURN(disk_.Run(kToWrite, cancel, [&](const StopFlag& stop) -> Result<PutResult> {
      StagedFile file(root_ + target.key, target, id);
      TG_CHECK(file.Create());
      TG_CHECK(file.Write(0, data.view(), stop));
      return file.Publish(stop);
    }));
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    const std::string id = loop_.RandomId();
    TG_AWAIT_RETURN(disk_.Run(kToCopy, cancel, [&](const StopFlag& stop) -> Result<PutResult> {
      TG_ASSIGN(const SourceFile source, SourceFile::Open(root_ + from));
      const ObjectInfo& info = source.info();
      to.content_type = info.content_type;
      to.metadata = info.metadata;
      to.file_options = FileOptions{info.file.value_or(FileInfo()).permissions};
      StagedFile file(root_ + to.key, to, id);
      TG_CHECK(file.Create());
      TG_CHECK(file.CopyFrom(source, {0, info.size}, 0, stop));
      return file.Publish(stop);
    }));
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    const std::string id = loop_.RandomId();
    TG_AWAIT_RETURN(disk_.Run(kToWrite, cancel, [&](const StopFlag& stop) {
      return RemoveFile(root_, target, id, stop);
    }));
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    std::vector<Status> statuses;
    TG_AWAIT(const Status rest, disk_.Run(kToWrite, cancel, [&](const StopFlag& stop) -> Status {
      for (const std::string& key : keys) {
        Status status = stop ? Stopped() : RemoveFile(root_, {key}, "", stop);
        if (!status && status.error().code() == Code::kCancelled) return status;
        statuses.push_back(std::move(status));
      }
      return {};
    }));
    statuses.resize(keys.size(), rest);
    co_return std::move(statuses);
  }

  Task<Result<std::string>> BeginUpload(WriteTarget target, Cancellation cancel) override {
    const Upload upload{std::move(target), loop_.RandomId()};
    TG_AWAIT_CHECK(Stage(upload, std::nullopt, std::move(cancel)));
    co_return upload.id;
  }

  void LeaveUpload(const Upload& upload) override {
    if (const auto entry = uploads_.extract(upload.id)) entry.mapped().file->Leave();
  }

  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override {
    std::vector<PlacedBytes> pieces(1, {place.offset, data.bytes()});
    TG_AWAIT_CHECK(WriteAt(upload, std::move(pieces), std::move(cancel)));
    co_return PartReceipt{};
  }

  Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                     Span span, Cancellation cancel) override {
    TG_CO_ASSIGN(const StagedFile* file, Find(upload));
    TG_AWAIT_CHECK(disk_.Run(kToCopy, cancel, [&](const StopFlag& stop) -> Status {
      TG_ASSIGN(const SourceFile from,
                SourceFile::Open(root_ + source.key, Condition::Unchanged(source.revision)));
      return file->CopyFrom(from, span, place.offset, stop);
    }));
    co_return PartReceipt{};
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> /*parts*/,
                                         Settle /*settle*/, Cancellation cancel) override {
    TG_CO_ASSIGN(StagedFile* const file, Find(upload));
    TG_AWAIT_ASSIGN(PutResult result, disk_.Run(kToWrite, cancel, [&](const StopFlag& stop) {
      return file->Publish(stop);
    }));
    uploads_.erase(upload.id);
    co_return std::move(result);
  }

  Task<Status> AbortUpload(const Upload& upload, Cancellation /*cancel*/) override {
    const auto entry = uploads_.extract(upload.id);
    if (entry.empty()) co_return Status();
    TG_AWAIT_RETURN(RunBlocking(loop_, [&entry] {
      entry.mapped().file->Discard();
      return Status();
    }));
  }

 private:
  using Staged = std::unique_ptr<StagedFile>;
  struct OpenUpload {
    std::unique_ptr<KeptDescriptor> kept;
    Staged file;
  };

  // With `resumed_size`, it takes up the temporary file instead of making it.
  Task<Status> Stage(const Upload& upload, std::optional<std::uint64_t> resumed_size,
                     Cancellation cancel) {
    // The lease lasts until the file is either counted as kept or closed.
    TG_AWAIT_ASSIGN(const DescriptorLease lease, disk_.Lease(kToWrite, cancel));
    TG_CO_CHECK(cancel.Check());
    auto file = std::make_unique<StagedFile>(root_ + upload.target.key, upload.target, upload.id);
    TG_AWAIT_CHECK(RunBlocking(
        loop_, [&] { return resumed_size ? file->TakeUp(*resumed_size) : file->Create(); }));
    // Their owner decides when uploads end, so one that waited for another's file could wait for
    // ever. With no room, it is closed instead.
    auto kept = DescriptorsToKeep(loop_) > 0 ? std::make_unique<KeptDescriptor>() : nullptr;
    if (!kept) {
      TG_AWAIT_CHECK(RunBlocking(loop_, [&file] {
        file->CloseBetweenSteps();
        return Status();
      }));
    }
    uploads_.emplace(upload.id, OpenUpload{std::move(kept), std::move(file)});
    co_return Status();
  }

  Task<Status> TakeUp(const Upload& upload, std::uint64_t size, Cancellation cancel) override {
    return Stage(upload, size, std::move(cancel));
  }

  Task<Result<std::shared_ptr<const OpenFile>>> Open(std::string key, std::string revision,
                                                     Cancellation cancel) override {
    using Opened = Result<std::shared_ptr<const OpenFile>>;
    const bool holds_it = DescriptorsToKeep(loop_) > kLeftForConnections;
    TG_AWAIT_RETURN(disk_.Run(kToRead, cancel, [&](const StopFlag& /*stop*/) -> Opened {
      TG_ASSIGN(SourceFile file, SourceFile::Open(root_ + key, Condition::Unchanged(revision)));
      return Opened(std::make_shared<const HeldFile>(root_ + key, std::move(file), holds_it));
    }));
  }

  Task<Status> WriteAt(const Upload& upload, std::vector<PlacedBytes> pieces,
                       Cancellation cancel) override {
    TG_CO_ASSIGN(const StagedFile* file, Find(upload));
    TG_AWAIT_RETURN(disk_.Run(kToWrite, cancel, [&](const StopFlag& stop) -> Status {
      for (const auto& [offset, bytes] : pieces) TG_CHECK(file->Write(offset, bytes.view(), stop));
      return {};
    }));
  }

  Task<Status> ScanWritten(const Upload& upload, Span span,
                           std::function<void(std::string_view)> take,
                           Cancellation cancel) override {
    TG_CO_ASSIGN(const StagedFile* file, Find(upload));
    TG_AWAIT_RETURN(disk_.Run(kToRead, cancel,
                              [&](const StopFlag& /*stop*/) { return file->Scan(span, take); }));
  }

  Result<StagedFile*> Find(const Upload& upload) const {
    const auto found = uploads_.find(upload.id);
    if (found == uploads_.end()) return Error(Code::kFailed, "the upload is no longer open");
    return found->second.file.get();
  }

  Loop& loop_;
  Disk disk_;
  const std::string root_;  // Ends in a slash.
  const ProviderTraits traits_;
  std::map<std::string, OpenUpload> uploads_;  // By id.
  PausedWalks paused_;
};

}  // namespace

Result<std::shared_ptr<Provider>> OpenFileProvider(Loop& loop, std::string root) {
  if (!root.starts_with('/') || root.find('\0') != std::string::npos) {
    return InvalidArgument("'{}' is not an absolute path", root);
  }
  if (!root.ends_with('/')) root += '/';
  return std::make_shared<FileProvider>(loop, std::move(root));
}

}  // namespace tidegate::internal
