#pragma once

#include <map>
#include <memory>
#include <string>

#include "gateway/common.h"

namespace tidegate::gateway {

// A mutex for each name, which takes memory only while it is held. Tasks get it in order.
class NamedLocks {
 public:
  struct Unlock {
    std::map<std::string, Notifier>::iterator entry;
    void operator()(NamedLocks* locks) const {
      if (!entry->second.NotifyOne()) locks->held_.erase(entry);
    }
  };
  using Held = std::unique_ptr<NamedLocks, Unlock>;

  explicit NamedLocks(Loop& loop) : loop_(loop) {}

  Task<Result<Held>> Lock(std::string name, Cancellation cancel) {
    TG_CO_CHECK(cancel.Check());
    const auto place = held_.try_emplace(std::move(name), loop_);
    if (!place.second) TG_AWAIT_CHECK(place.first->second.Wait(std::move(cancel)));
    co_return Held(this, Unlock{place.first});
  }

 private:
  Loop& loop_;
  std::map<std::string, Notifier> held_;  // With those who wait.
};

}  // namespace tidegate::gateway
