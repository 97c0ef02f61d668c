// The weight, value and impurity of a tree's splits, which follow from those of its leaves.
#pragma once

#include <cmath>

#include "data/tree_pass.hpp"

namespace bagwood {

enum class Impurity { unknown, gini, entropy, squared_error, poisson };

// For each node, the sum of its leaves' entries.
template <class Entry, class Sum>
void sum_over_leaves(const ListedTree& at, const Node* nodes, const Entry* by_leaf, Sum* sums) {
  for (size_t k = 0; k < at.leaves.size(); ++k) sums[at.leaves[k]] = by_leaf[k];
  for (size_t k = at.splits.size(); k-- > 0;) {
    const size_t split = at.splits[k], left = split + nodes[split].left;
    sums[split] = sums[left] + sums[left + 1];
  }
}

struct NodeMeasures {
  Impurity kind;
  size_t width, n_outputs;
  bool classifies;
  // Of one tree.
  const Node* nodes;
  const double *leaf_values, *leaf_impurity, *weight;
  double *value, *impurity;  // no values are kept where the classes are too many

  void find(const ListedTree& at) const {
    if (!value) return find_sparse_mixtures(at);
    if (width == 1) return find<1>(at);
    return width == 2 ? find<2>(at) : find<0>(at);
  }

 private:
  // A width that the compiler knows spares the loops of the commonest trees.
  template <size_t kWidth>
  void find(const ListedTree& at) const {
    find_values<kWidth>(at);
    if (kind == Impurity::unknown)
      std::fill_n(impurity, at.size(), std::numeric_limits<double>::quiet_NaN());
    else if (classifies)
      find_mixtures<kWidth>(at);
    else
      find_deviances<kWidth>(at);
  }

  template <size_t kWidth>
  void find_values(const ListedTree& at) const {
    const size_t n = kWidth ? kWidth : width;
    const auto write_leaf = [&](size_t leaf, double* to) {
      const double code = nodes[leaf].threshold;
      if (n == 1 && !classifies) {
        *to = code;
      } else if (code >= 0) {
        std::fill_n(to, n, 0);
        to[int64_t(code)] = 1;
      } else {
        std::copy_n(leaf_values + int64_t(-1 - code) * n, n, to);
      }
    };
    // Measured from one leaf, so that a large common offset does not drown the differences.
    std::vector<double> origin(n);
    if (!classifies) write_leaf(at.leaves[0], origin.data());
    for (const size_t leaf : at.leaves) {
      double* own = value + leaf * n;
      write_leaf(leaf, own);
      for (size_t j = 0; j < n; ++j) own[j] = (own[j] - origin[j]) * weight[leaf];
    }
    for (size_t k = at.splits.size(); k-- > 0;) {
      double* own = value + at.splits[k] * n;
      const double* left = own + nodes[at.splits[k]].left * n;
      for (size_t j = 0; j < n; ++j) own[j] = left[j] + left[n + j];
    }
    for (const size_t split : at.splits) {
      double *own = value + split * n, total = weight[split];
      for (size_t j = 0; j < n; ++j) own[j] = origin[j] + own[j] / total;
    }
    for (const size_t leaf : at.leaves) write_leaf(leaf, value + leaf * n);
  }

  template <size_t kWidth>
  void find_mixtures(const ListedTree& at) const {
    const size_t n = kWidth ? kWidth : width;
    const auto gini = [&](size_t k) { return gini_term(value[k]); };
    const auto entropy = [&](size_t k) { return entropy_term(value[k]); };
    if (kind == Impurity::gini)
      for (size_t i = 0; i < at.size(); ++i) impurity[i] = sum(i * n, n, gini) / n_outputs;
    else
      for (size_t i = 0; i < at.size(); ++i)
        impurity[i] = sum(i * n, n, entropy) / std::log(2.) / n_outputs;
  }

