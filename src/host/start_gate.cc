#include "host/start_gate.h"

namespace tidegate::internal {

bool StartGate::TryPass() {
  if (started_ == kStartsPerTurn) return false;
  Count();
  return true;
}

void StartGate::Count() {
  if (started_++ == 0) next_turn_.Set(loop_.Now(), [this] { OnNextTurn(); });
}

void StartGate::OnNextTurn() {
  started_ = 0;
  while (started_ < kStartsPerTurn && room_.NotifyOne()) Count();
}

}  // namespace tidegate::internal
