// One output of one tree, cut down to the splits that can change it. Most branches of a fully
// grown tree hold few of the classes, so a class's pruned tree is a small part of the tree.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "base/buffer.hpp"
#include "data/trees.hpp"

namespace bagwood {

// What is explained: the sum of the trees, each times its weight. Values go to the user's columns,
// and one column may be several features of the matrix, such as a date and its weekday.
struct TreeSum {
  const Trees& trees;
  const double* weights;       // by tree
  const double* leaf_weights;  // from training; null where background rows take their place
  const uint32_t* column_of;   // by feature
  size_t columns;
};

inline double leaf_output(const Trees& trees, size_t tree, const Node& leaf, size_t output) {
  if (trees.scalar) return leaf.threshold;
  const auto code = static_cast<int64_t>(leaf.threshold);
  if (code >= 0) return static_cast<size_t>(code) == output;
  return trees.values[(trees.value_start[tree] - 1 - code) * trees.width + output];
}

// One tree's leaves and splits, listed apart so that loops over them need no branch.
class NodeLists {
 public:
  void list(const TreeSum& model, size_t tree) {
    const int64_t first = model.trees.node_start[tree];
    const size_t size = model.trees.node_start[tree + 1] - first;
    const Node* nodes = model.trees.root(tree);
    uint32_t* places = places_.resize(size);
    size_t n_leaves = 0, first_split = size;
    for (uint32_t i = 0; i < size; ++i) {
      places[n_leaves] = places[first_split - 1] = i;
      n_leaves += nodes[i].is_leaf();
      first_split -= !nodes[i].is_leaf();
    }
    leaves = {places, n_leaves};
    splits = {places + n_leaves, size - n_leaves};
    if (!model.leaf_weights) return;
    if (n_leaves != (size + 1) / 2) throw std::invalid_argument("a tree has stray nodes");
    const double* leaf_weights = model.leaf_weights + (first + tree) / 2;
    weights = weights_.resize(size);
    for (size_t k = 0; k < n_leaves; ++k) weights[leaves[k]] = leaf_weights[k];
    for (const size_t i : splits)
      weights[i] = weights[i + nodes[i].left] + weights[i + nodes[i].left + 1];
  }

  // The share of a split's weight that goes to its left child.
  double left_share(size_t split, size_t left) const {
    return weights && weights[split] > 0 ? weights[left] / weights[split] : 0.5;
  }

  std::span<const uint32_t> leaves;  // in order
  std::span<const uint32_t> splits;  // children before parents
  double* weights = nullptr;         // by node

 private:
  Buffer<uint32_t> places_;
  Buffer<double> weights_;
};

// A child of the split at some depth on the way from the root.
struct Edge {
  int32_t depth = -1;  // -1 for no edge
  uint32_t side = 0;

  explicit operator bool() const { return depth >= 0; }
};

struct ShapSplit {
  const Node* node;
  size_t column;
  Edge parent;
  Edge earlier;       // the nearest edge above that tests the same column
  double cover;       // the product of the weight shares of all such edges
  double left_share;  // of the node's weight
  double value[2];    // by side: the output, or NaN where it varies

  size_t depth() const { return parent.depth + 1; }
  bool varies(size_t side) const { return std::isnan(value[side]); }
};

class ShapTree {
 public:
  explicit ShapTree(const TreeSum& model)
      : model_(model), trees_(model.trees), last_test_(model.columns) {}

  void prune(size_t tree, size_t output) {
    struct Visit {
      size_t split, columns;
      uint32_t next_side = 0;
    };
    std::vector<Visit> path;
    const Node* root = trees_.root(tree);

    const auto enter = [&](const Node* node, Edge parent) {
      if (node->is_leaf() || !std::isnan(constant_[node - root])) return;
      const size_t column = model_.column_of[node->column()];
      const Edge earlier = last_test_[column];
      double cover = 1;
      if (earlier) {
        const ShapSplit& above = splits[path[earlier.depth].split];
        cover = above.cover * (earlier.side ? 1 - above.left_share : above.left_share);
      }
      const size_t left = node - root + node->left;
      const double left_share = lists_.left_share(node - root, left);
      path.push_back({splits.size(), (parent ? path.back().columns : 0) + !earlier});
      const double left_value = constant_[left], right_value = constant_[left + 1];
      splits.push_back(
          {node, column, parent, earlier, cover, left_share, {left_value, right_value}});
      levels = std::max(levels, path.size());
      columns = std::max(columns, path.back().columns);
    };

    find_constants(tree, output);
    offset = trees_.scalar ? constant_.back() : 0;
    splits.clear();
    levels = columns = 0;
    enter(root, {});
    while (!path.empty()) {
      const ShapSplit& split = splits[path.back().split];
      const Edge edge{static_cast<int32_t>(split.depth()), path.back().next_side++};
      if (edge.side < 2) {
        last_test_[split.column] = edge;
        enter(split.node + split.node->left + edge.side, edge);
      } else {
        last_test_[split.column] = split.earlier;
        path.pop_back();
      }
    }
  }

  std::vector<ShapSplit> splits;  // depth first
  size_t levels = 0;              // the most splits on one path
  size_t columns = 0;             // the most distinct columns on one path
  double offset = 0;  // a usual value of the leaves, which can be taken from all of them

 private:
  void find_constants(size_t tree, size_t output) {
    constexpr double kVaries = std::numeric_limits<double>::quiet_NaN();
    const Node* nodes = trees_.root(tree);
    constant_.resize(trees_.node_start[tree + 1] - trees_.node_start[tree]);
    lists_.list(model_, tree);
    for (const size_t i : lists_.leaves) constant_[i] = leaf_output(trees_, tree, nodes[i], output);
    for (const size_t i : lists_.splits) {
      const double* below = &constant_[i + nodes[i].left];
      constant_[i] = below[0] == below[1] ? below[0] : kVaries;
    }
  }

  const TreeSum& model_;
  const Trees& trees_;
  NodeLists lists_;
  std::vector<double> constant_;  // by node: the output, or NaN where it varies below
  std::vector<Edge> last_test_;   // by column
};

}  // namespace bagwood
