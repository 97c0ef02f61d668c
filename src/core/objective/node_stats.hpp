// The node that is being searched: its rows, and what its objective has worked out about them.
//
//   position  a row's index in the node, from 0 to n - 1
//   cost      weight x impurity, with targets scaled to the node's own range
//   gain      how good a cut is, from 0 to the node's cost: usually the cost that it removes
//   side      running sums of the rows on one side of a cut
//
// Every objective derives from NodeStats. objective/list.hpp says what else it provides.
#pragma once

#include "data/sample.hpp"
#include "objective/amounts.hpp"

namespace bagwood {

// A weight got by subtraction is taken to be at least this share of the whole, as less is noise.
inline constexpr double kLeastShare = 1e-14;

// The sums from which a node's gains follow. The fast search methods work on all but `general`,
// which is searched by the node's amounts, or else by the objective's own Side.
enum class Sums { general, residuals, gini, entropy };

// The range that monotonic constraints leave for a node's value.
struct Bounds {
  double low = -kInfinity, high = kInfinity;
};

struct NodeStats {
  explicit NodeStats(const Sample& sample) : NodeStats(sample, sample.targets.outputs) {}
  NodeStats(const Sample& sample, size_t outputs) : sample(sample), outputs(outputs) {}

  // Moves on to another node. `spare` must have room for its pairs.
  void enter(const Rows& node, Pair* spare, uint32_t node_depth, Bounds node_bounds) {
    rows = node.numbers;
    raw_pairs = node.pairs;
    n = node.size;
    columns = node.columns;
    depth = node_depth;
    bounds = node_bounds;
    pairs = spare_pairs = spare;
  }
  double target(size_t i, size_t k) const {
    return k == 0 ? raw_pairs[i].target : sample.targets.values[rows[i] * outputs + k];
  }
  uint32_t class_at(size_t i, size_t k = 0) const { return class_of_label[int64_t(target(i, k))]; }
  double row_weight() const { return cover ? cover : weight; }
  double impurity() const { return cost * cost_unit / row_weight(); }
  // Whether the cost is so small that rounding would drown it in sums got by subtraction.
  bool ill_conditioned() const { return !sample.whole_weights && cost < 1e-5 * weight; }
  // Whether Gini's sums, and their squares, are whole numbers that lose nothing by subtraction.
  bool exact_gini() const {
    return sums == Sums::gini && outputs == 1 && sample.whole_weights && weight < 0x1p26;
  }
  // The same question for amounts. Most are not centred, so whole weights must be small too.
  bool subtracts_amounts() const {
    return amounts.form != Form::none &&
           (cost >= 1e-5 * weight || (sample.whole_weights && weight <= 100.0 * n));
  }
  template <class Real>
  Real unscale(Real residual) const {
    return origin + (offset + residual * range);
  }

  const Sample& sample;
  const size_t outputs;             // that the search sees
  const uint32_t* rows = nullptr;   // by position
  const Pair* raw_pairs = nullptr;  // by position
  const Column* columns = nullptr;
  uint32_t n = 0, depth = 0;
  Bounds bounds;

  // The objective's prepare() sets these.
  Sums sums = Sums::general;
  bool pure = false;  // no split can help
  double weight = 0, cost = 0;
  double cover = 0;          // the rows' own weight, where `weight` is something else
  double cost_unit = 1;      // undoes the scaling of the cost
  double split_penalty = 0;  // unscaled: what any split loses, which its gain leaves out
  double origin = 0, offset = 0, range = 1;  // first output = origin + offset + residual x range

  // The fast methods read `pairs`, by position. It starts as `spare_pairs`, which prepare() may
  // fill.
  const Pair* pairs = nullptr;
  Pair* spare_pairs = nullptr;

  // For Sums::residuals, a pair is (weight, weight x residual).
  double highest = 0, lowest = 0;  // residuals
  Pair prior{0, 0};  // a made-up row on each side of every cut, which is how an L2 penalty acts

  // For Sums::gini and Sums::entropy, a pair is (weight, label). A label is a class's number in the
  // whole data; a class is its number among those in the node.
  uint32_t n_classes = 0;
  std::vector<uint32_t> labels, class_of_label;
  std::vector<double> totals;  // by class: its weight

  Amounts amounts;  // if they have a form
};

}  // namespace bagwood
