#pragma once

#include <memory>
#include <string>
#include <utility>

#include "async/wait.h"
#include "base/descriptor.h"
#include "base/range.h"
#include "base/status.h"

namespace tidegate::internal {

// The bytes of a file on its way to a store, for a provider that must keep all of them. They are in
// memory, or spooled to a file with no name, which vanishes with the last reference to it.
// Copies share the bytes. The methods block, and may run side by side.
class UploadContent {
 public:
  explicit UploadContent(Bytes data = {}) : data_(std::move(data)) {}
  // In the temporary folder that the user chose; if that is empty, in the system's.
  static Result<UploadContent> Spool(const std::string& folder);

  bool spooled() const { return file_ != nullptr; }
  // Only for a spool.
  Status Write(std::uint64_t offset, std::string_view data) const;
  // From a spool, the bytes are mapped, so that the system can drop those that are not in use.
  Result<Bytes> Read(Span span) const;

 private:
  Bytes data_;
  std::shared_ptr<const Descriptor> file_;
  std::string folder_;
};

// Runs `work`, which goes over `bytes` in memory, on a worker unless handing it over takes longer.
template <class Work>
Task<std::invoke_result_t<Work&>> RunIfLarge(Loop& loop, std::uint64_t bytes, Work work) {
  return RunBlockingIf(bytes > kMiB / 32, loop, std::move(work));
}

}  // namespace tidegate::internal
