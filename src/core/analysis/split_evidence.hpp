// Whether a tree's splits hold for rows that it has not seen. fitting/evidence.py has the test.
//
// A split says which way the target moves from its left side to its right. Its evidence is the
// covariance, among the new rows that reach it, of their side and of their target in that
// direction.
#pragma once

#include <cmath>
#include <numeric>
#include <ranges>

#include "base/threads.hpp"
#include "data/trees.hpp"

namespace bagwood {

struct GrownTree {
  std::span<const Node> nodes;
  const double* values;  // by leaf, `width` each
  const double* weight;  // by leaf
  const uint32_t* rows;  // by leaf
  size_t width;
  const int32_t* leaves;  // by training row, as nodes
  const uint8_t* mask;    // a bit for each row that it left out
};

struct TrainingRows {
  size_t count, outputs, n_folds;
  bool classes;           // whether a target is a place among the values, or else a number
  const double* targets;  // `outputs` each
  const double* weights;
  const double* unseen_weights;  // by which one tree's new rows stand for all
  const double* noise;
  const uint32_t* folds;
};

// One tree's, by the sets of columns that it splits. Empty if it has under two new rows.
struct TreeEvidence {
  std::vector<uint32_t> sets;
  std::vector<double> observed;   // by set and fold
  std::vector<double> by_chance;  // the same for noise, as spread as the targets at each split
  std::vector<double> unseen, apparent;  // by set: from the new rows, and from all rows
  std::vector<double> shares;            // by fold, of the new rows' weight
};

class SplitEvidence {
 public:
  SplitEvidence(const GrownTree& tree, const TrainingRows& rows)
      : tree_(tree), rows_(rows), width_(tree.width), links_(tree.nodes.size()) {}

  TreeEvidence find(const uint32_t* set_of_column) {
    TreeEvidence found;
    const std::vector<uint32_t> order = unseen_by_leaf();
    if (order.size() < 2) return found;
    for (const Node& node : tree_.nodes)
      if (!node.is_leaf()) found.sets.push_back(set_of_column[node.column()]);
    std::sort(found.sets.begin(), found.sets.end());
    found.sets.erase(std::unique(found.sets.begin(), found.sets.end()), found.sets.end());
    found.unseen = found.apparent = std::vector<double>(found.sets.size());
    found.observed = found.by_chance = std::vector<double>(found.sets.size() * rows_.n_folds);
    found.shares.resize(rows_.n_folds);
    find_directions();
    centre(order, set_of_column, found);
    add_by_fold(order, found);
    return found;
  }

 private:
  // From a node to the split above it.
  struct Link {
    uint32_t parent = 0, slot = 0;  // the slot is a place among the tree's sets
    double side = 0;                // centred among the split's new rows
    double mean = 0;                // of their targets, in its direction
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

  // A direction is as long as the split was significant in its bag, since the rest is mostly luck.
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
      for (size_t k = 0; k < width_; ++k)
        direction[k] = differ ? direction[k] * std::sqrt(rows) : 0;
    }
  }

  // By node: these rows' weighted targets, and then their weight.
  template <class Rows>
  std::vector<double> node_sums(const Rows& rows, const double* weights) const {
    const size_t size = width_ + 1;
    std::vector<double> sums(links_.size() * size);
    for (const size_t row : rows) {
      double* own = &sums[tree_.leaves[row] * size];
      const double weight = weights[row], *targets = rows_.targets + row * rows_.outputs;
      for (size_t k = 0; k < rows_.outputs; ++k)
        own[rows_.classes ? size_t(targets[k]) : k] += rows_.classes ? weight : weight * targets[k];
      own[width_] += weight;
    }
    sum_upwards(sums, size);
    return sums;
  }

  struct Moments {
    double right_share = 0, mean = 0, covariance = 0;
  };

  Moments moments(const std::vector<double>& sums, size_t split) const {
    const double* all = &sums[split * (width_ + 1)];
    const double* right = all + (tree_.nodes[split].left + 1) * (width_ + 1);
    if (all[width_] == 0) return {};
    const double* direction = &directions_[split * width_];
    const double mean = std::inner_product(all, all + width_, direction, 0.0) / all[width_];
    const double lead = std::inner_product(right, right + width_, direction, -mean * right[width_]);
    return {right[width_] / all[width_], mean, lead / sums[width_]};
  }

