// One output of one tree, cut down to the splits that can change it. Most branches of a fully
// grown tree hold few of the classes, so a class's pruned tree is a small part of the tree.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/trees.hpp"

namespace bagwood {

// What is explained: the sum of the trees, each times its weight. Values go to the user's columns,
// and one column may be several features of the matrix, such as a date and its weekday.
struct TreeSum {
  const Trees& trees;
  const double* weights;       // by tree
  const double* node_weights;  // from training; null where background rows take their place
  const uint32_t* column_of;   // by feature
  size_t columns;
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
    const double* weights =
        model_.node_weights ? model_.node_weights + trees_.node_start[tree] : nullptr;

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
      const double weight = weights ? weights[left] + weights[left + 1] : 0;
      const double left_share = weight > 0 ? weights[left] / weight : 0.5;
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
    for (size_t i = constant_.size(); i-- > 0;) {
      const Node& node = nodes[i];
      if (!node.is_leaf()) {
        const double* below = &constant_[i + node.left];
        constant_[i] = below[0] == below[1] ? below[0] : kVaries;
      } else if (trees_.scalar) {
        constant_[i] = node.threshold;
      } else if (const auto code = static_cast<int64_t>(node.threshold); code >= 0) {
        constant_[i] = static_cast<size_t>(code) == output;
      } else {
        constant_[i] = trees_.values[(trees_.value_start[tree] - 1 - code) * trees_.width + output];
      }
    }
  }

  const TreeSum& model_;
  const Trees& trees_;
  std::vector<double> constant_;  // by node: the output, or NaN where it varies below
  std::vector<Edge> last_test_;   // by column
};

}  // namespace bagwood
