#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cli/alarm.h"
#include "cli/job_history.h"
#include "cli/reporter.h"

namespace tidegate::cli {

// Of `run`, as timeout(1) has it.
inline constexpr int kExitAtDeadline = 124;

// Stands between a job and its Reporter, and adds what depends on the clock: the progress log, the
// report and the deadline. These have threads of their own, so they go on while the job's thread is
// blocked. If it still exists a few seconds after the deadline, it ends the process.
class JobWatch : public transfer::Observer {
 public:
  // The job's time runs from here.
  JobWatch(const Arguments& arguments, Console& console, Reporter& reporter);
  ~JobWatch() override;

  // Keeps a handle on `client` until Finish.
  void Start(const Client& client);
  // What the job works on, for the report's title.
  void SetSubject(std::string subject);

  void OnRecord(const transfer::Record& record) override;
  void OnWarning(const std::string& text) override { reporter_.OnWarning(text); }
  void OnTick(const transfer::Progress& progress) override;
  bool ShouldStop() override;
  // For any thread.
  void OnEvent(const Event& event);

  std::optional<Alarm::Clock::time_point> deadline() const;
  // Whether ShouldStop has stopped the job because of the deadline.
  bool stopped_job() const { return stopped_job_; }
  Error DeadlineError() const;
  // Reports a failure without waiting for the console, by Finish at the latest.
  void ReportSoon(Error error);

  // In case the process is ended before Finish. `outcome` is a sentence, such as "Interrupted."
  void WriteInterimReport(const std::string& outcome);
  // Ends the log and writes the report. If that fails, it says so and gives false.
  bool Finish(const std::string& outcome);

 private:
  double Elapsed() const;
  void Sample();
  void ReportPending();
  void LogIfDue();
  void Log(Holdup holdup, const std::string& message);
  std::string WorkSoFar() const;
  internal::Status Write(const std::string& outcome);
  [[noreturn]] void EndProcess();

  const Arguments& arguments_;
  Console& console_;
  Reporter& reporter_;
  const bool runs_command_;
  const bool logs_;
  const Alarm::Clock::time_point start_ = Alarm::Clock::now();
  const std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
  std::atomic<bool> overdue_ = false;
  bool stopped_job_ = false;

  // These belong to the thread of `sampler_` while that exists.
  std::optional<Client> client_;
  ProgressLine line_;
  double logged_at_ = 0;
  std::map<Holdup, double> held_at_last_line_;
  // Set once an interrupt has had the report written. A second write could be cut short.
  std::optional<internal::Status> written_;

  std::mutex file_mutex_;  // Held while the report is written.
  std::mutex mutex_;       // For the next five. Never held while anything is written.
  JobHistory history_;
  transfer::Progress progress_;
  std::string subject_;
  std::string first_failure_;
  std::vector<Error> pending_;

  std::optional<Alarm> sampler_;
  std::optional<Alarm> enforcer_;
};

}  // namespace tidegate::cli
