#include "gateway/turns.h"

namespace tidegate::gateway {
namespace {

// object_store gives up on a request after 30 s, and does not repeat a conditional one.
constexpr Duration kLongestHold = std::chrono::seconds(20);
constexpr Duration kFirstPatience = std::chrono::milliseconds(400);
// However much is read meanwhile, a turn is kept for this many times the patience at most.
constexpr int kLongestTurn = 12;
// So many creates in a row that have not lost show that they are for different keys.
constexpr int kCalmTurns = 4;
constexpr std::size_t kMostLosersRemembered = 4096;

}  // namespace

struct Turns::Line {
  Line(Loop& loop, std::string name) : folder(std::move(name)), timer(loop) {}

  // Lance and Iceberg commit other bytes at each try. Where tries are seen to repeat their bytes,
  // a process is no evidence, since its other threads may be writers too.
  bool IsKeptFor(const Contender& contender) const {
    return kept_for && (contender.digest == kept_for->digest ||
                        (!bytes_repeat && (contender.caller == kept_for->caller ||
                                           contender.connection == kept_for->connection)));
  }

  std::string folder;
  std::multimap<TimePoint, internal::Signal<Status>*> waiting;  // By first try.
  std::optional<Contender> kept_for;
  TimePoint kept_since;
  TimePoint last_read;
  int reads = 0;  // Under way.
  Duration patience = kFirstPatience;
  bool bytes_repeat = false;
  int calm_turns = 0;
  bool ended() const { return calm_turns >= kCalmTurns; }
  Timer timer;
};

Turns::Turns(Loop& loop)
    : loop_(loop), first_tries_(loop, 2 * kLongestHold, kMostLosersRemembered) {}

void Turns::PassOn(Line& line) {
  line.kept_for.reset();
  if (line.waiting.empty() || line.ended()) {
    for (const auto& [since, waiter] : line.waiting) waiter->Set({});
    lines_.erase(lines_.find(line.folder));
  } else {
    line.waiting.extract(line.waiting.begin()).mapped()->Set({});
  }
}

void Turns::WatchKeptTurn(Line& line) {
  const TimePoint now = loop_.Now();
  const TimePoint end = std::min(line.kept_since + kLongestTurn * line.patience,
                                 (line.reads > 0 ? now : line.last_read) + line.patience);
  if (now < end) return line.timer.Set(end, [this, &line] { WatchKeptTurn(line); });
  line.patience = line.patience * 2 / 3;
  PassOn(line);
}

Turns::Seat::Seat(Turns& turns, Contender contender)
    : turns_(turns), contender_(std::move(contender)), deadline_(turns.loop_.Now() + kLongestHold) {
  const TimePoint* const earlier = turns.first_tries_.Find(contender_.folder + contender_.digest);
  first_tried_ = earlier != nullptr ? *earlier : turns.loop_.Now();
}

Turns::Seat::~Seat() {
  if (!turn_) return;
  ++turn_->calm_turns;
  turns_.PassOn(*turn_);
}

Task<Status> Turns::Seat::AwaitTurn(Cancellation cancel) {
  const auto found = turns_.lines_.find(contender_.folder);
  if (found == turns_.lines_.end()) co_return Status();
  Line& line = *found->second;
  const bool came_back = turns_.first_tries_.Find(contender_.folder + contender_.digest) != nullptr;
  if (came_back || line.IsKeptFor(contender_)) line.patience = kFirstPatience;
  if (!line.IsKeptFor(contender_)) TG_AWAIT_RETURN(Join(found->second, std::move(cancel)));
  is_guess_ = !came_back;
  line.bytes_repeat = line.bytes_repeat || came_back;
  line.kept_for.reset();
  line.timer.Clear();
  turn_ = found->second;
  co_return Status();
}

Task<Status> Turns::Seat::Join(std::shared_ptr<Line> line, Cancellation cancel) {
  internal::Signal<Status> called(turns_.loop_);
  const auto place = line->waiting.emplace(first_tried_, &called);
  bool left = false;
  const auto leave = [&] {
    if (called.is_set()) return;
    left = true;
    line->waiting.erase(place);
    called.Set(cancel.Check());
  };
  Timer limit(turns_.loop_);
  limit.Set(deadline_, leave);
  const CancelWatch watch(cancel, leave);
  Status status = co_await called;
  if (!left && !line->ended()) turn_ = line;
  co_return status;
}

Task<void> Turns::Seat::Lose(bool raced, Cancellation cancel) {
  if (!raced && (!turn_ || is_guess_)) co_return;
  if (!turn_) {
    std::shared_ptr<Line>& line = turns_.lines_[contender_.folder];
    if (line) {
      TG_AWAIT_VOID(Join(line, cancel));
    } else {
      turn_ = line = std::make_shared<Line>(turns_.loop_, contender_.folder);
    }
  }
  turns_.first_tries_.Set(contender_.folder + contender_.digest, first_tried_);
  if (!turn_ || cancel.cancelled()) co_return;
  const std::shared_ptr<Line> line = std::exchange(turn_, nullptr);
  line->kept_for = contender_;
  line->calm_turns = 0;
  line->kept_since = line->last_read = turns_.loop_.Now();
  turns_.WatchKeptTurn(*line);
}

// A writer may also read beside its log, as Lance reads _transactions/ beside _versions/.
Turns::Reading::Reading(Turns& turns, std::string_view name) : loop_(turns.loop_) {
  for (const auto& [folder, line] : turns.lines_) {
    if (!name.starts_with(FolderOf(std::string_view(folder).substr(0, folder.size() - 1))))
      continue;
    ++lines_.emplace_back(line)->reads;
  }
}

Turns::Reading::~Reading() {
  for (const auto& line : lines_) {
    --line->reads;
    line->last_read = loop_.Now();
  }
}

}  // namespace tidegate::gateway
