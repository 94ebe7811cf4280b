#include "store/resume_journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/hash.h"
#include "base/text.h"

namespace tidegate::internal {
namespace {

using Fields = ResumeJournal::Fields;

constexpr std::string_view kJournalFormat = "tidegate-resume-1";
// Enough for the blocks of a 5 TiB download. A larger file is ignored.
constexpr std::uint64_t kLargestJournal = 256 * kMiB;

std::string LineOf(Fields fields) {
  for (std::string& field : fields) field = PercentEncode(field);
  return fmt::format("{}\n", fmt::join(fields, " "));
}

Fields FieldsOf(std::string_view line) {
  Fields fields;
  for (const std::string_view field : Split(line, ' ')) fields.push_back(PercentDecode(field));
  return fields;
}

std::string PlaceOf(const StoreContext& store, std::string_view whole_key) {
  const StoreIdentity& identity = store.identity;
  // What lies before the whole key, such as the folder of a store on a disk.
  const std::string folder =
      identity.prefix.substr(0, identity.prefix.size() - store.prefix.size());
  return LineOf({identity.provider, identity.endpoint, identity.bucket,
                 fmt::format("{}{}", folder, whole_key)});
}

// All that an upload or a file takes at its start, and so cannot change when it is resumed.
std::string PropertiesOf(const StoreContext& store, const WriteTarget& target) {
  const FileOptions file = target.file_options.value_or(FileOptions());
  std::string text = LineOf({target.content_type, target.storage_class, target.condition.revision(),
                             store.provider->UploadSettings(),
                             fmt::format("{} {} {} {}", static_cast<int>(target.condition.kind()),
                                         store.settings.part_size, file.permissions, file.exact)});
  for (const auto* map : {&target.metadata, &target.content_headers, &target.tags}) {
    for (const auto& [name, value] : *map) text += LineOf({name, value});
    text += '\n';
  }
  return target.acl.empty() ? text : text + LineOf({target.acl});
}

Error LastSystemError() { return {Code::kFailed, std::generic_category().message(errno)}; }

}  // namespace

Task<std::unique_ptr<ResumeJournal>> ResumeJournal::Open(const ResumeOptions& options,
                                                         const StoreContext& store,
                                                         const WriteTarget& target,
                                                         const StoreContext& source,
                                                         const ObjectInfo& object) {
  std::unique_ptr<ResumeJournal> journal(new ResumeJournal(store.runtime, options));
  journal->path_ = options.folder + '/' + Hex(Sha256(PlaceOf(store, target.key)));
  journal->url_ = store.root + target.key;
  journal->size_ = object.size;
  journal->fingerprint_ =
      Hex(Sha256(PlaceOf(source, source.prefix + object.key) + PropertiesOf(store, target) +
                 LineOf({object.revision, std::to_string(object.size),
                         std::to_string(object.modified.time_since_epoch().count())})));
  TG_AWAIT(const Result<bool> loaded,
           RunBlocking(store.runtime.loop, [&journal] { return journal->Load(); }));
  if (!loaded && !journal->gives_up()) {
    store.runtime.Warn(fmt::format("the copy to {} cannot be resumed if it stops: {}: {}",
                                   journal->url_, options.folder, loaded.error().message()));
  }
  if (!loaded.value_or(false)) journal.reset();
  co_return journal;
}

// False if another process has the file.
Result<bool> ResumeJournal::Load() {
  std::error_code code;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), code);
  if (code) return Error(Code::kFailed, code.message());
  // Whoever knows the id of an upload to GCS can write to it.
  file_ =
      Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file_.valid()) return LastSystemError();
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? Result<bool>(false) : LastSystemError();
  }
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) return LastSystemError();
  if (status.st_nlink == 0) return false;

  std::string text(std::cmp_greater(status.st_size, kLargestJournal) ? 0 : status.st_size, '\0');
  if (pread(file_.get(), text.data(), text.size(), 0) != std::ssize(text)) return true;
  // A line with no end was cut off by a kill.
  text.resize(text.rfind('\n') + 1);
  if (ftruncate(file_.get(), std::ssize(text)) != 0) return LastSystemError();
  const auto lines = Split(text, '\n');
  const Fields head = FieldsOf(lines.front());
  if (head.size() < 3 || head[0] != kJournalFormat) return true;
  unfinished_.assign(head.begin() + 2, head.end());
  if (head[1] != fingerprint_ || gives_up()) return true;
  for (std::size_t i = 1; i + 1 < lines.size(); ++i) records_.push_back(FieldsOf(lines[i]));
  has_records_ = !records_.empty();
  return true;
}

Task<void> ResumeJournal::Restart(Fields unfinished) {
  records_.clear();
  has_records_ = false;
  unfinished_ = unfinished;
  unfinished.insert(unfinished.begin(), {std::string(kJournalFormat), fingerprint_});
  return Write(LineOf(std::move(unfinished)), /*afresh=*/true);
}

Task<void> ResumeJournal::Add(std::vector<Fields> records) {
  has_records_ = true;
  std::string text;
  for (Fields& record : records) text += LineOf(std::move(record));
  return Write(std::move(text), /*afresh=*/false);
}

Task<void> ResumeJournal::Write(std::string text, bool afresh) {
  TG_AWAIT(const auto turn, writing_.Lock({}));
  const auto write_it = [&] {
    // Records of this transfer must never follow the head of an earlier one.
    if (afresh && ftruncate(file_.get(), 0) != 0) file_ = Descriptor();
    return write(file_.get(), text.data(), text.size());
  };
  TG_AWAIT_VOID(RunBlocking(runtime_.loop, write_it));
}

bool ResumeJournal::KeepsAfter(const Error& error) const {
  const Code code = error.code();
  const bool may_pass = code == Code::kCancelled || code == Code::kTimeout ||
                        code == Code::kThrottled || code == Code::kUnavailable ||
                        code == Code::kUnreachable || code == Code::kUnauthenticated ||
                        code == Code::kOutcomeUnknown;
  if (!may_pass || !has_records_ || gives_up()) return false;
  runtime_.Warn(fmt::format("the unfinished copy to {} is kept; run it again to resume it", url_));
  return true;
}

void ResumeJournal::ReportResumed(std::uint64_t bytes) const {
  runtime_.Warn(fmt::format("resuming the copy to {}, which has {} of {} MiB", url_, bytes / kMiB,
                            size_ / kMiB));
}

Task<void> ResumeJournal::Remove() {
  TG_AWAIT(const auto turn, writing_.Lock({}));
  TG_AWAIT_VOID(RunBlocking(runtime_.loop, [this] { return unlink(path_.c_str()); }));
}

}  // namespace tidegate::internal
