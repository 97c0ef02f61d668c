// Scores all cuts of sorted lanes, four lanes in a vector. lanes.hpp explains the keys.
//
//   spread  the squared length S² of the left side's sum of residuals. A left side of weight w,
//           out of W, gains S² W / (w (W - w)). A class's residual is its 0/1 indicator less its
//           share.
#pragma once

#include "split/best_split.hpp"

namespace bagwood {

inline constexpr uint32_t kLanes = 8;

struct LaneCut {
  double score;  // negative if no cut is allowed
  uint32_t lane, left_rows;
};

// The best cut of the first `count` lanes. Ties go to the first lane, and then to the first cut.
// start() makes a function that is given each next row's pair, and the weight on the left, and
// returns the spread.
template <class Start>
LaneCut best_of_lanes(const BestSplit& best, const int32_t (*sorted)[kLanes], size_t count,
                      Start start) {
  // Score, lane and cut are digits of one number, so that no branch is needed to find the best.
  // Lanes and cuts count down. Adding and subtracting kRound rounds to a multiple of kScore.
  constexpr uint32_t kLane = 256, kScore = kLane * kLanes;
  constexpr double kRound = 0x1p52 * kScore;
  static_assert(tuning::kLaneRows < kLane);
  const NodeStats& node = best.node;
  const Pair* pairs = node.pairs;
  const Double4 total = splat(best.total_weight), scale = total * best.scale * kScore;
  const Double4 min_weight = splat(best.min_weight), min_right = total * kLeastShare;
  const uint32_t first_cut = best.min_rows, last_cut = node.n - best.min_rows;
  Double4 tops{};
  for (size_t first = 0; first < count; first += 4) {
    const size_t last = count - 1 - first;  // the lanes past it hold stale positions
    const size_t lanes[] = {0, std::min<size_t>(1, last), std::min<size_t>(2, last),
                            std::min<size_t>(3, last)};
    const int32_t *keys = sorted[0] + first, *const end = keys + last_cut * kLanes;
    auto spread = start();
    Double4 left = splat(node.prior.weight);
    const auto take = [&] {
      const auto pair = [&](size_t k) {
        return load<Double2>(&pairs->weight + load<uint8_t>(keys + lanes[k]));
      };
      const Double4 a = join(pair(0), pair(2)), b = join(pair(1), pair(3));
      left += evens(a, b);
      return spread(evens(a, b), odds(a, b), left);
    };
    for (uint32_t i = 1; i < first_cut; ++i, keys += kLanes) take();

    const Double4 lane = Double4{0, 1, 2, 3} + int(first);
    Double4 countdown =
        where(less(lane, splat(int(count))), kScore - first_cut - lane * kLane, splat(-kInfinity));
    const auto try_cut = [&](bool weighs) {
      const Double4 squares = take(), right = max(total - left, min_right);
      const Double4 score = squares * scale / (left * right) + kRound - kRound;
      Mask4 allowed = widen((load<Int4>(keys) ^ load<Int4>(keys + kLanes)) > 255);
      if (weighs) allowed &= at_least(min(left, right), min_weight);
      tops = max(tops, keep(allowed, score + countdown));
      keys += kLanes;
      countdown -= 1;
    };
    if (best.min_weight > 0)
      while (keys < end) try_cut(true);
    while (keys < end) try_cut(false);
  }
  const uint64_t top = int64_t(largest(tops)), place = kScore - top % kScore;
  return {top ? double(int64_t(top / kScore)) : -1, uint32_t(place / kLane),
          uint32_t(place % kLane)};
}

// For a node whose plan has fast sums.
inline LaneCut score_lanes(const BestSplit& best, const int32_t (*sorted)[kLanes], size_t count) {
  const NodeStats& node = best.node;
  if (node.sums == Sums::residuals)
    return best_of_lanes(best, sorted, count, [&] {
      return [sum = splat(node.prior.target)](Double4, Double4 residual, Double4) mutable {
        sum += residual;
        return sum * sum;
      };
    });

  struct Class {
    Double4 label, share, count;
  } room[tuning::kLaneClasses];
  return best_of_lanes(best, sorted, count, [&] {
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
