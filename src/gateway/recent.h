#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "gateway/common.h"

namespace tidegate::gateway {

// A map that forgets each entry after a time, and the oldest ones when it is full.
template <class Value>
class Recent {
 public:
  Recent(Loop& loop, Duration lifetime, std::size_t capacity)
      : loop_(loop), lifetime_(lifetime), capacity_(capacity) {}

  void Set(std::string key, Value value) {
    Erase(key);
    if (entries_.size() == capacity_) Erase(entries_.front().key);
    entries_.push_back({std::move(key), std::move(value), loop_.Now() + lifetime_});
    index_.emplace(entries_.back().key, std::prev(entries_.end()));
  }

  // Null if there is none. Valid until the next call.
  Value* Find(std::string_view key) {
    while (!entries_.empty() && entries_.front().expiry <= loop_.Now()) Erase(entries_.front().key);
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &found->second->value;
  }

  void Erase(std::string_view key) {
    if (const auto node = index_.extract(key)) entries_.erase(node.mapped());
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    TimePoint expiry;
  };

  Loop& loop_;
  Duration lifetime_;
  std::size_t capacity_;
  std::list<Entry> entries_;  // The oldest first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace tidegate::gateway
