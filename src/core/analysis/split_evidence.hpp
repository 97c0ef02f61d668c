// Whether a tree's splits hold for rows that it has not seen. analysis/evidence.py has the test.
//
// A split says which way the target moves from its left side to its right. Its evidence is the
// covariance, among the new rows that reach it, of their side and of their target in that
// direction.
#pragma once

#include <cmath>
#include <numeric>

#include "data/trees.hpp"

namespace bagwood {

struct GrownTree {
  std::span<const Node> nodes;
  const double* values;  // by leaf, `width` each
  const double* weight;  // by leaf
  const uint32_t* rows;  // by leaf
  size_t width;
};

struct UnseenRows {
  std::span<const uint32_t> leaves;  // as nodes
  const double* targets;             // `outputs` each
  const double* weights;
  const double* noise;
  const uint32_t* folds;
  size_t outputs;
  bool classes;  // whether a target is a place among the values, or else a number
};

class SplitEvidence {
 public:
  SplitEvidence(const GrownTree& tree, const UnseenRows& rows)
      : tree_(tree), rows_(rows), width_(tree.width), links_(tree.nodes.size()) {
    find_directions();
    centre();
  }

  // `sums` has a row of folds for each slot. So has `by_chance`, in which each row's target is
  // replaced by its noise, with the spread of the targets that reach the split.
  void add_to(double* sums, double* by_chance, const uint32_t* slot_of_column, size_t n_folds) {
    const std::vector<uint32_t> order = by_leaf();
    std::vector<double> spreads(links_.size());  // by split
    for (const uint32_t row : order)
      for (uint32_t at = rows_.leaves[row]; at; at = links_[at].parent) {
        const Link& link = links_[at];
        const double lead = along(link.parent, row) - link.mean, own = rows_.weights[row] * lead;
        sums[slot_of_column[link.column] * n_folds + rows_.folds[row]] += own * link.side;
        spreads[link.parent] += own * lead;
      }
    for (size_t at = 0; at < spreads.size(); ++at)
      if (spreads[at] > 0) spreads[at] = sign(at) * std::sqrt(spreads[at] / weights_[at]);
    for (const uint32_t row : order) {
      const double own = rows_.weights[row] * rows_.noise[row];
      for (uint32_t at = rows_.leaves[row]; at; at = links_[at].parent) {
        const Link& link = links_[at];
        by_chance[slot_of_column[link.column] * n_folds + rows_.folds[row]] +=
            own * link.side * spreads[link.parent];
      }
    }
  }

 private:
  // From a node to the split above it.
  struct Link {
    uint32_t parent = 0, column = 0;
    double side = 0;  // centred among the split's new rows
    double mean = 0;  // of their targets, in its direction
  };

  // The same for splits that point the same way, in any tree.
  double sign(size_t split) const {
    double total = 0;
    for (size_t k = 0; k < width_; ++k) total += directions_[split * width_ + k] * (k + 1);
    return total < 0 ? -1 : 1;
  }

  // Adds each node's `size` numbers to its parent's. Children follow their parents.
  void sum_upwards(std::vector<double>& sums, size_t size) const {
    for (size_t at = links_.size(); at-- > 0;)
      if (const size_t step = tree_.nodes[at].left)
        for (size_t k = at * size; k < (at + 1) * size; ++k)
          sums[k] = sums[k + step * size] + sums[k + (step + 1) * size];
  }

  // A direction's length grows with the split's rows, since small splits are mostly luck.
  void find_directions() {
    std::vector<double> sizes(2 * links_.size());  // weight and rows
    directions_.resize(links_.size() * width_);
    for (size_t at = 0, leaf = 0; at < links_.size(); ++at) {
      if (!tree_.nodes[at].is_leaf()) continue;
      sizes[2 * at] = tree_.weight[leaf];
      sizes[2 * at + 1] = tree_.rows[leaf];
      for (size_t k = 0; k < width_; ++k)
        directions_[at * width_ + k] = tree_.weight[leaf] * tree_.values[leaf * width_ + k];
      ++leaf;
    }
    sum_upwards(sizes, 2);
    sum_upwards(directions_, width_);
    for (size_t at = 0; at < links_.size(); ++at) {
      if (tree_.nodes[at].is_leaf()) continue;
      const size_t left = at + tree_.nodes[at].left, right = left + 1;
      double* direction = &directions_[at * width_];
      double squares = 0;
      for (size_t k = 0; k < width_; ++k) {
        direction[k] = directions_[right * width_ + k] / sizes[2 * right] -
                       directions_[left * width_ + k] / sizes[2 * left];
        squares += direction[k] * direction[k];
      }
      const double rows = sizes[2 * left + 1] * sizes[2 * right + 1] / sizes[2 * at + 1];
      const bool differ = squares > 1e-24;  // by more than rounding
      const double scale = differ ? std::sqrt(rows / squares) : 0;
      for (size_t k = 0; k < width_; ++k) direction[k] = differ ? direction[k] * scale : 0;
    }
  }

  void centre() {
    const size_t size = width_ + 1;  // the weight comes last
    std::vector<double> sums(links_.size() * size);
    for (size_t row = 0; row < rows_.leaves.size(); ++row) {
      double* own = &sums[rows_.leaves[row] * size];
      const double weight = rows_.weights[row], *targets = rows_.targets + row * rows_.outputs;
      for (size_t k = 0; k < rows_.outputs; ++k)
        own[rows_.classes ? size_t(targets[k]) : k] += rows_.classes ? weight : weight * targets[k];
      own[width_] += weight;
    }
    sum_upwards(sums, size);
    weights_.resize(links_.size());
    for (uint32_t at = 0; at < links_.size(); ++at) {
      const Node& node = tree_.nodes[at];
      const double weight = weights_[at] = sums[at * size + width_];
      if (node.is_leaf() || weight == 0) continue;
      double total = 0;
      for (size_t k = 0; k < width_; ++k)
        total += directions_[at * width_ + k] * sums[at * size + k];
      const size_t left = at + node.left;
      const double right_share = sums[(left + 1) * size + width_] / weight;
      links_[left] = {at, node.column(), -right_share, total / weight};
      links_[left + 1] = {at, node.column(), 1 - right_share, total / weight};
    }
  }

  // A row's target in a split's direction.
  double along(size_t split, size_t row) const {
    const double* direction = &directions_[split * width_];
    const double* targets = rows_.targets + row * rows_.outputs;
    double total = 0;
    for (size_t k = 0; k < rows_.outputs; ++k)
      total += rows_.classes ? direction[int64_t(targets[k])] : direction[k] * targets[k];
    return total;
  }

  // In this order, rows share most of their paths with the last, which are still in the cache.
  std::vector<uint32_t> by_leaf() const {
    std::vector<uint32_t> next(links_.size() + 1), order(rows_.leaves.size());
    for (const uint32_t leaf : rows_.leaves) ++next[leaf + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (size_t row = 0; row < order.size(); ++row) order[next[rows_.leaves[row]]++] = row;
    return order;
  }

  GrownTree tree_;
  UnseenRows rows_;
  size_t width_;
  std::vector<Link> links_;         // by node
  std::vector<double> weights_;     // by node, of its new rows
  std::vector<double> directions_;  // by split, `width_` each
};

}  // namespace bagwood