  // A node lists just the classes that it has, with their weights, until its parent takes them.
  void find_sparse_mixtures(const ListedTree& at) const {
    using Classes = std::vector<std::pair<size_t, double>>;
    std::vector<Classes> lists(at.size());
    Classes both;
    for (size_t i = at.size(); i-- > 0;) {
      Classes& own = lists[i];
      if (const size_t left = i + nodes[i].left; left != i) {
        both.resize(lists[left].size() + lists[left + 1].size());
        std::ranges::merge(lists[left], lists[left + 1], both.begin());
        own.reserve(both.size());
        for (const auto& [k, mass] : both)
          if (own.empty() || own.back().first != k)
            own.emplace_back(k, mass);
          else
            own.back().second += mass;
        lists[left] = Classes();
        lists[left + 1] = Classes();
      } else if (const int64_t code = nodes[i].threshold; code >= 0) {
        own.emplace_back(code, weight[i]);
      } else {
        const double* shares = leaf_values + (-1 - code) * width;
        for (size_t k = 0; k < width; ++k)
          if (shares[k] != 0) own.emplace_back(k, shares[k] * weight[i]);
      }
      double total = 0;
      for (const auto& [k, mass] : own)
        total +=
            kind == Impurity::gini ? gini_term(mass / weight[i]) : entropy_term(mass / weight[i]);
      impurity[i] = total / (kind == Impurity::gini ? 1 : std::log(2.)) / n_outputs;
    }
  }

  static double gini_term(double share) { return share * (1 - share); }
  static double entropy_term(double share) {
    return share > 0 && share != 1 ? -share * std::log(share) : 0;
  }

  // A node's deviance is its children's, plus the distance of their means from its own.
  template <size_t kWidth>
  void find_deviances(const ListedTree& at) const {
    const size_t n = kWidth ? kWidth : width;
    const auto distance = [&](size_t child, size_t parent) {
      const auto term = [&](size_t j) {
        const double x = value[child * n + j], mean = value[parent * n + j];
        return kind == Impurity::poisson ? divergence(x, mean) : (x - mean) * (x - mean);
      };
      return weight[child] * (sum(0, n, term) / n);
    };
    for (size_t k = 0; k < at.leaves.size(); ++k)
      impurity[at.leaves[k]] = leaf_impurity[k] * weight[at.leaves[k]];
    for (size_t k = at.splits.size(); k-- > 0;) {
      const size_t split = at.splits[k], left = split + nodes[split].left;
      const double between = distance(left, split) + distance(left + 1, split);
      impurity[split] = between + (impurity[left] + impurity[left + 1]);
    }
    for (size_t i = 0; i < at.size(); ++i) impurity[i] /= weight[i];
  }

  // x log(x / mean), with its digits kept where the two are close.
  static double divergence(double x, double mean) {
    if (x == 0) return 0;
    const double ratio = x / mean;
    return x * (ratio > 0.5 && ratio < 2 ? std::log1p((x - mean) / mean) : std::log(ratio));
  }

  // Adds n terms in eight lanes. The order is NumPy's, which gave saved models their last bits.
  template <class Term>
  static double sum(size_t first, size_t n, const Term& term) {
    const size_t in_lanes = n / 8 * 8;
    double total = in_lanes ? sum_lanes(first, in_lanes, term) : 0;
    for (size_t j = in_lanes; j < n; ++j) total += term(first + j);
    return total;
  }

  template <class Term>
  static double sum_lanes(size_t first, size_t n, const Term& term) {
    double lanes[8] = {};
    for (size_t j = first; j < first + n; j += 8)
      for (size_t k = 0; k < 8; ++k) lanes[k] += term(j + k);
    return ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) +
           ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
  }
};

// Adds the impurity that each split removes, as a share of the root's weight, to its column.
inline void add_removed_impurity(const ListedTree& at, const Node* nodes, const double* weight,
                                 const double* impurity, double* by_column) {
  const auto cost = [&](size_t node) { return weight[node] / weight[0] * impurity[node]; };
  for (const size_t split : at.splits) {
    const size_t left = split + nodes[split].left;
    by_column[nodes[split].column()] += std::max(cost(split) - cost(left) - cost(left + 1), 0.);
  }
}

}  // namespace bagwood