  void centre(const std::vector<uint32_t>& order, const uint32_t* set_of_column,
              TreeEvidence& found) {
    const auto all = node_sums(std::views::iota(size_t(0), rows_.count), rows_.weights);
    unseen_ = node_sums(order, rows_.unseen_weights);
    for (uint32_t at = 0; at < links_.size(); ++at) {
      const Node& node = tree_.nodes[at];
      if (node.is_leaf()) continue;
      const auto set = std::ranges::lower_bound(found.sets, set_of_column[node.column()]);
      const uint32_t slot = set - found.sets.begin();
      const auto [right_share, mean, covariance] = moments(unseen_, at);
      links_[at + node.left] = {at, slot, -right_share, mean};
      links_[at + node.left + 1] = {at, slot, 1 - right_share, mean};
      found.unseen[slot] += covariance;
      found.apparent[slot] += moments(all, at).covariance;
    }
  }

  void add_by_fold(const std::vector<uint32_t>& order, TreeEvidence& found) const {
    const size_t n_folds = rows_.n_folds;
    const double total = unseen_[width_];
    std::vector<double> spreads(links_.size());  // by split
    for (const uint32_t row : order) {
      const double weight = rows_.unseen_weights[row] / total;
      found.shares[rows_.folds[row]] += weight;
      for (uint32_t at = tree_.leaves[row]; at; at = links_[at].parent) {
        const Link& link = links_[at];
        const double lead = along(link.parent, row) - link.mean, own = weight * lead;
        found.observed[link.slot * n_folds + rows_.folds[row]] += own * link.side;
        spreads[link.parent] += own * lead;
      }
    }
    for (size_t at = 0; at < spreads.size(); ++at)
      if (spreads[at] > 0)
        spreads[at] =
            sign(at) * std::sqrt(spreads[at] * total / unseen_[at * (width_ + 1) + width_]);
    for (const uint32_t row : order) {
      const double own = rows_.unseen_weights[row] / total * rows_.noise[row];
      for (uint32_t at = tree_.leaves[row]; at; at = links_[at].parent) {
        const Link& link = links_[at];
        found.by_chance[link.slot * n_folds + rows_.folds[row]] +=
            own * link.side * spreads[link.parent];
      }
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
  std::vector<uint32_t> unseen_by_leaf() const {
    std::vector<uint32_t> rows(rows_.count), next(links_.size() + 1);
    size_t count = 0;
    for (size_t row = 0; row < rows_.count; ++row) {
      rows[count] = row;
      count += tree_.mask[row / 8] >> row % 8 & (rows_.unseen_weights[row] > 0);
    }
    rows.resize(count);
    std::vector<uint32_t> order(count);
    for (const uint32_t row : rows) ++next[tree_.leaves[row] + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (const uint32_t row : rows) order[next[tree_.leaves[row]]++] = row;
    return order;
  }

  GrownTree tree_;
  TrainingRows rows_;
  size_t width_;
  std::vector<Link> links_;         // by node
  std::vector<double> unseen_;      // the new rows' node sums
  std::vector<double> directions_;  // by split, `width_` each
};

// Of all trees so far. `totals` has two numbers for each set: the squares of each tree's evidence,
// and the apparent evidence.
struct EvidenceSums {
  double *observed, *by_chance, *totals, *shares;

  void add(const TreeEvidence& tree) const {
    const size_t n_folds = tree.shares.size();
    const auto add_folds = [=](const double* from, double* to) {
      for (size_t fold = 0; fold < n_folds; ++fold) to[fold] += from[fold];
    };
    add_folds(tree.shares.data(), shares);
    for (size_t slot = 0; slot < tree.sets.size(); ++slot) {
      const size_t set = tree.sets[slot];
      add_folds(&tree.observed[slot * n_folds], observed + set * n_folds);
      add_folds(&tree.by_chance[slot * n_folds], by_chance + set * n_folds);
      totals[2 * set] += tree.unseen[slot] * tree.unseen[slot];
      totals[2 * set + 1] += tree.apparent[slot];
    }
  }
};

// A few trees at a time are tested side by side, and then added in order.
inline void add_split_evidence(std::span<const GrownTree> trees, const TrainingRows& rows,
                               const uint32_t* set_of_column, const EvidenceSums& sums,
                               size_t threads, Progress& progress) {
  const size_t wave = threads == 1 ? 1 : threads * (1 + 512 / trees[0].nodes.size());
  for (size_t first = 0; first < trees.size(); first += wave) {
    std::vector<TreeEvidence> found(std::min(wave, trees.size() - first));
    parallel_for(found.size(), threads, progress, [&](size_t t, size_t) {
      found[t] = SplitEvidence(trees[first + t], rows).find(set_of_column);
    });
    for (const TreeEvidence& tree : found) sums.add(tree);
  }
}

}  // namespace bagwood
