// The verb uploads.

#include <algorithm>
#include <chrono>

#include "base/time.h"
#include "base/url_secrets.h"
#include "cli/format.h"
#include "cli/small_verb.h"

namespace tidegate::cli {
namespace {

// A call's time budget runs while it queues.
constexpr std::size_t kMostAbortsUnderWay = 256;

std::string FormatAge(std::chrono::seconds age) {
  const auto days = std::chrono::floor<std::chrono::days>(age);
  if (days.count() == 0) return FormatTimeLeft(static_cast<double>(age.count()));
  return fmt::format("{} d {} h", days.count(),
                     std::chrono::floor<std::chrono::hours>(age - days).count());
}

void ShowUpload(const SmallVerb& run, const UploadInfo& upload,
                std::optional<std::chrono::seconds> age) {
  const std::string url = internal::HideSecrets(run.location.Url(upload.key));
  JsonFields fields = {{"url", url}, {"id", upload.id}};
  if (age) {
    fields.emplace_back("started", internal::FormatIsoTime(upload.started));
    fields.emplace_back("age", static_cast<std::uint64_t>(age->count()));
  }
  run.Print(fmt::format("{:>12}  {}  {}", age ? FormatAge(*age) : "unknown", url, upload.id),
            fields);
}

transfer::Task<internal::Status> AbortListed(const SmallVerb& run, const UploadInfo& upload) {
  const std::string url = run.location.Url(upload.key);
  if (!run.arguments.transfer.dry_run) {
    TG_CO_ASSIGN(const MultipartUpload handle, run.store().ResumeUpload(upload.key, upload.id));
    TG_AWAIT(const internal::Status aborted, run.job.Await(handle.Abort()));
    if (!aborted) {
      run.job.Fail(aborted.error(), url);
      co_return internal::Status();
    }
  }
  run.PrintAction("abort", "aborted the upload of", "would abort the upload of", url,
                  {{"id", upload.id}});
  co_return internal::Status();
}

}  // namespace

internal::Status Uploads(const SmallVerb& run) {
  const transfer::Location& place = run.location;
  TG_ASSIGN(const std::vector<UploadInfo> uploads,
            run.job.Wait(run.store().ListUploads(place.key)));
  if (!place.root->traits.lists_all_uploads) {
    run.job.Warn(
        "this store cannot show what cp, sync or mv left unfinished, only uploads begun through "
        "the gateway or with BeginUpload; see tidegate uploads --help");
  }
  const auto now = std::chrono::system_clock::now();
  const auto least = run.arguments.older_than.value_or(std::chrono::nanoseconds(0));
  for (const UploadInfo& upload : uploads) {
    if (upload.key != place.key && !upload.key.starts_with(place.prefix())) continue;
    std::optional<std::chrono::seconds> age;
    if (upload.started != internal::WallTime()) {
      age = std::max(std::chrono::floor<std::chrono::seconds>(now - upload.started),
                     std::chrono::seconds(0));
    }
    // An upload whose start the store does not state may be a young one.
    if (age.value_or(std::chrono::seconds(0)) < least) continue;
    if (!run.arguments.abort) {
      ShowUpload(run, upload, age);
    } else if (!run.job.stopped()) {
      run.job.Spawn(AbortListed(run, upload));
      while (run.job.running() >= kMostAbortsUnderWay) run.job.Step();
    }
  }
  run.job.Join();
  return {};
}

}  // namespace tidegate::cli
