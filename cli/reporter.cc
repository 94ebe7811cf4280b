#include "cli/reporter.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "base/url_secrets.h"
#include "cli/findings.h"
#include "cli/format.h"
#include "cli/json_line.h"
#include "cli/process.h"
#include "cli/stats_table.h"

namespace tidegate::cli {
namespace {

using internal::HideSecrets;
using internal::Printable;
using transfer::Action;
using transfer::Progress;
using transfer::Record;

// Every store that is opened repeats the warnings about its settings.
constexpr std::size_t kWarningsRemembered = 32;
constexpr std::size_t kFailuresRepeated = 10'000;

std::string TimeOf(const Record& record) {
  return record.modified ? internal::FormatIsoTime(*record.modified) : "";
}

std::string ListLine(const Record& record) {
  return fmt::format("{:20} {:>13}  {}", TimeOf(record),
                     record.size ? std::to_string(*record.size) : "folder",
                     Printable(HideSecrets(record.url)));
}

std::string StatLines(const Record& record) {
  std::string text = "url:           " + Printable(HideSecrets(record.url));
  const auto add = [&text](std::string_view label, std::string_view value) {
    if (!value.empty()) text += fmt::format("\n{:15}{}", label, Printable(value));
  };
  add("size:", std::to_string(record.size.value_or(0)));
  add("modified:", TimeOf(record));
  add("revision:", record.revision);
  add("content type:", record.content_type);
  for (const auto& [name, value] : record.metadata) {
    add("metadata:", fmt::format("{}={}", name, value));
  }
  return text;
}

std::string ActionLine(const Record& record, bool dry_run) {
  if (record.action == Action::kRemove)
    return (dry_run ? "would remove " : "removed ") + record.url;
  if (record.action == Action::kSkip) {
    return fmt::format("{} {}: {} exists", dry_run ? "would skip" : "skipped", record.source,
                       record.url);
  }
  return fmt::format("{} {} -> {}", dry_run ? "would copy" : "copied", record.source, record.url);
}

// "Copied 3 files (1 KiB) and removed 2 files".
std::string WorkDone(const Progress& progress, bool dry_run) {
  const std::uint64_t copied = progress.done - progress.removed;
  const std::string removed = FormatCount(progress.removed, "file");
  if (copied == 0 && progress.removed > 0)
    return (dry_run ? "Would remove " : "Removed ") + removed;
  std::string text = dry_run ? "Would copy " : "Copied ";
  if (copied == 0) return text + "nothing";
  text += fmt::format("{} ({})", FormatCount(copied, "file"),
                      FormatSize(static_cast<double>(progress.bytes_done)));
  if (progress.removed > 0) text += (dry_run ? " and remove " : " and removed ") + removed;
  return text;
}

}  // namespace

Reporter::Reporter(const Arguments& arguments, Console& console)
    : verb_(arguments.verb),
      op_(arguments.op),
      flags_(arguments.output),
      dry_run_(arguments.transfer.dry_run),
      console_(console) {}

void Reporter::ShowProgress(std::function<Metrics()> metrics) {
  if (!flags_.quiet && Console::CanShowStatus()) metrics_ = std::move(metrics);
}

void Reporter::OnRecord(const Record& record) {
  if (!record.error) {
    const bool asked_for = verb_ == Verb::kList || verb_ == Verb::kStat || dry_run_;
    if (data_on_stdout_ || (flags_.quiet && !asked_for)) return;
    failure_buried_ = !failures_.empty();
    return flags_.json ? console_.Print(JsonLine(op_, record, dry_run_)) : PrintPlain(record);
  }
  if (failures_.size() < kFailuresRepeated) failures_.push_back(record.error->message());
  if (flags_.json && data_on_stdout_) return console_.Log(JsonLine(op_, record));
  if (flags_.json) console_.Print(JsonLine(op_, record));
  console_.Say(record.error->message());
}

void Reporter::PrintPlain(const Record& record) {
  if (verb_ == Verb::kList) return console_.Print(ListLine(record));
  if (verb_ == Verb::kStat) return console_.Print(StatLines(record));
  console_.Print(Printable(HideSecrets(ActionLine(record, dry_run_))));
}

void Reporter::OnWarning(const std::string& text) {
  if (!flags_.quiet) console_.Say("warning: " + Printable(text));
}

void Reporter::OnTick(const Progress& progress) {
  if (!metrics_) return console_.Flush();
  const Metrics metrics = metrics_();
  const std::lock_guard lock(mutex_);
  const std::size_t width = Interrupted() ? 0 : Console::StatusWidth();
  console_.SetStatus(line_.Render(Elapsed(), progress, metrics, width));
}

// A listing is made for its reader, but a copy must not be left half done for want of one.
bool Reporter::ShouldStop() {
  return Interrupted() || (verb_ == Verb::kList && console_.stdout_ended());
}

void Reporter::OnEvent(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (event.kind == Event::Kind::kRetry) line_.OnRetry(Elapsed(), event);
  if (event.kind != Event::Kind::kWarning) {
    if (flags_.verbose) console_.Say(event.message);
    return;
  }
  auto& seen = recent_warnings_;
  if (flags_.quiet || std::find(seen.begin(), seen.end(), event.message) != seen.end()) return;
  if (seen.size() == kWarningsRemembered) seen.erase(seen.begin());
  seen.push_back(event.message);
  console_.Say("warning: " + event.message);
}

void Reporter::OnFindings(const transfer::Findings& findings) {
  console_.Print(flags_.json ? JsonLine(findings) : HideSecrets(FindingsText(findings)));
}

void Reporter::OnCommit(std::string_view table, const AppendResult& result) {
  if (flags_.json) return console_.Print(JsonLine(table, result));
  console_.Print(std::to_string(result.version));
  if (result.already_committed && !flags_.quiet) {
    console_.Say(
        fmt::format("already committed, as version {} shows; nothing was written", result.version));
  }
}

void Reporter::OnEnd(const Progress& progress, const Metrics& metrics) {
  if (metrics_) console_.SetStatus("");
  if (failure_buried_ && !flags_.json && Console::StreamsAreOne()) RepeatFailures(progress);
  if (metrics_ && (progress.found > 1 || verb_ == Verb::kSync)) Summarise(progress, metrics);
  if (flags_.stats) PrintStats(metrics);
  metrics_ = nullptr;
}

void Reporter::PrintStats(const Metrics& metrics) {
  if (!flags_.json) return console_.Log(StatsTable(metrics));
  return data_on_stdout_ ? console_.Log(JsonLine(metrics)) : console_.Print(JsonLine(metrics));
}

// Among the results, a failure may long have scrolled out of sight.
void Reporter::RepeatFailures(const Progress& progress) {
  console_.Log("What failed:");
  for (const std::string& message : failures_) console_.Log("  " + message);
  if (progress.failed > failures_.size()) {
    console_.Log(
        fmt::format("  and {} more, named above", FormatCount(progress.failed - failures_.size())));
  }
}

void Reporter::Summarise(const Progress& progress, const Metrics& metrics) {
  if (progress.done + progress.skipped == 0) return;
  std::string text = WorkDone(progress, dry_run_);
  if (!dry_run_) text += " in " + internal::FormatDuration(internal::FromSeconds(Elapsed()));
  if (progress.skipped > 0) text += "; " + FormatCount(progress.skipped) + " already there";
  std::uint64_t throttles = 0;
  for (const LimitMetrics& limit : metrics.limits) throttles += limit.throttles;
  if (throttles > 0) text += "; the store throttled " + FormatCount(throttles, "request");
  if (std::ranges::count(metrics.limits, ThrottleCause::kNeighbour, &LimitMetrics::cause) > 0) {
    text += fmt::format(" beside {}", FormatCause(ThrottleCause::kNeighbour));
  }
  if (progress.failed > 0) text += "; " + FormatCount(progress.failed) + " failed";
  console_.Log(text + ".");
}

double Reporter::Elapsed() const {
  return internal::ToSeconds(std::chrono::steady_clock::now() - start_);
}

}  // namespace tidegate::cli
