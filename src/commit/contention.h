#pragma once

#include <cstdint>
#include <limits>

#include "base/time.h"

namespace tidegate::internal {

// How long one writer waits between its tries at a contended log. A pure state machine.
//
// It sleeps a random part of a window, which is counted in durations of a write, grows with each
// lost race and shrinks with each win. If the log was nearly idle during that sleep, the window was
// too wide: then it shrinks after a loss too, and closes after a win. Two rules keep anybody from
// starving. After many losses in a row the window narrows again. And a writer on a busy log holds
// back at certain versions, which all agree on by their number: that leaves a gap even for one that
// is much slower than the rest. Such a writer can win nowhere else, so it keeps close to the head
// instead of backing off.
class Contention {
 public:
  // A try at `version` has ended.
  void OnWrite(std::int64_t version, TimePoint start, TimePoint end);
  // Each gives the wait before the next try. `chance` is uniform in [0, 1).
  Duration AfterLoss(double chance);
  Duration AfterWin(double chance);

  // How long to leave `version` to others. Zero for most, and for one that was asked about before.
  // `idle` is the time since this writer's last write.
  Duration GiveWay(std::int64_t version, Duration idle);

  bool starving() const;

 private:
  double Window() const;

  double write_seconds_ = 0;
  double quickest_seconds_ = std::numeric_limits<double>::max();
  std::int64_t last_version_ = 0;
  TimePoint last_start_{};
  bool outpaced_ = false;  // Since the last loss, the log has grown faster than this writer writes.
  bool quiet_ = false;     // Others wrote little between this writer's last two tries.
  int level_ = 0;
  int losses_in_a_row_ = 0;
  std::int64_t gave_way_at_ = 0;
};

}  // namespace tidegate::internal
