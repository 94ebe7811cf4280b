#include "cli/job_watch.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "cli/child.h"
#include "cli/format.h"
#include "cli/job_report.h"
#include "cli/json_line.h"
#include "cli/process.h"
#include "cli/report_file.h"

namespace tidegate::cli {
namespace {

// Well under the second that an interrupt leaves for the report.
constexpr std::chrono::nanoseconds kSampleEvery = std::chrono::milliseconds(250);
constexpr std::chrono::nanoseconds kShortestSample = std::chrono::milliseconds(10);
// For aborting uploads and the like, after the deadline.
constexpr std::chrono::seconds kCleanUpTime(3);

bool LogsProgress(const Arguments& arguments) {
  const bool may_be_long =
      Copies(arguments.verb) || arguments.verb == Verb::kRemove || arguments.verb == Verb::kRun;
  const bool has_terminal = isatty(STDERR_FILENO) != 0 && Variable("TERM") != "dumb";
  return may_be_long && !has_terminal && !arguments.output.quiet;
}

}  // namespace

JobWatch::JobWatch(const Arguments& arguments, Console& console, Reporter& reporter)
    : arguments_(arguments),
      console_(console),
      reporter_(reporter),
      runs_command_(arguments.verb == Verb::kRun),
      logs_(LogsProgress(arguments)) {
  const auto due = deadline();
  if (!due) return;
  enforcer_.emplace(*due, [this]() -> std::optional<Alarm::Clock::duration> {
    if (overdue_.exchange(true)) EndProcess();
    return runs_command_ ? kKillAfter + kCleanUpTime : kCleanUpTime;
  });
}

// A client that closes here still sends its events.
JobWatch::~JobWatch() {
  sampler_.reset();
  client_.reset();
}

void JobWatch::Start(const Client& client) {
  if (!logs_ && arguments_.report.empty() && !arguments_.deadline) return;
  client_ = client;
  const auto period = std::clamp(arguments_.progress_interval, kShortestSample, kSampleEvery);
  sampler_.emplace(start_ + period, [this, period] {
    Sample();
    if (Interrupted() && !written_) written_ = Write("Interrupted.");
    ReportPending();
    LogIfDue();
    return period;
  });
}

void JobWatch::SetSubject(std::string subject) {
  const std::lock_guard lock(mutex_);
  subject_ = std::move(subject);
}

void JobWatch::OnRecord(const transfer::Record& record) {
  if (record.error) {
    const std::lock_guard lock(mutex_);
    if (first_failure_.empty()) first_failure_ = record.error->message();
  }
  reporter_.OnRecord(record);
}

void JobWatch::OnTick(const transfer::Progress& progress) {
  {
    const std::lock_guard lock(mutex_);
    progress_ = progress;
  }
  reporter_.OnTick(progress);
}

bool JobWatch::ShouldStop() {
  if (reporter_.ShouldStop()) return true;
  stopped_job_ = overdue_;
  return stopped_job_;
}

void JobWatch::OnEvent(const Event& event) {
  if (event.kind == Event::Kind::kRetry) {
    const std::lock_guard lock(mutex_);
    history_.OnRetry(Elapsed(), event);
  }
  reporter_.OnEvent(event);
}

std::optional<Alarm::Clock::time_point> JobWatch::deadline() const {
  if (!arguments_.deadline) return std::nullopt;
  return start_ + std::min(*arguments_.deadline, internal::kLongestWait);
}

Error JobWatch::DeadlineError() const {
  return internal::MakeError(
      Code::kTimeout, "stopped at the deadline of {} (--deadline)",
      internal::FormatDuration(arguments_.deadline.value_or(std::chrono::nanoseconds())));
}

void JobWatch::ReportSoon(Error error) {
  const std::lock_guard lock(mutex_);
  pending_.push_back(std::move(error));
}

void JobWatch::ReportPending() {
  std::unique_lock lock(mutex_);
  const std::vector<Error> errors = std::exchange(pending_, {});
  lock.unlock();
  for (const Error& error : errors) OnRecord({.error = error});
}

void JobWatch::WriteInterimReport(const std::string& outcome) { std::ignore = Write(outcome); }

bool JobWatch::Finish(const std::string& outcome) {
  sampler_.reset();
  Sample();
  client_.reset();
  ReportPending();
  const internal::Status written = written_ ? *written_ : Write(outcome);
  if (logged_at_ > 0) {
    std::unique_lock lock(mutex_);
    const JobHistory::Course course = history_.course();
    lock.unlock();
    Log(MainHoldup(course), outcome + " " + Conclusion(course));
  }
  if (!written) reporter_.OnRecord({.error = written.error()});
  return static_cast<bool>(written);
}

double JobWatch::Elapsed() const { return internal::ToSeconds(Alarm::Clock::now() - start_); }

void JobWatch::Sample() {
  if (!client_) return;
  Metrics metrics = client_->Metrics();
  const double cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  const std::lock_guard lock(mutex_);
  const std::uint64_t bytes =
      runs_command_ ? Total(metrics, &LimitMetrics::bytes) : progress_.bytes_done;
  history_.Record(Elapsed(), std::move(metrics), bytes, cpu_seconds);
}

void JobWatch::LogIfDue() {
  const double now = Elapsed();
  const double interval = internal::ToSeconds(arguments_.progress_interval);
  if (!logs_ || std::floor(now / interval) <= std::floor(logged_at_ / interval)) return;
  // A job that is winding up would seem to wait for nothing.
  if (overdue_ || Interrupted()) return;
  logged_at_ = now;
  std::unique_lock lock(mutex_);
  std::string message = fmt::format(
      "{}; {}", runs_command_ ? WorkSoFar() : line_.Figures(now, progress_), history_.Status());
  const Holdup present = history_.holdup();
  // An outage may have come and gone between two lines.
  const JobHistory::Course course = history_.course();
  for (const Holdup holdup : {Holdup::kOutage, Holdup::kSilence}) {
    if (!course.by_holdup.contains(holdup)) continue;
    const double total = course.by_holdup.at(holdup).seconds;
    const double lately = total - std::exchange(held_at_last_line_[holdup], total);
    if (holdup == present || lately < 2) continue;
    message +=
        fmt::format("; before that, by {} for {}", HoldupPhrase(holdup), FormatElapsed(lately));
  }
  lock.unlock();
  Log(present, message);
}

// With --json it goes to stderr all the same, since readers of stdout expect a result on each line.
void JobWatch::Log(Holdup holdup, const std::string& message) {
  const double now = Elapsed();
  if (!arguments_.output.json) {
    return console_.Say(fmt::format("[{}] {}", FormatElapsed(now), internal::Printable(message)));
  }
  std::unique_lock lock(mutex_);
  const ProgressRecord record{now, runs_command_ ? std::nullopt : std::optional(progress_),
                              Total(history_.metrics(), &LimitMetrics::served), HoldupName(holdup),
                              message};
  lock.unlock();
  console_.Log(JsonLine(record));
}

// The caller holds `mutex_`.
std::string JobWatch::WorkSoFar() const {
  const Metrics& metrics = history_.metrics();
  if (runs_command_) {
    return fmt::format("{} served, {}",
                       FormatCount(Total(metrics, &LimitMetrics::served), "request"),
                       FormatSize(static_cast<double>(Total(metrics, &LimitMetrics::bytes))));
  }
  return fmt::format("{} of {}{} done, {}", FormatCount(progress_.done),
                     progress_.all_found ? "" : "at least ", FormatCount(progress_.found, "file"),
                     FormatSize(static_cast<double>(progress_.bytes_done)));
}

internal::Status JobWatch::Write(const std::string& outcome) {
  const std::string& path = arguments_.report;
  if (path.empty()) return {};
  const std::lock_guard writing(file_mutex_);
  std::unique_lock lock(mutex_);
  const JobReport report{arguments_.op,
                         subject_,
                         fmt::format("{} {}, in {} from {}.", outcome, WorkSoFar(),
                                     FormatElapsed(Elapsed()), internal::FormatIsoTime(began_)),
                         first_failure_,
                         history_.course(),
                         history_.metrics()};
  lock.unlock();
  return WriteJobReport(path, NamesImage(path) ? PlotSvg(report) : ReportPage(report));
}

// The job's thread may be stuck in the console, so this goes round it.
void JobWatch::EndProcess() {
  const int status = runs_command_ ? kExitAtDeadline : kExitFailed;
  // The report may be on the very disk that has stalled.
  std::thread([status] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    _exit(status);
  }).detach();
  std::ignore = Write("Stopped at its deadline.");
  const std::string message =
      fmt::format("tidegate: {}; the clean-up took too long, so an unfinished upload may remain\n",
                  DeadlineError().message());
  pollfd entry{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (poll(&entry, 1, 0) > 0) std::ignore = write(STDERR_FILENO, message.data(), message.size());
  file_mutex_.lock();  // So that no other write of the report is cut short.
  _exit(status);
}

}  // namespace tidegate::cli
