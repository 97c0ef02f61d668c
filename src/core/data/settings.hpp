// What to grow, as resolved numbers. Defaults and validation belong to Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bagwood {

enum class Criterion { gini, entropy, squared_error, absolute_error, poisson };

// All methods find the same split. Tests force each one wherever it applies; scan is the plainest,
// and reads nothing but the table.
enum class Method { fastest, scan, lanes, buckets };

struct Settings {
  Criterion criterion;
  uint32_t max_features, max_depth;
  uint32_t max_leaves;  // 0: no limit, and growth is depth first
  uint32_t min_split_rows, min_leaf_rows;
  double min_leaf_share;          // of the bag's weight
  double min_impurity_decrease;   // weighted by the node's share of the bag
  bool random_cuts;               // extra trees
  bool shuffle_levels;            // a coin picks a random order of levels for each tree and column
  bool balance_classes;           // within each bag
  std::vector<int8_t> monotonic;  // by column, or empty
  Method method;
  bool column_subsets = false;  // each tree has its own columns

  bool classifies() const { return criterion <= Criterion::entropy; }
  // Otherwise an inner node's value and impurity follow from its children's.
  bool keeps_inner_nodes() const {
    return criterion == Criterion::absolute_error || !monotonic.empty();
  }
};

struct Targets {
  const double* values;  // by row and output; classes are numbered on from output to output
  size_t outputs;
  size_t width;           // of a node's value: all the classes, or the outputs
  const double* weights;  // by row, or null
};

}  // namespace bagwood
