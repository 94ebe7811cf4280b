#include "sim/scenario/random_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "sim/chance.h"

namespace tidegate::sim {
namespace {

constexpr int kLowestRate = 20;
constexpr int kShortestSeconds = 30;
// So that a run is more than its clients' start: what each should get, and the least that the
// budget must have for each.
constexpr int kWantedCallsEach = 300;
constexpr int kFewestCallsEach = 150;
// Every open call that `off` cannot serve costs retries, so they are at most this many seconds'
// work.
constexpr int kBacklogSeconds = 8;

enum class Kind { kNone, kWindow, kBucket };
enum class Story { kSteady, kDip, kRise, kJoin, kLeave, kPause, kJob };
constexpr auto kStoryNames = std::to_array<std::string_view>(
    {"steady", "a dip", "a rise", "joiners", "leavers", "pauses", "finite jobs"});
constexpr auto kStrayShares = std::to_array({0.0, 0.001, 0.005, 0.01, 0.03});

class StoreWriter {
 public:
  StoreWriter(std::uint64_t seed, const RandomStoreOptions& options)
      : chance_(seed), options_(options) {
    trip_ = Between(0.002, 0.3);
    strays_ = kStrayShares.at(Below(kStrayShares.size()));
    rate_ = Whole(kLowestRate, options.budget / kShortestSeconds);
    clients_ = Whole(1, std::min<double>(rate_, options.budget / kFewestCallsEach));
    calls_ = std::min(Whole(4, 256), kBacklogSeconds * rate_ / clients_);
    const double kind = chance_.Fraction();
    kind_ = kind < 0.4 ? Kind::kWindow : Kind::kBucket;
    if (kind < 0.15 && !options.neighbours) kind_ = Kind::kNone;
    if (kind_ == Kind::kNone) {  // The callers set the rate.
      const int all_calls = std::max(1, static_cast<int>(rate_ * trip_));
      clients_ = std::min(clients_, all_calls);
      calls_ = all_calls / clients_;
      rate_ = static_cast<int>(std::ceil(clients_ * calls_ / trip_));
    } else {
      calls_ = std::max(calls_, CallsToFill(2.0 / clients_));
    }
    seconds_ = std::min(std::clamp(kWantedCallsEach * clients_ / rate_, 60, 240),
                        static_cast<int>(options.budget / rate_));
    story_ = static_cast<Story>(Below(kStoryNames.size()));
    const bool steps = story_ == Story::kDip || story_ == Story::kRise;
    const bool splits = story_ == Story::kJoin || story_ == Story::kLeave;
    if ((steps && kind_ == Kind::kNone) || (splits && clients_ == 1)) story_ = Story::kSteady;
  }

  std::string Write() {
    // Jobs are a third of what the limit allows, and may take far longer before they are cut off.
    // Neighbours would spend the budget meanwhile.
    const int duration = story_ == Story::kJob && !options_.neighbours ? 5 * seconds_ : seconds_;
    std::string text = fmt::format(
        "title    {} client{}, {}: {}\nduration {}s\nlatency  min={:.1f}ms, max={:.1f}ms\n",
        clients_, clients_ == 1 ? "" : "s",
        kind_ == Kind::kNone ? "no limit" : fmt::format("{} a second", rate_),
        kStoryNames.at(static_cast<std::size_t>(story_)), duration, 500 * trip_, 1500 * trip_);
    if (kind_ != Kind::kNone) text += LimitLine();
    if (strays_ > 0) text += fmt::format("fault    status=503, probability={}\n", strays_);
    text += ClientLines();
    if (options_.neighbours) text += NeighbourLines();
    return text;
  }

 private:
  // Even on a logarithmic scale.
  double Between(double low, double high) { return low * std::pow(high / low, chance_.Fraction()); }
  int Whole(double low, double high) {
    return static_cast<int>(Between(low, std::floor(high) + 1));
  }
  std::size_t Below(std::size_t count) {
    return static_cast<std::size_t>(chance_.Fraction() * static_cast<double>(count));
  }

  int CallsToFill(double share_of_rate) const {
    return static_cast<int>(share_of_rate * rate_ * trip_) + 1;
  }

  std::string LimitLine() {
    const int low = std::max({static_cast<int>(rate_ / Between(2, 10)), clients_, kLowestRate});
    const int usual = story_ == Story::kRise ? low : rate_;
    const int middle = story_ == Story::kDip ? low : rate_;
    std::string line = fmt::format("limit    rate={}", usual);
    line += kind_ == Kind::kWindow ? fmt::format(", window={:.1f}s", Between(1, 10))
                                   : fmt::format(", burst={}", Whole(2, 10 * usual));
    if (middle != usual) {
      line +=
          fmt::format(", schedule={}s:{}+{}s:{}", seconds_ / 3, middle, 2 * seconds_ / 3, usual);
    }
    return line + "\n";
  }

  std::string Group(std::string_view name, int count, std::string_view when = "",
                    std::string_view total = "") const {
    return fmt::format("clients  count={}{}\nwork     name={}, op=put, calls={}{}\n", count, when,
                       name, calls_, total);
  }

  std::string ClientLines() {
    const int half = clients_ / 2;
    const int few = std::max(1, clients_ / 8);
    switch (story_) {
      case Story::kJoin:
        return Group("early", half) +
               Group("late", clients_ - half, fmt::format(", start={}s", seconds_ / 3));
      case Story::kLeave:
        return Group("stayers", few) +
               Group("leavers", clients_ - few, fmt::format(", stop={}s", seconds_ / 2));
      case Story::kPause:
        return Group("all", clients_,
                     fmt::format(", pause={:.1f}s, pause_every=15s", Between(1, 5)));
      case Story::kJob:
        return Group("all", clients_, "",
                     fmt::format(", total={}", std::max(1, rate_ * seconds_ / 3 / clients_)));
      default:
        return Group("all", clients_);
    }
  }

  // From those that just fill the limit to those that are refused most of the time.
  std::string NeighbourLines() {
    const int count = Whole(1, 4);
    const int calls = std::max(CallsToFill(1.0 / count),
                               std::min(Whole(4, 256), kBacklogSeconds * rate_ / count));
    return fmt::format(
        "clients  count={}\nsettings pacing=off\nwork     name=neighbours, op=put, calls={}\n",
        count, calls);
  }

  Chance chance_;
  RandomStoreOptions options_;
  double trip_ = 0;  // The mean, in seconds.
  double strays_ = 0;
  int rate_ = 0;  // The highest of the run.
  int clients_ = 0;
  int calls_ = 0;
  int seconds_ = 0;
  Kind kind_ = Kind::kNone;
  Story story_ = Story::kSteady;
};

}  // namespace

std::string RandomStoreText(std::uint64_t seed, const RandomStoreOptions& options) {
  return StoreWriter(seed, options).Write();
}

}  // namespace tidegate::sim
