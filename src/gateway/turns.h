#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/recent.h"

namespace tidegate::gateway {

// One who creates a key, as far as its next request can be recognised.
struct Contender {
  std::string folder;  // Of the key, with its bucket.
  std::string digest;  // Of the bytes.
  std::uint64_t caller = 0;
  std::uint64_t connection = 0;
};

// Lets writers that race for the next key of a log take turns.
//
// A writer such as deltalake answers a lost race by reading the log and trying the next key at
// once, so a crowd that is told promptly uses up its tries. Here the first loss in a folder opens a
// line. One contender at a time has the turn. A loser is told only when it gets the turn, which is
// then kept for its next try, and all other creates in that folder wait. So each append loses once
// at most, and they land in the order of their first tries. The line ends when it is empty,
// or when several in a row have not lost.
//
// A loser may never come back. Its turn ends after a short silence, which shrinks with each such
// loser in a row. Reads near the folder count as signs of life.
class Turns {
  struct Line;

 public:
  // The part of one request in its folder's line. A turn that is not kept passes on at its end.
  class Seat {
   public:
    Seat(Turns& turns, Contender contender);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    // Waits for the turn, if there is a line. Each wait ends before clients give up on a request,
    // and the contender then goes on out of turn, but keeps its place for its next try.
    Task<Status> AwaitTurn(Cancellation cancel);
    // For a create that has found its key taken: waits until its sender may be told. Without
    // evidence that it `raced`, it opens no line.
    Task<void> Lose(bool raced, Cancellation cancel);

   private:
    Task<Status> Join(std::shared_ptr<Line> line, Cancellation cancel);

    Turns& turns_;
    Contender contender_;
    TimePoint deadline_;
    TimePoint first_tried_;
    std::shared_ptr<Line> turn_;  // Set while it has the turn.
    bool is_guess_ = false;       // It was taken for the loser by its sender alone.
  };

  // A read or a listing, while it is under way.
  class Reading {
   public:
    Reading(Turns& turns, std::string_view name);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

   private:
    Loop& loop_;
    std::vector<std::shared_ptr<Line>> lines_;
  };

  explicit Turns(Loop& loop);

 private:
  void PassOn(Line& line);
  void WatchKeptTurn(Line& line);

  Loop& loop_;
  std::map<std::string, std::shared_ptr<Line>> lines_;  // By folder. Somebody has the turn in each.
  Recent<TimePoint> first_tries_;                       // Of losers, by folder and digest.
};

// Up to and with the last slash.
inline std::string_view FolderOf(std::string_view name) {
  return name.substr(0, name.rfind('/') + 1);
}

}  // namespace tidegate::gateway
