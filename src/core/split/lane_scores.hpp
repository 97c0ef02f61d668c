// Scores all cuts of sorted lanes, four lanes in a vector. lane_keys.hpp explains the keys.
//
//   spread  the squared length S² of the left side's sum of residuals. A left side of weight w,
//           out of W, gains S² W / (w (W - w)). A class's residual is its 0/1 indicator less its
//           share.
#pragma once

#include "split/lane_keys.hpp"

namespace bagwood {

struct LaneCut {
  int64_t score;  // negative if no cut is allowed
  uint32_t lane, left_rows;
};

// What scoring needs to know of a node. Weights include the prior, as in BestSplit.
struct LaneNode {
  const Pair* pairs;
  uint32_t n, min_rows;
  double total_weight, scale, prior_weight = 0, min_weight = 0;
};

// The best cut of the sorted lanes. Ties go to the first lane, and then to the first cut.
// start() makes a function that is given each next row's pair, and the weight on the left, and
// returns the spread.
template <class Start>
[[gnu::always_inline]] inline LaneCut best_of_lanes(const LaneNode node, const LaneKeys& lanes,
                                                    Start start) {
  // Score, lane and cut are digits of one number, so that no branch is needed to find the best.
  // Lanes and cuts count down. Adding kRound leaves a rounded score above the lowest 11 bits.
  constexpr uint32_t kLane = 256, kScore = kLane * kLanes;
  constexpr double kBase = 0x1p52 / kScore, kRound = kBase + 0.5;
  static_assert(tuning::kLaneRows < kLane);
  const Double4 total = splat(node.total_weight), scale = total * node.scale;
  const Double4 min_weight = splat(node.min_weight), min_right = total * kLeastShare;
  const uint32_t first_cut = node.min_rows, last_cut = node.n - node.min_rows;
  Double4 tops{};
  for (size_t first = 0; first < lanes.candidates().size(); first += 4) {
    const int32_t *keys = lanes.keys()[0] + first, *const end = keys + last_cut * kLanes;
    auto spread = start();
    Double4 left = splat(node.prior_weight);
    const auto take = [&] {
      const auto pair = [&](size_t k) {
        return load<Double2>(&node.pairs->weight + load<uint8_t>(keys + k));
      };
      const Double4 a = join(pair(0), pair(2)), b = join(pair(1), pair(3));
      left += evens(a, b);
      return spread(evens(a, b), odds(a, b), left);
    };
    for (uint32_t i = 1; i < first_cut; ++i, keys += kLanes) take();

    Mask4 countdown = int64_t(kScore - first_cut - first * kLane) - Mask4{0, 1, 2, 3} * kLane;
    const auto try_cut = [&](bool weighs) {
      const Double4 squares = take(), right = max(total - left, min_right);
      const Double4 score = squares * (scale / (left * right)) + kRound;
      Mask4 allowed = widen((load<Int4>(keys) ^ load<Int4>(keys + kLanes)) > 255);
      if (weighs) allowed &= at_least(min(left, right), min_weight);
      tops = max(tops, Double4(((Mask4(score) & -int64_t{kScore}) | countdown) & allowed));
      keys += kLanes;
      countdown -= 1;
    };
    if (node.min_weight > 0)
      while (keys < end) try_cut(true);
    while (keys < end) try_cut(false);
  }
  const uint64_t top = std::bit_cast<uint64_t>(largest(tops)), place = kScore - top % kScore;
  return {top ? int64_t((top - std::bit_cast<uint64_t>(kBase)) / kScore) : -1,
          uint32_t(place / kLane), uint32_t(place % kLane)};
}

// For a node whose plan has fast sums.
inline LaneCut score_lanes(const BestSplit& best, const LaneKeys& lanes) {
  const NodeStats& node = best.node;
  const LaneNode scored{node.pairs,        node.n,     best.min_rows,
                        best.total_weight, best.scale, node.prior.weight,
                        best.min_weight};
  if (node.sums == Sums::residuals)
    return best_of_lanes(scored, lanes, [&] {
      return [sum = splat(node.prior.target)](Double4, Double4 residual, Double4) mutable {
        sum += residual;
        return sum * sum;
      };
    });

  struct Class {
    Double4 label, share, count;
  } room[tuning::kLaneClasses];
  return best_of_lanes(scored, lanes, [&] {
    const std::span classes(room, node.n_classes);
    for (size_t c = 0; c < classes.size(); ++c)
      classes[c] = Class{splat(node.labels[c]), splat(node.totals[c] / node.weight), {}};
    return [classes](Double4 weight, Double4 label, Double4 left) {
      Double4 squares{};
      for (Class& of_class : classes) {
        of_class.count += keep(equal(label, of_class.label), weight);
        const Double4 sum = of_class.count - left * of_class.share;
        squares += sum * sum;
      }
      return squares;
    };
  });
}

}  // namespace bagwood
