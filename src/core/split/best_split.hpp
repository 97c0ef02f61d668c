// The best split so far in one node. Every search method offers its cuts here.
//
//   candidate  a column that was drawn for the node
//   cut        a rank: rows of lower rank go left
//   score      a cut's gain as a whole number of 2^-32 of the node's cost, far above rounding error
//
// Equal scores go to the column drawn first, then to the lowest cut. That is a total order, so the
// winner does not depend on the order of the search.
#pragma once

#include "objective/list.hpp"
#include "split/choose.hpp"

namespace bagwood {

enum class Missing : uint8_t { absent, left, right };  // where the node's missing values go

// A column with missing values in the node is two candidates, one for each side they may take.
struct Candidate {
  uint32_t column = 0;
  uint32_t draw = 0;  // its place in the order of drawing
  Missing missing = Missing::absent;
  double threshold = 0;  // of a random cut

  uint64_t precedence() const { return uint64_t{draw} * 2 + (missing == Missing::left); }
};

struct Split : Candidate {
  static constexpr double kFullScore = 0x1p32;

  double score = -1;
  uint32_t cut = 0;
  double middle = 0;  // between the children's values, under a monotonic constraint

  // What the search has left of the column, until it moves on to another node.
  bool sorted = false;              // the lanes hold the node's rows in its order
  const uint8_t* codes = nullptr;   // by position
  const uint32_t* ranks = nullptr;  // by position
  const uint8_t* sides = nullptr;   // of a random cut, by position: `left_bit` is set on the left
  uint8_t left_bit = 0;

  bool found() const { return score >= 0; }
};

struct BestSplit {
  const Objective& objective;
  const NodeStats& node;  // the same object, as its base class
  const Plan plan;
  Split& split;
  const double scale = Split::kFullScore / std::max(node.cost, node.weight * 1e-100);  // of scores
  const uint32_t min_rows = node.sample.settings.min_leaf_rows;
  // A side's weight includes the prior, and so do these.
  const double min_weight = node.sample.min_leaf_weight + node.prior.weight;
  const double total_weight = node.weight + 2 * node.prior.weight;
  double floor = -std::numeric_limits<double>::max();  // no smaller gain can win, or tie

  bool allows(uint32_t left_rows, double left_weight, double right_weight) const {
    return (left_rows >= min_rows) & (node.n - left_rows >= min_rows) &
           (std::min(left_weight, right_weight) >= min_weight);
  }
  void offer(const Candidate& candidate, uint32_t cut, double gain, double middle = 0) {
    if (gain < floor) return;
    offer_score(candidate, cut, round_whole(std::clamp(gain * scale, 0.0, Split::kFullScore)),
                middle);
  }
  // Says whether the cut is now the best.
  bool offer_score(const Candidate& candidate, uint32_t cut, double score, double middle = 0) {
    if (score < split.score) return false;
    if (score == split.score &&
        std::pair(candidate.precedence(), cut) >= std::pair(split.precedence(), split.cut))
      return false;
    split.column = candidate.column;
    split.draw = candidate.draw;
    split.missing = candidate.missing;
    split.threshold = candidate.threshold;
    split.score = score;
    split.cut = cut;
    split.middle = middle;
    if (score > 2) floor = (score - 2) / scale;
    return true;
  }
};

}  // namespace bagwood
