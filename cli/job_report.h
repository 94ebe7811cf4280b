#pragma once

#include <string>

#include "cli/job_history.h"

// The plot and the page of a real job.

namespace tidegate::cli {

// Its texts may hold anything: they are escaped, and the secrets of their URLs are hidden.
struct JobReport {
  std::string verb{};
  std::string subject{};  // What it worked on.
  std::string outcome{};  // When it began, how it ended and what it did.
  std::string first_failure{};
  JobHistory::Course course{};
  Metrics metrics{};
};

std::string PlotSvg(const JobReport& report);
std::string ReportPage(const JobReport& report);

}  // namespace tidegate::cli
