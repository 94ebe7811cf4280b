#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

#include "base/status.h"

namespace tidegate::cli {

// The lines of stdout and stderr, and a status line that stays below them on a terminal.
// Thread-safe. After an interrupt, it drops what a reader is too slow to take.
class Console {
 public:
  Console();

  // Adds `text` and a line end to stdout. It may be held back until Flush.
  void Print(std::string_view text);
  // Writes `text` and a line end to stderr, after all that was printed before. The secrets of URLs
  // in it are hidden.
  void Log(std::string_view text);
  // Logs "tidegate: `text`".
  void Say(std::string_view text);
  void Flush();

  // Whether stderr is a terminal on which a status line would run into nobody else's output.
  static bool CanShowStatus();
  // Whether stdout and stderr are one terminal, file or pipe.
  static bool StreamsAreOne();
  // How long a status line may be. Zero while the process is in the background.
  static std::size_t StatusWidth();
  // Flushes, and replaces the status line. An empty one removes it.
  void SetStatus(std::string_view text);

  // Whether stdout takes no more, because its reader has gone or a write has failed.
  bool stdout_ended() const;
  // Removes the status line and flushes. A reader that has gone is no error.
  internal::Status Finish();

 private:
  void FlushLocked();
  void EraseStatus();

  const bool stdout_is_terminal_;
  mutable std::mutex mutex_;
  std::string pending_;
  std::string status_;
  int stdout_errno_ = 0;
};

}  // namespace tidegate::cli
