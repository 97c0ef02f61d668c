// One output of one tree, cut down to the splits that can change it. Most branches of a fully
// grown tree hold few of the classes, so a class's outline is a small part of the tree.
#pragma once

#include <cmath>
#include <limits>

#include "data/trees.hpp"

namespace bagwood {

// A child of the split at some depth on the way from the root.
struct Edge {
  int32_t depth = -1;  // -1 for no edge
  uint32_t side = 0;

  explicit operator bool() const { return depth >= 0; }
};

struct ShapSplit {
  const Node* node;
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
  ShapTree(const Trees& trees, const double* node_weights)
      : trees_(trees), node_weights_(node_weights), last_test_(trees.n_levels.size()) {}

  void trace(size_t tree, size_t output);

  std::vector<ShapSplit> forks;  // depth first
  size_t levels = 0;             // the most forks on one path
  size_t columns = 0;            // the most distinct columns on one path

 private:
  void find_constants(size_t tree, size_t output);

  const Trees& trees_;
  const double* node_weights_;
  std::vector<double> constant_;  // by node: the output, or NaN where it varies below
  std::vector<Edge> last_test_;   // by column
};

}  // namespace bagwood
