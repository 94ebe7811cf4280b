#include "cli/report_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "base/descriptor.h"
#include "base/text.h"

namespace tidegate::cli {
namespace {

Error CannotWriteReport(const std::string& path) {
  return internal::MakeError(Code::kFailed, "cannot write {}: {}", path,
                             std::generic_category().message(errno));
}

constexpr std::string_view kJobReportMark = "<!-- The report of a tidegate job. -->";

internal::Status CheckHoldsNoData(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) ||
      std::filesystem::is_empty(path, ignored)) {
    return {};
  }
  std::string start(1024, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.find(kJobReportMark) != std::string::npos) return {};
  return internal::MakeError(Code::kFailed, "cannot write {}: it exists, and is no earlier report",
                             path);
}

}  // namespace

internal::Status CheckReportPath(const std::string& path) {
  if (path.empty()) return {};
  const auto opens = [&path](int flags) {
    return internal::Descriptor(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC | flags, 0666))
        .valid();
  };
  if (opens(0)) return {};
  if (errno != ENOENT) return CannotWriteReport(path);
  // Only a link to a file that is still to be made both exists and does not.
  if (!opens(O_CREAT | O_EXCL))
    return errno == EEXIST ? internal::Status() : CannotWriteReport(path);
  // Left there, it could be among the files that the job copies.
  unlink(path.c_str());
  return {};
}

bool NamesImage(const std::string& path) { return internal::Lower(path).ends_with(".svg"); }

internal::Status WriteReport(const std::string& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) return CannotWriteReport(path);
  return {};
}

internal::Status CheckJobReportPath(const std::string& path) {
  TG_CHECK(CheckHoldsNoData(path));
  return CheckReportPath(path);
}

internal::Status WriteJobReport(const std::string& path, std::string content) {
  TG_CHECK(CheckHoldsNoData(path));
  content.insert(content.find('>') + 1, kJobReportMark);
  return WriteReport(path, content);
}

}  // namespace tidegate::cli
