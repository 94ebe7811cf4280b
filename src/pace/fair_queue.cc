#include "pace/fair_queue.h"

#include <algorithm>

namespace tidegate::internal {

std::list<FairQueue::Flow>::iterator FairQueue::FlowOf(const Ticket& ticket) {
  return std::ranges::find(flows_, ticket.caller.id,
                           [](const Flow& flow) { return flow.front()->caller.id; });
}

std::vector<Ticket*> FairQueue::tickets() const {
  std::vector<Ticket*> all;
  for (const Flow& flow : flows_) all.insert(all.end(), flow.begin(), flow.end());
  return all;
}

void FairQueue::Push(Ticket& ticket) {
  auto flow = FlowOf(ticket);
  if (flow == flows_.end()) flow = flows_.emplace(flow);
  const auto is_new = [](const Ticket* other) { return !other->caller.repeats; };
  ticket.place =
      flow->insert(is_new(&ticket) ? flow->end() : std::ranges::find_if(*flow, is_new), &ticket);
  ++size_;
}

void FairQueue::Remove(Ticket& ticket, bool served) {
  const auto flow = FlowOf(ticket);
  flow->erase(ticket.place);
  --size_;
  if (flow->empty()) {
    flows_.erase(flow);
  } else if (served) {
    flows_.splice(flows_.end(), flows_, flow);
  }
}

}  // namespace tidegate::internal
