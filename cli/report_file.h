#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

// The file that `--report` names.

namespace tidegate::cli {

// So that a mistyped folder shows before the run. It changes nothing. An empty path passes.
internal::Status CheckReportPath(const std::string& path);

// Whether it is to hold the image alone, and not a page.
bool NamesImage(const std::string& path);

internal::Status WriteReport(const std::string& path, std::string_view content);

// The same two for the report of a real job, whose own files may be anywhere. So they refuse to
// replace a file that is not such a report.
internal::Status CheckJobReportPath(const std::string& path);
internal::Status WriteJobReport(const std::string& path, std::string content);

}  // namespace tidegate::cli
