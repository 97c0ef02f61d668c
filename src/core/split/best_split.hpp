// How cuts compete. Gains are rounded to 2^-32 of the node's cost, far above float64's noise,
// and ties go to the column drawn first, then to the lowest cut. That is a total order, so the
// winner depends on neither the method nor the order of the search.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

enum class Missing : uint8_t { absent, left, right };

// A column with missing values in the node is two candidates, one for each side they may take.
struct Candidate {
  uint32_t column = 0;
  uint32_t draw = 0;
  Missing missing = Missing::absent;
  double threshold = 0;  // of a random cut

  uint64_t precedence() const { return uint64_t{draw} * 2 + (missing == Missing::left); }
};

struct Split : Candidate {
  static constexpr double kFullScore = 0x1p32;

  double score = -1;  // the rounded gain
  uint32_t cut = 0;   // lower ranks go left
  double middle = 0;  // between the children's values, under a monotonic constraint

  bool sorted = false;  // the lanes still hold the node's rows in this column's order

  bool found() const { return score >= 0; }
};

class BestSplit {
 public:
  BestSplit(const NodeStats& node, Split& split)
      : node(node),
        scale(Split::kFullScore / std::max(node.cost, node.weight * 1e-100)),
        min_rows(node.sample.settings.min_leaf_rows),
        min_weight(node.sample.min_leaf_weight),
        split(split) {}

  // No cut with a smaller gain can win, or tie.
  double floor() const { return floor_; }

  bool allows(uint32_t left_rows, double left_weight, double right_weight) const {
    return (left_rows >= min_rows) & (node.n - left_rows >= min_rows) &
           (std::min(left_weight, right_weight) >= min_weight);
  }

  int constraint(uint32_t column) const {
    const auto& monotonic = node.sample.settings.monotonic;
    return monotonic.empty() ? 0 : monotonic[column];
  }

  void offer(const Candidate& candidate, uint32_t cut, double gain, double middle = 0) {
    if (gain < floor_) return;
    const double score = round_whole(std::clamp(gain * scale, 0.0, Split::kFullScore));
    enter(candidate, score, cut, middle);
  }

  // As offer(), for a gain that is already rounded to a score.
  void enter(const Candidate& candidate, double score, uint32_t cut, double middle = 0) {
    if (score < split.score) return;
    if (score == split.score &&
        std::pair(candidate.precedence(), cut) >= std::pair(split.precedence(), split.cut))
      return;
    split.column = candidate.column, split.draw = candidate.draw, split.missing = candidate.missing;
    split.threshold = candidate.threshold, split.score = score, split.cut = cut,
    split.middle = middle;
    if (score > 2) floor_ = (score - 2) / scale;
  }

  const NodeStats& node;
  const double scale;  // from gain to score
  const uint32_t min_rows;
  const double min_weight;
  Split& split;

 private:
  double floor_ = -std::numeric_limits<double>::max();
};

}  // namespace bagwood
