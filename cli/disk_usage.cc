// The verb du.

#include "base/url_secrets.h"
#include "cli/format.h"
#include "cli/small_verb.h"
#include "transfer/verbs.h"

namespace tidegate::cli {
namespace {

// Adds up a listing, and passes its failures on.
class SizeTally final : public transfer::Observer {
 public:
  explicit SizeTally(transfer::Job& outer) : outer_(outer) {}

  void OnRecord(const transfer::Record& record) override {
    if (record.error) return outer_.Fail(*record.error, record.url);
    bytes_ += record.size.value_or(0);
    ++count_;
  }
  void OnTick(const transfer::Progress& /*progress*/) override {}
  bool ShouldStop() override { return Interrupted(); }

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t count() const { return count_; }

 private:
  transfer::Job& outer_;
  std::uint64_t bytes_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace

internal::Status DiskUsage(const SmallVerb& run) {
  SizeTally tally(run.job);
  transfer::Job listing(tally);
  transfer::List(listing, run.location, /*recursive=*/true, run.arguments.transfer.filter);
  // A part of the total must not pass for all of it.
  if (listing.progress().failed > 0 || listing.stopped()) return {};
  std::string size = FormatSize(static_cast<double>(tally.bytes()));
  if (!run.arguments.human_sizes && tally.bytes() >= 1024) {
    size += fmt::format(" ({} bytes)", tally.bytes());
  }
  const std::string url = internal::HideSecrets(run.location.text);
  run.Print(fmt::format("{} in {}: {}", size, FormatCount(tally.count(), "object"), url),
            {{"url", url}, {"size", tally.bytes()}, {"count", tally.count()}});
  return {};
}

}  // namespace tidegate::cli
