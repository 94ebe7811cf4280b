#pragma once

#include <string>
#include <vector>

#include "tidegate/metrics.h"

namespace tidegate::cli {

// A heading, then rows for each limit that has sent a request.
std::vector<std::vector<std::string>> LimitRows(const Metrics& metrics);

// What `--stats` prints, with no last line end.
std::string StatsTable(const Metrics& metrics);

}  // namespace tidegate::cli
