#pragma once

#include "pace/controller.h"

namespace tidegate::internal {

// Measures the loss of a paced client, which is the refused share of its requests, and tells the
// part that Tidegate's clients cause from the background, which remains in their quiet phases.
class LossMeter {
 public:
  // `rate` is the client's, and sets how many replies make a second.
  void Add(const Feedback& feedback, double served, double refused, double rate);

  double background() const;
  // The same, as refusals for each success.
  double odds() const { return background() / (1 - background()); }
  // Whether the loss is so low that a quiet phase is hardly quieter than the rest.
  bool is_low() const;
  // Whether the background loss is more than stray errors explain.
  bool is_contested() const;
  // The part of its rate that keeps a client safely below what it is served.
  double QuietShare() const;
  // For people. Nothing is paced by it, so it goes by a longer past.
  ThrottleCause cause() const;

 private:
  // Until the first quiet phase has been measured.
  static constexpr double kAssumedBackground = 0.01;
  static constexpr double kAssumedLoss = 0.03;

  // A share of the replies of the last few seconds.
  struct Share {
    double hits = 0;  // Both in seconds.
    double total = 0;

    void Add(bool hit, double seconds);
  };

  double busy_loss_ = kAssumedLoss;
  double quiet_loss_ = kAssumedBackground;
  double loss_after_success_ = kAssumedLoss;
  bool last_served_ = true;
  Share held_back_{1, 1};
  Share refused_in_quiet_;
  Share refused_in_busy_;
};

}  // namespace tidegate::internal
